#include "kernel/weights.h"

#include "base/memory.h"

#include <math.h>

#define LARGEST_MISFIT 1e-6 /* rounding four weights to float32 gives up to 2.4e-7 */
#define ROUND_OFF 1e-13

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

/* Of all products of a weight from one run with a weight from another. */
static Totals product_total(Totals x, Totals y)
{
    const double corners[] = {x.lowest * y.lowest, x.lowest * y.highest, x.highest * y.lowest,
                              x.highest * y.highest};
    const Totals range = weights_total(corners, COUNT_OF(corners));
    return (Totals){x.sum * y.sum, x.magnitude * y.magnitude, range.lowest, range.highest};
}

static int64_t grid_rows(const Kernel *kernel, const KernelPlane *plane)
{
    return kernel->height * (plane->through ? 1 : kernel->depth);
}

Totals plane_measure(const Kernel *kernel, KernelPlane *plane)
{
    Totals totals = plane->grid ? weights_total(plane->grid, kernel->width * grid_rows(kernel, plane))
                                : product_total(weights_total(plane->across, kernel->width),
                                                weights_total(plane->down, kernel->height));
    if (plane->through)
        totals = product_total(totals, weights_total(plane->through, kernel->depth));
    plane->sum = totals.sum;
    plane->magnitude = totals.magnitude;
    plane->has_negative = totals.lowest < 0;
    return totals;
}

void plane_divide(const Kernel *kernel, KernelPlane *plane, double divisor)
{
    if (plane->grid)
        weights_divide(plane->grid, kernel->width * grid_rows(kernel, plane), divisor);
    if (plane->down)
        weights_divide(plane->down, kernel->height, divisor);
    plane_measure(kernel, plane);
}

typedef struct {
    double mass, moment; /* the moment is about the middle */
} Balance;

static double as_mass(double weight, MassOf mass)
{
    return mass == MASS_OF_WEIGHTS ? weight : mass == MASS_OF_MAGNITUDES ? fabs(weight) : weight * weight;
}

static Balance balance_of(const double *weights, int64_t count, MassOf mass)
{
    Balance balance = {0};
    for (int64_t n = 0; n < count; n++) {
        balance.mass += as_mass(weights[n], mass);
        balance.moment += as_mass(weights[n], mass) * from_middle(n, count);
    }
    return balance;
}

void plane_centroid(const Kernel *kernel, const KernelPlane *plane, MassOf mass, double centroid[AXES])
{
    const Balance across = balance_of(plane->across, plane->grid ? 0 : kernel->width, mass);
    double total = 0, moment[AXES] = {0};
    for (int64_t j = 0; j < grid_rows(kernel, plane); j++) {
        const double factor = plane->grid ? 1 : as_mass(plane->down[j], mass);
        const Balance row =
            plane->grid ? balance_of(plane->grid + j * kernel->width, kernel->width, mass) : across;
        total += factor * row.mass;
        moment[AXIS_X] += factor * row.moment;
        moment[AXIS_Y] += factor * row.mass * from_middle(j % kernel->height, kernel->height);
        moment[AXIS_Z] += factor * row.mass * from_middle(j / kernel->height, kernel->depth);
    }
    for (int axis = 0; axis < AXES; axis++)
        centroid[axis] = total != 0 ? moment[axis] / total : 0;
    if (plane->through) {
        const Balance through = balance_of(plane->through, kernel->depth, mass);
        centroid[AXIS_Z] = through.mass != 0 ? through.moment / through.mass : 0;
    }
}

/* The place of a weight of the largest magnitude. */
static int64_t find_pivot(const double *grid, int64_t width, int64_t height)
{
    int64_t place = 0;
    double largest = 0;
    for (int64_t j = 0; j < height; j++) {
        const double peak = totals_peak(weights_total(grid + j * width, width));
        if (peak > largest) {
            largest = peak;
            place = j * width;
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

/* Gives `factors` an `across`, a `down` and a `misfit` if they fit the grid within the limit. */
static bool factorize(KernelPlane *factors, const double *grid, int64_t width, int64_t height, double limit,
                      Error *error)
{
    const int64_t place = find_pivot(grid, width, height);
    const double pivot = grid[place] != 0 ? grid[place] : 1, *across = grid + place / width * width;
    /* The far tails of a float32 file have lost their digits, and are too small to matter. */
    const double underflow = fmin(2 * FLT_MIN, 1e-25 * fabs(pivot));
    double misfit = 0;
    for (const double *row = grid; row < grid + width * height && misfit < limit; row += width)
        misfit = fmax(misfit, row_misfit(row, across, row[place % width] / pivot, width, underflow));
    if (misfit >= limit)
        return true;
    factors->misfit = misfit;
    factors->across = duplicate(across, width * (int64_t)sizeof(double), error);
    factors->down = ALLOCATE(double, height, error);
    for (int64_t j = 0; factors->down && j < height; j++)
        factors->down[j] = grid[j * width + place % width] / pivot;
    return factors->across && factors->down;
}

/* The other slices are dropped, so they must be multiples of the one that stays but for round-off. */
static bool find_common_slice(const Kernel *kernel, KernelPlane *plane, Error *error)
{
    KernelPlane slices = {0};
    if (!factorize(&slices, plane->grid, kernel->width * kernel->height, kernel->depth, ROUND_OFF, error)) {
        plane_free(&slices);
        return false;
    }
    if (slices.across) {
        free(plane->grid);
        plane->grid = slices.across;
        plane->through = slices.down;
    }
    return true;
}

bool plane_find_factors(const Kernel *kernel, KernelPlane *plane, Error *error)
{
    if (plane->grid && kernel->depth > 1 && !plane->through && !find_common_slice(kernel, plane, error))
        return false;
    return !plane->grid || grid_rows(kernel, plane) > kernel->height ||
           factorize(plane, plane->grid, kernel->width, kernel->height, LARGEST_MISFIT, error);
}

void plane_free(KernelPlane *plane)
{
    free(plane->grid);
    free(plane->across);
    free(plane->down);
    free(plane->through);
    *plane = (KernelPlane){0};
}
