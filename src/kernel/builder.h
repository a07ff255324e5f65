/* A kernel that is being made, and the steps that fill it in. */
#pragma once

#include "kernel/weights.h"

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

typedef enum { AS_GRID, AS_FACTORS, AS_TWO_PRODUCTS } WeightForm;

/* Gives a plane weights of 0, for all slices. */
bool builder_add_weights(KernelBuilder *builder, int plane, WeightForm form, Error *error);

/* Both steps, for one plane without depth. */
bool builder_make_plane(KernelBuilder *builder, double width, double height, WeightForm form, Error *error);

/* Turns the two products of such a kernel, if it has them, into a grid. */
bool builder_expand_products(KernelBuilder *builder, Error *error);

/* Gives such a kernel a depth, and a `through` of zeros. */
bool builder_add_depth(KernelBuilder *builder, double depth, Error *error);

/* Whether `FILE`, or the FILE of `FILE[N]`, is anything but absent. */
bool kernel_file_exists(const char *spec);

/* Reads `FILE`, `FILE[PAGE]`, `FILE[HDU]` or `FILE[HDU][PLANE]`, where a page or plane may be `each`, and
 * sets the kernel's path. Errors name the file. With `as_seen`, an orientation tag turns an image. */
bool kernel_file_read(KernelBuilder *builder, const char *spec, bool as_seen, Error *error);

/* Replaces the builder's kernel by `old` without its path, resampled by area as the options say; of a kernel
 * for each plane, by number `index`. `old` has grids or factors, not both. The sum is kept, and the centre or
 * the kernel's own origin ends up in the middle of a pixel. */
bool zoom_kernel(KernelBuilder *builder, const Kernel *old, int64_t index, const KernelOptions *options,
                 Error *error);

/* Warns if the kernel needs such a zoom to fit `options->image`. */
void zoom_check_pixel_size(const Kernel *kernel, const KernelOptions *options);
