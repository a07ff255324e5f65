/* A kernel that is being made, and the memory that this has taken so far. */
#pragma once

#include "kernel/kernel.h"

/* A generator or a parser fills in `kernel`, all but the sums and the factors of a grid. */
typedef struct {
    Kernel kernel;
    int64_t memory_bytes, taken_bytes; /* as in KernelOptions */
    double claimed_bytes;              /* of the kernel and of what it is made from */
    double weight_count;               /* in its grids and factors */
} KernelBuilder;

KernelBuilder builder_start(const KernelOptions *options);

/* Hands the kernel over, or after a failure frees it and hands over an empty one. Returns `succeeded`. */
bool builder_finish(KernelBuilder *builder, bool succeeded, Kernel *kernel);

/* Counts memory that is about to be used, and refuses it past the cap. */
bool builder_claim(KernelBuilder *builder, double bytes, Error *error);

/* Gives the kernel planes without weights. Sizes are doubles, so that none overflows before it is checked. */
bool builder_set_size(KernelBuilder *builder, const double size[AXES], int plane_count, Error *error);

/* These give a plane weights of 0, for all slices. */
bool builder_add_grid(KernelBuilder *builder, int plane, Error *error);
bool builder_add_factors(KernelBuilder *builder, int plane, Error *error);

/* Both steps, for one plane without depth. */
bool builder_make_grid(KernelBuilder *builder, double width, double height, Error *error);
bool builder_make_factors(KernelBuilder *builder, double width, double height, Error *error);

/* Gives such a kernel a depth, and a `through` of zeros. */
bool builder_add_depth(KernelBuilder *builder, double depth, Error *error);
