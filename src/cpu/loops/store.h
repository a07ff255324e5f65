/* From a line of sums, NaN where missing, to stored results. */
#pragma once

#include "cpu/loops/target.h"

typedef struct {
    const Real *sums;
    int64_t count;
    bool absolute;
    Real gain, bias;
} Results;

INLINE_LOOP Real result_at(const Results *results, int64_t i)
{
    return scaled_result(results->sums[i], results->absolute, results->gain, results->bias);
}

/* The range is passed at run time: with constants the compiler would not use its minimum and maximum
 * instructions. A float cannot hold the top of a 32-bit range, so there it is clamped again as a double. */
#define STORE_INTEGERS(name, Stored, type_lowest, type_highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            const Real result = rint(result_at(&results, i)), kept = saturated(result, lowest, highest); \
            clipped |= kept != result; \
            ((Stored *)stored)[i] = \
                sizeof(Stored) < sizeof(Real) ? (Stored)kept : (Stored)at_most(kept, type_highest); \
        } \
        break;

/* Written so that NaN passes. */
#define STORE_FLOATS(name, Stored, type_lowest, type_highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            const Real result = result_at(&results, i), raised = lowest > result ? lowest : result; \
            ((Stored *)stored)[i] = (Stored)(highest < raised ? highest : raised); \
        } \
        break;

INLINE_LOOP double at_most(double value, double highest)
{
    return value < highest ? value : highest;
}

/* Returns whether an integer saturated or is missing. */
LOOP __attribute__((noinline)) bool store(void *restrict stored, SampleType type, Results results,
                                          Real lowest, Real highest)
{
    RealSized clipped = 0;
    switch (type) {
        INTEGER_SAMPLE_TYPES(STORE_INTEGERS)
        FLOAT_SAMPLE_TYPES(STORE_FLOATS)
    default:
        break;
    }
    return clipped;
}

LOOP void count_saturated(Results results, Real lowest, Real highest, Tally *tally)
{
    RealSized too_low = 0, too_high = 0;
    for (int64_t i = 0; i < results.count; i++) {
        too_low += rint(result_at(&results, i)) < lowest;
        too_high += rint(result_at(&results, i)) > highest;
    }
    tally->too_low += too_low;
    tally->too_high += too_high;
}

#define MARK_NODATA(name, Stored, lowest, highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            Stored *sample = (Stored *)stored + i; \
            const bool missing = isnan(results.sums[i]); \
            clashes |= !missing & (*sample == (Stored)nodata); \
            *sample = missing ? (Stored)nodata : *sample; \
        } \
        break;

LOOP void mark_nodata(void *restrict stored, SampleType type, Results results, double nodata)
{
    RealSized clashes = 0;
    switch (type) {
        SAMPLE_TYPES(MARK_NODATA)
    default:
        break;
    }
    for (int64_t i = 0; clashes && i < results.count; i++)
        if (sample_get(stored, type, i) == nodata && !isnan(results.sums[i]))
            sample_put(stored, type, i, step_off_nodata(result_at(&results, i), nodata, type));
}

#define MARK_MASK(name, Stored, lowest, highest) \
    case name: \
        for (int64_t i = 0; i < count; i++) \
            ((Stored *)mask)[i] = \
                (bool)isnan(sums[i]) != any_channel_shows ? (Stored)any_channel_shows : ((Stored *)mask)[i]; \
        break;

LOOP void mark_mask(void *restrict mask, SampleType type, const Real *sums, int64_t count,
                    bool any_channel_shows)
{
    switch (type) {
        SAMPLE_TYPES(MARK_MASK)
    default:
        break;
    }
}

LOOP int64_t count_missing(const Real *sums, int64_t count)
{
    RealSized missing = 0;
    for (int64_t i = 0; i < count; i++)
        missing += isnan(sums[i]) != 0;
    return missing;
}

LOOP Results finish_float_alpha(Real *sums, Results results, Real opaque, SampleType type)
{
    for (int64_t i = 0; i < results.count; i++)
        sums[i] = opaque_if_near(sums[i] * results.gain, opaque, type);
    results.gain = 1;
    return results;
}

LOOP void store_line(const Finishing *finishing, int64_t row, Real *sums, Tally *tally)
{
    const Window *window = finishing->window;
    const Convolution *convolution = window->convolution;
    const Channel *channel = window_channel(window);
    const Marking *marking = &convolution->result_marking;
    const SampleType type = convolution->result_type;
    const Rect area = finishing->area;
    Results results = {sums, area.width, channel->absolute, (Real)channel->gain, (Real)channel->bias};
    if (channel->role == ROLE_ALPHA && sample_is_float(type))
        results = finish_float_alpha(sums, results, (Real)convolution->result_opaque, type);

    uint8_t *stored = result_at_pixel(window->band, type, window->channel, area.x, area.y + row);
    if (row + PREFETCH_ROWS_AHEAD < area.height)
        prefetch(
            result_at_pixel(window->band, type, window->channel, area.x, area.y + row + PREFETCH_ROWS_AHEAD),
            area.width * sample_bytes(type));
    const Real lowest = (Real)sample_lowest(type), highest = (Real)sample_highest(type);
    const bool clipped = store(stored, type, results, lowest, highest);
    if (role_is_alpha(channel->role))
        return;
    if (clipped)
        count_saturated(results, lowest, highest, tally);

    const bool may_be_missing =
        finishing->keeps_holes || finishing->recipe.weights || finishing->recipe.reach;
    if (marking->has_nodata && !isnan(marking->nodata))
        mark_nodata(stored, type, results, marking->nodata);
    if (marking->has_mask)
        mark_mask(result_at_pixel(window->band, type, convolution->channel_count, area.x, area.y + row), type,
                  sums, area.width, samples_mark_holes(convolution));
    else if (may_be_missing && !samples_mark_holes(convolution))
        tally->unwritable += count_missing(sums, area.width);
}
