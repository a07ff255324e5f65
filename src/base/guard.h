/* From what a tile holds to the passes that it needs and their precision, on the CPU and the GPU alike.
 * docs/accuracy.md derives the bounds. */
#pragma once

#include "base/convolution.h"

#include <math.h>

#define SINGLE_ROUND_OFF 0x1p-24
#define DOUBLE_ROUND_OFF 0x1p-53

/* With less than this share of |k| on data, nothing is in reach. */
#define LEAST_COVER 1e-6

/* Magnitudes this far apart are convolved as separate layers, so that fill values stay where they reach. */
#define LAYER_GAP 0x1p30

/* The error that an integer result may have before it is rounded. */
#define INTEGER_TOLERANCE 0.125

/* One channel of the tiles that share a transform, margins included. */
typedef struct {
    double largest, least, least_nonzero; /* magnitudes of the samples that are not missing */
    bool has_negative;
    int64_t holes;     /* missing samples */
    int64_t uncovered; /* samples to which alpha or the edge gives a weight under 1 */
} Survey;

/* Then every sum is `largest` times that of the stencil, with no round-off. */
SHARED_RULE bool survey_is_constant(const Survey *survey)
{
    return survey->largest == 0 || (survey->least == survey->largest && !survey->has_negative &&
                                    !survey->holes && !survey->uncovered);
}

/* The convolutions that make up a result. w is a sample's weight and x its number. */
typedef enum {
    TERM_SUM,           /* (w x) * k */
    TERM_LACK,          /* (1 - w) * k */
    TERM_ABSOLUTE_SUM,  /* (w x) * |k| */
    TERM_ABSOLUTE_LACK, /* (1 - w) * |k| */
    TERM_REACH,         /* holes * (k != 0) */
    TERM_COUNT
} Term;

typedef struct {
    bool weights;    /* TERM_LACK is needed */
    bool magnitudes; /* and the absolute terms, which otherwise equal the plain ones */
    bool reach;
} Recipe;

SHARED_RULE Recipe recipe_for(const Channel *channel, const Stencil *stencil, const Survey *survey)
{
    /* Under `propagate` no result that meets a hole survives, so holes need no weights. */
    const bool fills_holes = channel->missing == MISSING_KEEP || channel->missing == MISSING_INTERPOLATE;
    Recipe recipe;
    recipe.weights = stencil->magnitude > 0 && (survey->uncovered > 0 || (fills_holes && survey->holes > 0));
    recipe.magnitudes = recipe.weights && stencil->has_negative;
    recipe.reach = channel->missing == MISSING_PROPAGATE && survey->holes > 0;
    return recipe;
}

/* Beyond an edge whose rule copies nothing: whether samples have weight 0, and their stored-scale value. */
SHARED_RULE bool edge_is_weightless(const Boundary *edge, ChannelRole role)
{
    return edge->rule == BOUNDARY_RENORMALIZE || (edge->rule == BOUNDARY_ZERO && role == ROLE_COVERED);
}

SHARED_RULE bool role_is_alpha(ChannelRole role)
{
    return role == ROLE_ALPHA || role == ROLE_ALPHA_COPIED;
}

SHARED_RULE double edge_value(const Boundary *edge, ChannelRole role, double opaque)
{
    return role_is_alpha(role) && edge->rule == BOUNDARY_CONSTANT ? opaque : edge->value;
}

/* A method's error is at most `units` round-offs of sum(|k|) times the largest sample, or, if it is local,
 * of |x| * |k| at the pixel. */
typedef struct {
    double units;
    bool local;
} RoundOff;

/* For two real tiles in one complex transform, of lengths that the planner would choose. A peaked kernel does
 * not average the transform's noise. */
SHARED_RULE RoundOff fft_round_off(const Stencil *stencil)
{
    const RoundOff round_off = {13 + 23 * stencil->peakedness, false};
    return round_off;
}

/* --tile allows any length, and one with a large prime factor takes several transforms. */
#define ROUGH_LENGTH_PENALTY 2

SHARED_RULE bool length_is_rough(int64_t length)
{
    for (int factor = 2; factor <= 5; factor++)
        while (length % factor == 0)
            length /= factor;
    return length > 1;
}

SHARED_RULE RoundOff fft_round_off_for_tile(const Stencil *stencil, int64_t width, int64_t height)
{
    RoundOff round_off = fft_round_off(stencil);
    if ((stencil_extends(stencil, AXIS_X) && length_is_rough(width)) ||
        (stencil_extends(stencil, AXIS_Y) && length_is_rough(height)))
        round_off.units *= ROUGH_LENGTH_PENALTY;
    return round_off;
}

/* What must hold at every result pixel, missing ones aside, for single precision to be good enough. */
typedef struct {
    bool possible;
    double least_sum;   /* for (w |x|) * |k|, of which |TERM_SUM| is a lower bound */
    double least_cover; /* as a share of sum(|k|) */
} Demands;

/* How much the way from a sum to the result can magnify an error. */
SHARED_RULE double error_gain(const Convolution *convolution, const Channel *channel, const Stencil *stencil,
                              const Survey *survey)
{
    if (!channel->linear)
        return fabs(channel->gain);
    const double white = sample_full_scale(convolution->source_type);
    const double darkest = stencil->has_negative ? 0 : survey->least * stencil->sum / white;
    return fabs(channel->gain) * (darkest > 0.0031308 ? 0.44 * pow(darkest, -7.0 / 12) + 1 : 13.92);
}

