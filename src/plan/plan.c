#include "plan/plan.h"

#include "plan/candidates.h"
#include "plan/cost.h"
#include "plan/gpu_cost.h"

#define HUGE_BAND_SAMPLES (6 * MIB)
#define HUGE_BLOCK_BYTES (32 * MIB)
#define PANEL_ROW_NANOSECONDS 5000 /* each row of a panel is a read and a write of its own */
#define CRAMPED_SLOWDOWN 1.25      /* without room to read or write beside the arithmetic */

/* An ordinary run should stay within 64 MiB, the program included. That is worth a little time. */
#define MODEST_BYTES (56 * MIB)
#define MODESTY_SLOWDOWN 1.07

/* The very smallest plan can be a hundred times as slow as the best, which is no advice to give. */
#define ADVISED_SLOWDOWN 1.7
#define UNNOTICED_NANOSECONDS 2e7

typedef struct {
    const PlanRequest *request;
    Method method;           /* being tried */
    ExpectedPasses expected; /* of that method */
    Plan best;               /* or, until one fits, the smallest that is no slower than `slowest` */
    ExpectedPasses best_expected;
    double fastest, slowest; /* in nanoseconds */
    bool fits;
} Search;

static bool is_for_gpu(const Search *search)
{
    return search->request->backend == BACKEND_CUDA;
}

static int64_t tiles_per_band(const Convolution *convolution, const Plan *plan)
{
    return tile_count(&plan->tiling, plan->panel_width, plan->tiling.band_height) *
           convolution->channel_count;
}

/* Threads share the work on a huge tile, which beats clearing a block that serves only one. */
static int64_t useful_workspaces(const Convolution *convolution, const Plan *plan)
{
    const int64_t tiles =
        tiles_per_band(convolution, plan) * divide_up(convolution->height, plan->tiling.band_height);
    return block_bytes(&plan->tiling, sizeof(float)) >= HUGE_BLOCK_BYTES ? divide_up(tiles, 2) : tiles;
}

static bool fits_with(Plan *plan, const Search *search, int count, int64_t *touched_bytes)
{
    plan->bands = plan->coders = count;
    plan->workspaces = (int)min64(count, useful_workspaces(search->request->convolution, plan));
    const PlanMemory memory = search->request->measure(search->request, plan, &search->expected);
    plan->memory_bytes = memory.most;
    *touched_bytes = memory.touched;
    return plan->memory_bytes <= search->request->memory_bytes;
}

/* Plans are compared as they would run on two cores, so that the thread count does not change pixels.
 * Returns whether narrower panels might do better. */
static bool try_panels(Search *search, const Tiling *tiling, double nanoseconds, int64_t panel_width)
{
    const Convolution *convolution = search->request->convolution;
    Plan plan = {.tiling = *tiling, .panel_width = panel_width, .nanoseconds = nanoseconds};
    int64_t touched_bytes = 0, least_touched_bytes;
    const bool roomy = fits_with(&plan, search, 2, &touched_bytes);
    const bool fits = fits_with(&plan, search, 1, &least_touched_bytes);

    touched_bytes = roomy ? touched_bytes : least_touched_bytes;
    plan.nanoseconds += fresh_memory_nanoseconds(touched_bytes);
    plan.nanoseconds *= touched_bytes > MODEST_BYTES && !is_for_gpu(search) ? MODESTY_SLOWDOWN : 1;
    if (panel_width < convolution->width)
        plan.nanoseconds += 0.1 * nanoseconds + PANEL_ROW_NANOSECONDS * (double)convolution->height *
                                                    (double)divide_up(convolution->width, panel_width);
    plan.nanoseconds *= roomy ? 1 : CRAMPED_SLOWDOWN;

    search->fastest = fmin(search->fastest, plan.nanoseconds / (roomy ? 1 : CRAMPED_SLOWDOWN));
    const bool better = fits ? !search->fits || plan.nanoseconds < search->best.nanoseconds
                             : !search->fits && plan.memory_bytes <= search->best.memory_bytes &&
                                   plan.nanoseconds <= search->slowest;
    if (better) {
        search->best = plan;
        search->best_expected = search->expected;
        search->fits = fits;
    }
    return !roomy || touched_bytes > MODEST_BYTES;
}

