/* Turns a kernel into the stencils that the engines apply. */
#pragma once

#include "base/convolution.h"
#include "plan/geometry.h"

/* What decides a kernel's stencils. Equal keys, byte for byte, give equal stencils. */
typedef struct {
    const Kernel *kernel;
    Fold folds[AXES];   /* that of z may be left 0 for a flat kernel */
    int64_t count;      /* one for each plane of the kernel, and perhaps one more for their mean */
    int64_t is_outline; /* without grids: enough to plan a job that has no room for them, not to run it */
    int64_t is_squared;
} StencilKey;

int64_t stencils_bytes(const StencilKey *key);

/* `key->count` of them. */
Stencil *stencils_build(const StencilKey *key, Error *error);
void stencils_free(Stencil *stencils, int64_t count);
