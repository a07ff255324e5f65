/* The kernels that have a name, as in `gaussian:2`. They are drawn with y downward; angles are degrees,
 * counter-clockwise. */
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
    ShapeArgument at[SHAPE_ARGUMENTS]; /* checked; in the order of the usage, then the named ones */
    const Calibration *image;          /* for `beam` */
} ShapeArguments;

typedef bool DrawShape(KernelBuilder *builder, const ShapeArguments *arguments, Error *error);

DrawShape draw_gaussian, draw_box, draw_disk, draw_annulus, draw_motion, draw_moffat, draw_airy,
    draw_exponential, draw_beam, draw_log, draw_dog, draw_gabor, draw_unsharp;

typedef struct {
    const char *name;    /* "box" */
    const char *usage;   /* "box:W[,H]" */
    const char *summary; /* a few words, in lower case */
    /* A letter for each argument, small if it may be left out. Lengths are Not negative, Positive or Whole; A
     * is any number and B one above 0. Then r and z say that it takes `radius=` and `z=`. */
    const char *arguments; /* NULL for `transfer`, whose argument is a file */
    DrawShape *draw;
    const char *matrix; /* in place of `draw` */
} Generator;

/* Ends with a NULL name. */
extern const Generator kernel_generators[];

/* The generator that the spec names, or NULL. */
const Generator *generator_find(const char *spec);

/* For any but `transfer`. `options` give the image; if they are NULL and the spec needs one, this
 * only checks the arguments and sets `needs_image`. */
bool generator_draw(const Generator *generator, const char *spec, const KernelOptions *options,
                    KernelBuilder *builder, Error *error);

/* Says that there is no such generator or file, and lists the generators. */
void generator_refuse_unknown(Error *error);