static void try_tiling(void *context, const Tiling *tiling)
{
    Search *search = context;
    const PlanRequest *request = search->request;
    if (tiling->method != search->method)
        search->expected = expected_passes(request->convolution, tiling->method);
    search->method = tiling->method;
    const int64_t width = request->convolution->width;
    const double nanoseconds =
        is_for_gpu(search) ? gpu_nanoseconds(request->convolution, tiling, &search->expected)
                           : cpu_nanoseconds(request->convolution, tiling,
                                             search->expected.likely_double ? sizeof(double) : sizeof(float));
    if (search->fits && nanoseconds >= search->best.nanoseconds)
        return;
    if (!try_panels(search, tiling, nanoseconds, width) || !request->allows_panels ||
        request->reading.sequential || !request->writing.any_order)
        return;
    for (int64_t panel = 2 * tiling->step[AXIS_X]; 2 * panel <= width; panel *= 4)
        if (request->reading.width <= panel && panel % request->writing.width == 0)
            try_panels(search, tiling, nanoseconds, panel);
}

/* Raises `*count` as far toward `wanted` as memory allows. */
static void grow(Search *search, int *count, int64_t wanted)
{
    const PlanRequest *request = search->request;
    for (int64_t low = *count, high = wanted; low < high;) {
        *count = (int)((low + high + 1) / 2);
        const int64_t bytes = request->measure(request, &search->best, &search->best_expected).most;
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
    const int64_t tiles = tiles_per_band(convolution, plan);
    const int64_t band_samples = plan->panel_width * plan->tiling.band_height * convolution->channel_count;
    const int64_t busy_threads = clamp64(band_samples / LEAST_BAND_SAMPLES, 1, tiles); /* with one band */
    const int64_t on_gpus = BANDS_PER_GPU * max64(search->request->settings->device_count, 1);
    /* One band more than the threads need lets a finished band be written while they go on. With only two
     * threads that gains little, so it is left out if bands are huge. */
    const bool has_spare = threads > 2 || band_samples < HUGE_BAND_SAMPLES;
    const int64_t on_cpu = max64(2, divide_up(threads, busy_threads) + has_spare);
    const int64_t bands = threads == 1 ? 1 : is_for_gpu(search) ? on_gpus : on_cpu;
    const int64_t workspaces =
        is_for_gpu(search) ? min64(bands, band_count) : useful_workspaces(convolution, plan);

    /* The first few of each gain the most. */
    for (int most = 2; most < 4 * threads; most *= 2) {
        grow(search, &plan->workspaces, min64(min64(most, threads), workspaces));
        grow(search, &plan->bands, min64(min64(most, bands), band_count));
        grow(search, &plan->coders, min64(most, threads));
    }
}

bool choose_plan(Plan *plan, const PlanRequest *request, Error *error)
{
    Search search = {
        .request = request, .best.memory_bytes = INT64_MAX, .fastest = INFINITY, .slowest = INFINITY};
    if (!visit_tilings(request->convolution, request->settings, request->backend, try_tiling, &search, error))
        return false;
    if (!search.fits && request->advises) {
        search.best.memory_bytes = INT64_MAX;
        search.slowest = ADVISED_SLOWDOWN * search.fastest + UNNOTICED_NANOSECONDS;
        visit_tilings(request->convolution, request->settings, request->backend, try_tiling, &search, error);
    }
    if (search.fits)
        add_workers(&search);
    *plan = search.best;
    plan->backend = is_for_gpu(&search) ? BACKEND_CUDA : BACKEND_CPU;
    return true;
}
