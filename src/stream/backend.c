/* On the CPU a unit is one or more tiles. A card takes a whole band as one unit; if it was not
 * asked for by name and fails, the CPU takes over. */
#include "stream/backend.h"

#include "plan/gpu_cost.h"

/* The least work that is worth a turn at the scheduler. */
#define UNIT_SAMPLES (256 * KIB)

static void move_to_gpu_if_it_pays(Plan *plan, const ActiveJob *job, PlanRequest request)
{
    Pipeline *pipeline = job->pipeline;
    const Workload workload = {pipeline->request->job_count,
                               max64(job->described.page_count, 1) * job->described.output_count};
    if (!gpu_might_pay(&request, workload, plan))
        return;

    /* Other pages were planned without CUDA's share of the memory, so that share must be a small one. */
    Plan on_gpu;
    Error ignored;
    request.backend = BACKEND_CUDA;
    request.memory_bytes -= pipeline->counts_gpu_bytes ? 0 : GPU_HOST_BYTES;
    if (pipeline->memory_bytes < 2 * GPU_HOST_BYTES || !choose_plan(&on_gpu, &request, &ignored) ||
        on_gpu.memory_bytes > request.memory_bytes || !gpu_pays(&request, workload, plan, &on_gpu, NULL))
        return;
    /* Only now is it worth the wait to learn which card there is. */
    CardTraits card;
    const bool plans_only = pipeline->request->plan_only;
    if (plans_only ? !gpu_is_possible(&ignored) : !gpu_describe(&card, &ignored))
        return;
    pipeline->counts_gpu_bytes = true;
    if (plans_only || gpu_pays(&request, workload, plan, &on_gpu, &card))
        *plan = on_gpu;
}

bool backend_plan(Plan *plan, const ActiveJob *job, PlanRequest request, Error *error)
{
    const Backend wish =
        gpu_takes(request.convolution, request.settings) ? request.settings->backend : BACKEND_CPU;
    request.backend = wish == BACKEND_CUDA ? BACKEND_CUDA : BACKEND_CPU;
    if (!choose_plan(plan, &request, error))
        return false;
    if (wish == BACKEND_AUTO)
        move_to_gpu_if_it_pays(plan, job, request);
    return true;
}

static bool may_fall_back(const ActivePage *page)
{
    return page->job->pipeline->request->engine.backend == BACKEND_AUTO;
}

/* Locking the pages would fault them in too, but only once CUDA has started. */
static void touch_pages(const Slab *slab)
{
    for (int64_t offset = 0; !slab->unlock && offset < slab->bytes; offset += 4 * KIB)
        slab->data[offset] = 0;
}

static bool warm_up_gpu(ActivePage *page, ActiveOutput *output, Error *error)
{
    touch_pages(&output->queue.store.slab);
    if (!gpu_prepare(&output->filter->gpu_filters, &output->convolution, &output->plan.tiling, error))
        return false;
    for (int n = 0; n < page->input_count; n++)
        gpu_lock_slab(&page->inputs[n].store.slab);
    gpu_lock_slab(&output->queue.store.slab);
    return true;
}

bool backend_warm_up(ActivePage *page, ActiveOutput *output, const CpuContext *cpu, Error *error)
{
    if (output->plan.backend == BACKEND_CUDA) {
        const bool is_warm = warm_up_gpu(page, output, error);
        if (is_warm || !may_fall_back(page))
            return is_warm;
    }
    /* The other kernels of a bank get ready while the first is at work. */
    return output != page->outputs || cpu_warm_up(cpu, error);
}

/* A call convolves a tile in one channel, or in all if they are joined. */
static int calls_per_tile(const Convolution *convolution)
{
    return cpu_joins_channels(convolution) ? 1 : convolution->channel_count;
}

static int64_t call_count(const ActiveBand *active)
{
    const Tiling *tiling = &active->output->plan.tiling;
    const int64_t tiles = tile_count(tiling, active->band.area.width, active->band.area.height);
    return tiles * calls_per_tile(&active->output->convolution);
}

int64_t backend_unit_count(const ActiveBand *active)
{
    Error ignored;
    if (active->output->plan.backend == BACKEND_CUDA && gpu_is_possible(&ignored))
        return 1;
    return clamp64(band_samples(active) / UNIT_SAMPLES, 1, call_count(active));
}

static bool convolve_on_cpu(const ActiveBand *active, int64_t unit, const CpuContext *cpu, Tally *tally,
                            Error *error)
{
    const Convolution *convolution = cpu->convolution;
    const Tiling *tiling = &active->output->plan.tiling;
    const Rect area = active->band.area;
    const int64_t calls = call_count(active);
    const int per_tile = calls_per_tile(convolution);
    for (int64_t call = calls * unit / active->units; call < calls * (unit + 1) / active->units; call++)
        if (!cpu_convolve(cpu, &active->band, tile_area(tiling, area, call / per_tile),
                          (int)(call % per_tile), convolution->channel_count / per_tile, tally, error))
            return false;
    return true;
}

/* For the tiles that a card leaves to the CPU. */
typedef struct {
    const CpuContext *cpu;
    const Band *band;
} Leftovers;

static bool convolve_leftover(void *context, int channel, Rect area, Tally *tally, Error *error)
{
    const Leftovers *leftovers = context;
    return cpu_convolve(leftovers->cpu, leftovers->band, area, channel, 1, tally, error);
}

/* Spreads bands, pages and jobs over the cards alike, and the same way in every run. */
static int64_t turn_of(const ActivePage *page, const ActiveBand *active)
{
    return page->job->described.index + page->number + (active->output - page->outputs) +
           active->band.area.y / active->output->plan.tiling.band_height;
}

bool backend_convolve(const ActivePage *page, ActiveBand *active, int64_t unit, const CpuContext *cpu,
                      Tally *tally, Error *error)
{
    const ActiveOutput *output = active->output;
    if (output->plan.backend == BACKEND_CUDA) {
        Leftovers leftovers = {cpu, &active->band};
        const GpuHandback handback = {&leftovers, convolve_leftover};
        if (gpu_convolve(&output->filter->gpu_filters, turn_of(page, active), &output->convolution,
                         &active->band, &handback, tally, error))
            return active->ran_on_gpu = true;
        if (!may_fall_back(page))
            return false;
    }
    return convolve_on_cpu(active, unit, cpu, tally, error);
}
