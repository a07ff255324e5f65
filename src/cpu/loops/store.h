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

/* A float cannot hold the ends of a 32-bit range, so it is clamped once more as a double. */
#define STORE_INTEGERS(name, Stored, lowest, highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            const Real result = result_at(&results, i); \
            const Real rounded = rint(saturated(result, (Real)(lowest), (Real)(highest))); \
            too_low += result < (Real)((lowest)-0.5); \
            too_high += result > (Real)((highest) + 0.5); \
            ((Stored *restrict)stored)[i] = \
                sizeof(Stored) < sizeof(Real) ? (Stored)rounded : (Stored)at_most(rounded, highest); \
        } \
        break;

#define STORE_FLOATS(name, Stored, lowest, highest) \
    case name: \
        for (int64_t i = 0; i < results.count; i++) { \
            const Real result = result_at(&results, i); \
            const Real most = sizeof(Real) < sizeof(Stored) ? FLT_MAX : (Real)(highest); \
            ((Stored *restrict)stored)[i] = (Stored)(result > most    ? most \
                                                     : result < -most ? -most \
                                                                      : result); \
        } \
        break;

INLINE_LOOP double at_most(double value, double highest)
{
    return value < highest ? value : highest;
}

LOOP void store(void *stored, SampleType type, Results results, Tally *tally)
{
    RealSized too_low = 0, too_high = 0;
    switch (type) {
        INTEGER_SAMPLE_TYPES(STORE_INTEGERS)
        FLOAT_SAMPLE_TYPES(STORE_FLOATS)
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
    }
}

LOOP int64_t count_missing(const Real *sums, int64_t count)
{
    RealSized missing = 0;
    for (int64_t i = 0; i < count; i++)
        missing += isnan(sums[i]) != 0;
    return missing;
}

LOOP void store_line(const Finishing *finishing, int64_t row, const Real *sums, Tally *tally)
{
    const Window *window = &finishing->window;
    const Convolution *convolution = window->convolution;
    const Channel *channel = window_channel(window);
    const Marking *marking = &convolution->result_marking;
    const SampleType type = convolution->result_type;
    const Rect area = finishing->area;
    const Results results = {sums, area.width, channel->absolute, (Real)channel->gain, (Real)channel->bias};

    uint8_t *stored = result_at_pixel(window->band, type, window->channel, area.x, area.y + row);
    if (row + PREFETCH_ROWS_AHEAD < area.height)
        prefetch(
            result_at_pixel(window->band, type, window->channel, area.x, area.y + row + PREFETCH_ROWS_AHEAD),
            area.width * sample_bytes(type));
    store(stored, type, results, role_is_alpha(channel->role) ? &(Tally){0} : tally);
    if (role_is_alpha(channel->role))
        return;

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
