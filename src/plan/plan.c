#include "plan/plan.h"

#include "plan/cost.h"
#include "plan/gpu_cost.h"

#include <inttypes.h>

#define LEAST_BAND_SAMPLES (384 * KIB)
#define HUGE_BAND_SAMPLES (6 * MIB)
#define PANEL_ROW_NANOSECONDS 5000 /* each row of a panel is a read and a write of its own */
#define CRAMPED_SLOWDOWN 1.25      /* without room to read or write beside the arithmetic */

typedef struct {
    const PlanRequest *request;
    Outlook outlook; /* of the method being tried */
    Plan best;       /* or, until one fits, the least burden */
    Outlook best_outlook;
    bool fits;
} Search;

static bool is_for_gpu(const Search *search)
{
    return search->request->backend == BACKEND_CUDA;
}

static bool fits_with(Plan *plan, const Search *search, int count, int64_t *touched_bytes)
{
    plan->bands = plan->workspaces = plan->coders = count;
    const PlanMemory memory = search->request->measure(search->request, plan, &search->outlook);
    plan->memory_bytes = memory.most;
    *touched_bytes = memory.touched;
    return plan->memory_bytes <= search->request->memory_bytes;
}

/* A refusal names the memory of the least burden. The very smallest plan can be a hundred times as slow as
 * one that is a few percent larger. */
static double burden(const Plan *plan)
{
    return (double)plan->memory_bytes * pow(plan->nanoseconds, 0.1);
}

/* Plans are compared as they would run on two cores, so that the thread count does not change pixels. */
static void try_panels(Search *search, const Tiling *tiling, double nanoseconds, int64_t panel_width)
{
    const Convolution *convolution = search->request->convolution;
    Plan plan = {.tiling = *tiling, .panel_width = panel_width, .nanoseconds = nanoseconds};
    int64_t touched_bytes = 0, least_touched_bytes;
    const bool roomy = fits_with(&plan, search, 2, &touched_bytes);
    const bool fits = fits_with(&plan, search, 1, &least_touched_bytes);

    plan.nanoseconds += fresh_memory_nanoseconds(roomy ? touched_bytes : least_touched_bytes);
    if (panel_width < convolution->width)
        plan.nanoseconds += 0.1 * nanoseconds + PANEL_ROW_NANOSECONDS * (double)convolution->height *
                                                    (double)divide_up(convolution->width, panel_width);
    plan.nanoseconds *= roomy ? 1 : CRAMPED_SLOWDOWN;

    const bool better = fits ? !search->fits || plan.nanoseconds < search->best.nanoseconds
                             : !search->fits && burden(&plan) <= burden(&search->best);
    if (better) {
        search->best = plan;
        search->best_outlook = search->outlook;
        search->fits = fits;
    }
}

static void try_tiling(Search *search, const Tiling *tiling)
{
    const PlanRequest *request = search->request;
    const int64_t width = request->convolution->width;
    const double nanoseconds = is_for_gpu(search)
                                   ? gpu_nanoseconds(request->convolution, tiling, &search->outlook)
                                   : tiling_nanoseconds(request->convolution, tiling, &search->outlook);
    if (search->fits && nanoseconds >= search->best.nanoseconds)
        return;
    try_panels(search, tiling, nanoseconds, width);
    if (!request->allows_panels || request->reading.sequential || !request->writing.any_order)
        return;
    for (int64_t panel = tiles_per_group(tiling) * tiling->step[AXIS_X]; 2 * panel <= width; panel *= 4)
        if (request->reading.width <= panel && panel % request->writing.width == 0)
            try_panels(search, tiling, nanoseconds, panel);
}

