/* For a stencil of few rows: only rows are transformed, and their spectra are summed down the tile, each
 * times that of a row of the stencil. This beats turning the tile and transforming its columns. */
#include "cpu/engines/line_fft.h"
#include "cpu/engines/tile_pair.h"

#include <string.h>

typedef struct {
    const Stencil *stencil;
    LineFft across;
    Slab rows;
} RowSpectra;

static int64_t row_bytes(const EngineSetup *setup)
{
    return fft_pitch(setup->tiling->tile[AXIS_X]) * 2 * setup->loops->real_bytes;
}

static void transform_rows(const RowSpectra *spectra, const TilePair *pair, uint8_t *rows)
{
    const Scratch scratch = scratch_of(pair->setup->worker, pair->setup->tiling);
    const int64_t bytes = row_bytes(pair->setup);
    for (int64_t row = 0; row < pair->filled_rows; row++) {
        pair_fill_row(pair, scratch, row, after_pair_scratch(scratch));
        line_fft_run(&spectra->across, rows + row * bytes, after_pair_scratch(scratch));
    }
}

static void start_rows(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const RowSpectra *spectra = prepared;
    const TilePair pair = tile_pair(setup, pass, spectra->stencil);
    transform_rows(spectra, &pair, setup->block);
    memset(setup->block + pair.filled_rows * row_bytes(setup), 0,
           (size_t)(SPECTRA_AT_ONCE * row_bytes(setup)));
}

static void run_rows(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const RowSpectra *spectra = prepared;
    const TilePair pair = tile_pair(setup, pass, spectra->stencil);
    const Scratch scratch = scratch_of(setup->worker, setup->tiling);
    const int64_t width = setup->tiling->tile[AXIS_X], bytes = row_bytes(setup);
    uint8_t *line = after_pair_scratch(scratch);
    if (!pass->has_head_start)
        start_rows(prepared, setup, pass);
    setup->loops->sum_spectra(&(SpectraSum){setup->block, spectra->rows.data, line, width, fft_pitch(width),
                                            spectra->stencil->height, pair.kept_rows, 0, pair.filled_rows,
                                            false});
    for (int64_t row = 0; row < pair.kept_rows; row++) {
        line_fft_run(&spectra->across, line, setup->block + row * bytes);
        pair_emit_row(&pair, scratch, row, line, true);
    }
}

static void release_rows(void *prepared)
{
    RowSpectra *spectra = prepared;
    line_fft_destroy(&spectra->across);
    slab_free(&spectra->rows);
    free(spectra);
}

static void *prepare_rows(const EngineSetup *setup, const Stencil *stencil, StencilForm form, Error *error)
{
    RowSpectra *spectra = ALLOCATE(RowSpectra, 1, error);
    if (!spectra)
        return NULL;
    const int64_t width = setup->tiling->tile[AXIS_X];
    if (!line_fft_create(&spectra->across, width, setup->loops->real_bytes, error) ||
        !slab_reserve(&spectra->rows, filter_bytes(setup->tiling, setup->loops->real_bytes), error)) {
        release_rows(spectra);
        return NULL;
    }
    spectra->stencil = stencil;
    StencilRows rows = {stencil, form, setup->loops, 1 / (double)width};
    const Pass pass = pass_over_stencil(&rows);
    const TilePair pair = tile_pair(setup, &pass, stencil);
    transform_rows(spectra, &pair, spectra->rows.data);
    return spectra;
}

const Engine row_fft_engine = {prepare_rows, run_rows, release_rows, start_rows};
