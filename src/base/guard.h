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
    double largest, least, least_nonzero; /* magnitudes of the samples that have any weight */
    bool has_negative;
    int64_t holes;     /* missing samples */
    int64_t uncovered; /* samples to which alpha or the edge gives a weight under 1 */
} Survey;

SHARED_RULE Survey empty_survey(void)
{
    const Survey survey = {0, INFINITY, INFINITY, false, 0, 0};
    return survey;
}

SHARED_RULE bool survey_has_weight(const Survey *survey)
{
    return survey->least < INFINITY;
}

/* Whether some samples may have a weight under 1, holes aside. */
SHARED_RULE bool channel_may_be_uncovered(const Convolution *convolution, const Channel *channel,
                                          bool meets_edge)
{
    return channel->role == ROLE_COVERED ||
           (meets_edge && (convolution->boundary[AXIS_X].rule == BOUNDARY_RENORMALIZE ||
                           convolution->boundary[AXIS_Y].rule == BOUNDARY_RENORMALIZE));
}

/* Then every sum is `largest` times that of the stencil, with no round-off. */
SHARED_RULE bool survey_is_constant(const Survey *survey)
{
    return survey->largest == 0 || (survey->least == survey->largest && !survey->has_negative &&
                                    !survey->holes && !survey->uncovered);
}

/* What is convolved. w is a sample's weight and x its number. */
typedef enum {
    SIGNAL_DATA,      /* w x */
    SIGNAL_WEIGHT,    /* w */
    SIGNAL_HOLES,     /* 1 where a sample is missing */
    SIGNAL_MAGNITUDE, /* w |x| */
} SignalKind;

/* The convolutions that make up a result. */
typedef enum {
    TERM_SUM,          /* (w x) * k */
    TERM_ABSOLUTE_SUM, /* (w x) * |k| */
    TERM_COVER,        /* w * |k| */
    TERM_SIGNED_COVER, /* w * k */
    TERM_REACH,        /* holes * (k != 0) */
    TERM_SCALE,        /* (w |x|) * |k|: a GPU shows with it that single precision is enough */
    TERM_COUNT
} Term;

SHARED_RULE SignalKind term_signal(Term term)
{
    return term <= TERM_ABSOLUTE_SUM   ? SIGNAL_DATA
           : term <= TERM_SIGNED_COVER ? SIGNAL_WEIGHT
           : term == TERM_REACH        ? SIGNAL_HOLES
                                       : SIGNAL_MAGNITUDE;
}

SHARED_RULE StencilForm term_form(Term term, const Stencil *stencil)
{
    if (term == TERM_REACH)
        return STENCIL_SUPPORT;
    const bool is_signed = term == TERM_SUM || term == TERM_SIGNED_COVER;
    return is_signed || !stencil->has_negative ? STENCIL_WEIGHTS : STENCIL_MAGNITUDES;
}

SHARED_RULE bool needs_term(Term term, const Channel *channel, const Stencil *stencil, const Survey *survey)
{
    /* Under `propagate` no result that meets a hole survives, so holes need no weights. */
    const bool fills_holes = channel->missing == MISSING_KEEP || channel->missing == MISSING_INTERPOLATE;
    const bool weighs =
        stencil->magnitude > 0 && (survey->uncovered > 0 || (fills_holes && survey->holes > 0));
    if (term == TERM_ABSOLUTE_SUM || term == TERM_SIGNED_COVER)
        return weighs && stencil->has_negative;
    if (term == TERM_REACH)
        return channel->missing == MISSING_PROPAGATE && survey->holes > 0;
    return term == TERM_SUM || (term == TERM_COVER && weighs);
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

/* What results in one precision must meet, missing ones aside. Covers are shares of sum(|k|). */
typedef struct {
    bool is_possible;
    double least_sum;                 /* for (w |x|) * |k|, of which |TERM_SUM| is a lower bound */
    double surely_empty, least_cover; /* a cover between these leaves the result in doubt */
    double empty_cover;               /* under this nothing is in reach */
} Limits;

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
    const double deciding = round_off.local && survey->largest > 0 ? survey->least_nonzero : survey->largest;
    return suits_single(stencil->magnitude) && suits_single(fabs(channel->gain)) &&
           suits_single(survey->largest) && suits_single(survey->largest * stencil->magnitude) &&
           suits_single(deciding) && suits_single(deciding * stencil->magnitude);
}

/* `error` is that of TERM_SUM. Dividing by the cover magnifies it, and the cover's own error adds as much. */
SHARED_RULE double cover_for_integers(double error, double tolerance)
{
    return tolerance > 0 ? 2 * error / tolerance : INFINITY;
}

