/* From what a tile holds to the passes that it needs and their precision, on the CPU and the GPU alike.
 * docs/accuracy.md derives the bounds. */
#pragma once

#include "base/convolution.h"

#define SINGLE_ROUND_OFF 0x1p-24
#define DOUBLE_ROUND_OFF 0x1p-53

/* With less than this share of |k| on data, nothing is in reach. */
#define LEAST_COVER 1e-6

/* Magnitudes this far apart are convolved as separate layers, so that fill values stay where they reach. */
#define LAYER_GAP 0x1p30

/* A misfit of factors that no result shows. */
#define EXACT_ENOUGH 1e-14

/* The error that an integer result may have before it is rounded. */
#define INTEGER_TOLERANCE 0.125

/* One channel of the tiles that share a transform, margins included. */
typedef struct {
    double largest, least, least_nonzero; /* magnitudes of the samples that have any weight */
    bool has_negative;
    int64_t holes;     /* missing samples */
    int64_t uncovered; /* samples to which alpha, the edge or a weight image may give a weight under 1 */
    double heaviest, lightest; /* under a weight image, of the weights above 0 */
    uint64_t occupied;         /* of one line: a bit for each 64th of it, clear if that has no weight */
} Survey;

SHARED_RULE Survey empty_survey(void)
{
    const Survey survey = {0, INFINITY, INFINITY, false, 0, 0, 0, INFINITY, 0};
    return survey;
}

SHARED_RULE double survey_weight_scale(const Convolution *convolution, const Survey *survey)
{
    const double full = convolution->weight.largest > 0 ? convolution->weight.largest : survey->heaviest;
    return full > 0 ? 1 / fmax(full, DBL_MIN) : 1;
}

/* Under this cover nothing is in reach. Far heavier weights elsewhere in the tile do not raise it. */
SHARED_RULE double survey_empty_cover(const Convolution *convolution, const Survey *survey)
{
    return LEAST_COVER * (survey->heaviest > 0
                              ? fmin(1e4 * survey->lightest * survey_weight_scale(convolution, survey), 1.0)
                              : 1);
}

SHARED_RULE bool survey_has_weight(const Survey *survey)
{
    return survey->least < INFINITY;
}

/* Whether some samples may have a weight under 1, holes aside. */
SHARED_RULE bool channel_may_be_uncovered(const Convolution *convolution, const Channel *channel,
                                          bool meets_edge)
{
    return channel->role == ROLE_COVERED || channel_takes(channel, &convolution->weight) ||
           (meets_edge && (convolution->boundary[AXIS_X].rule == BOUNDARY_RENORMALIZE ||
                           convolution->boundary[AXIS_Y].rule == BOUNDARY_RENORMALIZE ||
                           convolution->boundary[AXIS_Z].rule == BOUNDARY_RENORMALIZE));
}

/* Then every sum is `largest` times that of the stencil, with no round-off. */
SHARED_RULE bool survey_is_constant(const Survey *survey)
{
    return survey->largest == 0 || (survey->least == survey->largest && !survey->has_negative &&
                                    !survey->holes && !survey->uncovered);
}

/* What is convolved. w is a sample's weight and x its number. */
typedef enum {
    SIGNAL_DATA,      /* w x; of a variance, w^2 x */
    SIGNAL_WEIGHT,    /* w */
    SIGNAL_HOLES,     /* 1 where a sample is missing */
    SIGNAL_MAGNITUDE, /* w |x| */
    SIGNAL_ALPHA,     /* w alpha */
} SignalKind;

/* The convolutions that make up a result. */
typedef enum {
    TERM_SUM,          /* (w x) * k */
    TERM_ABSOLUTE_SUM, /* (w x) * |k| */
    TERM_COVER,        /* w * |k| */
    TERM_SIGNED_COVER, /* w * k */
    TERM_ALPHA,        /* (w alpha) * k, of premultiplied colour */
    TERM_REACH,        /* holes * |k|, or holes * (k != 0) if any hole is too many */
    TERM_SCALE,        /* (w |x|) * |k|: a GPU shows with it that single precision is enough */
    TERM_COUNT
} Term;

SHARED_RULE SignalKind term_signal(Term term)
{
    return term <= TERM_ABSOLUTE_SUM   ? SIGNAL_DATA
           : term <= TERM_SIGNED_COVER ? SIGNAL_WEIGHT
           : term == TERM_ALPHA        ? SIGNAL_ALPHA
           : term == TERM_REACH        ? SIGNAL_HOLES
                                       : SIGNAL_MAGNITUDE;
}

