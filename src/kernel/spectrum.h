/* Between kernels and their frequency responses. These plan with FFTW, so no other thread may be doing so. */
#pragma once

#include "kernel/builder.h"

/* Replaces each grid, a real response in the order of numpy.fft.fftfreq, by the real part of its inverse
 * transform, and sets the origin. */
bool transfer_to_kernel(KernelBuilder *builder, Error *error);

/* A kernel's frequency response, sampled for a plot. */
typedef struct {
    double *gains; /* |H| on a square, row by row, with frequency 0 at side / 2 */
    double reach;  /* the frequency at the edges, in cycles a pixel: less than 0.5 for a smooth kernel */
} Response;

/* Of a kernel with one plane and no depth. Release the gains with free(), even after a failure. */
bool response_of(Response *response, const Kernel *kernel, int64_t side, Error *error);
