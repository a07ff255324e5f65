/* A stencil of rank 1 as a row of weights times a column. */
#pragma once

#include "base/convolution.h"

typedef struct {
    const double *weights;
    double scale;
    StencilForm form;
} Factor;

/* If the stencil extends along one axis only, that factor is all of it, and the other is of no use. */
Factor stencil_factor(const Stencil *stencil, StencilForm form, int axis);

/* Of one of the two products that k is the sum of. */
Factor product_factor(const Stencil *stencil, int product, int axis);

static inline double factor_at(const Factor *factor, int64_t place)
{
    const double weight = factor->weights[place] * factor->scale;
    return factor->form == STENCIL_SUPPORT ? weight != 0 : weight;
}

/* A Factor as a TapGrid of one column. */
double factor_as_column(const void *factor, int64_t column, int64_t row);
