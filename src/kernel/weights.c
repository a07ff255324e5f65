#include "kernel/weights.h"

#include "base/memory.h"

#include <math.h>

#define LARGEST_MISFIT 1e-6 /* rounding four weights to float32 gives up to 2.4e-7 */

enum { LANES = 16, BLOCK = 64 * LANES };

/* Independent running totals, which the compiler keeps in vectors. */
typedef struct {
    double sum[LANES], magnitude[LANES], lowest[LANES], highest[LANES];
} Lanes;

ALWAYS_INLINE void add_to_lanes(Lanes *restrict lanes, const double *restrict weights, int64_t count)
{
    for (int64_t n = 0; n < count; n++) {
        lanes->sum[n] += weights[n];
        lanes->magnitude[n] += fabs(weights[n]);
        lanes->lowest[n] = weights[n] < lanes->lowest[n] ? weights[n] : lanes->lowest[n];
        lanes->highest[n] = weights[n] > lanes->highest[n] ? weights[n] : lanes->highest[n];
    }
}

VECTORISED Totals weights_total(const double *weights, int64_t count)
{
    long double sum = 0, magnitude = 0; /* of the blocks, so that round-off grows only within one */
    double lowest = weights[0], highest = weights[0];
    for (int64_t at = 0; at < count;) {
        const int64_t end = min64(at + BLOCK, count);
        Lanes lanes = {0};
        for (int n = 0; n < LANES; n++)
            lanes.lowest[n] = lanes.highest[n] = weights[0];
        for (; at + LANES <= end; at += LANES)
            add_to_lanes(&lanes, weights + at, LANES);
        add_to_lanes(&lanes, weights + at, end - at);
        at = end;
        for (int n = 0; n < LANES; n++) {
            sum += lanes.sum[n];
            magnitude += lanes.magnitude[n];
            lowest = lanes.lowest[n] < lowest ? lanes.lowest[n] : lowest;
            highest = lanes.highest[n] > highest ? lanes.highest[n] : highest;
        }
    }
    return (Totals){(double)sum, (double)magnitude, lowest, highest};
}

VECTORISED void weights_divide(double *weights, int64_t count, double divisor)
{
    for (int64_t n = 0; n < count; n++)
        weights[n] /= divisor;
}

static Totals plane_total(const Kernel *kernel, const KernelPlane *plane)
{
    if (plane->grid)
        return weights_total(plane->grid, kernel->width * kernel->height);
    const Totals x = weights_total(plane->across, kernel->width);
    const Totals y = weights_total(plane->down, kernel->height);
    const double corners[] = {x.lowest * y.lowest, x.lowest * y.highest, x.highest * y.lowest,
                              x.highest * y.highest};
    const Totals range = weights_total(corners, COUNT_OF(corners));
    return (Totals){x.sum * y.sum, x.magnitude * y.magnitude, range.lowest, range.highest};
}

void plane_measure(const Kernel *kernel, KernelPlane *plane)
{
    const Totals totals = plane_total(kernel, plane);
    plane->sum = totals.sum;
    plane->magnitude = totals.magnitude;
    plane->has_negative = totals.lowest < 0;
}

void plane_divide(const Kernel *kernel, KernelPlane *plane, double divisor)
{
    if (plane->grid)
        weights_divide(plane->grid, kernel->width * kernel->height, divisor);
    if (plane->down)
        weights_divide(plane->down, kernel->height, divisor);
    plane_measure(kernel, plane);
}

/* The place of a weight of the largest magnitude. */
static int64_t find_pivot(const Kernel *kernel, const double *grid)
{
    int64_t place = 0;
    double largest = 0;
    for (int64_t j = 0; j < kernel->height; j++) {
        const Totals row = weights_total(grid + j * kernel->width, kernel->width);
        if (fmax(row.highest, -row.lowest) > largest) {
            largest = fmax(row.highest, -row.lowest);
            place = j * kernel->width;
        }
    }
    while (fabs(grid[place]) != largest)
        place++;
    return place;
}

/* The largest relative error of across[i] * down. Errors up to `underflow` do not count. */
VECTORISED static double row_misfit(const double *row, const double *across, double down, int64_t width,
                                    double underflow)
{
    double misfit = 0;
#pragma omp simd reduction(max : misfit)
    for (int64_t i = 0; i < width; i++) {
        const double miss = fabs(across[i] * down - row[i]);
        const bool excused = miss <= underflow && fabs(row[i]) <= underflow;
        const double relative = excused ? 0 : miss / fabs(row[i]);
        misfit = relative > misfit ? relative : misfit;
    }
    return misfit;
}

static void drop_factors(KernelPlane *plane)
{
    free(plane->across);
    free(plane->down);
    plane->across = plane->down = NULL;
    plane->misfit = 0;
}

bool plane_find_factors(const Kernel *kernel, KernelPlane *plane, Error *error)
{
    if (!plane->grid)
        return true;
    const int64_t width = kernel->width, place = find_pivot(kernel, plane->grid);
    const double pivot = plane->grid[place] != 0 ? plane->grid[place] : 1;
    plane->across = duplicate(plane->grid + place / width * width, width * (int64_t)sizeof(double), error);
    plane->down = ALLOCATE(double, kernel->height, error);
    if (!plane->across || !plane->down)
        return false;
    /* The far tails of a float32 file have lost their digits, and are too small to matter. */
    const double underflow = fmin(2 * FLT_MIN, 1e-25 * fabs(pivot));
    for (int64_t j = 0; j < kernel->height && plane->misfit < LARGEST_MISFIT; j++) {
        const double *row = plane->grid + j * width;
        plane->down[j] = row[place % width] / pivot;
        plane->misfit = fmax(plane->misfit, row_misfit(row, plane->across, plane->down[j], width, underflow));
    }
    if (plane->misfit >= LARGEST_MISFIT)
        drop_factors(plane);
    return true;
}

void plane_free(KernelPlane *plane)
{
    drop_factors(plane);
    free(plane->grid);
    plane->grid = NULL;
}
