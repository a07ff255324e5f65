#include "kernel/weights.h"

#include "base/memory.h"

#define LARGEST_MISFIT 1e-6 /* rounding four weights to float32 gives up to 2.4e-7 */
#define ROUND_OFF 1e-13

VECTORISED Totals weights_total(const double *weights, int64_t count)
{
    enum { BLOCK = 256 };
    long double sum = 0, magnitude = 0; /* of the blocks, so that round-off grows only within one */
    double lowest = weights[0], highest = weights[0];
    for (int64_t start = 0; start < count; start += BLOCK) {
        const int64_t end = min64(start + BLOCK, count);
        double block_sum = 0, block_magnitude = 0;
#pragma omp simd reduction(+ : block_sum, block_magnitude) reduction(min : lowest) reduction(max : highest)
        for (int64_t n = start; n < end; n++) {
            block_sum += weights[n];
            block_magnitude += fabs(weights[n]);
            lowest = weights[n] < lowest ? weights[n] : lowest;
            highest = weights[n] > highest ? weights[n] : highest;
        }
        sum += block_sum;
        magnitude += block_magnitude;
    }
    return (Totals){(double)sum, (double)magnitude, lowest, highest};
}

VECTORISED void weights_divide(double *weights, int64_t count, double divisor)
{
    for (int64_t n = 0; n < count; n++)
        weights[n] /= divisor;
}

VECTORISED static void get_weights(double *restrict to, const Kernel *kernel, const KernelPlane *plane,
                                   int64_t i, int64_t j, int64_t count)
{
    const int64_t row = plane->through ? j % kernel->height : j;
    const double scale = plane->through ? plane->through[j / kernel->height] : 1;
    double *const(*products)[2] = plane->products;
    if (has_two_products(plane)) {
        for (int64_t n = 0; n < count; n++)
            to[n] = products[0][AXIS_X][i + n] * products[0][AXIS_Y][row] +
                    products[1][AXIS_X][i + n] * products[1][AXIS_Y][row];
        return;
    }
    const double *from = plane->grid ? plane->grid + row * kernel->width : plane->across;
    const double factor = plane->grid ? 1 : plane->down[row];
    for (int64_t n = 0; n < count; n++)
        to[n] = from[i + n] * factor * scale;
}

void kernel_get_weights(double *to, const Kernel *kernel, int plane, int64_t i, int64_t j, int64_t count)
{
    get_weights(to, kernel, &kernel->planes[plane], i, j, count);
}

static Totals total_of_two_products(const Kernel *kernel, const KernelPlane *plane)
{
    double weights[1024];
    long double sum = 0, magnitude = 0;
    double lowest = INFINITY, highest = -INFINITY;
    for (int64_t i = 0, count; i < kernel->width; i += count) {
        count = min64(kernel->width - i, COUNT_OF(weights));
        for (int64_t j = 0; j < kernel->height; j++) {
            get_weights(weights, kernel, plane, i, j, count);
            const Totals part = weights_total(weights, count);
            sum += part.sum;
            magnitude += part.magnitude;
            lowest = fmin(lowest, part.lowest);
            highest = fmax(highest, part.highest);
        }
    }
    return (Totals){(double)sum, (double)magnitude, lowest, highest};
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
                    : has_two_products(plane) ? total_of_two_products(kernel, plane)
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
    for (int n = 0; n < 2 && has_two_products(plane); n++)
        weights_divide(plane->products[n][AXIS_Y], kernel->height, divisor);
    plane_measure(kernel, plane);
}

static double as_mass(double weight, MassOf mass)
{
    return mass == MASS_OF_WEIGHTS ? weight : mass == MASS_OF_MAGNITUDES ? fabs(weight) : weight * weight;
}

/* Along an axis of this side, whose neighbours are `step` weights apart. */
static double centre_of_mass(const double *weights, int64_t count, int64_t side, int64_t step, MassOf mass)
{
    double total = 0, moment = 0;
    for (int64_t start = 0, place = 0; start < count; start += step) {
        double part = 0;
        for (int64_t n = start; n < start + step; n++)
            part += as_mass(weights[n], mass);
        total += part;
        moment += part * from_middle(place, side);
        place = place + 1 < side ? place + 1 : 0;
    }
    return total != 0 ? moment / total : 0;
}

double plane_centroid(const Kernel *kernel, const KernelPlane *plane, MassOf mass, int axis)
{
    const int64_t side = kernel_side(kernel, axis),
                  steps[] = {1, kernel->width, kernel->width * kernel->height};
    if (side == 1 || has_two_products(plane)) /* generators draw them symmetric */
        return 0;
    if (plane_factor(plane, axis))
        return centre_of_mass(plane_factor(plane, axis), side, side, 1, mass);
    return centre_of_mass(plane->grid, kernel->width * grid_rows(kernel, plane), side, steps[axis], mass);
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
    if (!(factors->down = ALLOCATE(double, height, error)))
        return false;
    for (int64_t j = 0; j < height; j++)
        factors->down[j] = grid[j * width + place % width] / pivot;
    factors->misfit = misfit;
    return (factors->across = duplicate(across, width * (int64_t)sizeof(double), error));
}

