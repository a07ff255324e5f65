/* The figures are fitted to timings on a Zen 3 with AVX2. Other processors differ mostly in their direct
 * sums, whose speed follows the width of the vectors, and in their caches. */
#include "plan/cost.h"

#include "base/processor.h"

#include <math.h>
#include <stddef.h>

/* Per complex sample of one single-precision transform, as bench/wisdom.c measures it. Loops.untangle needs
 * every length to be a multiple of 16. */
static const struct {
    int64_t length;
    double nanoseconds;
} fft_costs[] = {
    {16, 1.6},    {32, 0.85},   {48, 0.77},   {64, 0.74},   {80, 0.67},   {96, 0.70},   {128, 0.65},
    {160, 0.62},  {192, 0.65},  {240, 0.69},  {256, 0.62},  {320, 0.68},  {384, 0.66},  {400, 0.72},
    {512, 0.70},  {640, 0.73},  {768, 0.78},  {1024, 0.76}, {1280, 0.84}, {1536, 0.90}, {2048, 0.89},
    {2560, 0.97}, {3072, 0.98}, {4096, 1.10}, {5120, 1.05}, {6144, 1.15}, {8192, 1.37},
};

#define LAST_FFT_COST (fft_costs[COUNT_OF(fft_costs) - 1])
#define TRANSFORM_OVERHEAD 1.3      /* for the multiplications and turns between transforms, in cache */
#define ROW_TRANSFORM_OVERHEAD 1.15 /* where there are no turns */
#define FACTORED_OVERHEAD 1.55      /* where rows are multiplied too */
#define ESTIMATED_SLOWDOWN 2        /* of a long transform for which FFTW has no measured plan */

#define MISSED_SAMPLE_NANOSECONDS 0.5 /* on its way to memory and back */
#define ROW_NANOSECONDS 59.0          /* the calls that fill or empty a row */
#define SAMPLE_NANOSECONDS 0.1        /* converting a sample on its way in or out */
#define WIDE_ROW_NANOSECONDS 0.075    /* more, once a group of rows has left the first cache */
#define WIDEST_NEAR_ROW 400           /* in complex samples */

/* FFTW takes ten times as long to start, but only once for all the pages and files of a run. */
#define PLANNING_NANOSECONDS 1e5

int64_t next_fft_length(int64_t length)
{
    for (size_t i = 0; i < COUNT_OF(fft_costs); i++)
        if (fft_costs[i].length > length)
            return fft_costs[i].length;
    /* Where FFTW estimates, it does worst on powers of 2. */
    static const int64_t long_lengths[] = {10000, 11520, 12800, 14400, 16000};
    for (int64_t scale = 1;; scale *= 2)
        for (size_t i = 0; i < COUNT_OF(long_lengths); i++)
            if (long_lengths[i] * scale > length)
                return long_lengths[i] * scale;
}

/* One multiply-add of a dense kernel. */
static double tap_nanoseconds(int real_bytes)
{
    static const double in_single[] = {[SIMD_BASELINE] = 0.06, [SIMD_AVX2] = 0.03, [SIMD_AVX512] = 0.016};
    return in_single[this_processor()->instruction_set] * real_bytes / sizeof(float);
}

/* The measured plans use AVX. Without them FFTW does badly on long multiples of 3. */
static double transform_nanoseconds(int64_t length)
{
    const bool is_estimated =
        this_processor()->instruction_set == SIMD_BASELINE && length > 512 && length % 3 == 0;
    const double samples = (double)length;
    for (size_t i = 0; i < COUNT_OF(fft_costs); i++)
        if (fft_costs[i].length >= length)
            return fft_costs[i].nanoseconds * (is_estimated ? ESTIMATED_SLOWDOWN : 1) * samples;
    const int64_t longest = LAST_FFT_COST.length;
    return (ESTIMATED_SLOWDOWN * LAST_FFT_COST.nanoseconds + 0.5 * log2((double)length / (double)longest)) *
           samples;
}

/* Turning rows into columns and back costs up to twice as much once a whole spectrum has left the core's
 * cache, and more again once the tile leaves the shared cache. */
static double traffic_nanoseconds(double samples, bool is_factored, int real_bytes)
{
    const double bytes = samples * (is_factored ? 3 : 4) * real_bytes,
                 missed = fmax(0, 1 - 1.2 * (double)this_processor()->cache_bytes / bytes);
    return samples *
           ((is_factored ? 0.4 : 0.6 * (1 + missed)) + 0.25 * fmax(0, log2(2 * bytes / SHARED_CACHE_BYTES)));
}

/* A complex tap is four real ones that share their loads. Making a tap's weights ready costs as much as three
 * rows. */
static double summed_spectra_nanoseconds(const Tiling *tiling, int64_t taps, double rows, int real_bytes)
{
    const double width = (double)fft_length(tiling, AXIS_X),
                 made = (double)round_up((int64_t)rows, SPECTRA_AT_ONCE);
    return width * (made + 3) * 2.9 * (double)taps * tap_nanoseconds(sizeof(float)) +
           0.3 * traffic_nanoseconds(width * (double)tiling->tile[AXIS_Y], false, real_bytes);
}

