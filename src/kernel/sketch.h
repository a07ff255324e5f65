/* A kernel on its way from a generator, a text or a picture to kernel_load. */
#pragma once

#include "kernel/kernel.h"

/* Decides the default normalisation. */
typedef enum {
    SKETCH_AS_WRITTEN,
    SKETCH_BY_MAGNITUDE, /* SExtractor's NORM */
    SKETCH_INTEGER_IMAGE,
    SKETCH_FLOAT_IMAGE,
} SketchSource;

/* A source fills in `kernel`, all but the sums and the factors of a grid. After a failure, too, the
 * owner calls kernel_free on it. */
typedef struct {
    Kernel kernel;
    int64_t memory_bytes, taken_bytes; /* as in KernelOptions */
    double claimed_bytes;              /* of the kernel and of what it is made from */
    SketchSource source;
} Sketch;

/* Counts memory that is about to be used, and refuses it past the cap. */
bool sketch_claim(Sketch *sketch, double bytes, Error *error);

/* These check the limits first and give planes of zeros. Sizes are doubles, so that none can overflow
 * before it is checked. */
bool sketch_make_grids(Sketch *sketch, double width, double height, int plane_count, Error *error);
bool sketch_make_factors(Sketch *sketch, double width, double height, Error *error);

/* Takes over `grid`, from malloc, even if it fails. */
bool sketch_adopt_grid(Sketch *sketch, double *grid, int64_t width, int64_t height, Error *error);

/* Makes room for planes of another size. The caller frees the old ones, which this returns. */
Kernel sketch_take_planes(Sketch *sketch);
