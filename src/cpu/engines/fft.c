/* Overlap-save on FFTW. Rows are transformed and turned into columns; each column is transformed, multiplied
 * and transformed back while it is in cache; then only the rows that are kept are turned and transformed
 * back. A factored stencil filters each row at once instead, after which two neighbouring columns of results
 * make a complex one, and skips an axis along which it does not extend. Two products share the first
 * transform of the rows and the last of the columns. With depth, the transformed columns of all slices are
 * summed along z, which needs no third transform and suits stacks of any thickness. */
#include "cpu/engines/factors.h"
#include "cpu/engines/real_fft.h"
#include "cpu/engines/stencil_rows.h"

#include <string.h>

typedef struct {
    const Stencil *stencil;
    RealFft across;
    LineFft down;
    Slab slab;
    uint8_t *columns; /* each in all slices; or one for each product */
    uint8_t *rows;    /* folded weights, for each product */
    int products;     /* 0 unless the stencil is factored */
} Spectrum;

typedef struct {
    const Spectrum *spectrum;
    const EngineSetup *setup;
    const Pass *pass;
    /* In complex samples. */
    int64_t width, height; /* of the transforms */
    int64_t row_pitch, column_pitch, columns;

    int64_t filled_rows, complex_bytes;
    int64_t slice;
    uint8_t *block; /* of that slice */
} TileFft;

/* A worker's lines. */
typedef struct {
    Scratch scratch;
    uint8_t *line, *spare, *rows;
} Lines;

static uint8_t *row_after(const TileFft *fft, uint8_t *row, int64_t count)
{
    return row + count * fft->row_pitch * fft->complex_bytes;
}

static uint8_t *column_at(const TileFft *fft, uint8_t *columns, int64_t x, int64_t y)
{
    return columns + (x * fft->column_pitch + y) * fft->complex_bytes;
}

static Lines lines_of(const TileFft *fft, const Worker *worker)
{
    const Scratch scratch = scratch_of(worker, fft->setup->tiling);
    uint8_t *line = scratch_line(scratch, SCRATCH_LINES);
    return (Lines){scratch, line, row_after(fft, line, 1), row_after(fft, line, 2)};
}

/* A second product's rows follow the first's in the scratch, and its columns those in the block. */
static uint8_t *row_at(const TileFft *fft, const Lines *lines, int product, int64_t row)
{
    return row_after(fft, lines->rows, (int64_t)product * FFT_ROW_GROUP + row % FFT_ROW_GROUP);
}

static int64_t first_column(const TileFft *fft, int product)
{
    return product * round_up(fft->columns, FFT_ROW_GROUP);
}

static uint8_t *row_weights(const TileFft *fft, int product)
{
    return row_after(fft, fft->spectrum->rows, (int64_t)product * FOLDED_WEIGHT_LINES);
}

static void fill_row(const TileFft *fft, const Lines *lines, int64_t row, uint8_t *line)
{
    const int64_t width = fft->pass->width + fft->spectrum->stencil->width - 1;
    fill_padded_line(fft->pass, lines->scratch, fft->slice * fft->filled_rows + row, line,
                     width * fft->complex_bytes / 2, fft->width * fft->complex_bytes);
}

static void emit_row(const TileFft *fft, const Lines *lines, int64_t row, uint8_t *line)
{
    fft->pass->emit(fft->pass->context, lines->scratch, fft->slice * fft->pass->height + row, line);
}

static void fill_and_filter_row(const TileFft *fft, const Lines *lines, int64_t row)
{
    const RealFft *across = &fft->spectrum->across;
    if (!across->half.plan) {
        fill_row(fft, lines, row, row_at(fft, lines, 0, row));
        return;
    }
    fill_row(fft, lines, row, lines->line);
    line_fft_run(&across->half, lines->spare, lines->line);
    for (int product = 0; product < fft->spectrum->products; product++) {
        across->loops->mix_opposites(lines->line, lines->spare, row_weights(fft, product), fft->width);
        line_fft_run(&across->half, row_at(fft, lines, product, row), lines->line);
    }
}

static bool repeats_row(const TileFft *fft, int64_t row)
{
    const Pass *pass = fft->pass;
    return pass->repeats && fft->setup->tiling->depth == 0 && pass->repeats(pass->context, row);
}

