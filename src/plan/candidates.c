#include "plan/candidates.h"

#include "plan/cost.h"
#include "plan/gpu_cost.h"

#include <inttypes.h>

enum { MOST_SUMMED_ROWS = 48 }; /* of a stencil, for a transform of rows only */

typedef struct {
    const Convolution *convolution;
    const EngineSettings *settings;
    bool is_for_gpu;
    TilingVisitor *visit;
    void *context;
} Walk;

static bool is_fft_length(int64_t length)
{
    return next_fft_length(length - 1) == length;
}

static bool can_sum_spectra(const Stencil *stencil)
{
    return stencil_extends(stencil, AXIS_X) && stencil_extends(stencil, AXIS_Y) &&
           stencil->height <= MOST_SUMMED_ROWS && (stencil->depth == 1 || stencil->through[STENCIL_WEIGHTS]);
}

/* An FFT gains more from large tiles than from small steps. */
static int64_t wanted_band_samples(const Walk *walk, Method method, int64_t page_samples)
{
    if (method == METHOD_FFT)
        return walk->is_for_gpu ? LEAST_GPU_BAND_SAMPLES : LEAST_BAND_SAMPLES;
    return clamp64(page_samples / LEAST_STEPS, LEAST_BAND_SAMPLES / 8, LEAST_BAND_SAMPLES);
}

static void visit_tile(const Walk *walk, Method method, int64_t tile_width, int64_t tile_height)
{
    const Convolution *convolution = walk->convolution;
    const Stencil *stencil = convolution->stencils;
    /* The tile's size alone decides this, so that giving a plan's tile gives that plan's pixels. */
    const bool rows_only =
        method == METHOD_FFT && !walk->is_for_gpu && can_sum_spectra(stencil) && !is_fft_length(tile_height);
    Tiling tiling = {
        .method = method,
        .tile = {tile_width, tile_height},
        .step = {tile_width - stencil->width + 1, tile_height - stencil->height + 1},
        .is_factored = !rows_only && stencils_are_factored(convolution),
        .has_two_products = stencils_have_two_products(convolution),
        .transforms_rows_only = rows_only,
    };
    const int64_t step = tiling.step[AXIS_Y], all_rows = divide_up(convolution->height, step);
    const int64_t row_samples = convolution->width * convolution->channel_count;
    const int64_t samples = wanted_band_samples(walk, method, row_samples * convolution->height);
    const int64_t rows = clamp64(samples / (step * row_samples), 1, all_rows);
    tiling.band_height = rows * step;
    walk->visit(walk->context, &tiling);

    /* A card transforms tiles in pairs, and one more row of them gives a lone tile a partner. */
    if (walk->is_for_gpu && rows < all_rows &&
        tile_count(&tiling, convolution->width, tiling.band_height) % 2) {
        tiling.band_height += step;
        walk->visit(walk->context, &tiling);
    }
}

/* The next tile size worth trying along an axis, or 0 once the last one covered the whole result. An axis
 * that is not transformed takes any size. */
static int64_t next_fft_size(const Convolution *convolution, int axis, int64_t size)
{
    const Stencil *stencil = convolution->stencils;
    const int64_t taps = axis == AXIS_X ? stencil->width : stencil->height;
    const int64_t whole = (axis == AXIS_X ? convolution->width : convolution->height) + taps - 1;
    const int64_t per_complex = axis == AXIS_X ? 2 : 1;
    const bool is_transformed = stencil_extends(stencil, axis);
    if (size >= min64(whole, per_complex * (is_transformed ? max64(16 * taps, 4096) : 256)))
        return 0;
    return is_transformed ? per_complex * next_fft_length(max64(size, taps - 1) / per_complex)
                          : min64(max64(4 * size, 16 * per_complex), whole);
}

static void visit_row_fft(const Walk *walk, int64_t width)
{
    const Convolution *convolution = walk->convolution;
    const int64_t margin = convolution->stencils->height - 1;
    for (int64_t rows = 4L * SPECTRA_AT_ONCE; rows <= 32L * SPECTRA_AT_ONCE; rows *= 2) {
        const int64_t height = min64(rows, convolution->height) + margin;
        visit_tile(walk, METHOD_FFT, width, is_fft_length(height) ? height + SPECTRA_AT_ONCE : height);
    }
}

