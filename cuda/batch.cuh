/* What the kernels work on: pairs of tiles of a band that lies in device memory. */
#pragma once

#include "runtime.cuh"

#include "base/sample_rules.h"

#include <type_traits>

template <typename Real> using Complex = std::conditional_t<std::is_same_v<Real, float>, float2, double2>;

template <typename Point> __device__ __forceinline__ Point times(Point a, Point b)
{
    return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

/* The size of a transform. */
struct Tile {
    int width, height;

    __host__ __device__ int64_t points() const
    {
        return (int64_t)width * height;
    }
};

/* Two tiles of one channel, as the real and imaginary parts of one transform, and what was found in them. */
struct Pair {
    int channel;
    int tile_count; /* if 1, the second tile repeats the first and is not stored */
    int x[2], y[2]; /* in the band's area; y[0] <= y[1] */
    Survey survey;  /* its counts are upper bounds */

    /* Of the latest round: */
    Limits limits;
    double least_sum; /* of a plain round, which learns its limits only afterwards */
    bool is_declined; /* some result needs a later round */
    Tally tally;
};

/* Kernels take this by value. Its pointers lead to device memory, except the unused ones to stencils. */
struct Batch {
    Convolution convolution;
    Stencil stencil; /* of all the pairs */
    RoundOff round_off;
    bool surveys_origin; /* the samples under the origin are among a tile's */
    Band band;
    /* For each column that a tile covers, counted from the first tile's: the source's column, or
     * OUTSIDE. Columns that no result needs repeat the last one that is needed. */
    const int *columns;
    Tile tile;
    Pair *pairs;
    int pair_count;

    /* How many results a tile holds, when the band does not end in it. */
    __host__ __device__ int step_x() const
    {
        return tile.width - (int)stencil.width + 1;
    }

    __host__ __device__ int step_y() const
    {
        return tile.height - (int)stencil.height + 1;
    }

    __host__ __device__ int result_columns(const Pair &pair, int part) const
    {
        return part < pair.tile_count ? fewer(step_x(), (int)band.area.width - pair.x[part]) : 0;
    }

    __host__ __device__ int result_rows(const Pair &pair, int part) const
    {
        return fewer(step_y(), (int)band.area.height - pair.y[part]);
    }

    __device__ int source_rows(const Pair &pair, int part) const
    {
        return result_rows(pair, part) + (int)stencil.height - 1;
    }

    /* Of a pair's plane, whose first tile is the higher. */
    __device__ int result_rows(int plane) const
    {
        return result_rows(pairs[plane], 0);
    }

    __device__ int source_rows(int plane) const
    {
        return source_rows(pairs[plane], 0);
    }

    /* Rows that no result needs repeat the last one that is needed. */
    __device__ SourceRow source_row(const Pair &pair, int part, int row) const
    {
        return {&convolution,
                &band,
                pair.channel,
                false,
                pair.y[part] + fewer(row, source_rows(pair, part) - 1),
                1};
    }

    /* Unlike min64(), one instruction on the device. */
    static __host__ __device__ int fewer(int a, int b)
    {
        return a < b ? a : b;
    }
};

/* All threads of a warp call these together, with magnitudes, whose bits are in the order of their values.
 * Most warps have nothing to add; a stale look at the record only costs them the full way. */
template <typename Real> __device__ void raise_to(double *largest, Real magnitude)
{
    if (!__any_sync(~0U, magnitude > (Real)__ldca(largest)))
        return;
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        magnitude = fmax(magnitude, __shfl_xor_sync(~0U, magnitude, distance));
    if (threadIdx.x % 32 == 0)
        atomicMax((unsigned long long *)largest, (unsigned long long)__double_as_longlong(magnitude));
}

template <typename Real> __device__ void lower_to(double *least, Real magnitude)
{
    if (!__any_sync(~0U, magnitude < (Real)__ldca(least)))
        return;
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        magnitude = fmin(magnitude, __shfl_xor_sync(~0U, magnitude, distance));
    if (threadIdx.x % 32 == 0)
        atomicMin((unsigned long long *)least, (unsigned long long)__double_as_longlong(magnitude));
}

__device__ inline void add_to(int64_t *total, int count)
{
    if (count > 0)
        atomicAdd((unsigned long long *)total, (unsigned long long)count);
}