/* The other slices are dropped, so they must be multiples of the one that stays but for round-off. */
static bool find_common_slice(const Kernel *kernel, KernelPlane *plane, Error *error)
{
    KernelPlane slices = {0};
    const bool ok =
        factorize(&slices, plane->grid, kernel->width * kernel->height, kernel->depth, ROUND_OFF, error);
    plane->through = slices.down;
    if (slices.across) {
        free(plane->grid);
        plane->grid = slices.across;
    }
    return ok;
}

bool plane_find_factors(const Kernel *kernel, KernelPlane *plane, Error *error)
{
    if (plane->grid && kernel->depth > 1 && !plane->through && !find_common_slice(kernel, plane, error))
        return false;
    return !plane->grid || grid_rows(kernel, plane) > kernel->height ||
           factorize(plane, plane->grid, kernel->width, kernel->height, LARGEST_MISFIT, error);
}

bool kernel_sums_to_zero(const KernelPlane *plane)
{
    return plane->sum == 0 || fabs(plane->sum) < 1e-6 * plane->magnitude;
}

/* All channels share one origin, so their weights count together. */
static double joint_weight(const Kernel *kernel, int64_t i, int64_t j)
{
    double weight = 0;
    for (int plane = 0; plane < kernel->plane_count; plane++)
        weight += kernel_weight(kernel, plane, i, j);
    return weight;
}

static void find_peak(const Kernel *kernel, int64_t at[AXES])
{
    double peak = -INFINITY;
    for (int64_t j = 0; j < kernel->height * max64(kernel->depth, 1); j++)
        for (int64_t i = 0; i < kernel->width; i++) {
            const double weight = joint_weight(kernel, i, j);
            if (weight > peak) {
                peak = weight;
                at[AXIS_X] = i;
                at[AXIS_Y] = j % kernel->height;
                at[AXIS_Z] = j / kernel->height;
            }
        }
}

/* The same for a generator's factors, which have no negative weights, and whose product may be too large to
 * walk. */
static void find_peak_of_factors(const Kernel *kernel, int64_t at[AXES])
{
    for (int axis = 0; axis < AXES; axis++) {
        const double *factor = plane_factor(kernel->planes, axis);
        at[axis] = 0;
        for (int64_t n = 1; n < kernel_side(kernel, axis); n++)
            at[axis] = factor[n] > factor[at[axis]] ? n : at[axis];
    }
}

void kernel_find_origin(const Kernel *kernel, const Origin *origin, int64_t at[AXES])
{
    const OriginRule rule = kernel->keeps_origin ? ORIGIN_DEFAULT : origin->rule;
    for (int axis = 0; axis < AXES; axis++)
        at[axis] = rule == ORIGIN_DEFAULT && kernel->has_origin
                       ? kernel->origin[axis]
                       : (kernel_side(kernel, axis) - (rule == ORIGIN_CENTER_LOW)) / 2;
    if (rule == ORIGIN_AT) {
        at[AXIS_X] = origin->x;
        at[AXIS_Y] = origin->y;
        at[AXIS_Z] = origin->has_z ? origin->z : at[AXIS_Z];
    } else if (rule == ORIGIN_PEAK && kernel->generated && !kernel->planes->grid &&
               !has_two_products(kernel->planes)) {
        find_peak_of_factors(kernel, at);
    } else if (rule == ORIGIN_PEAK) {
        find_peak(kernel, at);
    }
}

double kernel_centroid(const Kernel *kernel, int axis)
{
    double total = 0;
    for (const KernelPlane *plane = kernel->planes; plane < kernel->planes + kernel->plane_count; plane++)
        total += plane_centroid(kernel, plane,
                                kernel_sums_to_zero(plane) ? MASS_OF_MAGNITUDES : MASS_OF_WEIGHTS, axis);
    /* Rounded, so that a symmetric kernel shows no round-off. */
    return round(total / kernel->plane_count * 1e9) / 1e9 - from_middle(0, kernel_side(kernel, axis));
}

void kernel_free(Kernel *kernel)
{
    for (int n = 0; n < kernel->plane_count; n++) {
        free(kernel->planes[n].grid);
        free(kernel->planes[n].across);
        free(kernel->planes[n].down);
        free(kernel->planes[n].through);
        free(kernel->planes[n].products[0][AXIS_X]);
    }
    free(kernel->planes);
    free(kernel->path);
    *kernel = (Kernel){0};
}
