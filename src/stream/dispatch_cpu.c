/* On the CPU a unit is one or more groups of tiles. */
#include "stream/dispatch.h"

/* The least work that is worth a turn at the scheduler. */
#define UNIT_SAMPLES (256 * KIB)

/* The other kernels of a bank get ready while the first is at work. */
static bool warm_up(const Assignment *assignment, Error *error)
{
    return assignment->lane != assignment->flight->lanes || cpu_warm_up(&assignment->cpu, error);
}

/* A call convolves a group of tiles in one channel, or in all if they are joined. */
static int calls_per_group(const Convolution *convolution)
{
    return cpu_joins_channels(convolution) ? 1 : convolution->channel_count;
}

static int64_t call_count(const ActiveBand *active)
{
    const Tiling *tiling = &active->lane->plan.tiling;
    const int64_t tiles = tile_count(tiling, active->band.area.width, active->band.area.height);
    return divide_up(tiles, tiles_per_group(tiling)) * calls_per_group(&active->lane->convolution);
}

static int64_t unit_count(const ActiveBand *active)
{
    return clamp64(band_samples(active) / UNIT_SAMPLES, 1, call_count(active));
}

static bool convolve_unit(const Assignment *assignment, ActiveBand *active, int64_t unit, Tally *tally,
                          Error *error)
{
    const CpuContext *context = &assignment->cpu;
    const Convolution *convolution = context->convolution;
    const Tiling *tiling = &active->lane->plan.tiling;
    const Rect area = active->band.area;
    const int64_t calls = call_count(active), tiles = tile_count(tiling, area.width, area.height);
    const int per_group = calls_per_group(convolution);
    for (int64_t call = calls * unit / active->units; call < calls * (unit + 1) / active->units; call++) {
        const int64_t first = call / per_group * tiles_per_group(tiling);
        const Rect areas[2] = {tile_area(tiling, area, first), tile_area(tiling, area, first + 1)};
        if (!cpu_convolve(context, &active->band, areas, (int)min64(tiles_per_group(tiling), tiles - first),
                          (int)(call % per_group), convolution->channel_count / per_group, tally, error))
            return false;
    }
    return true;
}

const Dispatch to_cpu = {warm_up, unit_count, convolve_unit};
