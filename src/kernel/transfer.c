#include "kernel/transfer.h"

#include "kernel/spectrum.h"
#include "kernel/weights.h"

#include <math.h>

/* Weights that are only round-off would make every kernel signed, and as large as the response. */
static void clear_round_off(double *grid, int64_t count)
{
    const Totals totals = weights_total(grid, count);
    const double noise = DBL_EPSILON * fmax(totals.highest, -totals.lowest);
    for (int64_t n = 0; n < count; n++)
        grid[n] = fabs(grid[n]) < noise ? 0 : grid[n];
}

/* For real data the inverse transform has the real part of the forward one. */
static bool transform_grid(const Kernel *kernel, double *grid, Error *error)
{
    const int64_t width = kernel->width, height = kernel->height;
    Spectrum spectrum;
    if (!spectrum_of(&spectrum, grid, width, height, error))
        return false;
    for (int64_t j = 0; j < height; j++)
        for (int64_t i = 0; i < width; i++)
            grid[j * width + i] =
                spectrum_at(&spectrum, i - kernel->origin[AXIS_X], j - kernel->origin[AXIS_Y])[0] /
                (double)(width * height);
    spectrum_free(&spectrum);
    clear_round_off(grid, width * height);
    return true;
}

bool transfer_to_kernel(Sketch *sketch, Error *error)
{
    Kernel *kernel = &sketch->kernel;
    if (kernel->depth > 1 && !kernel->is_per_plane)
        return FAIL(error, "holds several responses; choose one with FILE[N], or write FILE[each]");
    if (!sketch_claim(sketch, (double)spectrum_bytes(kernel->width, kernel->height), error))
        return false;
    kernel->source = KERNEL_AS_WRITTEN;
    kernel->calibration = (Calibration){0};
    kernel->has_origin = true;
    kernel->origin[AXIS_X] = kernel->width / 2;
    kernel->origin[AXIS_Y] = kernel->height / 2;
    for (int plane = 0; plane < kernel->plane_count; plane++)
        for (int64_t z = 0; z < kernel->depth; z++)
            if (!transform_grid(kernel, kernel->planes[plane].grid + z * kernel->width * kernel->height,
                                error))
                return false;
    return true;
}
