/* One pass of a kernel over a volume, a slab of slices at a time, on the CPU back end's tiles. */
#include "cpu/cpu.h"
#include "solve/tiles.h"
#include "solve/volume.h"

static TileMemory measure_tiles(const TileRequest *request, const Tiling *tiling)
{
    const Convolution *convolution = request->convolution;
    const ExpectedPasses expected = expected_passes(convolution, tiling->method);
    const CpuMemory memory = cpu_memory(convolution, tiling, &expected, true);
    const int64_t width = min64(tiling->step[AXIS_X], convolution->width);
    const int64_t rows = volume_rows_bytes(
        convolution, width, min64(tiling->step[AXIS_Y], convolution->height), max64(tiling->depth, 1));
    return (TileMemory){memory.filter, size_sum(memory.workspace, rows), memory.thread};
}

/* A slab's sources and results stay in memory, so it is only as deep as makes its margins cheap. */
static bool plan_slab_tiles(TilePlan *plan, const Volume *volume, Error *error)
{
    const Convolution *convolution = &volume->convolution;
    const ExpectedPasses expected = expected_passes(convolution, METHOD_FFT);
    const TileRequest request = {
        .convolution = convolution,
        .depth = volume->depth,
        .most_tile_depth = max64(5 * convolution->stencils->depth / 2, 32),
        .settings = volume->engine,
        .backend = BACKEND_CPU,
        .real_bytes = expected.likely_double ? sizeof(double) : sizeof(float),
        .threads = volume->threads,
        .memory_bytes = volume->memory_bytes,
        .measure = measure_tiles,
    };
    return plan_tiles(plan, &request, error);
}

bool plan_slabs(VolumePlan *plan, const Volume *volume, Error *error)
{
    TilePlan tiles;
    if (!plan_slab_tiles(&tiles, volume, error))
        return false;
    *plan = (VolumePlan){tiles.bytes, max64(tiles.tiling.depth, 1), tiles.tiling, tiles.nanoseconds};
    return true;
}

typedef struct {
    Workspace workspace;
    VolumeRows rows;
    Tally tally;
} Slot;

typedef struct {
    const Volume *volume;
    const Tiling *tiling;
    Filter *filter;
    int64_t z, depth;
    int64_t tile_count;
    Slot *slots;
} RunningSlab;

static bool convolve_tile(void *context, Worker *worker, int slot_index, int64_t index, Error *error)
{
    const RunningSlab *slab = context;
    const Volume *volume = slab->volume;
    const Convolution *convolution = &volume->convolution;
    Slot *slot = &slab->slots[slot_index];
    const Rect area = tile_area(slab->tiling, (Rect){0, 0, convolution->width, convolution->height}, index);
    const CpuContext cpu = {convolution, slab->filter, &slot->workspace, worker};
    if (!volume_read_rows(volume, convolution, &slot->rows, area, slab->z, slab->depth, ALL_CHANNELS,
                          error) ||
        !cpu_convolve(&cpu, &slot->rows.band, area, 0, convolution->channel_count, &slot->tally, error))
        return false;
    volume->progressed(volume, (double)slab->depth / (double)slab->tile_count);
    return volume_move_results(volume, &slot->rows, ALL_CHANNELS, true, error);
}

bool convolve_slab(const Volume *volume, int64_t z, int64_t depth, Worker *worker, Tally *tally, Error *error)
{
    const Convolution *convolution = &volume->convolution;
    TilePlan plan;
    if (!plan_slab_tiles(&plan, volume, error))
        return false;
    const Tiling *tiling = &plan.tiling;
    RunningSlab slab = {volume,
                        tiling,
                        filter_create(convolution->stencils, convolution->stencil_count, tiling, error),
                        z,
                        depth,
                        tile_count(tiling, convolution->width, convolution->height),
                        ALLOCATE(Slot, plan.workspaces, error)};
    BufferPool buffers = BUFFER_POOL_INITIALIZER;
    for (int n = 0; slab.slots && n < plan.workspaces; n++)
        slab.slots[n].workspace.buffers = &buffers;
    const bool done =
        slab.filter && slab.slots &&
        cpu_warm_up(&(CpuContext){convolution, slab.filter, &slab.slots->workspace, worker}, error) &&
        run_parts(worker, slab.tile_count, plan.workspaces, convolve_tile, &slab, error);
    for (int n = 0; slab.slots && n < plan.workspaces; n++) {
        tally_add(tally, &slab.slots[n].tally);
        workspace_release(&slab.slots[n].workspace);
        slab_free(&slab.slots[n].rows.memory);
    }
    buffer_pool_trim(&buffers, 0);
    filter_destroy(slab.filter);
    free(slab.slots);
    return done;
}