SHARED_RULE StencilForm term_form(Term term, const Channel *channel, const Stencil *stencil)
{
    if (term == TERM_REACH && channel->missing_share == 0)
        return STENCIL_SUPPORT;
    const bool differ = stencil->has_negative
                            ? term != TERM_SUM && term != TERM_SIGNED_COVER
                            : stencil->is_squared && (term == TERM_COVER || term == TERM_REACH);
    return differ ? STENCIL_MAGNITUDES : STENCIL_WEIGHTS;
}

SHARED_RULE bool holes_are_zeros(const Channel *channel)
{
    return channel->missing == MISSING_ZERO || channel->missing == MISSING_SKIP;
}

SHARED_RULE bool needs_term(Term term, const Channel *channel, const Stencil *stencil, const Survey *survey)
{
    /* Holes need no weights if no result that meets one survives. */
    const bool fills_holes =
        channel->missing == MISSING_PROPAGATE ? channel->missing_share > 0 : !holes_are_zeros(channel);
    const bool weighs =
        stencil->magnitude > 0 && (survey->uncovered > 0 || (fills_holes && survey->holes > 0));
    if (term == TERM_ABSOLUTE_SUM || term == TERM_SIGNED_COVER)
        return weighs && stencil->has_negative;
    if (term == TERM_REACH)
        return channel->missing == MISSING_PROPAGATE && survey->holes > 0;
    return term == TERM_SUM || (term == TERM_COVER && weighs) || (term == TERM_ALPHA && channel->sums_alpha);
}

/* A method's error is at most `units` round-offs of sum(|k|) times the largest sample, or, if it is local,
 * of |x| * |k| at the pixel. */
typedef struct {
    double units;
    bool local;
} RoundOff;

/* For transforms of lengths that the planner would choose. A peaked kernel does
 * not average the transform's noise, and two products may cancel half of each other. */
SHARED_RULE RoundOff fft_round_off(const Stencil *stencil)
{
    const RoundOff round_off = {(13 + 23 * stencil->peakedness) * (stencil_has_two_products(stencil) ? 2 : 1),
                                false};
    return round_off;
}

/* A GPU transforms a tile of any length that the user sets, and a large prime factor takes several
 * transforms. */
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
    double reach_margin; /* a TERM_REACH this near to the share allowed leaves the result in doubt */
    double level; /* is taken from the samples before they are weighted, and given back to the results */
} Limits;

/* How much the way from a sum to the result can magnify an error. */
SHARED_RULE double error_gain(const Convolution *convolution, const Channel *channel, const Stencil *stencil,
                              const Survey *survey)
{
    if (!channel->encodes)
        return fabs(channel->gain);
    const bool cancels = stencil->has_negative || survey->has_negative || channel->combine != COMBINE_NONE;
    const double darkest = cancels ? 0 : survey->least * stencil->sum / convolution->white;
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
    const double gain = stencil_gain(stencil);
    return suits_single(gain) && suits_single(fabs(channel->gain)) && suits_single(survey->largest) &&
           suits_single(survey->largest * gain) && suits_single(deciding) && suits_single(deciding * gain) &&
           (survey->heaviest == 0 || (suits_single(survey->heaviest) && suits_single(survey->lightest)));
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
    const double least_sum = share * stencil_gain(stencil) * survey->largest / 7e-5;
    const double assured = weighs && stencil->is_squared ? 0 : stencil_gain(stencil) * survey->least;
    limits->least_cover = weighs ? (stencil->is_squared ? 2 : 1) * share / 2e-5 : 0;
    if (least_sum > assured * (weighs ? 0.25 : 1))
        limits->least_sum = least_sum;
    else if (weighs && least_sum > 0)
        limits->least_cover = fmax(limits->least_cover, least_sum / assured);
}

/* With the middle of the samples' range as the level, errors follow half that range, not the samples' size.
 */
SHARED_RULE void limit_for_integers(Limits *limits, const Convolution *convolution, const Channel *channel,
                                    const Stencil *stencil, const Survey *survey, RoundOff round_off,
                                    bool weighs)
{
    if (weighs && !survey->has_negative && !(holes_are_zeros(channel) && survey->holes > 0))
        limits->level = (float)((survey->least + survey->largest) / 2);
    const double share = round_off.units * SINGLE_ROUND_OFF,
                 gain = error_gain(convolution, channel, stencil, survey);
    const double error = share * stencil->magnitude * (survey->largest - limits->level) * gain;
    const double addends = stencil->magnitude * (1 + weighs) + channel_uses_origin(convolution, channel);
    const double tolerance =
        INTEGER_TOLERANCE - 2 * SINGLE_ROUND_OFF * (addends * survey->largest * gain + fabs(channel->bias));
    if (weighs && !round_off.local)
        limits->least_cover = fmax(100 * share + 10 * LEAST_COVER, cover_for_integers(error, tolerance));
    limits->is_possible = error * (weighs && round_off.local ? 2 : 1) <= tolerance;
}

