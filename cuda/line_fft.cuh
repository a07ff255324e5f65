/* The FFT of one line of 256 to 4096 points, inside a kernel.
 *
 * Length / 16 threads share the line. Thread `place` holds point place + i * Length / 16 in points[i], before
 * and after. The stages are Stockham's, of radix 16 until what is left is smaller, and between two of them
 * the threads exchange their points through shared memory. Sixteen points fit in registers; 32 would spill.
 */
#pragma once

#include "batch.cuh"

enum Direction { FORWARD, BACKWARD };

constexpr int POINTS = 16;
constexpr int SHORTEST_LINE = 256, LONGEST_LINE = 4096;

/* A stage that joins `radix` transforms of `done` points finds exp(-2 pi i j r / (radix * done)) at
 * radix * done + r * done + j. */
static __device__ float2 twiddles[2 * LONGEST_LINE];

static __global__ void fill_twiddles()
{
    const int index = (int)item_index();
    if (index < SHORTEST_LINE)
        return;
    const int span = 1 << (31 - __clz(index)), done = span == SHORTEST_LINE ? POINTS : SHORTEST_LINE;
    const int r = (index - span) / done, j = index % done;
    double sine, cosine;
    sincospi(-2.0 * j * r / span, &sine, &cosine);
    twiddles[index] = {(float)cosine, (float)sine};
}

/* a +- b exp(-2 pi i sixteenths / 16). Factoring the cosine out leaves six fused multiply-adds. */
__device__ __forceinline__ void butterfly(float2 a, float2 b, int sixteenths, float2 &sum, float2 &difference)
{
    constexpr float cosines[] = {1, 0.92387953251128674F, 0.70710678118654752F, 0.92387953251128674F};
    constexpr float tangents[] = {0, 0.41421356237309505F, 1, -0.41421356237309505F};
    const int rest = sixteenths % 4;
    for (int quarter = 0; quarter < (sixteenths + 1) / 4; quarter++)
        b = {b.y, -b.x};
    if (rest != 0)
        b = {b.x + tangents[rest] * b.y, b.y - tangents[rest] * b.x};
    sum = {a.x + cosines[rest] * b.x, a.y + cosines[rest] * b.y};
    difference = {a.x - cosines[rest] * b.x, a.y - cosines[rest] * b.y};
}

/* Transforms every Stride-th of the points, in registers. */
template <int Radix, int Stride> __device__ __forceinline__ void small_fft(float2 *points)
{
    if constexpr (Radix > 1) {
        small_fft<Radix / 2, 2 * Stride>(points);
        small_fft<Radix / 2, 2 * Stride>(points + Stride);
        float2 joined[Radix];
#pragma unroll
        for (int k = 0; k < Radix / 2; k++)
            butterfly(points[2 * k * Stride], points[(2 * k + 1) * Stride], k * (POINTS / Radix), joined[k],
                      joined[k + Radix / 2]);
#pragma unroll
        for (int k = 0; k < Radix; k++)
            points[k * Stride] = joined[k];
    }
}

/* In shared memory a line's points lie `Spacing` apart: that many lines are interleaved. */
template <int Length, int Spacing> struct LineFft {
    static constexpr int THREADS = Length / POINTS;
    /* One point of padding after every 16 keeps the threads on different banks. */
    static constexpr int SHARED_POINTS = Length + Length / POINTS;

    float2 *shared;
    int place;

    /* Unscaled. All threads of the block call it together. */
    __device__ __forceinline__ void transform(float2 (&points)[POINTS], Direction direction) const
    {
        if (direction == BACKWARD)
            swap_parts(points);
        stages<1>(points);
        if (direction == BACKWARD)
            swap_parts(points);
    }

  private:
    template <int Done> __device__ __forceinline__ void stages(float2 (&points)[POINTS]) const
    {
        constexpr int RADIX = Length / Done < POINTS ? Length / Done : POINTS, GROUPS = POINTS / RADIX;
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            /* Not __ldg(): the compiler would keep the factors for the next transform, and spill. */
            const float2 *factors = twiddles + RADIX * Done + (unsigned)(place + group * THREADS) % Done;
#pragma unroll
            for (int r = 1; r < RADIX && Done > 1; r++)
                points[group + r * GROUPS] = times(points[group + r * GROUPS], __ldca(factors + r * Done));
            small_fft<RADIX, GROUPS>(points + group);
        }
        if constexpr (Done * RADIX < Length) {
            exchange<Done>(points);
            stages<Done * RADIX>(points);
        }
    }

    template <int Done> __device__ __forceinline__ void exchange(float2 (&points)[POINTS]) const
    {
        float2 *to = shared + padded((unsigned)place / Done * Done * POINTS + (unsigned)place % Done);
        const float2 *from = shared + padded(place);
        synchronise();
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            to[padded(i * Done)] = points[i];
        synchronise();
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = from[padded(i * THREADS)];
    }

    static __device__ __forceinline__ unsigned padded(unsigned index)
    {
        return (index + index / POINTS) * Spacing;
    }

    static __device__ __forceinline__ void synchronise()
    {
        if (THREADS * Spacing <= 32)
            __syncwarp();
        else
            __syncthreads();
    }

    /* Before and after a forward transform, this makes it a backward one. */
    static __device__ __forceinline__ void swap_parts(float2 (&points)[POINTS])
    {
#pragma unroll
        for (float2 &point : points)
            point = {point.y, point.x};
    }
};
