#include "plan/cost.h"

#include <math.h>
#include <stddef.h>

/* Per complex sample of one single-precision transform, in the proportions that bench/wisdom.c measures. */
static const struct {
    int64_t length;
    double nanoseconds;
} fft_costs[] = {
    {16, 2.2},    {48, 0.93},  {64, 0.88},  {80, 0.88},   {96, 0.85},   {128, 0.85},  {160, 0.87},
    {192, 0.83},  {240, 0.87}, {256, 0.86}, {320, 0.92},  {384, 0.88},  {400, 0.98},  {512, 0.97},
    {640, 0.97},  {768, 0.95}, {1024, 1.0}, {1280, 1.1},  {1536, 1.15}, {2048, 1.13}, {2560, 1.27},
    {3072, 1.27}, {4096, 1.3}, {5120, 1.4}, {6144, 1.42}, {8192, 1.55},
};

#define LAST_FFT_COST (fft_costs[COUNT_OF(fft_costs) - 1])
#define UNMEASURED_SLOWDOWN 2 /* of the longer transforms, which FFTW plans by estimate */

#define CACHE_BYTES (2.0 * MIB) /* what a core has to itself */
#define SHARED_CACHE_BYTES (16.0 * MIB)
#define MISSED_SAMPLE_NANOSECONDS 0.5 /* on its way to memory and back */
#define ROW_NANOSECONDS 45.0          /* the calls that fill or empty a row */
#define SAMPLE_NANOSECONDS 0.2        /* converting a sample on its way in or out */
#define MULTIPLY_NANOSECONDS 0.15     /* a complex sample in cache */
#define TAP_NANOSECONDS 0.017         /* one multiply-add of a dense kernel */

/* FFTW takes ten times as long to start, but only once for all the pages and files of a run. */
#define PLANNING_NANOSECONDS 1e5

int64_t next_fft_length(int64_t length)
{
    for (size_t i = 0; i < COUNT_OF(fft_costs); i++)
        if (fft_costs[i].length > length)
            return fft_costs[i].length;
    int64_t quarter = LAST_FFT_COST.length / 4;
    while (8 * quarter <= length)
        quarter *= 2;
    return (length < 5 * quarter ? 5 : length < 6 * quarter ? 6 : 8) * quarter;
}

static double transform_nanoseconds(int64_t length)
{
    for (size_t i = 0; i < COUNT_OF(fft_costs); i++)
        if (fft_costs[i].length >= length)
            return fft_costs[i].nanoseconds * (double)length;
    const int64_t longest = LAST_FFT_COST.length;
    const double doublings = log2((double)length / (double)longest);
    return (UNMEASURED_SLOWDOWN * LAST_FFT_COST.nanoseconds + 0.5 * doublings) * (double)length;
}

/* Turning rows into columns and back, and multiplying: dearer once the tile has left the cache, and more so
 * if a whole spectrum has to be fetched as well. */
static double traffic_nanoseconds(double samples, bool is_factored, int real_bytes)
{
    const double bytes = samples * 3 * real_bytes, missed = fmax(0, 1 - 0.6 * CACHE_BYTES / bytes);
    return samples * ((is_factored ? 1.2 + 0.8 * missed : 0.7 + 1.6 * missed) +
                      0.3 * fmax(0, log2(bytes / CACHE_BYTES)));
}

