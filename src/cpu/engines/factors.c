#include "cpu/engines/factors.h"

#include <math.h>

/* The column is scaled to a magnitude of about 1, so that only the stencil's own can overflow. */
static double balance(const double *column, int64_t height, int axis)
{
    double magnitude = 0;
    for (int64_t row = 0; row < height; row++)
        magnitude += fabs(column[row]);
    return magnitude > DBL_MIN ? ldexp(1, axis == AXIS_X ? ilogb(magnitude) : -ilogb(magnitude)) : 1;
}

Factor product_factor(const Stencil *stencil, int product, int axis)
{
    double *const *factors = stencil->products[product];
    return (Factor){factors[axis], balance(factors[AXIS_Y], stencil->height, axis), STENCIL_WEIGHTS};
}

Factor stencil_factor(const Stencil *stencil, StencilForm form, int axis)
{
    const int kept = form != STENCIL_WEIGHTS;
    const double *own = axis == AXIS_X ? stencil->across[kept] : stencil->down[kept];
    const double *other = axis == AXIS_X ? stencil->down[kept] : stencil->across[kept];
    if (stencil_extends(stencil, AXIS_X) && stencil_extends(stencil, AXIS_Y))
        return (Factor){own, balance(stencil->down[STENCIL_MAGNITUDES], stencil->height, axis), form};
    return stencil->grid[kept] ? (Factor){stencil->grid[kept], 1, form} : (Factor){own, other[0], form};
}

double factor_as_column(const void *factor, int64_t column, int64_t row)
{
    (void)column;
    return factor_at(factor, row);
}