static void try_tile(Search *search, Method method, int64_t tile_width, int64_t tile_height)
{
    const Convolution *convolution = search->request->convolution;
    const Stencil *stencil = convolution->stencils;
    Tiling tiling = {
        .method = method,
        .tile = {tile_width, tile_height},
        .step = {tile_width - stencil->width + 1, tile_height - stencil->height + 1},
        .is_factored = stencils_are_factored(convolution),
    };
    const int64_t step = tiling.step[AXIS_Y], all_rows = divide_up(convolution->height, step);
    const int64_t least_samples = is_for_gpu(search) ? LEAST_GPU_BAND_SAMPLES : LEAST_BAND_SAMPLES;
    const int64_t rows =
        clamp64(least_samples / (step * convolution->width * convolution->channel_count), 1, all_rows);
    tiling.band_height = rows * step;
    try_tiling(search, &tiling);

    /* One more row of tiles gives a lone tile a partner. */
    if (rows < all_rows &&
        tile_count(&tiling, convolution->width, tiling.band_height) % tiles_per_group(&tiling)) {
        tiling.band_height += step;
        try_tiling(search, &tiling);
    }
}

/* The next tile size worth trying along an axis, or 0 once the last one covered the whole result. An axis
 * that is not transformed takes any size. */
static int64_t next_fft_size(int64_t size, int64_t taps, int64_t results, bool transformed)
{
    const int64_t whole = results + taps - 1, most = transformed ? max64(16 * taps, 4096) : 256;
    if (size >= min64(whole, most))
        return 0;
    return transformed ? next_fft_length(max64(size, taps - 1)) : min64(max64(4 * size, 16), whole);
}

static void try_fft(Search *search)
{
    const Convolution *convolution = search->request->convolution;
    const Stencil *stencil = convolution->stencils;
    const bool down = stencil_extends(stencil, AXIS_Y), across = stencil_extends(stencil, AXIS_X);
    for (int64_t width = 0; (width = next_fft_size(width, stencil->width, convolution->width, across));)
        for (int64_t height = 0;
             (height = next_fft_size(height, stencil->height, convolution->height, down));)
            try_tile(search, METHOD_FFT, width, height);
}

static void try_gpu_tiles(Search *search)
{
    const Convolution *convolution = search->request->convolution;
    const Stencil *stencil = convolution->stencils;
    for (int64_t width = 0; (width = next_gpu_length(width, stencil->width, convolution->width));)
        for (int64_t height = 0; (height = next_gpu_length(height, stencil->height, convolution->height));)
            if (gpu_takes_tile(width, height))
                try_tile(search, METHOD_FFT, width, height);
}

static void try_taps(Search *search, Method method)
{
    const Convolution *convolution = search->request->convolution;
    const Stencil *stencil = convolution->stencils;
    const int64_t widest = max64(8L * TAP_RUN, 4 * stencil->width);
    const int64_t even_width = divide_up(convolution->width, divide_up(convolution->width, widest));
    const int64_t width = min64(round_up(even_width, TAP_RUN), convolution->width);
    for (int64_t height = MOST_TAP_ROWS; height <= MOST_TAP_ROWS * (stencil->height + 3); height *= 2)
        try_tile(search, method, width + stencil->width - 1,
                 min64(height, convolution->height) + stencil->height - 1);
}

static void try_method(Search *search, Method method)
{
    const EngineSettings *settings = search->request->settings;
    search->outlook = convolution_outlook(search->request->convolution, method);
    if (settings->tile_width > 0)
        try_tile(search, method, settings->tile_width, settings->tile_height);
    else if (is_for_gpu(search))
        try_gpu_tiles(search);
    else if (method == METHOD_FFT)
        try_fft(search);
    else
        try_taps(search, method);
}

static bool refuse_separable(const Convolution *convolution, Error *error)
{
    double misfit = 0;
    for (int c = 0; c < convolution->channel_count; c++) {
        const Channel *channel = &convolution->channels[c];
        const Stencil *stencil = &convolution->stencils[channel->stencil];
        if (!stencil->across[STENCIL_WEIGHTS] && channel->role != ROLE_ALPHA_COPIED)
            return FAIL(error, "--method separable needs a kernel of rank 1%s; use --method auto",
                        channel->role == ROLE_ALPHA ? ", and alpha gets the mean of its channels" : "");
        misfit = fmax(misfit, stencil->misfit);
    }
    return FAIL(error,
                "the kernel is of rank 1 only to %.0e, too rough for this %s result; use --method auto",
                misfit, sample_type_names[convolution->result_type]);
}