static double fft_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes)
{
    const Stencil *stencil = convolution->stencils;
    const int64_t width = tiling->tile[AXIS_X], height = tiling->tile[AXIS_Y];
    const int64_t whole_bands = convolution->height / tiling->band_height;
    const int64_t last_rows = convolution->height % tiling->band_height;
    const int64_t groups =
        whole_bands * divide_up(tile_count(tiling, convolution->width, tiling->band_height), 2) +
        divide_up(tile_count(tiling, convolution->width, last_rows), 2);

    const double rows_out =
        (double)convolution->height / (double)divide_up(convolution->height, tiling->step[AXIS_Y]);
    const double rows_in = rows_out + (double)(stencil->height - 1);
    const double columns = (double)(tiling->is_factored ? tiling->step[AXIS_X] : width);
    double group = (rows_in + rows_out) * (2 * ROW_NANOSECONDS + 2 * SAMPLE_NANOSECONDS * (double)width);
    double transforms = 0;
    if (stencil_extends(stencil, AXIS_X))
        transforms = tiling->is_factored
                         ? rows_in * (2 * transform_nanoseconds(width) + MULTIPLY_NANOSECONDS * (double)width)
                         : (rows_in + rows_out) * transform_nanoseconds(width);
    if (stencil_extends(stencil, AXIS_Y))
        transforms += 2 * columns * transform_nanoseconds(height) +
                      traffic_nanoseconds(columns * (double)height, tiling->is_factored, real_bytes);
    group += transforms * real_bytes / sizeof(float);

    const double spectrum = tiling->is_factored ? 0 : 0.3 * group;
    return PLANNING_NANOSECONDS + spectrum * convolution->stencil_count +
           group * (double)groups * convolution->channel_count;
}

/* Taps above one another share their loads, so scattered ones cost more. */
static double direct_taps(const Stencil *stencil)
{
    const double density = (double)stencil->nonzero / (double)(stencil->width * stencil->height);
    const double run = fmax(1, fmin(6, (double)stencil->height) * density);
    return (double)stencil->nonzero * fmax(1, 3 / run);
}

static double tap_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes)
{
    const Stencil *stencil = convolution->stencils;
    const double columns = (double)divide_up(convolution->width, tiling->step[AXIS_X]);
    const double width = (double)convolution->width / columns,
                 padded_width = width + (double)(stencil->width - 1);
    const double rows_out = (double)convolution->height;
    const double rows_in =
        rows_out + (double)(divide_up(convolution->height, tiling->step[AXIS_Y]) * (stencil->height - 1));

    double row_taps = direct_taps(stencil) * (width + 8);
    if (tiling->method == METHOD_SEPARABLE)
        row_taps = (stencil->height > 1 ? (double)(stencil->height + 4) * padded_width : 0) +
                   (stencil->width > 1 ? (double)(stencil->width + min64(stencil->width, 16)) *
                                             (double)round_up((int64_t)width, TAP_RUN)
                                       : 0);
    const double tile_column = rows_in * (ROW_NANOSECONDS + SAMPLE_NANOSECONDS * padded_width) +
                               rows_out * (ROW_NANOSECONDS + SAMPLE_NANOSECONDS * width) +
                               rows_out * row_taps * TAP_NANOSECONDS * real_bytes / sizeof(float);
    return tile_column * columns * convolution->channel_count;
}

double cpu_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes)
{
    const double flat = tiling->method == METHOD_FFT ? fft_nanoseconds(convolution, tiling, real_bytes)
                                                     : tap_nanoseconds(convolution, tiling, real_bytes);
    if (tiling->depth == 0)
        return flat;
    const double depth = (double)tiling->depth, slices = (double)source_slices(tiling),
                 taps = (double)(tiling->margin_slices + 1);
    const double points = (double)(tile_count(tiling, convolution->width, convolution->height) *
                                   tiling->tile[AXIS_X] * tiling->tile[AXIS_Y]) *
                          convolution->channel_count * real_bytes / sizeof(float);
    const double missed =
        fmin((double)block_bytes(tiling, real_bytes) / SHARED_CACHE_BYTES, 1) * MISSED_SAMPLE_NANOSECONDS;
    const double each = flat - (tiling->method == METHOD_FFT ? PLANNING_NANOSECONDS : 0);
    if (tiling->sums_slices_first)
        return each * depth +
               points * (2 * SAMPLE_NANOSECONDS * slices +
                         (taps * TAP_NANOSECONDS + missed) * (double)round_up(tiling->depth, MOST_TAP_ROWS));
    return (each + points * missed) * (depth + slices) / 2 +
           points * 2 * TAP_NANOSECONDS * taps * (double)round_up(tiling->depth, SLICES_AT_ONCE);
}

/* The system clears each page. The more are wanted, the likelier it is that it must first reclaim them, or
 * get them from a virtual machine's host. */
double fresh_memory_nanoseconds(int64_t bytes)
{
    return (double)bytes * (0.25 + fmin((double)bytes / (1024 * MIB), 1.25));
}
