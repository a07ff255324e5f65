/* Draws the generated kernels, with y downward. Angles are degrees, counter-clockwise. */
#pragma once

#include "kernel/builder.h"

#define FWHM_PER_SIGMA 2.3548200450309493

/* All NaN if it was left out. */
typedef struct {
    double value; /* a bare number, or a length in metres or degrees */
    double x, y;  /* a length in columns and in rows; for `z=`, both are in slices */
    Unit unit;
} ShapeArgument;

enum { ARGUMENT_RADIUS = 3, ARGUMENT_Z, SHAPE_ARGUMENTS };

typedef struct {
    ShapeArgument
        at[SHAPE_ARGUMENTS];  /* checked, in the order of the generator's usage; then the named ones */
    const Calibration *image; /* for `beam` */
} ShapeArguments;

typedef bool DrawShape(KernelBuilder *builder, const ShapeArguments *arguments, Error *error);

DrawShape draw_gaussian, draw_box, draw_disk, draw_annulus, draw_motion, draw_moffat, draw_airy,
    draw_exponential, draw_beam, draw_log, draw_dog, draw_gabor, draw_unsharp;
