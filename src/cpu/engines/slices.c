/* A stencil whose slices are all multiples of one: direct sums along z, then a flat engine on each slice. */
#include "cpu/engines/engine.h"
#include "cpu/engines/factors.h"
#include "cpu/engines/taps.h"

typedef struct {
    const Stencil *stencil;
    Taps through;
    const Engine *flat_engine;
    void *flat;
} SliceSums;

typedef struct {
    const SliceSums *sums;
    const EngineSetup *setup;
    const Pass *pass;
    uint8_t *summed; /* by slice and row */
    int64_t slice;   /* that the flat engine is at */
} SliceRun;

static uint8_t *summed_row(const SliceRun *run, int64_t slice, int64_t row)
{
    const Tiling *tiling = run->setup->tiling;
    return run->summed +
           (slice * tiling->tile[AXIS_Y] + row) * summed_row_bytes(tiling, run->setup->loops->real_bytes);
}

/* One row in all slices. The sums that overshoot the last slice go to a spare line. */
static void sum_along_z(void *context, Worker *worker, int64_t row)
{
    const SliceRun *run = context;
    const Pass *pass = run->pass;
    const Tiling *tiling = run->setup->tiling;
    const Loops *loops = run->setup->loops;
    const int64_t width = pass->width + run->sums->stencil->width - 1;
    const int64_t rows = pass->height + run->sums->stencil->height - 1;
    const int64_t slices = pass->depth + tiling->margin_slices;
    const Scratch scratch = scratch_of(worker, tiling);
    void *spare = scratch_line(scratch, SCRATCH_LINES),
         **lines = scratch_line(scratch, SCRATCH_LINES + 1 + (int)slices);
    for (int64_t slice = 0; slice < slices + TAP_ROWS; slice++) {
        lines[slice] = scratch_line(scratch, SCRATCH_LINES + 1 + (int)min64(slice, slices - 1));
        if (pass_has_slice(pass, slice) && slice < slices)
            fill_line(pass, scratch, slice * rows + row, lines[slice], width * loops->real_bytes);
        else if (slice < slices)
            loops->fill(lines[slice], width, 0);
    }
    for (int64_t first = 0; first < pass->depth; first += TAP_ROWS) {
        void *results[TAP_ROWS];
        for (int n = 0; n < TAP_ROWS; n++)
            results[n] = first + n < pass->depth ? summed_row(run, first + n, row) : spare;
        loops->sum_down(&run->sums->through, lines + first, results, width);
    }
}

static const void *fill_from_sums(void *context, Scratch scratch, int64_t row, void *line)
{
    (void)scratch, (void)line;
    const SliceRun *run = context;
    return summed_row(run, run->slice, row);
}

static void emit_in_slice(void *context, Scratch scratch, int64_t row, void *line)
{
    const SliceRun *run = context;
    const Pass *pass = run->pass;
    pass->emit(pass->context, scratch, run->slice * pass->height + row, line);
}

static void run_slices(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const SliceSums *sums = prepared;
    const Tiling flat = flat_tiling(setup->tiling);
    SliceRun run = {sums, setup, pass, setup->block + block_bytes(&flat, setup->loops->real_bytes), 0};
    for_each_part(setup, pass->height + sums->stencil->height - 1, sum_along_z, &run);

    EngineSetup flat_setup = *setup;
    flat_setup.tiling = &flat;
    const Pass flat_pass = {pass->width, pass->height, &run, .fill = fill_from_sums, .emit = emit_in_slice};
    for (; run.slice < pass->depth; run.slice++)
        sums->flat_engine->run(sums->flat, &flat_setup, &flat_pass);
}

static void release_slices(void *prepared)
{
    SliceSums *sums = prepared;
    if (sums->flat)
        sums->flat_engine->release(sums->flat);
    free(sums->through.runs);
    free(sums);
}

static void *prepare_slices(const EngineSetup *setup, const Stencil *stencil, StencilForm form, Error *error)
{
    SliceSums *sums = ALLOCATE(SliceSums, 1, error);
    if (!sums)
        return NULL;
    const Tiling flat = flat_tiling(setup->tiling);
    EngineSetup flat_setup = *setup;
    flat_setup.tiling = &flat;
    const Factor through = {stencil->through[form != STENCIL_WEIGHTS], 1, form};
    *sums = (SliceSums){.stencil = stencil, .flat_engine = engine_for(&flat)};
    if (taps_arrange(&sums->through, &(TapGrid){factor_as_column, &through, 1, stencil->depth},
                     setup->loops->real_bytes, error))
        sums->flat = sums->flat_engine->prepare(&flat_setup, stencil, form, error);
    if (sums->flat)
        return sums;
    release_slices(sums);
    return NULL;
}

const void *prepared_for_slice(const void *prepared)
{
    return ((const SliceSums *)prepared)->flat;
}

const Engine slices_engine = {prepare_slices, run_slices, release_slices, NULL};
