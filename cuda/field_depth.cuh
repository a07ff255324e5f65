/* The sum along z of the spectra of a tile's slices, which takes the place of a third transform. */
#pragma once

#include "batch.cuh"

/* results[z] = sum over t of spectra[t] * sources[z + t - first_source], for each point of each pair. */
template <typename Real> struct DepthSum {
    const Complex<Real> *sources, *spectra;
    Complex<Real> *results;
    int points, pairs;
    int first_source, source_count; /* the other slices are 0 */
    int taps, result_count;

    /* A block takes one cache line of points. A thread keeps RUN results of one point in registers. */
    static constexpr int POINTS = 128 / sizeof(Complex<Real>), RUN = POINTS, MOST_RUNS = 12, TAPS = 64;

    Launch launch() const
    {
        const int64_t runs = divide_up(result_count, RUN), blocks = divide_up(runs, MOST_RUNS),
                      each = divide_up(runs, blocks);
        return {dim3(divide_up(points, POINTS) * pairs, blocks), dim3(POINTS, each),
                (int)(each * RUN + 2 * TAPS) * 128};
    }
};

/* Adds RUN taps to RUN results. `window` holds the RUN - 1 sources before the first new one, in a ring. */
template <int Run, typename Point>
__device__ __forceinline__ void add_taps(Point (&sums)[Run], Point (&window)[Run], const Point *sources,
                                         const Point *weights)
{
#pragma unroll
    for (int tap = 0; tap < Run; tap++) {
        window[(tap + Run - 1) % Run] = sources[(tap + Run - 1) * Run];
        const Point weight = weights[tap * Run];
#pragma unroll
        for (int n = 0; n < Run; n++) {
            const Point source = window[(tap + n) % Run];
            sums[n].x = fma(-source.y, weight.y, fma(source.x, weight.x, sums[n].x));
            sums[n].y = fma(source.y, weight.x, fma(source.x, weight.y, sums[n].y));
        }
    }
}

/* Copies `count` lines from number `first` on, of which only those from 0 to `end` exist, to shared memory.
 */
template <typename Point>
__device__ __forceinline__ void stage_lines(Point *to, const Point *from, int64_t pitch, int first, int count,
                                            int end)
{
    constexpr int AT_ONCE = 8;
    for (int start = threadIdx.y; start < count; start += AT_ONCE * blockDim.y) {
        Point points[AT_ONCE];
#pragma unroll
        for (int i = 0, n = start; i < AT_ONCE; i++, n += blockDim.y)
            points[i] = n < count && (unsigned)(first + n) < (unsigned)end
                            ? __ldcg(from + (first + n) * pitch)
                            : Point{0, 0};
#pragma unroll
        for (int i = 0, n = start; i < AT_ONCE; i++, n += blockDim.y)
            if (n < count)
                to[n * blockDim.x] = points[i];
    }
}

/* Blocks that follow one another take the same points of different pairs, and so share the spectra's reads.
 */
template <typename Real> __global__ void sum_along_z(const DepthSum<Real> sum)
{
    using Point = Complex<Real>;
    constexpr int RUN = DepthSum<Real>::RUN, TAPS = DepthSum<Real>::TAPS;
    extern __shared__ double2 staged[];
    Point *weights = (Point *)staged + threadIdx.x, *sources = weights + TAPS * RUN;
    const int64_t pair = blockIdx.x % sum.pairs;
    const int point = min(blockIdx.x / sum.pairs * RUN + threadIdx.x, sum.points - 1);
    const int block_z = blockIdx.y * blockDim.y * RUN, z = block_z + threadIdx.y * RUN;

    Point sums[RUN] = {}, window[RUN];
    for (int first_tap = 0; first_tap < sum.taps; first_tap += TAPS) {
        const int taps = min(TAPS, (sum.taps - first_tap + RUN - 1) / RUN * RUN);
        __syncthreads();
        stage_lines(weights, sum.spectra + point, sum.points, first_tap, taps, sum.taps);
        stage_lines(sources, sum.sources + pair * sum.source_count * sum.points + point, sum.points,
                    block_z + first_tap - sum.first_source, blockDim.y * RUN + taps - 1, sum.source_count);
        __syncthreads();
        const int lead = sum.first_source - z - first_tap; /* taps before this run's first source */
        const int start = max(lead - RUN + 1, 0) / RUN * RUN,
                  end = z < sum.result_count ? min(taps, lead + sum.source_count) : 0;
        const Point *own = sources + threadIdx.y * RUN * RUN;
#pragma unroll
        for (int n = 0; n < RUN - 1 && start < end; n++)
            window[n] = own[(start + n) * RUN];
        for (int tap = start; tap < end; tap += RUN)
            add_taps(sums, window, own + tap * RUN, weights + tap * RUN);
    }
#pragma unroll
    for (int n = 0; n < RUN; n++)
        if (z + n < sum.result_count)
            sum.results[(pair * sum.result_count + z + n) * sum.points + point] = sums[n];
}