/* The rows beyond the last are left as they are, and cleared in each column. */
static void transform_rows(void *context, Worker *worker, int64_t group)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    const int64_t first = group * FFT_ROW_GROUP, products = max64(fft->spectrum->products, 1);
    for (int64_t row = first; row < min64(first + FFT_ROW_GROUP, fft->filled_rows); row++) {
        if (row > first && repeats_row(fft, row)) {
            for (int product = 0; product < products; product++)
                memcpy(row_at(fft, &lines, product, row), row_at(fft, &lines, product, row - 1),
                       (size_t)(fft->columns * fft->complex_bytes));
        } else if (fft->spectrum->products > 0) {
            fill_and_filter_row(fft, &lines, row);
        } else {
            fill_row(fft, &lines, row, lines.line);
            real_fft_forward(&fft->spectrum->across, row_at(fft, &lines, 0, row), lines.line, lines.spare);
        }
    }
    const Loops *loops = fft->setup->loops;
    /* The spectrum needs as much room again. */
    const bool fits_cache = block_bytes(fft->setup->tiling, loops->real_bytes) <= SHARED_CACHE_BYTES / 2;
    for (int product = 0; product < products; product++)
        (fits_cache ? loops->rows_to_columns : loops->stream_to_columns)(
            column_at(fft, fft->block, first_column(fft, product), first), fft->column_pitch,
            row_at(fft, &lines, product, 0), fft->row_pitch, fft->columns);
}

static void transform_column(const TileFft *fft, int64_t x, uint8_t *transformed)
{
    const int64_t empty_rows = fft->height - fft->filled_rows;
    memset(column_at(fft, fft->block, x, fft->filled_rows), 0, (size_t)(empty_rows * fft->complex_bytes));
    line_fft_run(&fft->spectrum->down, transformed, column_at(fft, fft->block, x, 0));
}

/* The column then arrives from memory while FFTW works on another. */
static void prefetch_column(const TileFft *fft, const uint8_t *column)
{
    for (int64_t offset = 0; offset < fft->height * fft->complex_bytes; offset += LINE_ALIGNMENT)
        __builtin_prefetch(column + offset);
}

static void multiply_column(const TileFft *fft, int product, int64_t x, uint8_t *line)
{
    const uint8_t *spectrum =
        column_at(fft, fft->spectrum->columns, fft->spectrum->products > 0 ? product : x, 0);
    const int64_t own = first_column(fft, product) + x;
    transform_column(fft, own, line);
    fft->setup->loops->multiply(line, spectrum, fft->height, column_at(fft, fft->block, own + 1, 0));
}

static void filter_columns(void *context, Worker *worker, int64_t group)
{
    const TileFft *fft = context;
    uint8_t *line = lines_of(fft, worker).line, *second = column_at(fft, line, 1, 0);
    for (int64_t x = group * FFT_ROW_GROUP; x < min64((group + 1) * FFT_ROW_GROUP, fft->columns); x++) {
        multiply_column(fft, 0, x, line);
        if (fft->spectrum->products == 2) {
            multiply_column(fft, 1, x, second);
            fft->setup->loops->add(line, second, 2 * fft->height);
        }
        if (fft->spectrum->products == 0)
            prefetch_column(fft, column_at(fft, fft->spectrum->columns, x + 1, 0));
        line_fft_run(&fft->spectrum->down, column_at(fft, fft->block, x, 0), line);
    }
}

static void restore_rows(void *context, Worker *worker, int64_t group)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    const bool is_factored = fft->spectrum->products > 0;
    const int64_t first = group * FFT_ROW_GROUP;
    fft->setup->loops->columns_to_rows(lines.rows, fft->row_pitch, column_at(fft, fft->block, 0, first),
                                       fft->column_pitch, fft->columns, is_factored);
    for (int64_t row = first; row < min64(first + FFT_ROW_GROUP, fft->pass->height); row++) {
        if (!is_factored)
            real_fft_inverse(&fft->spectrum->across, lines.line, row_at(fft, &lines, 0, row), lines.spare);
        emit_row(fft, &lines, row, is_factored ? row_at(fft, &lines, 0, row) : lines.line);
    }
}