static double fft_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes)
{
    const Stencil *stencil = convolution->stencils;
    const int64_t width = fft_length(tiling, AXIS_X), height = fft_length(tiling, AXIS_Y);
    const int64_t tiles = tile_count(tiling, convolution->width, convolution->height);
    const double rows_out =
        (double)convolution->height / (double)divide_up(convolution->height, tiling->step[AXIS_Y]);
    const double rows_in = rows_out + (double)(stencil->height - 1);
    const double columns = (double)fft_columns(tiling);
    const int products = product_count(tiling);
    const double per_sample = SAMPLE_NANOSECONDS + (width > WIDEST_NEAR_ROW) * WIDE_ROW_NANOSECONDS;
    double tile = (rows_in + rows_out) * (ROW_NANOSECONDS + per_sample * (double)tiling->tile[AXIS_X]);
    const double overhead = tiling->transforms_rows_only ? ROW_TRANSFORM_OVERHEAD
                            : tiling->is_factored        ? FACTORED_OVERHEAD
                                                         : TRANSFORM_OVERHEAD;
    double transforms = 0;
    if (stencil_extends(stencil, AXIS_X))
        transforms = (rows_in + (tiling->is_factored ? products * rows_in : rows_out)) * overhead *
                     transform_nanoseconds(width);
    if (tiling->transforms_rows_only)
        transforms += summed_spectra_nanoseconds(tiling, stencil->height, rows_out, real_bytes);
    else if (stencil_extends(stencil, AXIS_Y))
        transforms +=
            (1 + products) * columns * overhead * transform_nanoseconds(height) +
            traffic_nanoseconds(products * columns * (double)height, tiling->is_factored, real_bytes);
    tile += transforms * real_bytes / sizeof(float);

    const double spectrum = tiling->is_factored ? 0 : 0.3 * tile;
    return PLANNING_NANOSECONDS + spectrum * convolution->stencil_count +
           tile * (double)tiles * convolution->channel_count;
}

/* Taps above one another share their loads, so scattered ones cost more. */
static double direct_taps(const Stencil *stencil)
{
    const double density = (double)stencil->nonzero / (double)(stencil->width * stencil->height);
    const double run = fmax(1, fmin(6, (double)stencil->height) * density);
    return (double)stencil->nonzero * fmax(1, 3 / run);
}

static double sums_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes)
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
        row_taps =
            (stencil->height > 1 ? (double)(stencil->height + 2) * padded_width : 0) +
            (stencil->width > 1 ? (double)(stencil->width + 2) * (double)round_up((int64_t)width, TAP_RUN)
                                : 0);
    const double tile_column = rows_in * (ROW_NANOSECONDS + SAMPLE_NANOSECONDS * padded_width) +
                               rows_out * (ROW_NANOSECONDS + SAMPLE_NANOSECONDS * width) +
                               rows_out * row_taps * tap_nanoseconds(real_bytes);
    return tile_column * columns * convolution->channel_count;
}

double cpu_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes)
{
    const double flat = tiling->method == METHOD_FFT ? fft_nanoseconds(convolution, tiling, real_bytes)
                                                     : sums_nanoseconds(convolution, tiling, real_bytes);
    if (tiling->depth == 0)
        return flat;
    const double depth = (double)tiling->depth, slices = (double)source_slices(tiling),
                 taps = (double)(tiling->margin_slices + 1);
    const double points = (double)(tile_count(tiling, convolution->width, convolution->height) *
                                   tiling->tile[AXIS_X] * tiling->tile[AXIS_Y]) *
                          convolution->channel_count * real_bytes / sizeof(float);
    const double missed = fmin((double)block_bytes(tiling, real_bytes) / (2.0 * SHARED_CACHE_BYTES), 1) *
                          MISSED_SAMPLE_NANOSECONDS;
    const double each = flat - (tiling->method == METHOD_FFT ? PLANNING_NANOSECONDS : 0);
    if (tiling->sums_slices_first) {
        const double sums =
            (taps * tap_nanoseconds(sizeof(float)) + missed) * (double)round_up(tiling->depth, TAP_ROWS);
        return each * depth + points * (2 * SAMPLE_NANOSECONDS * slices + sums);
    }
    return (each + points * missed) * (depth + slices) / 2 +
           points * 2 * tap_nanoseconds(sizeof(float)) * taps *
               (double)round_up(tiling->depth, SPECTRA_AT_ONCE);
}

/* The system clears each page. The more are wanted, the likelier it is that it must first reclaim them, or
 * get them from a virtual machine's host. */
double fresh_memory_nanoseconds(int64_t bytes)
{
    return (double)bytes * (0.25 + fmin((double)bytes / (2048 * MIB), 1.25));
}
