#include "solve/cpu_fields.h"

#include "cpu/engines/engine.h"

#include <string.h>

enum { MOST_FIELDS = 6 };

typedef struct {
    FieldDevice device;
    const Stencil *stencils;
    const Loops *loops;
    Worker *worker;
    TilePlan plans[2];
    void *prepared[2];
    Slab fields[MOST_FIELDS];
    int field_count;
    Slab blocks[]; /* by workspace */
} CpuFields;

/* Room for the spectra of both directions, so that either plan's `bytes` is enough for its steps. */
static TileMemory measure_tiles(const TileRequest *request, const Tiling *tiling)
{
    return (TileMemory){2 * (filter_bytes(tiling, request->real_bytes) + 128 * KIB),
                        block_bytes(tiling, request->real_bytes), scratch_bytes(tiling)};
}

bool plan_field_tiles(TilePlan *plan, const FieldShape *shape, int adjoint, TileRequest request, Error *error)
{
    const int64_t *size = adjoint ? shape->estimate_size : shape->data_size;
    Channel channel = {.scale = 1, .gain = 1};
    const Convolution convolution = {.width = size[AXIS_X],
                                     .height = size[AXIS_Y],
                                     .source_type = SAMPLE_F32,
                                     .result_type = SAMPLE_F32,
                                     .precision = PRECISION_SINGLE,
                                     .alpha_channel = -1,
                                     .channel_count = 1,
                                     .stencil_count = 1,
                                     .channels = &channel,
                                     .stencils = (Stencil *)&shape->stencils[adjoint]};
    request.convolution = &convolution;
    request.depth = request.most_tile_depth = size[AXIS_Z];
    request.real_bytes = shape->real_bytes;
    request.measure = request.backend == BACKEND_CUDA ? NULL : measure_tiles;
    return plan_tiles(plan, &request, error);
}

typedef struct {
    CpuFields *fields;
    const FieldStep *step;
    const Tiling *tiling;
    int adjoint;
    int64_t tiles; /* in one slab */
} RunningStep;

typedef struct {
    const RunningStep *running;
    Rect area;
    int64_t z;
} FieldTile;

static const void *fill_from_field(void *context, Scratch scratch, int64_t row, void *line)
{
    (void)scratch;
    const FieldTile *tile = context;
    const FieldStep *step = tile->running->step;
    const Stencil *stencil = tile->running->fields->stencils;
    const Rect area = tile->area;
    const int64_t bytes = tile->running->fields->loops->real_bytes, *size = step->from.size;
    const int64_t rows = area.height + stencil->height - 1, width = area.width + stencil->width - 1;
    const int64_t y = step_source_index(step, AXIS_Y, step->first[AXIS_Y] + area.y + row % rows);
    const int64_t z = step_source_index(step, AXIS_Z, step->first[AXIS_Z] + tile->z + row / rows);
    const BoundaryRule rule = step->is_periodic[AXIS_X] ? BOUNDARY_WRAP : BOUNDARY_ZERO;
    for (int64_t done = 0, count; done < width; done += count) {
        const BoundaryRun run = boundary_run(rule, step->first[AXIS_X] + area.x + done, size[AXIS_X]);
        count = min64(run.length, width - done);
        uint8_t *to = (uint8_t *)line + done * bytes;
        if (y == OUTSIDE || run.index == OUTSIDE) {
            memset(to, 0, (size_t)(count * bytes));
            continue;
        }
        const uint8_t *from =
            (const uint8_t *)step->from.values + ((z * size[AXIS_Y] + y) * size[AXIS_X] + run.index) * bytes;
        if (y + 2 < size[AXIS_Y])
            for (int64_t ahead = 0; ahead < count * bytes; ahead += LINE_ALIGNMENT)
                __builtin_prefetch(from + 2 * size[AXIS_X] * bytes + ahead);
        if (count == width)
            return from;
        memcpy(to, from, (size_t)(count * bytes));
    }
    return line;
}

static void emit_to_step(void *context, Scratch scratch, int64_t row, void *sums)
{
    (void)scratch;
    const FieldTile *tile = context;
    const FieldStep *step = tile->running->step;
    const Rect area = tile->area;
    const int64_t y = area.y + row % area.height, z = tile->z + row / area.height;
    tile->running->fields->loops->step_line(
        step, sums, area.width, (z * step->size[AXIS_Y] + y) * step->size[AXIS_X] + area.x,
        sensitivity_row(&step->per_sensitivity, step->size, y, z) + area.x);
}