static TileFft in_slice(const TileFft *fft, int64_t slice)
{
    TileFft moved = *fft;
    moved.slice = slice;
    moved.block = column_at(fft, fft->setup->block, slice * round_up(fft->columns, FFT_ROW_GROUP), 0);
    return moved;
}

/* The worker's scratch holds the column of every slice while they are summed. */
static void filter_column_in_depth(void *context, Worker *worker, int64_t x)
{
    const TileFft *fft = context;
    const Pass *pass = fft->pass;
    const int64_t taps = fft->spectrum->stencil->depth, slices = pass->depth + taps - 1;
    uint8_t *lines = lines_of(fft, worker).line,
            *spectra = column_at(fft, fft->spectrum->columns, x * taps, 0);
    for (int64_t z = 0; z < slices + SPECTRA_AT_ONCE; z++) {
        const TileFft slice = in_slice(fft, z), next = in_slice(fft, z + 1);
        if (pass_has_slice(pass, z + 1))
            prefetch_column(fft, column_at(fft, next.block, x, 0));
        if (z < taps)
            prefetch_column(fft, column_at(fft, spectra, z, 0));
        if (pass_has_slice(pass, z))
            transform_column(&slice, x, column_at(fft, lines, z, 0));
        else if (z > pass->first_slice - SPECTRA_AT_ONCE && z < pass->end_slice + SPECTRA_AT_ONCE)
            memset(column_at(fft, lines, z, 0), 0, (size_t)(fft->column_pitch * fft->complex_bytes));
    }
    fft->setup->loops->sum_spectra(
        &(SpectraSum){lines, spectra, column_at(fft, lines, slices + SPECTRA_AT_ONCE, 0), fft->height,
                      fft->column_pitch, taps, pass->depth, pass->first_slice, pass->end_slice});
    for (int64_t z = 0; z < pass->depth; z++)
        line_fft_run(&fft->spectrum->down, column_at(fft, in_slice(fft, z).block, x, 0),
                     column_at(fft, lines, z, 0));
}

static void transform_slice(void *context, Worker *worker, int64_t index)
{
    const TileFft *fft = context;
    TileFft slice = in_slice(fft, fft->pass->first_slice + index);
    for (int64_t group = 0; group < divide_up(fft->filled_rows, FFT_ROW_GROUP); group++)
        transform_rows(&slice, worker, group);
}

static void restore_slice(void *context, Worker *worker, int64_t z)
{
    TileFft slice = in_slice(context, z);
    for (int64_t group = 0; group < divide_up(slice.pass->height, FFT_ROW_GROUP); group++)
        restore_rows(&slice, worker, group);
}

/* The whole job, for a stencil of one row. */
static void filter_row(void *context, Worker *worker, int64_t row)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    fill_and_filter_row(fft, &lines, row);
    emit_row(fft, &lines, row, row_at(fft, &lines, 0, row));
}

static TileFft begin_fft(const Spectrum *spectrum, const EngineSetup *setup, const Pass *pass)
{
    const int64_t width = fft_length(setup->tiling, AXIS_X), height = fft_length(setup->tiling, AXIS_Y);
    return (TileFft){spectrum,
                     setup,
                     pass,
                     width,
                     height,
                     fft_pitch(width),
                     fft_pitch(height),
                     .columns = spectrum->products > 0 ? divide_up(pass->width, 2) : width + 1,
                     .filled_rows = pass->height + spectrum->stencil->height - 1,
                     .complex_bytes = 2L * setup->loops->real_bytes,
                     .block = setup->block};
}

static void start_fft(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    TileFft fft = begin_fft(prepared, setup, pass);
    for_each_part(setup, divide_up(fft.filled_rows, FFT_ROW_GROUP), transform_rows, &fft);
}

static void run_fft(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const Spectrum *spectrum = prepared;
    TileFft fft = begin_fft(spectrum, setup, pass);
    if (setup->tiling->depth > 0) {
        for_each_part(setup, pass->end_slice - pass->first_slice, transform_slice, &fft);
        for_each_part(setup, fft.columns, filter_column_in_depth, &fft);
        for_each_part(setup, pass->depth, restore_slice, &fft);
        return;
    }
    if (!spectrum->down.plan) {
        for_each_part(setup, pass->height, filter_row, &fft);
        return;
    }
    if (!pass->has_head_start)
        start_fft(prepared, setup, pass);
    for_each_part(setup, divide_up(fft.columns, FFT_ROW_GROUP), filter_columns, &fft);
    for_each_part(setup, divide_up(pass->height, FFT_ROW_GROUP), restore_rows, &fft);
}

