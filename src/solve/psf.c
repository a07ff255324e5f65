#include "solve/psf.h"

#include "base/memory.h"

#include <math.h>

#define MOST_NEGATIVE_SHARE 0.05

static bool check_is_psf(const Stencil *stencil, Error *error)
{
    if (stencil->magnitude < DBL_MIN)
        return FAIL(error, "the kernel is no PSF: all its weights are 0");
    const double share = (1 - stencil->sum / stencil->magnitude) / 2;
    return share < MOST_NEGATIVE_SHARE ||
           FAIL(error,
                "the kernel is no PSF: its negative weights hold %.3g%% of it, and noise may hold under 5%%",
                100 * share);
}

static bool keeps_factors(const Stencil *stencil)
{
    return !stencil->has_negative && stencil->across[STENCIL_WEIGHTS];
}

static bool keeps_z_factor(const Stencil *stencil)
{
    return stencil->through[STENCIL_WEIGHTS] && !stencil->has_negative;
}

static int64_t grid_count(const Stencil *stencil)
{
    return keeps_factors(stencil)
               ? 0
               : stencil->width * stencil->height * (keeps_z_factor(stencil) ? 1 : stencil->depth);
}

int64_t psf_bytes(const Stencil *stencil)
{
    return 2 * (grid_count(stencil) + stencil->width + stencil->height + stencil->depth) *
           (int64_t)sizeof(double);
}

/* Fills the next `2 * count` weights with `from`, divided by its sum, forward and then backward. */
static double add_both_ways(double **next, double **forward, double **backward, const double *from,
                            int64_t count)
{
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += from[i];
    double *weights = *next;
    for (int64_t i = 0; i < count; i++)
        weights[i] = weights[2 * count - 1 - i] = from[i] / sum;
    forward[STENCIL_WEIGHTS] = forward[STENCIL_MAGNITUDES] = weights;
    backward[STENCIL_WEIGHTS] = backward[STENCIL_MAGNITUDES] = weights + count;
    *next += 2 * count;
    return sum;
}

bool psf_make(Psf *psf, const Stencil *stencil, Error *error)
{
    if (!check_is_psf(stencil, error))
        return false;
    const Stencil shape = {.width = stencil->width,
                           .height = stencil->height,
                           .depth = stencil->depth,
                           .sum = 1,
                           .magnitude = 1,
                           .peakedness = stencil->peakedness,
                           .nonzero = stencil->nonzero};
    *psf = (Psf){{shape, shape}, 1, allocate(psf_bytes(stencil), 1, error)};
    double *next = psf->weights;
    if (!next)
        return false;
    Stencil *blur = &psf->stencils[0], *adjoint = &psf->stencils[1];
    if (keeps_factors(stencil)) {
        psf->sum *= add_both_ways(&next, blur->across, adjoint->across, stencil->across[STENCIL_WEIGHTS],
                                  stencil->width);
        psf->sum *=
            add_both_ways(&next, blur->down, adjoint->down, stencil->down[STENCIL_WEIGHTS], stencil->height);
    } else {
        for (int64_t n = 0; stencil->has_negative && n < grid_count(stencil); n++)
            next[n] = fmax(weight_in_depth(stencil, n % stencil->width, n / stencil->width), 0);
        psf->sum *=
            add_both_ways(&next, blur->grid, adjoint->grid,
                          stencil->has_negative ? next : stencil->grid[STENCIL_WEIGHTS], grid_count(stencil));
    }
    if (keeps_z_factor(stencil))
        psf->sum *= add_both_ways(&next, blur->through, adjoint->through, stencil->through[STENCIL_WEIGHTS],
                                  stencil->depth);
    return true;
}

static double weight_within(const Stencil *stencil, const int64_t first[AXES], const int64_t end[AXES])
{
    double sum = 0;
    for (int64_t k = first[AXIS_Z]; k < end[AXIS_Z]; k++)
        for (int64_t j = first[AXIS_Y]; j < end[AXIS_Y]; j++)
            for (int64_t i = first[AXIS_X]; i < end[AXIS_X]; i++)
                sum += weight_in_depth(stencil, i, k * stencil->height + j);
    return sum;
}

double psf_least_sensitivity(const Psf *psf, const int64_t origin[AXES], const int64_t size[AXES])
{
    const Stencil *blur = psf->stencils;
    const int64_t taps[AXES] = {blur->width, blur->height, blur->depth};
    double least = 1;
    for (int corner = 0; corner < (blur->depth > 1 ? 8 : 4); corner++) {
        int64_t first[AXES], end[AXES];
        for (int axis = 0; axis < AXES; axis++) {
            const int64_t last = origin[axis] + (corner >> axis & 1 ? size[axis] - 1 : 0);
            first[axis] = max64(last - size[axis] + 1, 0);
            end[axis] = min64(last + 1, taps[axis]);
        }
        least = fmin(least, weight_within(blur, first, end));
    }
    return least;
}
