/* Arithmetic on runs and planes of weights. */
#pragma once

#include "kernel/kernel.h"

typedef struct {
    double sum, magnitude, lowest, highest;
} Totals;

/* Of at least one weight. Sums are good to about 1e-14 of the magnitude, however long the run. */
Totals weights_total(const double *weights, int64_t count);

void weights_divide(double *weights, int64_t count, double divisor);

/* Fills in the sum, the magnitude and `has_negative`. */
void plane_measure(const Kernel *kernel, KernelPlane *plane);

/* Divides the weights, in every form that the plane has, and its sums. */
void plane_divide(const Kernel *kernel, KernelPlane *plane, double divisor);

/* Gives a plane its factors if its grid has rank 1. Fails only for lack of memory. */
bool plane_find_factors(const Kernel *kernel, KernelPlane *plane, Error *error);

void plane_free(KernelPlane *plane);
