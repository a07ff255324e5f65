/* The way of plain samples into a line's registers and back. Samples are plain if they are numbers as they
 * stand, of a common type, with no hole or weight. The pass finds out about the last two as it goes. */
#pragma once

#include "passes.cuh"

/* Calls `action` with a value of the C type. */
template <typename Action> __device__ __forceinline__ void with_plain_type(SampleType type, Action action)
{
    if (type == SAMPLE_F32)
        action(float());
    else if (type == SAMPLE_U16)
        action(uint16_t());
    else if (type == SAMPLE_I16)
        action(int16_t());
    else
        action(uint8_t());
}

inline bool is_plain_type(SampleType type)
{
    return type == SAMPLE_F32 || type == SAMPLE_U16 || type == SAMPLE_I16 || type == SAMPLE_U8;
}

/* What these passes need of a Convolution, ready in single precision. NaN stands for "none". */
struct PlainRules {
    float source_nodata, result_nodata;
    float outside[2]; /* by axis */
    float lowest, highest;

    explicit PlainRules(const Convolution &convolution)
        : source_nodata(nodata_of(convolution.source_marking)),
          result_nodata(nodata_of(convolution.result_marking)), outside{beyond(convolution.boundary[AXIS_X]),
                                                                        beyond(convolution.boundary[AXIS_Y])},
          lowest((float)sample_lowest(convolution.result_type)),
          highest((float)sample_highest(convolution.result_type))
    {
    }

  private:
    static float nodata_of(const Marking &marking)
    {
        return marking.has_nodata ? (float)marking.nodata : NAN;
    }

    static float beyond(const Boundary &edge)
    {
        return edge_is_weightless(&edge, ROLE_COLOUR) ? NAN : (float)edge.value;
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
        const uint8_t *rows[2] = {batch.source_row(pair, 0, row), batch.source_row(pair, 1, row)};
        unsigned outside[2];
        with_plain_type(batch.convolution.source_type, [&](auto type) {
            /* Nothing looks at a sample until all the loads are under way. */
            decltype(type) stored[2][POINTS];
            outside[0] = fetch(rows[0], pair.x[0], stored[0]);
            outside[1] = fetch(rows[1], pair.x[1], stored[1]);
#pragma unroll
            for (int i = 0; i < POINTS; i++)
                points[i] = {(float)stored[0][i], (float)stored[1][i]};
        });
        if (isnan(rules.source_nodata) && !outside[0] && !outside[1])
            return;
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = {number_of(points[i].x, outside[0], i), number_of(points[i].y, outside[1], i)};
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
        with_plain_type(batch.convolution.result_type, [&](auto stored) {
            least = store_line((decltype(stored) *)result + first, batch.result_columns(pair, part) - place,
                               sums);
        });
        return least;
    }

  private:
    /* Returns a bit for each sample that is OUTSIDE, or, if the row is, all bits. */
    template <typename Stored>
    __device__ __forceinline__ unsigned fetch(const uint8_t *source, int x, Stored (&stored)[POINTS]) const
    {
        const Stored *line = (const Stored *)source + pair.channel * batch.band.inputs[INPUT_IMAGE].span;
        const int64_t first =
            batch.convolution.left + batch.band.area.x + x - batch.band.inputs[INPUT_IMAGE].x;
        if (source && first >= 0 && first + Threads * POINTS <= batch.band.inputs[INPUT_IMAGE].span) {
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

    __device__ __forceinline__ float number_of(float stored, unsigned outside, int i) const
    {
        if (outside >> i & 1)
            return outside == ~0U ? rules.outside[AXIS_Y] : rules.outside[AXIS_X];
        return stored == rules.source_nodata ? NAN : stored;
    }

    template <typename Stored>
    __device__ __forceinline__ float store_line(Stored *line, int count, const float (&sums)[POINTS]) const
    {
        const Channel &channel = batch.convolution.channels[pair.channel];
        const float gain = (float)channel.gain, bias = (float)channel.bias;
        const bool absolute = channel.absolute;
        float least = INFINITY;
        int too_low = 0, too_high = 0;
        bool meets_nodata = false;
#pragma unroll
        for (int i = 0; i < POINTS; i++) {
            const bool kept = i * Threads < count;
            float result = scaled_result(sums[i], absolute, gain, bias);
            if (std::is_integral_v<Stored>) {
                too_low += kept && result < rules.lowest - 0.5F;
                too_high += kept && result > rules.highest + 0.5F;
                result = rintf(saturated(result, rules.lowest, rules.highest));
            }
            meets_nodata |= kept && result == rules.result_nodata;
            if (kept) {
                least = fminf(least, fabsf(sums[i]));
                line[i * Threads] = (Stored)result;
            }
        }
        add_to(&pair.tally.too_low, too_low);
        add_to(&pair.tally.too_high, too_high);
        if (meets_nodata)
            pair.meets_nodata = true;
        return least;
    }
};
