#include "kernel/builder.h"

#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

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

static bool refuse_size(const double size[AXES], const char *limit, Error *error)
{
    char depth[32] = "";
    if (size[AXIS_Z] > 1)
        snprintf(depth, sizeof depth, " x %.10g", size[AXIS_Z]);
    return FAIL(error, "a kernel of %.10g x %.10g%s is past the limit of %s", size[AXIS_X], size[AXIS_Y],
                depth, limit);
}

static const char weight_limit[] = "2^28 (268435456) weights";

static bool check_size(const double size[AXES], Error *error)
{
    if (!(size[AXIS_X] + size[AXIS_Y] + size[AXIS_Z] <= MAX_KERNEL_WEIGHTS))
        return refuse_size(size, weight_limit, error);
    if (fmax(fmax(size[AXIS_X], size[AXIS_Y]), size[AXIS_Z]) > MAX_SIDE)
        return refuse_size(size, "16777216 pixels a side", error);
    return true;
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
                           weight_limit, error);
    if (!builder_claim(builder, count * sizeof(double), error))
        return false;
    *weights = allocate_dense((int64_t)count, sizeof(double), error);
    return *weights;
}

bool builder_add_grid(KernelBuilder *builder, int plane, Error *error)
{
    Kernel *kernel = &builder->kernel;
    return add_weights(builder, &kernel->planes[plane].grid,
                       (double)(kernel->width * kernel->height) * (double)kernel->depth, error);
}

bool builder_add_factors(KernelBuilder *builder, int plane, Error *error)
{
    const Kernel *kernel = &builder->kernel;
    KernelPlane *factors = &kernel->planes[plane];
    return add_weights(builder, &factors->across, (double)kernel->width, error) &&
           add_weights(builder, &factors->down, (double)kernel->height, error) &&
           (kernel->depth == 1 || add_weights(builder, &factors->through, (double)kernel->depth, error));
}

bool builder_make_grid(KernelBuilder *builder, double width, double height, Error *error)
{
    return builder_set_size(builder, (double[]){width, height, 1}, 1, error) &&
           builder_add_grid(builder, 0, error);
}

bool builder_make_factors(KernelBuilder *builder, double width, double height, Error *error)
{
    return builder_set_size(builder, (double[]){width, height, 1}, 1, error) &&
           builder_add_factors(builder, 0, error);
}

bool builder_add_depth(KernelBuilder *builder, double depth, Error *error)
{
    Kernel *kernel = &builder->kernel;
    if (!check_size((double[]){(double)kernel->width, (double)kernel->height, depth}, error))
        return false;
    kernel->depth = (int64_t)depth;
    return add_weights(builder, &kernel->planes->through, depth, error);
}