SHARED_RULE bool suits_single(double magnitude)
{
    return magnitude == 0 || (magnitude > 0x1p-70 && magnitude < 0x1p80);
}

SHARED_RULE bool fits_single_range(const Channel *channel, const Stencil *stencil, const Survey *survey,
                                   RoundOff round_off)
{
    const double deciding = round_off.local ? survey->least_nonzero : survey->largest;
    return suits_single(stencil->magnitude) && suits_single(fabs(channel->gain)) &&
           suits_single(survey->largest) && suits_single(survey->largest * stencil->magnitude) &&
           suits_single(deciding) && suits_single(deciding * stencil->magnitude);
}

/* `error` is that of TERM_SUM. Dividing by the cover magnifies it, and the cover's own error adds as much. */
SHARED_RULE double cover_for_integers(double error, double tolerance)
{
    return tolerance > 0 ? 2 * error / tolerance : INFINITY;
}

SHARED_RULE Demands single_precision_demands(const Convolution *convolution, const Channel *channel,
                                             const Stencil *stencil, const Survey *survey, RoundOff round_off)
{
    const Recipe recipe = recipe_for(channel, stencil, survey);
    const double share = round_off.units * SINGLE_ROUND_OFF;
    const double largest_sum = stencil->magnitude * survey->largest;
    const double gain = error_gain(convolution, channel, stencil, survey);
    const bool counts_holes_exactly =
        !recipe.reach || round_off.local || share * (double)(stencil->width * stencil->height) < 0.25;

    /* The weights' own error may take 2e-5 of the 1e-4 allowed, and the sum's 7e-5. */
    Demands demands = {false, 0, recipe.weights ? fmax(share, SINGLE_ROUND_OFF) / 2e-5 : 0};
    if (convolution->result_type == SAMPLE_F64 || !counts_holes_exactly ||
        !fits_single_range(channel, stencil, survey, round_off))
        return demands;

    if (convolution->result_type == SAMPLE_F32) {
        const double least_sum = round_off.local ? 0 : share * largest_sum / 7e-5;
        const double assured = stencil->magnitude * survey->least * (recipe.weights ? 0.25 : 1);
        if (least_sum > assured)
            demands.least_sum = least_sum;
        else if (recipe.weights && least_sum > 0)
            demands.least_cover = fmax(demands.least_cover, 0.25 * least_sum / assured);
        demands.possible = share < 7e-5 && demands.least_cover < 1;
        return demands;
    }
    const double error = share * largest_sum * gain;
    const double scaling_error = 2 * SINGLE_ROUND_OFF * (largest_sum * gain + fabs(channel->bias));
    const double tolerance = INTEGER_TOLERANCE - scaling_error;
    if (recipe.weights)
        demands.least_cover = fmax(100 * share + 10 * LEAST_COVER, cover_for_integers(error, tolerance));
    demands.possible = error <= tolerance && demands.least_cover < 1;
    return demands;
}

/* Single precision cannot tell a smaller cover from none. */
SHARED_RULE double single_precision_empty_cover(RoundOff round_off)
{
    return fmax(LEAST_COVER, 4 * round_off.units * SINGLE_ROUND_OFF);
}

/* In double precision, sums of a layer that are no larger than this are set to 0. */
SHARED_RULE double double_precision_noise(double stencil_magnitude, double largest, RoundOff round_off)
{
    return round_off.local ? 0 : round_off.units * DOUBLE_ROUND_OFF * largest * stencil_magnitude;
}

/* Under this cover even double precision leaves an integer result in doubt: the pixel is summed directly. */
SHARED_RULE double double_precision_least_cover(const Convolution *convolution, const Channel *channel,
                                                const Stencil *stencil, const Survey *survey,
                                                RoundOff round_off)
{
    if (sample_is_float(convolution->result_type))
        return 0;
    const double error = 2 * round_off.units * DOUBLE_ROUND_OFF * survey->largest * stencil->magnitude *
                         error_gain(convolution, channel, stencil, survey);
    return fmin(cover_for_integers(error, INTEGER_TOLERANCE), 0.01);
}

/* Samples above this form a layer of their own, gap or no gap: their noise would show in an integer. */
SHARED_RULE double double_precision_ceiling(const Convolution *convolution, const Channel *channel,
                                            const Stencil *stencil)
{
    return sample_is_float(convolution->result_type) ? INFINITY
                                                     : 0x1p42 / (stencil->magnitude * fabs(channel->gain));
}

/* Whether one unscaled double-precision transform may not do. The CPU then looks closer. */
SHARED_RULE bool may_need_layers(const Convolution *convolution, const Channel *channel,
                                 const Stencil *stencil, const Survey *survey)
{
    return survey->largest > 0 && (survey->largest / LAYER_GAP > survey->least_nonzero ||
                                   survey->largest > 0x1p500 || survey->largest < 0x1p-500 ||
                                   survey->largest > double_precision_ceiling(convolution, channel, stencil));
}
