#include "kernel/builder.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

/* Such a kernel always loads, so that a refusal can name what the whole job needs. */
#define SMALL_KERNEL_BYTES (4.0 * MIB)

KernelBuilder builder_start(const KernelOptions *options)
{
    return (KernelBuilder){.memory_bytes = options->memory_bytes, .taken_bytes = options->taken_bytes};
}

bool builder_finish(KernelBuilder *builder, bool succeeded, Kernel *kernel)
{
    if (!succeeded)
        kernel_free(&builder->kernel);
    *kernel = builder->kernel;
    return succeeded;
}

bool builder_claim(KernelBuilder *builder, double bytes, Error *error)
{
    builder->claimed_bytes += bytes;
    const double needed = (double)builder->taken_bytes + builder->claimed_bytes;
    if (builder->memory_bytes > 0 && builder->claimed_bytes > SMALL_KERNEL_BYTES &&
        needed > (double)builder->memory_bytes)
        return FAIL_ADVISING(
            error, REMEDY_MORE_MEMORY,
            "just to load the kernel takes %.0f MiB or more, and to use it several times that",
            ceil(needed / MIB));
    return true;
}

static bool refuse_size(const double size[AXES], Error *error)
{
    char depth[32] = "";
    if (size[AXIS_Z] > 1)
        snprintf(depth, sizeof depth, " x %.10g", size[AXIS_Z]);
    return FAIL(error,
                "a kernel of %.10g x %.10g%s is past the limits of 2^28 (268435456) weights and 16777216 "
                "pixels a side",
                size[AXIS_X], size[AXIS_Y], depth);
}

static bool check_size(const double size[AXES], Error *error)
{
    return (size[AXIS_X] <= MAX_SIDE && size[AXIS_Y] <= MAX_SIDE && size[AXIS_Z] <= MAX_SIDE) ||
           refuse_size(size, error);
}

bool builder_set_size(KernelBuilder *builder, const double size[AXES], int plane_count, Error *error)
{
    Kernel *kernel = &builder->kernel;
    kernel->planes = check_size(size, error) ? ALLOCATE(KernelPlane, plane_count, error) : NULL;
    if (!kernel->planes)
        return false;
    kernel->width = (int64_t)size[AXIS_X];
    kernel->height = (int64_t)size[AXIS_Y];
    kernel->depth = (int64_t)size[AXIS_Z];
    kernel->plane_count = plane_count;
    builder->weight_count = 0;
    return true;
}

static bool add_weights(KernelBuilder *builder, double **weights, double count, Error *error)
{
    const Kernel *kernel = &builder->kernel;
    builder->weight_count += count;
    if (builder->weight_count > MAX_KERNEL_WEIGHTS)
        return refuse_size((double[]){(double)kernel->width, (double)kernel->height, (double)kernel->depth},
                           error);
    if (!builder_claim(builder, count * sizeof(double), error))
        return false;
    *weights = allocate_dense((int64_t)count, sizeof(double), error);
    return *weights;
}

/* They count as the weights that they stand for, since it takes a walk over those to measure them. */
static bool add_products(KernelBuilder *builder, double *products[2][2], Error *error)
{
    const int64_t width = builder->kernel.width, height = builder->kernel.height;
    builder->weight_count += (double)(width * height - 2 * (width + height));
    if (!add_weights(builder, &products[0][AXIS_X], 2.0 * (double)(width + height), error))
        return false;
    products[0][AXIS_Y] = products[0][AXIS_X] + width;
    products[1][AXIS_X] = products[0][AXIS_Y] + height;
    products[1][AXIS_Y] = products[1][AXIS_X] + width;
    return true;
}

bool builder_add_weights(KernelBuilder *builder, int plane, WeightForm form, Error *error)
{
    const Kernel *kernel = &builder->kernel;
    const double width = (double)kernel->width, height = (double)kernel->height,
                 depth = (double)kernel->depth;
    KernelPlane *weights = &kernel->planes[plane];
    if (form == AS_TWO_PRODUCTS)
        return add_products(builder, weights->products, error);
    if (form == AS_GRID)
        return add_weights(builder, &weights->grid, width * height * depth, error);
    return add_weights(builder, &weights->across, width, error) &&
           add_weights(builder, &weights->down, height, error) &&
           (depth == 1 || add_weights(builder, &weights->through, depth, error));
}

bool builder_make_plane(KernelBuilder *builder, double width, double height, WeightForm form, Error *error)
{
    return builder_set_size(builder, (double[]){width, height, 1}, 1, error) &&
           builder_add_weights(builder, 0, form, error);
}

bool builder_expand_products(KernelBuilder *builder, Error *error)
{
    const Kernel *kernel = &builder->kernel;
    KernelPlane *plane = kernel->planes;
    if (!has_two_products(plane))
        return true;
    builder->weight_count = 0;
    if (!builder_add_weights(builder, 0, AS_GRID, error))
        return false;
    for (int64_t j = 0; j < kernel->height; j++)
        kernel_get_weights(plane->grid + j * kernel->width, kernel, 0, 0, j, kernel->width);
    free(plane->products[0][AXIS_X]);
    memset(plane->products, 0, sizeof plane->products);
    return true;
}

bool builder_add_depth(KernelBuilder *builder, double depth, Error *error)
{
    Kernel *kernel = &builder->kernel;
    if (!check_size((double[]){(double)kernel->width, (double)kernel->height, depth}, error))
        return false;
    kernel->depth = (int64_t)depth;
    return add_weights(builder, &kernel->planes->through, depth, error);
}
