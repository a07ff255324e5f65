/* For a stencil of few rows: only rows are transformed, and their spectra are summed down the tile, each
 * times that of a row of the stencil. This beats turning the tile and transforming its columns. */
#include "cpu/engines/real_fft.h"
#include "cpu/engines/stencil_rows.h"

#include <string.h>

typedef struct {
    const Stencil *stencil;
    RealFft across;
    int64_t pitch, row_bytes;
    Slab rows;
} RowSpectra;

static void transform_rows(const RowSpectra *spectra, const EngineSetup *setup, const Pass *pass,
                           uint8_t *rows)
{
    const Scratch scratch = scratch_of(setup->worker, setup->tiling);
    const int64_t real_bytes = setup->loops->real_bytes;
    uint8_t *line = scratch_line(scratch, SCRATCH_LINES);
    for (int64_t row = 0; row < pass->height + spectra->stencil->height - 1; row++) {
        fill_padded_line(pass, scratch, row, line, (pass->width + spectra->stencil->width - 1) * real_bytes,
                         2 * spectra->across.length * real_bytes);
        real_fft_forward(&spectra->across, rows + row * spectra->row_bytes, line, line + spectra->row_bytes);
    }
}

static void start_rows(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const RowSpectra *spectra = prepared;
    transform_rows(spectra, setup, pass, setup->block);
    memset(setup->block + (pass->height + spectra->stencil->height - 1) * spectra->row_bytes, 0,
           (size_t)(SPECTRA_AT_ONCE * spectra->row_bytes));
}

static void run_rows(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const RowSpectra *spectra = prepared;
    const Scratch scratch = scratch_of(setup->worker, setup->tiling);
    const int64_t taps = spectra->stencil->height;
    uint8_t *line = scratch_line(scratch, SCRATCH_LINES);
    if (!pass->has_head_start)
        start_rows(prepared, setup, pass);
    setup->loops->sum_spectra(&(SpectraSum){setup->block, spectra->rows.data, line,
                                            spectra->across.length + 1, spectra->pitch, taps, pass->height, 0,
                                            pass->height + taps - 1});
    for (int64_t row = 0; row < pass->height; row++) {
        real_fft_inverse(&spectra->across, line, setup->block + row * spectra->row_bytes,
                         line + spectra->row_bytes);
        pass->emit(pass->context, scratch, row, line);
    }
}

static void release_rows(void *prepared)
{
    RowSpectra *spectra = prepared;
    real_fft_destroy(&spectra->across);
    slab_free(&spectra->rows);
    free(spectra);
}

static void *prepare_rows(const EngineSetup *setup, const Stencil *stencil, StencilForm form, Error *error)
{
    RowSpectra *spectra = ALLOCATE(RowSpectra, 1, error);
    if (!spectra)
        return NULL;
    const int64_t length = fft_length(setup->tiling, AXIS_X);
    spectra->stencil = stencil;
    spectra->pitch = fft_pitch(length);
    spectra->row_bytes = spectra->pitch * 2 * setup->loops->real_bytes;
    if (!real_fft_create(&spectra->across, length, setup->loops, error) ||
        !slab_reserve(&spectra->rows, stencil->height * spectra->row_bytes, error)) {
        release_rows(spectra);
        return NULL;
    }
    StencilRows rows = {stencil, form, setup->loops, real_fft_scale(&spectra->across)};
    const Pass pass = pass_over_stencil(&rows);
    transform_rows(spectra, setup, &pass, spectra->rows.data);
    return spectra;
}

const Engine row_fft_engine = {prepare_rows, run_rows, release_rows, start_rows};
