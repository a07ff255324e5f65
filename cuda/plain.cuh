/* The way of plain samples into a line's registers and back. Samples are plain if they are numbers as they
 * stand, of a common type, with no hole or weight. The pass finds out about the last two as it goes. */
#pragma once

#include "passes.cuh"

namespace in_single
{
using Real = float;
#include "base/finish.h"
#include "base/load.h"
} // namespace in_single

/* Calls `action` with a value of the C type, and the type as a constant. */
template <typename Action> __device__ __forceinline__ void with_plain_type(SampleType type, Action action)
{
    if (type == SAMPLE_F32)
        action(float(), SAMPLE_F32);
    else if (type == SAMPLE_U16)
        action(uint16_t(), SAMPLE_U16);
    else if (type == SAMPLE_I16)
        action(int16_t(), SAMPLE_I16);
    else
        action(uint8_t(), SAMPLE_U8);
}

inline bool is_plain_type(SampleType type)
{
    return type == SAMPLE_F32 || type == SAMPLE_U16 || type == SAMPLE_I16 || type == SAMPLE_U8;
}

/* What these passes need of a Convolution, ready in single precision. */
struct PlainRules {
    float outside[2]; /* by axis; NaN where the edge has no weight */
    float lowest, highest;

    explicit PlainRules(const Convolution &convolution)
        : lowest((float)sample_lowest(convolution.result_type)), highest((float)highest_result(&convolution))
    {
        for (int axis : {AXIS_X, AXIS_Y}) {
            const Boundary &edge = convolution.boundary[axis];
            outside[axis] = edge_is_weightless(&edge, ROLE_COLOUR) ? NAN : (float)edge.value;
        }
    }
};

/* One thread's share of one row of one tile: every `Threads`-th sample from `place` on. */
template <int Threads> struct PlainRow {
    const Batch &batch;
    const PlainRules &rules;
    Pair &pair;
    int row, place;

    /* Both tiles' samples. Whatever needs a weight becomes NaN. */
    __device__ __forceinline__ void load(float2 (&points)[POINTS]) const
    {
        const SourceRow rows[2] = {batch.source_row(pair, 0, row), batch.source_row(pair, 1, row)};
        const uint8_t *samples[2] = {source_samples(&rows[0], INPUT_IMAGE),
                                     source_samples(&rows[1], INPUT_IMAGE)};
        unsigned outside[2];
        with_plain_type(batch.convolution.source_type, [&](auto sample, SampleType type) {
            /* Nothing looks at a sample until all the loads are under way. */
            decltype(sample) stored[2][POINTS];
            float numbers[2][POINTS];
            outside[0] = fetch(samples[0], pair.x[0], stored[0]);
            outside[1] = fetch(samples[1], pair.x[1], stored[1]);
            in_single::decode(numbers[0], stored[0], type, POINTS, &batch.convolution.source_marking, 1, 0);
            in_single::decode(numbers[1], stored[1], type, POINTS, &batch.convolution.source_marking, 1, 0);
#pragma unroll
            for (int i = 0; i < POINTS; i++)
                points[i] = {numbers[0][i], numbers[1][i]};
        });
        if (!outside[0] && !outside[1])
            return;
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = {or_edge(points[i].x, outside[0], i), or_edge(points[i].y, outside[1], i)};
    }

    /* A hole makes the largest magnitude infinite. */
    __device__ __forceinline__ void survey(const float2 (&points)[POINTS]) const
    {
        float largest = 0, least = INFINITY, any_hole = 0;
#pragma unroll
        for (const float2 &point : points) {
            largest = fmaxf(largest, fmaxf(fabsf(point.x), fabsf(point.y)));
            least = fminf(least, fminf(fabsf(point.x), fabsf(point.y)));
            any_hole += point.x * 0 * point.y;
        }
        raise_to(&pair.survey.largest, is_hole(any_hole) ? INFINITY : largest);
        lower_to(&pair.survey.least, least);
    }

    /* Returns the least magnitude among the sums that were stored. */
    __device__ __forceinline__ float store(int part, const float (&sums)[POINTS]) const
    {
        if (row >= batch.result_rows(pair, part))
            return INFINITY;
        float least = INFINITY;
        const int64_t first = pair.channel * batch.band.area.width + pair.x[part] + place;
        uint8_t *result = batch.band.result_rows[pair.y[part] + row];
        with_plain_type(batch.convolution.result_type, [&](auto sample, SampleType type) {
            least = store_line((decltype(sample) *)result + first, type,
                               batch.result_columns(pair, part) - place, sums);
        });
        return least;
    }

  private:
    /* Returns a bit for each sample that is OUTSIDE, or, if the row is, all bits. */
    template <typename Stored>
    __device__ __forceinline__ unsigned fetch(const uint8_t *source, int x, Stored (&stored)[POINTS]) const
    {
        const InputRows &input = batch.band.inputs[INPUT_IMAGE];
        const Stored *line = (const Stored *)source + pair.channel * input.span - input.x;
        const int64_t first = batch.convolution.left + batch.band.area.x + x;
        if (source && first >= input.x && first + Threads * POINTS <= input.x + input.span) {
#pragma unroll
            for (int i = 0; i < POINTS; i++)
                stored[i] = __ldg(line + first + place + i * Threads);
            return 0;
        }
        int columns[POINTS];
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            columns[i] = source ? __ldg(batch.columns + x + place + i * Threads) : OUTSIDE;
        unsigned outside = source ? 0 : ~0U;
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            stored[i] = columns[i] == OUTSIDE ? 0 : __ldg(line + columns[i]);
            outside |= (columns[i] == OUTSIDE) << i;
        }
        return outside;
    }

    __device__ __forceinline__ float or_edge(float number, unsigned outside, int i) const
    {
        return !(outside >> i & 1) ? number : outside == ~0U ? rules.outside[AXIS_Y] : rules.outside[AXIS_X];
    }

    /* A result that reads as nodata is left to a later round. */
    template <typename Stored>
    __device__ __forceinline__ float store_line(Stored *line, SampleType type, int count,
                                                const float (&sums)[POINTS]) const
    {
        const Channel &channel = batch.convolution.channels[pair.channel];
        const Marking &marking = batch.convolution.result_marking;
        float kept[POINTS], least = INFINITY;
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            kept[i] = i * Threads < count ? sums[i] : NAN;
            least = fminf(least, fabsf(kept[i]));
        }
        const in_single::Results results = {
            kept,         POINTS,       channel.absolute, (float)channel.gain, (float)channel.bias,
            rules.lowest, rules.highest};
        Stored stored[POINTS];
        Tally tally = {};
        in_single::store_results(stored, type, results, &tally);
        if (marking.has_nodata && in_single::mark_nodata(stored, type, results, marking.nodata))
            pair.is_declined = true;
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            if (i * Threads < count)
                line[i * Threads] = stored[i];
        add_to(&pair.tally.too_low, (int)tally.too_low);
        add_to(&pair.tally.too_high, (int)tally.too_high);
        return least;
    }
};
