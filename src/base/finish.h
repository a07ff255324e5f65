/* From the terms of guard.h to stored results, on the CPU and the GPU alike, in runs as load.h has them.
 * Include sample_rules.h and define the type Real first. */
#pragma once

/* `count` results of one channel, from (x, y) rightward. */
typedef struct {
    const Convolution *convolution;
    const Band *band;
    int channel;
    const Stencil *stencil;
    const Limits *limits;
    int64_t x, y, count;
    Real *const
        *terms; /* by Term, NULL unless needed. TERM_SUM becomes the result, NaN where it is missing */
    const Real *origin, *origin_alpha; /* the samples under the origin; NULL if they change nothing */
    uint8_t *staged; /* if set, the results are stored here, and the caller moves them to the band */
} Sums;

/* A tie is not too much. */
INLINE_LOOP Real most_reach(const Sums *sums)
{
    const double share = sums->convolution->channels[sums->channel].missing_share;
    return (Real)(share > 0 ? (share + 1e-12) * sums->stencil->magnitude : 0.5);
}

/* Makes NaN of the sums that no result will show. Beyond the edge no hole is kept, whatever the boundary rule
 * copies there. */
LOOP void discard_sums(const Sums *sums)
{
    const Convolution *convolution = sums->convolution;
    const Missing missing = convolution->channels[sums->channel].missing;
    const int64_t x = convolution->origin_x + sums->x, y = convolution->origin_y + sums->y;
    const RealSized count = (RealSized)sums->count, start = (RealSized)clamp64(-x, 0, count),
                    end = (RealSized)clamp64(convolution->source_width - x, 0, count);
    const bool is_inside = sums->band->more_slices > 0 || (y >= 0 && y < convolution->source_height);
    const Real *origin = sums->origin, *reach = sums->terms[TERM_REACH];
    Real *sum = sums->terms[TERM_SUM];
    if (origin && (missing == MISSING_KEEP || missing == MISSING_SKIP) && is_inside)
        for (RealSized i = 0; i < count; i++)
            sum[i] = (is_hole(origin[i]) & (i >= start) & (i < end)) ? (Real)NAN : sum[i];
    if (origin && missing == MISSING_FILL)
        for (RealSized i = 0; i < count; i++)
            sum[i] = is_hole(origin[i]) ? sum[i] : (Real)NAN;
    const Real most = reach ? most_reach(sums) : 0;
    if (reach)
        for (RealSized i = 0; i < count; i++)
            sum[i] = reach[i] > most ? (Real)NAN : sum[i];
}

INLINE_LOOP const Real *term_or(const Sums *sums, Term term, Term other)
{
    return sums->terms[term] ? sums->terms[term] : sums->terms[other];
}

INLINE_LOOP bool is_in_doubt(Real sum, Real cover, const Limits *limits, double magnitude)
{
    const Real low = (Real)(limits->surely_empty * magnitude), high = (Real)(limits->least_cover * magnitude);
    const bool is_wanted = !isnan(sum);
    return (cover >= low) & (cover < high) & is_wanted;
}

LOOP bool meets_limits(const Sums *sums)
{
    const Limits limits = *sums->limits;
    const Real *sum = sums->terms[TERM_SUM], *cover = sums->terms[TERM_COVER];
    const Real *scale = term_or(sums, sums->terms[TERM_SCALE] ? TERM_SCALE : TERM_ABSOLUTE_SUM, TERM_SUM);
    const Real least_sum = (Real)limits.least_sum;
    RealSized failed = 0;
    if (limits.least_sum > 0)
        for (int64_t i = 0; i < sums->count; i++)
            failed |= (fabs(sum[i]) < least_sum) & (fabs(scale[i]) < least_sum);
    if (cover && limits.least_cover > 0)
        for (int64_t i = 0; i < sums->count; i++)
            failed |= is_in_doubt(sum[i], cover[i], &limits, sums->stencil->magnitude);
    if (sums->terms[TERM_REACH] && limits.reach_margin > 0) {
        const Real most = most_reach(sums), margin = (Real)(limits.reach_margin * sums->stencil->magnitude);
        for (int64_t i = 0; i < sums->count; i++)
            failed |= fabs(sums->terms[TERM_REACH][i] - most) < margin;
    }
    return !failed;
}

/* Replaces whatever lacks weight by the mean of the data in reach. Where there is none, transparent colour is
 * 0, and remains so if that is nodata too. */