static bool prepare_setup(EngineSetup *setup, CpuFields *fields, int adjoint, Worker *worker, int slot,
                          Error *error)
{
    const Tiling *tiling = &fields->plans[adjoint].tiling;
    Slab *block = &fields->blocks[slot];
    if (!slab_reserve(&worker->scratch, scratch_bytes(tiling), error) ||
        !slab_reserve(block, block_bytes(tiling, fields->loops->real_bytes), error))
        return false;
    *setup = (EngineSetup){tiling, fields->loops, worker, block->data};
    return true;
}

static bool run_tile(void *context, Worker *worker, int slot, int64_t index, Error *error)
{
    const RunningStep *running = context;
    const Tiling *tiling = running->tiling;
    const int64_t *size = running->step->size;
    const Rect whole = {0, 0, size[AXIS_X], size[AXIS_Y]};
    FieldTile tile = {running, tile_area(tiling, whole, index % running->tiles),
                      index / running->tiles * max64(tiling->depth, 1)};
    Pass pass = {.width = tile.area.width,
                 .height = tile.area.height,
                 .context = &tile,
                 .fill = fill_from_field,
                 .emit = emit_to_step,
                 .depth = min64(tiling->depth, size[AXIS_Z] - tile.z)};
    step_source_slices(running->step, tile.z, pass.depth + tiling->margin_slices, &pass.first_slice,
                       &pass.end_slice);
    EngineSetup setup;
    if (!prepare_setup(&setup, running->fields, running->adjoint, worker, slot, error))
        return false;
    engine_for(tiling)->run(running->fields->prepared[running->adjoint], &setup, &pass);
    return true;
}

static bool run_step(FieldDevice *device, const FieldStep *step, Error *error)
{
    CpuFields *fields = (CpuFields *)device;
    const int adjoint = step_is_adjoint(step->kind);
    const TilePlan *plan = &fields->plans[adjoint];
    const int64_t tiles = tile_count(&plan->tiling, step->size[AXIS_X], step->size[AXIS_Y]);
    RunningStep running = {fields, step, &plan->tiling, adjoint, tiles};
    const int64_t slabs = divide_up(step->size[AXIS_Z], max64(plan->tiling.depth, 1));
    const int workspaces = (int)min64(fields->plans[0].workspaces, fields->plans[1].workspaces);
    return run_parts(fields->worker, tiles * slabs, workspaces, run_tile, &running, error);
}

static void *allocate_field(FieldDevice *device, int64_t bytes, Error *error)
{
    CpuFields *fields = (CpuFields *)device;
    Slab *slab = &fields->fields[fields->field_count++];
    return slab_reserve(slab, bytes, error) ? slab->data : NULL;
}

static bool copy_values(FieldDevice *device, void *to, const void *from, int64_t bytes, Error *error)
{
    (void)device, (void)error;
    memcpy(to, from, (size_t)bytes);
    return true;
}

static void close_fields(FieldDevice *device)
{
    CpuFields *fields = (CpuFields *)device;
    for (int n = 0; n < fields->field_count; n++)
        slab_free(&fields->fields[n]);
    for (int n = 0; n < fields->plans->workspaces; n++)
        slab_free(&fields->blocks[n]);
    for (int adjoint = 0; adjoint < 2; adjoint++)
        if (fields->prepared[adjoint])
            engine_for(&fields->plans[adjoint].tiling)->release(fields->prepared[adjoint]);
    free(fields);
}

FieldDevice *open_cpu_fields(const FieldShape *shape, const TilePlan plans[2], Worker *worker, Error *error)
{
    CpuFields *fields =
        allocate(1, (int64_t)(sizeof(CpuFields) + (size_t)plans->workspaces * sizeof(Slab)), error);
    if (!fields)
        return NULL;
    *fields = (CpuFields){.device = {0, allocate_field, copy_values, run_step, close_fields},
                          .stencils = shape->stencils,
                          .loops = shape->real_bytes == sizeof(float) ? single_loops() : double_loops(),
                          .worker = worker,
                          .plans = {plans[0], plans[1]}};
    for (int adjoint = 0; adjoint < 2; adjoint++) {
        EngineSetup setup;
        if (prepare_setup(&setup, fields, adjoint, worker, 0, error))
            fields->prepared[adjoint] =
                engine_for(setup.tiling)->prepare(&setup, &shape->stencils[adjoint], STENCIL_WEIGHTS, error);
        if (!fields->prepared[adjoint]) {
            close_fields(&fields->device);
            return NULL;
        }
    }
    return &fields->device;
}
