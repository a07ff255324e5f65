/* What happens to one sample on its way into a sum and out of it, on the CPU and the GPU alike. load.h and
 * finish.h compose these rules. In C, define the type Real first; in CUDA each rule is a template. */
#pragma once

#include "base/guard.h"

#include <string.h>

#ifdef __CUDACC__
#define REAL_RULE template <typename Real> SHARED_RULE
#define LOOP static __device__ __forceinline__
#define INLINE_LOOP LOOP
#define SEPARATE_LOOP LOOP
#define IN_PLACE
typedef int RealSized;
#else
#include <tgmath.h>
#define REAL_RULE SHARED_RULE
#endif

/* NaN or an infinity. Samples that are missing for any other reason become NaN on loading. */
REAL_RULE bool is_hole(Real number)
{
    return !(fabs(number) < (Real)INFINITY);
}

/* x^(-1 / degree) for a positive x and a degree of 5 or 12, by Newton's method: pow() does not vectorise. */
REAL_RULE Real inverse_root(Real x, int degree)
{
    const float bits_of_one = 1064975338.0F; /* a little low, which centres the first guess's error */
    float guess = (float)x;
    int32_t bits;
    memcpy(&bits, &guess, sizeof bits);
    bits = (int32_t)(bits_of_one + (bits_of_one - (float)bits) * (1.0F / (float)degree));
    memcpy(&guess, &bits, sizeof bits);

    Real root = guess;
    for (int step = 0; step < (sizeof(Real) == sizeof(float) ? 4 : 6); step++) {
        const Real fourth = (root * root) * (root * root);
        const Real power = degree == 5 ? fourth * root : fourth * fourth * fourth;
        root += root * (1 - x * power) * (1 / (Real)degree);
    }
    return root;
}

/* Both on a scale from 0 to `white`. */
REAL_RULE Real srgb_to_light(Real coded, Real white)
{
    const Real base = (coded * (1 / white) + (Real)0.055) * (Real)(1 / 1.055);
    const Real power_0_8 = base * inverse_root(base, 5);
    return coded <= (Real)0.04045 * white ? coded * (Real)(1 / 12.92)
                                          : power_0_8 * power_0_8 * power_0_8 * white;
}

/* Negative light mirrors positive light, so that rising and falling edges come out alike. */
REAL_RULE Real light_to_srgb(Real light, Real white)
{
    const Real knee = (Real)0.0031308, share = fabs(light) * (1 / white);
    const Real base = share < knee ? knee : share < (Real)1e30 ? share : (Real)1e30;
    const Real root = inverse_root(base, 12), cube = root * root * root;
    return share > knee ? ((Real)1.055 * base * cube * cube * root - (Real)0.055) * copysign(white, light)
                        : light * (Real)12.92;
}

/* Beyond an edge whose rule copies nothing: whether samples have weight 0. */
SHARED_RULE bool edge_is_weightless(const Boundary *edge, ChannelRole role)
{
    return edge->rule == BOUNDARY_RENORMALIZE || (edge->rule == BOUNDARY_ZERO && role == ROLE_COVERED);
}

/* What premultiplied colour is divided by for the sRGB curve: its alpha, unless it is brighter, as a glow is.
 */
REAL_RULE Real alpha_divisor(Real colour, Real alpha, Real white)
{
    const Real brightness = fabs(colour) * (1 / white) + (Real)1e-30;
    return alpha > brightness ? alpha : brightness < 1 ? brightness : 1;
}

/* `coverage` is the sample's weight from alpha, the edge and a weight image. */
REAL_RULE Real signal_sample(SignalKind kind, Real number, Real coverage, Real alpha, bool counts_holes,
                             bool is_variance)
{
    if (kind == SIGNAL_HOLES)
        return is_hole(number) ? 1 : 0;
    if (kind == SIGNAL_WEIGHT || kind == SIGNAL_ALPHA)
        return is_hole(number) && !counts_holes ? 0 : kind == SIGNAL_ALPHA ? coverage * alpha : coverage;
    const Real weight = is_variance ? coverage * coverage : coverage;
    return is_hole(number) ? 0 : (kind == SIGNAL_MAGNITUDE ? fabs(number) : number) * weight;
}

/* Makes a sum exactly 0 where it is only round-off. */
REAL_RULE Real without_noise(Real sum, Real noise)
{
    return fabs(sum) <= noise ? 0 : sum;
}

/* A NaN gives `lowest`. */
REAL_RULE Real saturated(Real result, Real lowest, Real highest)
{
    const Real raised = result > lowest ? result : lowest;
    return raised < highest ? raised : highest;
}

/* What to store instead when a valid `result` is `stored` as something that reads as `nodata`. */
SHARED_RULE double step_off_nodata(double result, double stored, double nodata, SampleType type)
{
    const bool at_an_end = sample_is_float(type)
                               ? fabs(nodata) > sample_highest(type) / 4
                               : nodata == sample_lowest(type) || nodata == sample_highest(type);
    const double sign = (at_an_end ? nodata <= 0 : result >= nodata) ? 1 : -1;
    if (!sample_is_float(type))
        return nodata + sign;
    double step = FLT_EPSILON;
    while (IS_NODATA(stored, nodata, type)) {
        stored += sign * fmax(fabs(stored) * step, (double)FLT_MIN);
        step = fmin(2 * step, 0.5);
    }
    return stored;
}