LOOP void renormalise(const Sums *sums)
{
    const Channel *channel = &sums->convolution->channels[sums->channel];
    const Marking *marking = &sums->convolution->result_marking;
    const bool stays_nodata =
        channel->role == ROLE_COVERED && marking->has_nodata && marking->nodata == channel->bias;
    const Real nothing = channel->role == ROLE_COLOUR || stays_nodata ? (Real)NAN : 0;
    const Real empty = (Real)(sums->limits->empty_cover * sums->stencil->magnitude);
    const Real total = (Real)sums->stencil->sum, magnitude = (Real)sums->stencil->magnitude;
    const Real *cover = sums->terms[TERM_COVER], *signed_cover = term_or(sums, TERM_SIGNED_COVER, TERM_COVER);
    const Real *absolute_sum = term_or(sums, TERM_ABSOLUTE_SUM, TERM_SUM);
    const Real level = (Real)(sums->limits->level * sums->stencil->sum);
    const bool is_variance = sums->stencil->is_squared;
    Real *sum = sums->terms[TERM_SUM];
    IN_PLACE
    for (int64_t i = 0; i < sums->count; i++) {
        const Real ratio = (is_variance ? magnitude : total - signed_cover[i]) / cover[i];
        const Real filled = is_variance ? sum[i] * ratio * ratio : sum[i] + absolute_sum[i] * ratio + level;
        sum[i] = cover[i] < empty && !isnan(sum[i]) ? nothing : filled;
    }
}

/* Counts the samples under the origin that are far from alpha's range, and copies them if alpha is kept. */
LOOP void take_alpha(const Sums *sums, bool copies, Tally *tally)
{
    const Real opaque = (Real)sums->convolution->source_opaque;
    RealSized strays = 0;
    for (int64_t i = 0; i < sums->count; i++) {
        strays += fabs(sums->origin[i]) > (int)STRAY_ALPHA * opaque;
        if (copies)
            sums->terms[TERM_SUM][i] = saturated(sums->origin[i], (Real)0, opaque);
    }
    tally->stray_alpha += strays;
}

LOOP void combine_with_origin(const Sums *sums, const Channel *channel)
{
    const Real *origin = sums->origin;
    Real *sum = sums->terms[TERM_SUM];
    const bool fills = channel->missing == MISSING_FILL;
    if (fills || channel->role == ROLE_COPIED)
        for (int64_t i = 0; i < sums->count; i++)
            sum[i] = !is_hole(origin[i]) ? origin[i] : fills ? sum[i] : (Real)NAN;
    if (channel->combine == COMBINE_SUBTRACT)
        for (int64_t i = 0; i < sums->count; i++)
            sum[i] = is_hole(origin[i]) ? (Real)NAN : origin[i] - sum[i];
    if (channel->combine == COMBINE_DIVIDE)
        for (int64_t i = 0; i < sums->count; i++)
            sum[i] = (is_hole(origin[i]) | (sum[i] == 0)) ? (Real)NAN : origin[i] / sum[i];
}

LOOP void undo_curve(const Sums *sums, const Channel *channel)
{
    const Real white = (Real)sums->convolution->white;
    const Real *summed = sums->terms[TERM_ALPHA], *cover = summed ? sums->terms[TERM_COVER] : NULL;
    const Real *alpha = summed ? summed : sums->origin_alpha, total = summed ? (Real)sums->stencil->sum : 1;
    Real *sum = sums->terms[TERM_SUM];
    if (channel->quantity == QUANTITY_SIGMA)
        for (int64_t i = 0; i < sums->count; i++)
            sum[i] = sqrt(fabs(sum[i]));
    else if (channel->encodes && channel->premultiplied)
        for (int64_t i = 0; i < sums->count; i++) {
            const Real divisor = alpha_divisor(sum[i], alpha[i] / (cover ? cover[i] : total), white);
            sum[i] = light_to_srgb(sum[i] / divisor, white) * divisor;
        }
    else if (channel->encodes)
        for (int64_t i = 0; i < sums->count; i++)
            sum[i] = light_to_srgb(sum[i], white);
}

/* Sums, and the map from them to the result's type. The range is passed at run time: with constants gcc would
 * not use its minimum and maximum instructions. */
typedef struct {
    const Real *sums;
    int64_t count;
    bool absolute;
    Real gain, bias, lowest, highest;
} Results;

INLINE_LOOP Real result_at(const Results *results, int64_t i)
{
    return (results->absolute ? fabs(results->sums[i]) : results->sums[i]) * results->gain + results->bias;
}

/* A float cannot hold the top of a 32-bit range, so there it is clamped again as a double. */
#define STORE_INTEGERS(name, Stored, type_lowest, type_highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            const Real result = rint(result_at(&results, i)); \
            const Real kept = saturated(result, results.lowest, results.highest); \
            clipped |= -(RealSized)(kept != result); \
            ((Stored *)stored)[i] = \
                sizeof(Stored) < sizeof(Real) \
                    ? (Stored)kept \
                    : (Stored)((double)kept < type_highest ? (double)kept : type_highest); \
        } \
        break;

/* Written so that NaN passes. */
#define STORE_FLOATS(name, Stored, type_lowest, type_highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            const Real result = result_at(&results, i); \
            const Real raised = results.lowest > result ? results.lowest : result; \
            ((Stored *)stored)[i] = (Stored)(results.highest < raised ? results.highest : raised); \
        } \
        break;

