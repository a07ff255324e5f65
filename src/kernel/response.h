/* A kernel's frequency response, sampled for the eye. */
#pragma once

#include "kernel/kernel.h"

typedef struct {
    double *gains; /* |H| on a square, row by row, with frequency 0 at side / 2; release with free() */
    double
        reach; /* the frequency at the square's edges, in cycles a pixel: less than 0.5 for a smooth kernel */
} Response;

bool response_of(Response *response, const Kernel *kernel, int plane, int64_t side, Error *error);
