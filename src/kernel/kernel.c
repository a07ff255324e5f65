#include "kernel/kernel.h"

#include "kernel/weights.h"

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
    } else if (rule == ORIGIN_PEAK && kernel->generated && !kernel->planes->grid) {
        find_peak_of_factors(kernel, at);
    } else if (rule == ORIGIN_PEAK) {
        find_peak(kernel, at);
    }
}

void kernel_centroid(const Kernel *kernel, double centroid[AXES])
{
    double total[AXES] = {0};
    for (const KernelPlane *plane = kernel->planes; plane < kernel->planes + kernel->plane_count; plane++) {
        plane_centroid(kernel, plane, kernel_sums_to_zero(plane) ? MASS_OF_MAGNITUDES : MASS_OF_WEIGHTS,
                       centroid);
        for (int axis = 0; axis < AXES; axis++)
            total[axis] += centroid[axis];
    }
    /* Rounded, so that a symmetric kernel shows no round-off. */
    for (int axis = 0; axis < AXES; axis++)
        centroid[axis] =
            round(total[axis] / kernel->plane_count * 1e9) / 1e9 - from_middle(0, kernel_side(kernel, axis));
}

void kernel_free(Kernel *kernel)
{
    for (int plane = 0; plane < kernel->plane_count; plane++)
        plane_free(&kernel->planes[plane]);
    free(kernel->planes);
    free(kernel->path);
    *kernel = (Kernel){0};
}
