#include "kernel/kernel.h"

#include "kernel/weights.h"

#include <math.h>
#include <stdlib.h>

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

static void find_peak(const Kernel *kernel, int64_t *x, int64_t *y)
{
    double peak = -INFINITY;
    *x = *y = 0;
    for (int64_t j = 0; j < kernel->height; j++)
        for (int64_t i = 0; i < kernel->width; i++) {
            const double weight = joint_weight(kernel, i, j);
            if (weight > peak) {
                peak = weight;
                *x = i;
                *y = j;
            }
        }
}

void kernel_origin(const Kernel *kernel, const Origin *origin, int64_t *x, int64_t *y)
{
    if (origin->rule == ORIGIN_PEAK) {
        find_peak(kernel, x, y);
    } else if (origin->rule == ORIGIN_AT) {
        *x = origin->x;
        *y = origin->y;
    } else if (origin->rule == ORIGIN_DEFAULT && kernel->has_origin) {
        *x = kernel->origin_x;
        *y = kernel->origin_y;
    } else {
        const bool low = origin->rule == ORIGIN_CENTER_LOW;
        *x = (kernel->width - low) / 2;
        *y = (kernel->height - low) / 2;
    }
}

typedef struct {
    double mass, moment; /* about the middle, where a symmetric kernel's round-off is least */
} Balance;

static Balance balance_of(const double *weights, int64_t count, bool of_magnitudes)
{
    Balance balance = {0};
    for (int64_t low = 0, high = count - 1; low <= high; low++, high--) {
        const double left = of_magnitudes ? fabs(weights[low]) : weights[low];
        const double right = of_magnitudes ? fabs(weights[high]) : weights[high];
        balance.mass += low == high ? left : left + right;
        balance.moment += (right - left) * (double)(high - low) / 2;
    }
    return balance;
}

static Balance row_balance(const Kernel *kernel, const KernelPlane *plane, int64_t j, const Balance *across)
{
    const bool of_magnitudes = kernel_sums_to_zero(plane);
    if (plane->grid)
        return balance_of(plane->grid + j * kernel->width, kernel->width, of_magnitudes);
    const double factor = of_magnitudes ? fabs(plane->down[j]) : plane->down[j];
    return (Balance){across->mass * factor, across->moment * factor};
}

/* From the kernel's middle. */
static void plane_centroid(const Kernel *kernel, const KernelPlane *plane, double centroid[2])
{
    const Balance across =
        balance_of(plane->across, plane->grid ? 0 : kernel->width, kernel_sums_to_zero(plane));
    const double mass = kernel_sums_to_zero(plane) ? plane->magnitude : plane->sum;
    centroid[AXIS_X] = centroid[AXIS_Y] = 0;
    for (int64_t low = 0, high = kernel->height - 1; low <= high && mass != 0; low++, high--) {
        const Balance top = row_balance(kernel, plane, low, &across);
        const Balance bottom = row_balance(kernel, plane, high, &across);
        centroid[AXIS_X] += (low == high ? top.moment : top.moment + bottom.moment) / mass;
        centroid[AXIS_Y] += (bottom.mass - top.mass) / mass * (double)(high - low) / 2;
    }
}

void kernel_centroid_offset(const Kernel *kernel, int64_t x, int64_t y, double offset[2])
{
    offset[AXIS_X] = (double)(kernel->width - 1) / 2 - (double)x;
    offset[AXIS_Y] = (double)(kernel->height - 1) / 2 - (double)y;
    for (int plane = 0; plane < kernel->plane_count; plane++) {
        double centroid[2];
        plane_centroid(kernel, &kernel->planes[plane], centroid);
        offset[AXIS_X] += centroid[AXIS_X] / kernel->plane_count;
        offset[AXIS_Y] += centroid[AXIS_Y] / kernel->plane_count;
    }
}

void kernel_free(Kernel *kernel)
{
    for (int plane = 0; plane < kernel->plane_count; plane++)
        plane_free(&kernel->planes[plane]);
    free(kernel->planes);
    free(kernel->path);
    *kernel = (Kernel){0};
}