/* The first rung of the ladder. A local method's errors shrink with the cover, so any cover will do. */
SHARED_RULE Limits limits_in_single(const Convolution *convolution, const Channel *channel,
                                    const Stencil *stencil, const Survey *survey, RoundOff round_off)
{
    const double share = round_off.units * SINGLE_ROUND_OFF;
    Limits limits = {convolution->precision == PRECISION_SINGLE, 0, -INFINITY, 0,
                     survey_empty_cover(convolution, survey),    0, 0};
    if (limits.is_possible && !round_off.local) /* unchecked, noise must not pass for a cover */
        limits.empty_cover = fmax(limits.empty_cover, 4 * share);
    const bool counts_holes_exactly =
        !needs_term(TERM_REACH, channel, stencil, survey) || round_off.local || channel->missing_share > 0 ||
        share * (double)(stencil->width * stencil->height * stencil->depth) < 0.25;
    if (convolution->precision != PRECISION_AUTO || convolution->result_type == SAMPLE_F64 ||
        !counts_holes_exactly || !fits_single_range(channel, stencil, survey, round_off))
        return limits;

    const bool weighs = needs_term(TERM_COVER, channel, stencil, survey) && survey_has_weight(survey);

    limits.reach_margin = channel->missing_share > 0 ? share : 0;
    limits.least_cover = survey->heaviest > 0 ? 1e-4 : 0; /* which keeps products from underflow */
    if (convolution->result_type == SAMPLE_F32) {
        if (!round_off.local)
            limit_for_floats(&limits, stencil, survey, share, weighs);
        limits.is_possible = share * (weighs && round_off.local ? 2 + stencil->is_squared : 1) < 7e-5;
    } else if (!channel_is_variance(channel) && channel->combine != COMBINE_DIVIDE) {
        limit_for_integers(&limits, convolution, channel, stencil, survey, round_off, weighs);
    }
    /* By Cauchy and Schwarz, few lacking samples cannot take much of any cover. */
    if (sqrt((double)(survey->holes + survey->uncovered)) * stencil->peakedness < 1 - limits.least_cover)
        limits.least_cover = 0;
    /* Beside an edge or a cut-out, a demand for more would nearly always fail. */
    limits.is_possible &= limits.least_cover < (survey->uncovered > 0 ? 0.6 : 1);
    return limits;
}

/* In double precision, sums of a layer that are no larger than this are set to 0. */
SHARED_RULE double double_precision_noise(const Stencil *stencil, double largest, RoundOff round_off)
{
    return round_off.local ? 0 : round_off.units * DOUBLE_ROUND_OFF * largest * stencil_gain(stencil);
}

/* Samples above this form a layer of their own, gap or no gap: their noise would show in an integer. */
SHARED_RULE double double_precision_ceiling(const Convolution *convolution, const Channel *channel,
                                            const Stencil *stencil)
{
    return sample_is_float(convolution->result_type) ? INFINITY
                                                     : 0x1p42 / (stencil_gain(stencil) * fabs(channel->gain));
}

/* The second rung, which is possible if one unscaled convolution will do. What it cannot do, the CPU splits
 * into layers or sums directly. A local method's error stays where its cause is, so only overflow troubles
 * it. */
SHARED_RULE Limits limits_in_double(const Convolution *convolution, const Channel *channel,
                                    const Stencil *stencil, const Survey *survey, RoundOff round_off)
{
    const double largest = survey->largest, empty = survey_empty_cover(convolution, survey);
    const double share = round_off.units * DOUBLE_ROUND_OFF;
    Limits limits = {largest <= 0x1p1000, 0, empty - share, 0, empty, 0, 0};
    if (round_off.local || !survey_has_weight(survey))
        return limits;
    limits.is_possible = largest == 0 || (largest / LAYER_GAP <= survey->least_nonzero &&
                                          largest <= 0x1p500 && largest >= 0x1p-500 &&
                                          largest <= double_precision_ceiling(convolution, channel, stencil));
    /* A variance is divided by the cover twice. */
    limits.least_cover = !stencil->is_squared                     ? 2 * share / 1e-7
                         : convolution->result_type == SAMPLE_F32 ? 1e-3
                                                                  : 0.03;
    const double error = double_precision_noise(stencil, largest, round_off) *
                         error_gain(convolution, channel, stencil, survey);
    if (!sample_is_float(convolution->result_type))
        limits.least_cover =
            fmax(limits.least_cover, fmin(cover_for_integers(error, INTEGER_TOLERANCE), 0.01));
    return limits;
}