static bool check_settings(const PlanRequest *request, Error *error)
{
    const EngineSettings *settings = request->settings;
    const Convolution *convolution = request->convolution;
    const Stencil *stencil = convolution->stencils;
    if (settings->tile_width > 0 &&
        (settings->tile_width < stencil->width || settings->tile_height < stencil->height))
        return FAIL(error, "--tile must be at least as large as the kernel, %" PRId64 "x%" PRId64,
                    stencil->width, stencil->height);
    return settings->method != METHOD_SEPARABLE || factors_are_accurate(convolution) ||
           refuse_separable(convolution, error);
}

/* Raises `*count` as far toward `wanted` as memory allows. */
static void grow(Search *search, int *count, int64_t wanted)
{
    const PlanRequest *request = search->request;
    for (int64_t low = *count, high = wanted; low < high;) {
        *count = (int)((low + high + 1) / 2);
        const int64_t bytes = request->measure(request, &search->best, &search->best_outlook).most;
        if (bytes <= request->memory_bytes) {
            low = *count;
            search->best.memory_bytes = bytes;
        } else {
            high = *count - 1;
        }
        *count = (int)low;
    }
}

static void add_workers(Search *search)
{
    Plan *plan = &search->best;
    const Convolution *convolution = search->request->convolution;
    const int threads = search->request->threads;
    const int64_t band_count = divide_up(convolution->height, plan->tiling.band_height);
    const int64_t groups = divide_up(tile_count(&plan->tiling, plan->panel_width, plan->tiling.band_height),
                                     tiles_per_group(&plan->tiling)) *
                           convolution->channel_count;
    const int64_t band_samples = plan->panel_width * plan->tiling.band_height * convolution->channel_count;
    const int64_t busy_threads = clamp64(band_samples / LEAST_BAND_SAMPLES, 1, groups); /* with one band */
    const int64_t on_gpus = BANDS_PER_GPU * max64(search->request->settings->device_count, 1);
    /* One band more than the threads need lets a finished band be written while they go on. With only two
     * threads that gains little, so it is left out if bands are huge. */
    const bool has_spare = threads > 2 || band_samples < HUGE_BAND_SAMPLES;
    const int64_t on_cpu = max64(2, divide_up(threads, busy_threads) + has_spare);
    const int64_t bands = threads == 1 ? 1 : is_for_gpu(search) ? on_gpus : on_cpu;
    const int64_t workspaces = is_for_gpu(search) ? min64(bands, band_count) : groups * band_count;

    /* The first few of each gain the most. */
    for (int most = 2; most < 4 * threads; most *= 2) {
        grow(search, &plan->workspaces, min64(min64(most, threads), workspaces));
        grow(search, &plan->bands, min64(min64(most, bands), band_count));
        grow(search, &plan->coders, min64(most, threads));
    }
}

bool choose_plan(Plan *plan, const PlanRequest *request, Error *error)
{
    if (!check_settings(request, error))
        return false;
    const EngineSettings *settings = request->settings;
    Search search = {.request = request, .best = {.memory_bytes = INT64_MAX, .nanoseconds = INFINITY}};
    if (settings->method != METHOD_AUTO) {
        try_method(&search, settings->method);
    } else if (settings->tile_width > 0 || is_for_gpu(&search)) {
        try_method(&search, METHOD_FFT);
    } else {
        try_method(&search, METHOD_DIRECT);
        if (factors_are_accurate(request->convolution))
            try_method(&search, METHOD_SEPARABLE);
        try_method(&search, METHOD_FFT);
    }
    if (search.fits)
        add_workers(&search);
    *plan = search.best;
    plan->backend = is_for_gpu(&search) ? BACKEND_CUDA : BACKEND_CPU;
    return true;
}
