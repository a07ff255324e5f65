/* The FFT of one line of 256 to 4096 points, inside a kernel.
 *
 * Length / Points threads share the line. Thread `place` holds point place + i * Length / Points in
 * points[i], before and after. The stages are Stockham's, of radix Points until what is left is smaller, and
 * between two of them the threads exchange their points through shared memory. Points is 16 or 32. */
#pragma once

#include "batch.cuh"

enum Direction { FORWARD, BACKWARD };

constexpr int SHORTEST_LINE = 256, LONGEST_LINE = 4096;

/* By Points / 32. A stage that joins `radix` transforms of `done` points each finds
 * exp(-2 pi i j r / (radix * done)) at radix * done + r * done + j. */
static __device__ float2 twiddles[2][2 * LONGEST_LINE];

static __global__ void fill_twiddles(int points)
{
    const int index = (int)item_index(), span = 1 << (31 - __clz(max(index, 1)));
    const int done = span <= points * points ? points : points * points;
    const int r = (index - span) / done, j = index % done;
    double sine, cosine;
    sincospi(-2.0 * j * r / span, &sine, &cosine);
    twiddles[points / 32][index] = {(float)cosine, (float)sine};
}

/* Each file that transforms has twiddles of its own, and calls this once on each device. */
static void make_twiddles(const Stream &stream)
{
    for (int points : {16, 32})
        stream.launch(fill_twiddles, thread_per_item(2 * LONGEST_LINE), points);
    stream.wait();
}

/* a +- b exp(-2 pi i steps / 32). Quarter turns cost nothing, and factoring the cosine out of the rest leaves
 * six fused multiply-adds. */
__device__ __forceinline__ void butterfly(float2 a, float2 b, int steps, float2 &sum, float2 &difference)
{
    constexpr float cosines[] = {1, 0.9807852804F, 0.9238795325F, 0.8314696123F, 0.7071067812F};
    constexpr float tangents[] = {0, 0.1989123674F, 0.4142135624F, 0.6681786379F, 1};
    const int quarters = (steps + 3) / 8, rest = steps - 8 * quarters;
    const float cosine = cosines[rest < 0 ? -rest : rest],
                tangent = rest < 0 ? -tangents[-rest] : tangents[rest];
    b = quarters == 0 ? b : quarters == 1 ? float2{b.y, -b.x} : float2{-b.x, -b.y};
    if (rest != 0)
        b = {b.x + tangent * b.y, b.y - tangent * b.x};
    sum = {a.x + cosine * b.x, a.y + cosine * b.y};
    difference = {a.x - cosine * b.x, a.y - cosine * b.y};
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
            butterfly(points[2 * k * Stride], points[(2 * k + 1) * Stride], k * (32 / Radix), joined[k],
                      joined[k + Radix / 2]);
#pragma unroll
        for (int k = 0; k < Radix; k++)
            points[k * Stride] = joined[k];
    }
}

/* In shared memory a line's points lie `Spacing` apart: that many lines are interleaved. */
template <int Length, int Points, int Spacing> struct LineFft {
    static constexpr int THREADS = Length / Points;
    /* One point of padding after each thread's keeps the threads on different banks. */
    static constexpr int SHARED_POINTS = Length + Length / Points;

    /* With 32 points a thread, real and imaginary parts go through shared memory in turn. That halves it, so
     * that a block fits on every card, and two on most. */
    using Item = std::conditional_t<Points == 32, float, float2>;

    Item *shared;
    int place;

    /* Unscaled. All threads of the block call it together. */
    __device__ __forceinline__ void transform(float2 (&points)[Points], Direction direction) const
    {
        if (direction == BACKWARD)
            swap_parts(points);
        stages<1>(points);
        if (direction == BACKWARD)
            swap_parts(points);
    }

  private:
    template <int Done> __device__ __forceinline__ void stages(float2 (&points)[Points]) const
    {
        constexpr int RADIX = Length / Done < Points ? Length / Done : Points, GROUPS = Points / RADIX;
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            /* Not __ldg(): the compiler would keep the factors for the next transform, and spill. */
            const float2 *factors =
                twiddles[Points / 32] + RADIX * Done + (unsigned)(place + group * THREADS) % Done;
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

    template <int Done> __device__ __forceinline__ void exchange(float2 (&points)[Points]) const
    {
        Item *to = shared + padded((unsigned)place / Done * Done * Points + (unsigned)place % Done);
        const Item *from = shared + padded(place);
#pragma unroll
        for (int part = 0; part < (int)(sizeof(float2) / sizeof(Item)); part++) {
            synchronise();
#pragma unroll
            for (int i = 0; i < Points; i++)
                to[padded(i * Done)] = item_of(points[i], part);
            synchronise();
#pragma unroll
            for (int i = 0; i < Points; i++)
                item_of(points[i], part) = from[padded(i * THREADS)];
        }
    }

    static __device__ __forceinline__ Item &item_of(float2 &point, int part)
    {
        if constexpr (std::is_same_v<Item, float2>)
            return point;
        else
            return part == 0 ? point.x : point.y;
    }

    static __device__ __forceinline__ unsigned padded(unsigned index)
    {
        return (index + index / Points) * Spacing;
    }

    static __device__ __forceinline__ void synchronise()
    {
        if (THREADS * Spacing <= 32)
            __syncwarp();
        else
            __syncthreads();
    }

    /* Before and after a forward transform, this makes it a backward one. */
    static __device__ __forceinline__ void swap_parts(float2 (&points)[Points])
    {
#pragma unroll
        for (float2 &point : points)
            point = {point.y, point.x};
    }
};
