#include "plan/cost.h"

#include <stddef.h>

/* Per complex sample of one single-precision transform as FFTW_ESTIMATE plans it. */
static const struct {
    int64_t length;
    double nanoseconds;
} fft_costs[] = {
    {16, 2.1},    {48, 0.95},  {64, 0.95},   {80, 0.95},   {96, 0.95},  {128, 0.95}, {160, 1.0},
    {192, 0.95},  {240, 1.05}, {256, 1.0},   {320, 1.05},  {384, 1.05}, {400, 1.1},  {512, 1.1},
    {640, 1.2},   {768, 2.0},  {1024, 1.2},  {1280, 1.25}, {1536, 2.1}, {2048, 1.3}, {2560, 1.7},
    {3072, 2.25}, {4096, 1.8}, {5120, 2.25}, {6144, 2.5},  {8192, 3.0},
};

#define LAST_FFT_COST (fft_costs[COUNT_OF(fft_costs) - 1])

#define CACHE_BYTES (2.0 * MIB) /* what a core has to itself */
#define ROW_NANOSECONDS 45.0    /* the calls that fill or empty a row */
#define SAMPLE_NANOSECONDS 0.2  /* converting a sample on its way in or out */
#define TAP_NANOSECONDS 0.02    /* one multiply-add of a dense kernel */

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
    return (LAST_FFT_COST.nanoseconds + 0.5 * log2((double)length / (double)LAST_FFT_COST.length)) *
           (double)length;
}

/* Turning rows into columns and back, and multiplying: dearer once the tile has left the cache. */
static double traffic_nanoseconds(double samples, int real_bytes)
{
    const double bytes = samples * 3 * real_bytes;
    return samples *
           (0.7 + 1.6 * fmax(0, 1 - 0.6 * CACHE_BYTES / bytes) + 0.3 * fmax(0, log2(bytes / CACHE_BYTES)));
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
    const double rows = 2 * rows_out + (double)(stencil->height - 1);
    double group = rows * (2 * ROW_NANOSECONDS + 2 * SAMPLE_NANOSECONDS * (double)width);
    double transforms = stencil->width > 1 || stencil->height == 1 ? rows * transform_nanoseconds(width) : 0;
    if (stencil->height > 1)
        transforms += 2 * (double)width * transform_nanoseconds(height) +
                      traffic_nanoseconds((double)width * (double)height, real_bytes);
    group += transforms * real_bytes / sizeof(float);

    const double spectrum = stencil->width > 1 && stencil->height > 1 ? 0.3 * group : 0;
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

double tiling_nanoseconds(const Convolution *convolution, const Tiling *tiling, const Outlook *outlook)
{
    const int real_bytes = outlook->likely_double ? sizeof(double) : sizeof(float);
    return tiling->method == METHOD_FFT ? fft_nanoseconds(convolution, tiling, real_bytes)
                                        : tap_nanoseconds(convolution, tiling, real_bytes);
}
