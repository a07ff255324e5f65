/* Arithmetic on runs and planes of weights. */
#pragma once

#include "base/size.h"
#include "kernel/kernel.h"

#include <math.h>

typedef struct {
    double sum, magnitude, lowest, highest;
} Totals;

static inline double totals_peak(Totals totals)
{
    return fmax(totals.highest, -totals.lowest);
}

static inline double from_middle(int64_t place, int64_t count)
{
    return (double)place - (double)(count - 1) / 2;
}

static inline int64_t kernel_side(const Kernel *kernel, int axis)
{
    return axis == AXIS_X ? kernel->width : axis == AXIS_Y ? kernel->height : kernel->depth;
}

static inline double *plane_factor(const KernelPlane *plane, int axis)
{
    return axis == AXIS_X ? plane->across : axis == AXIS_Y ? plane->down : plane->through;
}

/* Of at least one weight. Sums are good to about 1e-14 of the magnitude, however long the run. */
Totals weights_total(const double *weights, int64_t count);

void weights_divide(double *weights, int64_t count, double divisor);

/* Fills in the sum, the magnitude and `has_negative`. */
Totals plane_measure(const Kernel *kernel, KernelPlane *plane);

/* Divides the weights, in every form that the plane has, and its sums. */
void plane_divide(const Kernel *kernel, KernelPlane *plane, double divisor);

typedef enum { MASS_OF_WEIGHTS, MASS_OF_MAGNITUDES, MASS_OF_SQUARES } MassOf;

/* The centre of mass along an axis, from the kernel's middle. */
double plane_centroid(const Kernel *kernel, const KernelPlane *plane, MassOf mass, int axis);

/* Gives a plane whatever factors its grid has. Fails only for lack of memory. */
bool plane_find_factors(const Kernel *kernel, KernelPlane *plane, Error *error);