static void visit_fft(const Walk *walk)
{
    const Convolution *convolution = walk->convolution;
    const Stencil *stencil = convolution->stencils;
    for (int64_t width = 0; (width = next_fft_size(convolution, AXIS_X, width));) {
        for (int64_t height = 0; (height = next_fft_size(convolution, AXIS_Y, height));)
            visit_tile(walk, METHOD_FFT, width, height);
        if (can_sum_spectra(stencil))
            visit_row_fft(walk, width);
    }
}

static void visit_gpu_tiles(const Walk *walk)
{
    const Convolution *convolution = walk->convolution;
    const Stencil *stencil = convolution->stencils;
    for (int64_t width = 0; (width = next_gpu_length(width, stencil->width, convolution->width));)
        for (int64_t height = 0; (height = next_gpu_length(height, stencil->height, convolution->height));)
            if (gpu_takes_tile(width, height))
                visit_tile(walk, METHOD_FFT, width, height);
}

static void visit_taps(const Walk *walk, Method method)
{
    const Convolution *convolution = walk->convolution;
    const Stencil *stencil = convolution->stencils;
    const int64_t widest = max64(8L * TAP_RUN, 4 * stencil->width);
    const int64_t even_width = divide_up(convolution->width, divide_up(convolution->width, widest));
    const int64_t width = min64(round_up(even_width, TAP_RUN), convolution->width);
    for (int64_t height = TAP_ROWS; height <= TAP_ROWS * (stencil->height + 3); height *= 2)
        visit_tile(walk, method, width + stencil->width - 1,
                   min64(height, convolution->height) + stencil->height - 1);
}

static void visit_method(const Walk *walk, Method method)
{
    const EngineSettings *settings = walk->settings;
    if (settings->tile_width > 0)
        visit_tile(walk, method, settings->tile_width, settings->tile_height);
    else if (walk->is_for_gpu)
        visit_gpu_tiles(walk);
    else if (method == METHOD_FFT)
        visit_fft(walk);
    else
        visit_taps(walk, method);
}

static bool refuse_separable(const Convolution *convolution, Error *error)
{
    double misfit = 0;
    for (int c = 0; c < convolution->channel_count; c++) {
        const Channel *channel = &convolution->channels[c];
        const Stencil *stencil = &convolution->stencils[channel->stencil];
        if (!stencil->across[STENCIL_WEIGHTS] && !role_is_copied(channel->role))
            return FAIL_ADVISING(error, REMEDY_ANY_METHOD, "the separable method needs a kernel of rank 1%s",
                                 channel->role == ROLE_ALPHA ? ", and alpha gets the mean of its channels"
                                                             : "");
        misfit = fmax(misfit, stencil->misfit);
    }
    return FAIL_ADVISING(error, REMEDY_ANY_METHOD,
                         "the kernel is of rank 1 only to %.0e, too rough for this %s result", misfit,
                         sample_type_names[convolution->result_type]);
}

static bool check_settings(const Convolution *convolution, const EngineSettings *settings, Error *error)
{
    const Stencil *stencil = convolution->stencils;
    if (settings->tile_width > 0 &&
        (settings->tile_width < stencil->width || settings->tile_height < stencil->height))
        return FAIL_ADVISING(error, REMEDY_LARGER_TILE,
                             "a tile must be at least as large as the kernel, %" PRId64 "x%" PRId64,
                             stencil->width, stencil->height);
    return settings->method != METHOD_SEPARABLE || factors_are_accurate(convolution) ||
           refuse_separable(convolution, error);
}

bool visit_tilings(const Convolution *convolution, const EngineSettings *settings, Backend backend,
                   TilingVisitor *visit, void *context, Error *error)
{
    if (!check_settings(convolution, settings, error))
        return false;
    const Walk walk = {convolution, settings, backend == BACKEND_CUDA, visit, context};
    if (settings->method == METHOD_AUTO && settings->tile_width == 0 && !walk.is_for_gpu) {
        visit_method(&walk, METHOD_DIRECT);
        /* A single weight is applied exactly, which a conversion of format relies on. */
        if (convolution->stencils->width * convolution->stencils->height * convolution->stencils->depth == 1)
            return true;
        if (factors_are_accurate(convolution))
            visit_method(&walk, METHOD_SEPARABLE);
    }
    visit_method(&walk, settings->method == METHOD_AUTO ? METHOD_FFT : settings->method);
    return true;
}
