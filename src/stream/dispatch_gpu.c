/* A card takes a whole band at a time. Under --backend auto, the CPU takes over if it fails. */
#include "stream/dispatch.h"

static bool may_fall_back(const Assignment *assignment)
{
    return assignment->flight->file->run->request->settings.engine.backend == BACKEND_AUTO;
}

/* Locking would do this too, but only once CUDA has started. */
static void touch_pages(const Slab *slab)
{
    for (int64_t offset = 0; !slab->unlock && offset < slab->bytes; offset += 4 * KIB)
        slab->data[offset] = 0;
}

static bool warm_up(const Assignment *assignment, Error *error)
{
    Lane *lane = assignment->lane;
    touch_pages(&lane->outlet.store.slab);
    if (!gpu_prepare(&lane->filter->gpu_filters, &lane->convolution, &lane->plan.tiling, error))
        return may_fall_back(assignment) && to_cpu.warm_up(assignment, error);
    gpu_lock_slab(&assignment->flight->intake.store.slab);
    gpu_lock_slab(&lane->outlet.store.slab);
    return true;
}

static int64_t unit_count(const ActiveBand *active)
{
    Error ignored;
    return gpu_is_possible(&ignored) ? 1 : to_cpu.unit_count(active);
}

typedef struct {
    const CpuContext *cpu;
    const Band *band;
} Leftovers;

static bool convolve_leftover(void *context, int channel, Rect area, Tally *tally, Error *error)
{
    const Leftovers *leftovers = context;
    return cpu_convolve(leftovers->cpu, leftovers->band, &area, 1, channel, 1, tally, error);
}

/* Spreads bands, pages and files over the cards alike, and the same way in every run. */
static int64_t turn_of(const Flight *flight, const ActiveBand *active)
{
    const File *file = flight->file;
    return (file->job - file->run->request->jobs) + flight->page + (active->lane - flight->lanes) +
           active->band.area.y / active->lane->plan.tiling.band_height;
}

static bool convolve_unit(const Assignment *assignment, ActiveBand *active, int64_t unit, Tally *tally,
                          Error *error)
{
    const Lane *lane = assignment->lane;
    Leftovers leftovers = {&assignment->cpu, &active->band};
    const GpuHandback handback = {&leftovers, convolve_leftover};
    if (!gpu_convolve(&lane->filter->gpu_filters, turn_of(assignment->flight, active), &lane->convolution,
                      &active->band, &handback, tally, error))
        return may_fall_back(assignment) && to_cpu.convolve_unit(assignment, active, unit, tally, error);
    active->ran_on_gpu = true;
    return true;
}

const Dispatch to_gpu = {warm_up, unit_count, convolve_unit};
