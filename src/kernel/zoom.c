#include "kernel/zoom.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

#define SLIVER 1e-9 /* of a pixel: what 0.1 * 30 exceeds 3 by must not earn a column */

/* Old pixel n covers start + n * zoom to start + (n + 1) * zoom in new pixels. */
typedef struct {
    double zoom, start, size;
    int64_t old_size;
    double origin;
} Scaling;

static Scaling plan_axis(int64_t size, bool has_origin, int64_t origin, double zoom)
{
    Scaling scaling = {.zoom = zoom, .old_size = size};
    const double length = (double)size * zoom;
    if (!has_origin && size % 2 == 0) {
        scaling.size = fmax(ceil(length - SLIVER), 1);
        scaling.start = (scaling.size - length) / 2;
        return scaling;
    }
    const double before = has_origin ? ((double)origin + 0.5) * zoom : length / 2;
    scaling.origin = fmax(ceil(before - 0.5 - SLIVER), 0);
    scaling.size = scaling.origin + 1 + fmax(ceil(length - before - 0.5 - SLIVER), 0);
    scaling.start = scaling.origin + 0.5 - before;
    return scaling;
}

/* Deals old pixel n, which is `lanes` weights wide, out to the new pixels that it covers. */
ALWAYS_INLINE void deal(const Scaling *scaling, int64_t n, const double *restrict from, double *restrict to,
                        int64_t lanes)
{
    const double low = scaling->start + (double)n * scaling->zoom, high = low + scaling->zoom;
    const int64_t size = (int64_t)scaling->size;
    const int64_t first = clamp64((int64_t)(low + SLIVER), 0, size - 1);
    const int64_t last = clamp64((int64_t)(high - SLIVER), first, size - 1);
    double left = 1;
    for (int64_t m = first; m <= last; m++) {
        const double share = m == last ? left : (m == first ? (double)(m + 1) - low : 1) / scaling->zoom;
        left -= share;
        for (int64_t lane = 0; lane < lanes; lane++)
            to[m * lanes + lane] += share * from[lane];
    }
}

static void zoom_line(const Scaling *scaling, const double *from, double *to)
{
    for (int64_t n = 0; n < scaling->old_size; n++)
        deal(scaling, n, from + n, to, 1);
}

static bool zoom_grid(const Scaling *x, const Scaling *y, const double *from, double *to, Error *error)
{
    const int64_t width = (int64_t)x->size;
    double *row = ALLOCATE(double, width, error);
    if (!row)
        return false;
    for (int64_t j = 0; j < y->old_size; j++) {
        memset(row, 0, (size_t)width * sizeof *row);
        zoom_line(x, from + j * x->old_size, row);
        deal(y, j, row, to, width);
    }
    free(row);
    return true;
}

static bool zoom_planes(Sketch *sketch, const Kernel *old, const Scaling *x, const Scaling *y, Error *error)
{
    if (!old->planes->grid) {
        if (!sketch_make_factors(sketch, x->size, y->size, error))
            return false;
        zoom_line(x, old->planes->across, sketch->kernel.planes->across);
        zoom_line(y, old->planes->down, sketch->kernel.planes->down);
        return true;
    }
    if (!sketch_make_grids(sketch, x->size, y->size, old->plane_count, error))
        return false;
    for (int plane = 0; plane < old->plane_count; plane++)
        if (!zoom_grid(x, y, old->planes[plane].grid, sketch->kernel.planes[plane].grid, error))
            return false;
    return true;
}

bool zoom_sketch(Sketch *sketch, double zoom, Error *error)
{
    Kernel *kernel = &sketch->kernel;
    const Scaling x = plan_axis(kernel->width, kernel->has_origin, kernel->origin_x, zoom);
    const Scaling y = plan_axis(kernel->height, kernel->has_origin, kernel->origin_y, zoom);
    Kernel old = sketch_take_planes(sketch);
    const bool zoomed = zoom_planes(sketch, &old, &x, &y, error);
    kernel_free(&old);
    if (zoomed) {
        kernel->origin_x = (int64_t)x.origin;
        kernel->origin_y = (int64_t)y.origin;
    }
    return zoomed;
}
