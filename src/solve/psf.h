/* A stencil as the blur that deconvolution undoes. */
#pragma once

#include "base/field.h"

typedef struct {
    Stencil stencils[2]; /* H and its adjoint, with no negative weight and a sum of 1 */
    double sum;          /* that they were divided by */
    double *weights;     /* owns theirs */
} Psf;

/* Negative weights are noise, and count as 0, if they hold little. Otherwise the kernel is refused. */
bool psf_make(Psf *psf, const Stencil *stencil, Error *error);
int64_t psf_bytes(const Stencil *stencil);

/* The least share of a pixel's light that falls on an image of this size, which is that of a corner. The
 * pixel lies under the weight at `origin`. */
double psf_least_sensitivity(const Psf *psf, const int64_t origin[AXES], const int64_t size[AXES]);
