/* A kernel that is being made, and the memory that this has taken so far. */
#pragma once

#include "kernel/kernel.h"

/* A generator or a parser fills in `kernel`, all but the sums and the factors of a grid. */
typedef struct {
    Kernel kernel;
    int64_t memory_bytes, taken_bytes; /* as in KernelOptions */
    double claimed_bytes;              /* of the kernel and of what it is made from */
    double weight_count;               /* in its grids and factors */
} Sketch;

Sketch sketch_start(const KernelOptions *options);

/* Hands the kernel over, or after a failure frees it and hands over an empty one. Returns `succeeded`. */
bool sketch_finish(Sketch *sketch, bool succeeded, Kernel *kernel);

/* Counts memory that is about to be used, and refuses it past the cap. */
bool sketch_claim(Sketch *sketch, double bytes, Error *error);

/* Gives the kernel planes without weights. Sizes are doubles, so that none overflows before it is checked. */
bool sketch_set_size(Sketch *sketch, const double size[AXES], int plane_count, Error *error);

/* These give a plane weights of 0, for all slices. */
bool sketch_add_grid(Sketch *sketch, int plane, Error *error);
bool sketch_add_factors(Sketch *sketch, int plane, Error *error);

/* Both steps, for one plane without depth. */
bool sketch_make_grid(Sketch *sketch, double width, double height, Error *error);
bool sketch_make_factors(Sketch *sketch, double width, double height, Error *error);

/* Gives such a kernel a depth, and a `through` of zeros. */
bool sketch_add_depth(Sketch *sketch, double depth, Error *error);