/* Tallies the integers that saturate, and returns how many are missing. */
SEPARATE_LOOP int64_t store_results(void *__restrict__ stored, SampleType type, Results results, Tally *tally)
{
    RealSized clipped = 0, too_low = 0, too_high = 0, missing = 0;
    switch (type) {
        INTEGER_SAMPLE_TYPES(STORE_INTEGERS)
        FLOAT_SAMPLE_TYPES(STORE_FLOATS)
    default:
        break;
    }
    if (!clipped)
        return 0;
    for (int64_t i = 0; i < results.count; i++) {
        const Real result = rint(result_at(&results, i));
        too_low += result < results.lowest;
        too_high += result > results.highest;
        missing += isnan(result) != 0;
    }
    tally->too_low += too_low;
    tally->too_high += too_high;
    return missing;
}

#define MARK_NODATA(name, Stored, lowest, highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            Stored *sample = (Stored *)stored + i; \
            const bool missing = isnan(results.sums[i]); \
            clashes |= !missing && IS_NODATA(*sample, (Stored)nodata, name); \
            *sample = missing ? (Stored)nodata : *sample; \
        } \
        break;

/* Returns whether a valid result reads as nodata too. */
LOOP bool mark_nodata(void *__restrict__ stored, SampleType type, Results results, double nodata)
{
    RealSized clashes = 0;
    switch (type) {
        SAMPLE_TYPES(MARK_NODATA)
    default:
        break;
    }
    return clashes;
}

#define MARK_MASK(name, Stored, lowest, highest) \
    case name: \
        if (sums->channel == 0) \
            for (int64_t i = 0; i < count; i++) \
                ((Stored *)mask)[i] = !any_shows; \
        if (!is_alpha) \
            for (int64_t i = 0; i < count; i++) \
                ((Stored *)mask)[i] = \
                    (bool)isnan(sum[i]) != any_shows ? (Stored)any_shows : ((Stored *)mask)[i]; \
        break;

/* The first channel sets the mask, and each then turns the pixels that it decides. */
LOOP void mark_mask(const Sums *sums, bool is_alpha)
{
    const Convolution *convolution = sums->convolution;
    const bool any_shows = samples_mark_holes(convolution);
    const Real *sum = sums->terms[TERM_SUM];
    const int64_t count = sums->count;
    void *__restrict__ mask =
        result_at_pixel(sums->band, convolution->result_type, convolution->channel_count, sums->x, sums->y);
    switch (convolution->result_type) {
        SAMPLE_TYPES(MARK_MASK)
    default:
        break;
    }
}

LOOP void store_run(const Sums *sums, Tally *tally)
{
    const Convolution *convolution = sums->convolution;
    const Channel *channel = &convolution->channels[sums->channel];
    const Marking *marking = &convolution->result_marking;
    const SampleType type = convolution->result_type;
    const bool is_alpha = role_is_alpha(channel->role);
    Real *sum = sums->terms[TERM_SUM];
    Results results = {sum,
                       sums->count,
                       channel->absolute,
                       (Real)channel->gain,
                       (Real)channel->bias,
                       (Real)sample_lowest(type),
                       (Real)highest_result(convolution)};
    if (channel->role == ROLE_ALPHA && sample_is_float(type)) {
        /* What only round-off parts from opaque is opaque. */
        const Real opaque = (Real)convolution->result_opaque;
        const Real nearly = opaque * (Real)(type == SAMPLE_F32 ? 1 - 1e-5 : 1 - 1e-12);
        for (int64_t i = 0; i < results.count; i++)
            sum[i] = sum[i] * results.gain > nearly ? opaque : sum[i] * results.gain;
        results.gain = 1;
    }
    uint8_t *stored =
        sums->staged ? sums->staged : result_at_pixel(sums->band, type, sums->channel, sums->x, sums->y);
    const double nodata = marking->nodata;
    Tally ignored = *tally;
    const int64_t missing = store_results(stored, type, results, is_alpha ? &ignored : tally);
    if (!is_alpha && marking->has_nodata && !isnan(nodata) && mark_nodata(stored, type, results, nodata))
        for (int64_t i = 0; i < results.count; i++)
            if (IS_NODATA(sample_get(stored, type, i), nodata, type) && !isnan(sum[i]))
                sample_put(
                    stored, type, i,
                    step_off_nodata(result_at(&results, i), sample_get(stored, type, i), nodata, type));
    if (marking->has_mask)
        mark_mask(sums, is_alpha);
    else if (!marking->has_nodata)
        tally->unwritable += missing;
}

/* Stores the results, or returns false if the limits are not met. */
LOOP bool finish_run(const Sums *sums, Tally *tally)
{
    const Channel *channel = &sums->convolution->channels[sums->channel];
    discard_sums(sums);
    if (!meets_limits(sums))
        return false;
    if (sums->terms[TERM_COVER])
        renormalise(sums);
    if (sums->origin && role_is_alpha(channel->role))
        take_alpha(sums, channel->role == ROLE_ALPHA_COPIED, tally);
    else if (sums->origin)
        combine_with_origin(sums, channel);
    undo_curve(sums, channel);
    store_run(sums, tally);
    return true;
}