/* The cover's error may take 2e-5 of the 1e-4 allowed, and the sum's 7e-5. */
SHARED_RULE void limit_for_floats(Limits *limits, const Stencil *stencil, const Survey *survey, double share,
                                  bool weighs)
{
    const double least_sum = share * stencil->magnitude * survey->largest / 7e-5;
    const double assured = stencil->magnitude * survey->least;
    limits->least_cover = weighs ? share / 2e-5 : 0;
    if (least_sum > assured * (weighs ? 0.25 : 1))
        limits->least_sum = least_sum;
    else if (weighs && least_sum > 0)
        limits->least_cover = fmax(limits->least_cover, least_sum / assured);
}

/* The first rung of the ladder. A local method's errors shrink with the cover, so any cover will do. */
SHARED_RULE Limits limits_in_single(const Convolution *convolution, const Channel *channel,
                                    const Stencil *stencil, const Survey *survey, RoundOff round_off)
{
    const double share = round_off.units * SINGLE_ROUND_OFF;
    Limits limits = {convolution->precision == PRECISION_SINGLE, 0, -INFINITY, 0,
                     round_off.local ? LEAST_COVER : fmax(LEAST_COVER, 4 * share)};
    const bool counts_holes_exactly = !needs_term(TERM_REACH, channel, stencil, survey) || round_off.local ||
                                      share * (double)(stencil->width * stencil->height) < 0.25;
    if (convolution->precision != PRECISION_AUTO || convolution->result_type == SAMPLE_F64 ||
        !counts_holes_exactly || !fits_single_range(channel, stencil, survey, round_off))
        return limits;

    const bool weighs = needs_term(TERM_COVER, channel, stencil, survey) && survey_has_weight(survey);
    const double sum_share = share * (weighs && round_off.local ? 2 : 1);
    if (convolution->result_type == SAMPLE_F32) {
        if (!round_off.local)
            limit_for_floats(&limits, stencil, survey, share, weighs);
        limits.is_possible = sum_share < 7e-5;
    } else {
        const double largest =
            stencil->magnitude * survey->largest * error_gain(convolution, channel, stencil, survey);
        const double tolerance = INTEGER_TOLERANCE - 2 * SINGLE_ROUND_OFF * (largest + fabs(channel->bias));
        if (weighs && !round_off.local)
            limits.least_cover =
                fmax(100 * share + 10 * LEAST_COVER, cover_for_integers(share * largest, tolerance));
        limits.is_possible = sum_share * largest <= tolerance;
    }
    /* Beside an edge or a cut-out, a demand for more would nearly always fail. */
    limits.is_possible &= limits.least_cover < (survey->uncovered > 0 ? 0.6 : 1);
    return limits;
}

/* In double precision, sums of a layer that are no larger than this are set to 0. */
SHARED_RULE double double_precision_noise(double stencil_magnitude, double largest, RoundOff round_off)
{
    return round_off.local ? 0 : round_off.units * DOUBLE_ROUND_OFF * largest * stencil_magnitude;
}

/* Samples above this form a layer of their own, gap or no gap: their noise would show in an integer. */
SHARED_RULE double double_precision_ceiling(const Convolution *convolution, const Channel *channel,
                                            const Stencil *stencil)
{
    return sample_is_float(convolution->result_type) ? INFINITY
                                                     : 0x1p42 / (stencil->magnitude * fabs(channel->gain));
}

/* The second rung, which is possible if one unscaled convolution will do. What it cannot do, the CPU splits
 * into layers or sums directly. A local method's error stays where its cause is, so only overflow troubles
 * it. */
SHARED_RULE Limits limits_in_double(const Convolution *convolution, const Channel *channel,
                                    const Stencil *stencil, const Survey *survey, RoundOff round_off)
{
    const double largest = survey->largest;
    Limits limits = {largest <= 0x1p1000, 0, LEAST_COVER, 0, LEAST_COVER};
    if (round_off.local || largest == 0)
        return limits;
    limits.is_possible = largest / LAYER_GAP <= survey->least_nonzero && largest <= 0x1p500 &&
                         largest >= 0x1p-500 &&
                         largest <= double_precision_ceiling(convolution, channel, stencil);
    const double error = double_precision_noise(stencil->magnitude, largest, round_off) *
                         error_gain(convolution, channel, stencil, survey);
    if (!sample_is_float(convolution->result_type))
        limits.least_cover = fmin(cover_for_integers(error, INTEGER_TOLERANCE), 0.01);
    return limits;
}