static void keep_column(void *context, Worker *worker, int64_t x)
{
    (void)worker;
    const TileFft *fft = context;
    const int64_t slices = fft->setup->tiling->margin_slices + 1;
    transform_column(fft, x, column_at(fft, fft->spectrum->columns, x * slices + fft->slice, 0));
}

static void transform_stencil(const Spectrum *spectrum, const EngineSetup *setup, StencilForm form)
{
    const double scale = real_fft_scale(&spectrum->across) / (double)fft_length(setup->tiling, AXIS_Y);
    StencilRows rows = {spectrum->stencil, form, setup->loops, scale};
    const Pass pass = pass_over_stencil(&rows);
    TileFft fft = begin_fft(spectrum, setup, &pass);
    for (; fft.slice <= setup->tiling->margin_slices; fft.slice++) {
        for_each_part(setup, divide_up(fft.filled_rows, FFT_ROW_GROUP), transform_rows, &fft);
        for_each_part(setup, fft.columns, keep_column, &fft);
    }
}

static void transform_factor(const TileFft *fft, StencilForm form, int product, int axis)
{
    const Spectrum *spectrum = fft->spectrum;
    const Stencil *stencil = spectrum->stencil;
    if (!stencil_extends(stencil, axis))
        return;
    const Factor factor = spectrum->products == 2 ? product_factor(stencil, product, axis)
                                                  : stencil_factor(stencil, form, axis);
    const Lines lines = lines_of(fft, fft->setup->worker);
    const Loops *loops = fft->setup->loops;
    if (axis == AXIS_X) {
        real_fft_fold(&spectrum->across, row_weights(fft, product), &factor, stencil->width, lines.line,
                      lines.spare);
        return;
    }
    loops->fill(lines.line, 2 * fft->height, 0);
    for (int64_t i = 0; i < stencil->height; i++)
        put_real(lines.line, loops, 2 * i, factor_at(&factor, i) / (double)fft->height);
    line_fft_run(&spectrum->down, column_at(fft, spectrum->columns, product, 0), lines.line);
}

static void release_spectrum(void *prepared)
{
    Spectrum *spectrum = prepared;
    real_fft_destroy(&spectrum->across);
    line_fft_destroy(&spectrum->down);
    slab_free(&spectrum->slab);
    free(spectrum);
}

static void *prepare_spectrum(const EngineSetup *setup, const Stencil *stencil, StencilForm form,
                              Error *error)
{
    Spectrum *spectrum = ALLOCATE(Spectrum, 1, error);
    if (!spectrum)
        return NULL;
    const Tiling tiling = tiling_for_form(setup->tiling, form);
    spectrum->stencil = stencil;
    spectrum->products = tiling.is_factored ? 1 + stencil_has_two_products(stencil) : 0;
    const TileFft fft = begin_fft(spectrum, setup, &(Pass){0});
    const int real_bytes = setup->loops->real_bytes;
    const bool down = stencil_extends(stencil, AXIS_Y) || !tiling.is_factored;
    const bool across = stencil_extends(stencil, AXIS_X) || !tiling.is_factored;
    if ((across && !real_fft_create(&spectrum->across, fft.width, setup->loops, error)) ||
        (down && !line_fft_create(&spectrum->down, fft.height, real_bytes, error)) ||
        !slab_reserve(&spectrum->slab, filter_bytes(&tiling, real_bytes), error)) {
        release_spectrum(spectrum);
        return NULL;
    }
    spectrum->columns = spectrum->slab.data;
    spectrum->rows = column_at(&fft, spectrum->columns, spectrum->products, 0);
    for (int product = 0; product < spectrum->products; product++) {
        transform_factor(&fft, form, product, AXIS_X);
        transform_factor(&fft, form, product, AXIS_Y);
    }
    if (!tiling.is_factored)
        transform_stencil(spectrum, setup, form);
    return spectrum;
}

const Engine fft_engine = {prepare_spectrum, run_fft, release_spectrum, start_fft};
