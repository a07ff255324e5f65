/* The blocks of the row and column passes, from which fused kernels are put together. */
#pragma once

#include "line_fft.cuh"

/* Each thread of a row pass holds this many points. */
constexpr int POINTS = 16;

extern __shared__ float2 shared_points[];

/* A block of a row pass: a few whole rows of one pair. */
template <int Width> struct Rows {
    using Fft = LineFft<Width, POINTS, 1>;
    static constexpr int THREADS = Width <= 2048 ? 128 : 256;
    static constexpr int LINES = THREADS / Fft::THREADS;
    static constexpr int RESIDENT_BLOCKS = 1024 / THREADS;

    static Launch launch(int rows, int pairs)
    {
        return {dim3(divide_up(rows, LINES), pairs), dim3(THREADS),
                LINES * Fft::SHARED_POINTS * sizeof(float2)};
    }

    const int first_row = blockIdx.x * LINES, row = first_row + threadIdx.x / Fft::THREADS;
    const Fft fft = {shared_points + threadIdx.x / Fft::THREADS * Fft::SHARED_POINTS,
                     (int)(threadIdx.x % Fft::THREADS)};
    float2 points[POINTS];

    __device__ __forceinline__ void load(const float2 *planes, int height)
    {
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = __ldcg(planes + first_point(height) + i * Fft::THREADS);
    }

    __device__ __forceinline__ void store(float2 *planes, int height) const
    {
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            planes[first_point(height) + i * Fft::THREADS] = points[i];
    }

    /* Transforms the rows back, and parts the two tiles of the pair. */
    __device__ __forceinline__ void restore(float (&first)[POINTS], float (&second)[POINTS],
                                            const float2 *planes, int height)
    {
        load(planes, height);
        fft.transform(points, BACKWARD);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            first[i] = points[i].x, second[i] = points[i].y;
    }

    __device__ __forceinline__ int first_point(int height) const
    {
        return (blockIdx.y * height + row) * Width + fft.place;
    }
};

/* A block of the column pass: a strip of neighbouring columns of one pair. The grid takes a group of strips
 * through all the pairs before the next, so that their part of the spectrum stays in the cache. */
template <int Height> struct Columns {
    /* Twice the points make for fewer exchanges and twiddles, which are what limits this pass. */
    static constexpr int POINTS = Height <= 256 ? 16 : 32;
    static constexpr int THREADS = 256;
    static constexpr int LINES = THREADS / (Height / POINTS);
    static constexpr int RESIDENT_BLOCKS = 1024 * 16 / POINTS / THREADS;
    static constexpr int GROUP_COLUMNS = SHORTEST_LINE;
    using Fft = LineFft<Height, POINTS, LINES>;
    static constexpr int SHARED_BYTES = LINES * Fft::SHARED_POINTS * sizeof(typename Fft::Item);
    static_assert(SHARED_BYTES <= 48 * 1024, "every card gives a block 48 KiB");

    static Launch launch(int width, int pairs)
    {
        return {dim3(GROUP_COLUMNS / LINES, pairs, width / GROUP_COLUMNS), dim3(THREADS), SHARED_BYTES};
    }

    const int strip = blockIdx.z * (GROUP_COLUMNS / LINES) + blockIdx.x;
    const Fft fft = {(typename Fft::Item *)shared_points + threadIdx.x % LINES, (int)(threadIdx.x / LINES)};
    float2 points[POINTS];

    /* The rows after `rows` are 0. */
    __device__ __forceinline__ void load(const float2 *planes, int width, int rows)
    {
        const float2 *column = planes + first_point(width);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = i * Fft::THREADS < rows - fft.place ? __ldcg(column + i * Fft::THREADS * width)
                                                            : float2{0, 0};
    }

    __device__ __forceinline__ void store(float2 *planes, int width, int rows) const
    {
        float2 *column = planes + first_point(width);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            if (i * Fft::THREADS < rows - fft.place)
                column[i * Fft::THREADS * width] = points[i];
    }

    __device__ __forceinline__ int64_t first_point(int width) const
    {
        return ((int64_t)blockIdx.y * Height + fft.place) * width + strip * LINES + threadIdx.x % LINES;
    }

    __device__ __forceinline__ void filter(const float2 *spectrum)
    {
        fft.transform(points, FORWARD);
#pragma unroll
        for (int i = 0; i < POINTS; i++)
            points[i] = times(points[i], __ldcg(spectrum + spectrum_index(i)));
        fft.transform(points, BACKWARD);
    }

    /* A spectrum lies in the order in which the threads read it. */
    __device__ __forceinline__ int spectrum_index(int i) const
    {
        return (strip * POINTS + i) * THREADS + threadIdx.x;
    }
};

/* The blocks that share a multiprocessor are as many as leave each thread enough registers. */
#define PASS(Block) static __global__ void __launch_bounds__(Block::THREADS, Block::RESIDENT_BLOCKS)

/* Calls `action` with `length` as a constant. Returns whether there are kernels for that length. */
template <int Length = SHORTEST_LINE, typename Action> static bool with_length(int length, Action action)
{
    if (length == Length)
        return action(std::integral_constant<int, Length>()), true;
    if constexpr (Length < LONGEST_LINE)
        return with_length<2 * Length>(length, action);
    else
        return false;
}

/* The column passes take a `Shape`, which has the `tile` and tells how many of a plane's rows hold sources
 * and results: source_rows(plane) and result_rows(plane).
 *
 * `to` is `from`. If the compiler knew, it would keep 16 addresses from the loads to the stores, and spill.
 */
template <int Height, typename Shape>
PASS(Columns<Height>)
filter_columns(const Shape shape, const float2 *from, const float2 *spectrum, float2 *to)
{
    Columns<Height> block;
    block.load(from, shape.tile.width, shape.source_rows(blockIdx.y));
    block.filter(spectrum);
    block.store(to, shape.tile.width, shape.result_rows(blockIdx.y));
}

template <int Height, typename Shape>
PASS(Columns<Height>)
columns_forward(const Shape shape, const float2 *planes, float2 *spectra)
{
    Columns<Height> block;
    block.load(planes, shape.tile.width, shape.source_rows(blockIdx.y));
    block.fft.transform(block.points, FORWARD);
    spectra += blockIdx.y * shape.tile.points();
#pragma unroll
    for (int i = 0; i < block.POINTS; i++)
        spectra[block.spectrum_index(i)] = block.points[i];
}

/* The Shape of a stencil's plane, which is 0 below its first rows. */
struct FirstRows {
    Tile tile;
    int count;

    __device__ int source_rows(int) const
    {
        return count;
    }
};
