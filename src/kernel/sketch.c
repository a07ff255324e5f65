#include "kernel/sketch.h"

#include "base/memory.h"

#include <inttypes.h>
#include <math.h>

/* Such a kernel always loads, so that a refusal can name what the whole job needs. */
#define SMALL_KERNEL_BYTES (4.0 * MIB)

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

static bool make_planes(Kernel *kernel, double width, double height, int plane_count, Error *error)
{
    if (!(width * height * plane_count <= MAX_KERNEL_WEIGHTS))
        return FAIL(error, "a kernel of %.10g x %.10g is past the limit of 2^28 (%" PRId64 ") weights", width,
                    height, MAX_KERNEL_WEIGHTS);
    if (fmax(width, height) > MAX_SIDE)
        return FAIL(error, "a kernel of %.0f x %.0f is past the limit of %" PRId64 " pixels a side", width,
                    height, MAX_SIDE);
    kernel->planes = ALLOCATE(KernelPlane, plane_count, error);
    if (!kernel->planes)
        return false;
    kernel->width = (int64_t)width;
    kernel->height = (int64_t)height;
    kernel->plane_count = plane_count;
    return true;
}

bool sketch_make_grids(Sketch *sketch, double width, double height, int plane_count, Error *error)
{
    Kernel *kernel = &sketch->kernel;
    if (!make_planes(kernel, width, height, plane_count, error) ||
        !sketch_claim(sketch, width * height * plane_count * sizeof(double), error))
        return false;
    for (int plane = 0; plane < plane_count; plane++) {
        kernel->planes[plane].grid = allocate_dense(kernel->width * kernel->height, sizeof(double), error);
        if (!kernel->planes[plane].grid)
            return false;
    }
    return true;
}

bool sketch_make_factors(Sketch *sketch, double width, double height, Error *error)
{
    Kernel *kernel = &sketch->kernel;
    if (!make_planes(kernel, width, height, 1, error) ||
        !sketch_claim(sketch, (width + height) * sizeof(double), error))
        return false;
    kernel->planes->across = ALLOCATE(double, kernel->width, error);
    kernel->planes->down = ALLOCATE(double, kernel->height, error);
    return kernel->planes->across && kernel->planes->down;
}

bool sketch_adopt_grid(Sketch *sketch, double *grid, int64_t width, int64_t height, Error *error)
{
    if (!make_planes(&sketch->kernel, (double)width, (double)height, 1, error)) {
        free(grid);
        return false;
    }
    sketch->kernel.planes->grid = grid;
    return true;
}

Kernel sketch_take_planes(Sketch *sketch)
{
    Kernel old = sketch->kernel;
    old.path = NULL;
    sketch->kernel.planes = NULL;
    sketch->kernel.plane_count = 0;
    return old;
}
