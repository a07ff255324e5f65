#include "kernel/sketch.h"

#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* Such a kernel always loads, so that a refusal can name what the whole job needs. */
#define SMALL_KERNEL_BYTES (4.0 * MIB)

Sketch sketch_start(const KernelOptions *options)
{
    return (Sketch){.memory_bytes = options->memory_bytes, .taken_bytes = options->taken_bytes};
}

bool sketch_finish(Sketch *sketch, bool succeeded, Kernel *kernel)
{
    if (!succeeded)
        kernel_free(&sketch->kernel);
    *kernel = sketch->kernel;
    return succeeded;
}

bool sketch_claim(Sketch *sketch, double bytes, Error *error)
{
    sketch->claimed_bytes += bytes;
    const double needed = (double)sketch->taken_bytes + sketch->claimed_bytes;
    if (sketch->memory_bytes > 0 && sketch->claimed_bytes > SMALL_KERNEL_BYTES &&
        needed > (double)sketch->memory_bytes)
        return FAIL(error, "just to load the kernel takes %.0f MiB or more; give --memory several times that",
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

bool sketch_set_size(Sketch *sketch, const double size[AXES], int plane_count, Error *error)
{
    Kernel *kernel = &sketch->kernel;
    kernel->planes = check_size(size, error) ? ALLOCATE(KernelPlane, plane_count, error) : NULL;
    if (!kernel->planes)
        return false;
    kernel->width = (int64_t)size[AXIS_X];
    kernel->height = (int64_t)size[AXIS_Y];
    kernel->depth = (int64_t)size[AXIS_Z];
    kernel->plane_count = plane_count;
    sketch->weight_count = 0;
    return true;
}

static bool add_weights(Sketch *sketch, double **weights, double count, Error *error)
{
    const Kernel *kernel = &sketch->kernel;
    sketch->weight_count += count;
    if (sketch->weight_count > MAX_KERNEL_WEIGHTS)
        return refuse_size((double[]){(double)kernel->width, (double)kernel->height, (double)kernel->depth},
                           weight_limit, error);
    if (!sketch_claim(sketch, count * sizeof(double), error))
        return false;
    *weights = allocate_dense((int64_t)count, sizeof(double), error);
    return *weights;
}

bool sketch_add_grid(Sketch *sketch, int plane, Error *error)
{
    Kernel *kernel = &sketch->kernel;
    return add_weights(sketch, &kernel->planes[plane].grid,
                       (double)(kernel->width * kernel->height) * (double)kernel->depth, error);
}

bool sketch_add_factors(Sketch *sketch, int plane, Error *error)
{
    const Kernel *kernel = &sketch->kernel;
    KernelPlane *factors = &kernel->planes[plane];
    return add_weights(sketch, &factors->across, (double)kernel->width, error) &&
           add_weights(sketch, &factors->down, (double)kernel->height, error) &&
           (kernel->depth == 1 || add_weights(sketch, &factors->through, (double)kernel->depth, error));
}

bool sketch_make_grid(Sketch *sketch, double width, double height, Error *error)
{
    return sketch_set_size(sketch, (double[]){width, height, 1}, 1, error) &&
           sketch_add_grid(sketch, 0, error);
}

bool sketch_make_factors(Sketch *sketch, double width, double height, Error *error)
{
    return sketch_set_size(sketch, (double[]){width, height, 1}, 1, error) &&
           sketch_add_factors(sketch, 0, error);
}

bool sketch_add_depth(Sketch *sketch, double depth, Error *error)
{
    Kernel *kernel = &sketch->kernel;
    if (!check_size((double[]){(double)kernel->width, (double)kernel->height, depth}, error))
        return false;
    kernel->depth = (int64_t)depth;
    return add_weights(sketch, &kernel->planes->through, depth, error);
}
