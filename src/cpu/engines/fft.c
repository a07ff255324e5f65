/* Overlap-save on FFTW. Rows are transformed and turned into columns; each column is transformed, multiplied
 * and transformed back while it is in cache; then only the rows that are kept are turned and transformed
 * back. A factored stencil filters each row at once instead, which leaves fewer columns, and skips an axis
 * along which it does not extend. Two products share the first transform of the rows and the last of the
 * columns. With depth, the transformed columns of all slices are summed along z, which needs no third
 * transform and suits stacks of any thickness. */
#include "cpu/engines/factors.h"
#include "cpu/engines/line_fft.h"
#include "cpu/engines/tile_pair.h"

#include <string.h>

typedef struct {
    const Stencil *stencil;
    LineFft across, down;
    Slab slab;
    uint8_t *columns; /* 0 to width / 2, each in all slices; or one for each product */
    uint8_t *row;     /* likewise */
    int products;     /* 0 unless the stencil is factored */
} Spectrum;

typedef struct {
    const Spectrum *spectrum;
    TilePair pair;
    const Loops *loops;
    int64_t width, height;           /* of the transform */
    int64_t row_pitch, column_pitch; /* in complex samples */
    int64_t complex_bytes;
    bool is_factored;
    uint8_t *block; /* of the pair's slice */
} TileFft;

/* A worker's lines. */
typedef struct {
    Scratch scratch;
    uint8_t *line, *rows;
} Lines;

static Lines lines_of(const TileFft *fft, const Worker *worker)
{
    const Scratch scratch = scratch_of(worker, fft->pair.setup->tiling);
    uint8_t *line = after_pair_scratch(scratch);
    return (Lines){scratch, line, line + fft->row_pitch * fft->complex_bytes};
}

static uint8_t *row_at(const TileFft *fft, const Lines *lines, int64_t row)
{
    return lines->rows + row % FFT_ROW_GROUP * fft->row_pitch * fft->complex_bytes;
}

static uint8_t *column_at(const TileFft *fft, uint8_t *columns, int64_t x, int64_t y)
{
    return columns + (x * fft->column_pitch + y) * fft->complex_bytes;
}

/* Each multiplication has swapped the parts. */
static void emit_row(const TileFft *fft, const Lines *lines, int64_t row, const uint8_t *line)
{
    const bool is_swapped = !(fft->is_factored && fft->spectrum->across.plan && fft->spectrum->down.plan);
    pair_emit_row(&fft->pair, lines->scratch, row, line, is_swapped);
}

static int64_t column_count(const TileFft *fft)
{
    return fft->is_factored ? fft->pair.kept_columns : fft->width;
}

/* A second product's rows follow the first's in the scratch, and its columns those in the block. */
static int64_t second_columns(const TileFft *fft)
{
    return round_up(fft->pair.kept_columns, FFT_ROW_GROUP);
}

static uint8_t *second_row(const TileFft *fft, uint8_t *row)
{
    return row + FFT_ROW_GROUP * fft->row_pitch * fft->complex_bytes;
}

static void fill_and_filter_row(const TileFft *fft, const Lines *lines, int64_t row)
{
    const LineFft *across = &fft->spectrum->across;
    const Loops *loops = fft->loops;
    uint8_t *own = row_at(fft, lines, row);
    pair_fill_row(&fft->pair, lines->scratch, row, own);
    if (!across->plan)
        return;
    line_fft_run(across, lines->line, own);
    if (fft->spectrum->products == 2) {
        memcpy(own, lines->line, (size_t)(fft->width * fft->complex_bytes));
        loops->multiply(own, fft->spectrum->row + fft->row_pitch * fft->complex_bytes, fft->width, false,
                        (Upcoming){own, own});
        line_fft_run(across, second_row(fft, own), own);
    }
    loops->multiply(lines->line, fft->spectrum->row, fft->width, false, (Upcoming){own, own});
    line_fft_run(across, own, lines->line);
}

static void copy_row(const TileFft *fft, uint8_t *to, uint8_t *from)
{
    const size_t bytes = (size_t)(column_count(fft) * fft->complex_bytes);
    memcpy(to, from, bytes);
    if (fft->spectrum->products == 2)
        memcpy(second_row(fft, to), second_row(fft, from), bytes);
}

static void transform_rows(void *context, Worker *worker, int64_t group)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    for (int64_t row = group * FFT_ROW_GROUP; row < (group + 1) * FFT_ROW_GROUP; row++) {
        if (row % FFT_ROW_GROUP > 0 && pair_repeats_row(&fft->pair, row)) {
            copy_row(fft, row_at(fft, &lines, row), row_at(fft, &lines, row - 1));
        } else if (fft->is_factored) {
            fill_and_filter_row(fft, &lines, row);
        } else {
            pair_fill_row(&fft->pair, lines.scratch, row, lines.line);
            line_fft_run(&fft->spectrum->across, row_at(fft, &lines, row), lines.line);
        }
    }
    const Loops *loops = fft->loops;
    const bool fits_cache = block_bytes(fft->pair.setup->tiling, loops->real_bytes) <= SHARED_CACHE_BYTES;
    for (int product = 0; product < max64(fft->spectrum->products, 1); product++)
        (fits_cache ? loops->rows_to_columns : loops->stream_to_columns)(
            column_at(fft, fft->block, product * second_columns(fft), group * FFT_ROW_GROUP),
            fft->column_pitch, product ? second_row(fft, lines.rows) : lines.rows, fft->row_pitch,
            column_count(fft));
}

static void transform_column(const TileFft *fft, int64_t x, uint8_t *transformed)
{
    const int64_t empty_rows = fft->height - fft->pair.filled_rows;
    memset(column_at(fft, fft->block, x, fft->pair.filled_rows), 0,
           (size_t)(empty_rows * fft->complex_bytes));
    line_fft_run(&fft->spectrum->down, transformed, column_at(fft, fft->block, x, 0));
}

/* FFTW strides through a column, which the processor does not see coming. */
static void prefetch_column(const TileFft *fft, const uint8_t *column)
{
    for (int64_t offset = 0; offset < fft->height * fft->complex_bytes; offset += LINE_ALIGNMENT)
        __builtin_prefetch(column + offset, 0, 2);
}

static void add_second_product(const TileFft *fft, const Lines *lines, int64_t x)
{
    uint8_t *second = column_at(fft, lines->line, 1, 0);
    transform_column(fft, second_columns(fft) + x, second);
    fft->loops->multiply(second, column_at(fft, fft->spectrum->columns, 1, 0), fft->height, false,
                         (Upcoming){column_at(fft, fft->block, second_columns(fft) + x + 1, 0), second});
    fft->loops->add(lines->line, second, 2 * fft->height);
}

static void filter_column(const TileFft *fft, const Lines *lines, int64_t x, int64_t next_x, bool mirrored)
{
    const int64_t spectrum_x = fft->is_factored ? 0 : mirrored ? fft->width - x : x;
    const uint8_t *spectrum = column_at(fft, fft->spectrum->columns, spectrum_x, 0);
    const Upcoming upcoming = {
        column_at(fft, fft->block, next_x, 0),
        column_at(fft, fft->spectrum->columns, spectrum_x + !fft->is_factored, mirrored * fft->height / 2)};
    transform_column(fft, x, lines->line);
    fft->loops->multiply(lines->line, spectrum, fft->height, mirrored, upcoming);
    if (fft->spectrum->products == 2)
        add_second_product(fft, lines, x);
    line_fft_run(&fft->spectrum->down, column_at(fft, fft->block, x, 0), lines->line);
}

/* Unless the stencil is factored, columns x and width - x share a column of the spectrum. */
static int64_t unmirrored_columns(const TileFft *fft)
{
    return fft->is_factored ? fft->pair.kept_columns : fft->width / 2 + 1;
}

static TileFft in_slice(const TileFft *fft, int64_t slice)
{
    TileFft moved = *fft;
    moved.pair.slice = slice;
    moved.block = column_at(fft, fft->pair.setup->block, slice * round_up(fft->width, FFT_ROW_GROUP), 0);
    return moved;
}

/* The worker's scratch holds the column of every slice while they are summed. */
static void filter_column_in_depth(const TileFft *fft, const Lines *lines, int64_t x, bool mirrored)
{
    const Pass *pass = fft->pair.pass;
    const int64_t taps = fft->spectrum->stencil->depth, slices = pass->depth + taps - 1;
    uint8_t *spectra = column_at(fft, fft->spectrum->columns, (mirrored ? fft->width - x : x) * taps, 0);
    for (int64_t z = 0; z < slices + SPECTRA_AT_ONCE; z++) {
        const TileFft slice = in_slice(fft, z), next = in_slice(fft, z + 1);
        if (pass_has_slice(pass, z + 1))
            prefetch_column(fft, column_at(fft, next.block, x, 0));
        if (z < taps)
            prefetch_column(fft, column_at(fft, spectra, z, 0));
        if (pass_has_slice(pass, z))
            transform_column(&slice, x, column_at(fft, lines->line, z, 0));
        else if (z > pass->first_slice - SPECTRA_AT_ONCE && z < pass->end_slice + SPECTRA_AT_ONCE)
            memset(column_at(fft, lines->line, z, 0), 0, (size_t)(fft->column_pitch * fft->complex_bytes));
    }
    fft->loops->sum_spectra(&(SpectraSum){
        lines->line, spectra, column_at(fft, lines->line, slices + SPECTRA_AT_ONCE, 0), fft->height,
        fft->column_pitch, taps, pass->depth, pass->first_slice, pass->end_slice, mirrored});
    for (int64_t z = 0; z < pass->depth; z++)
        line_fft_run(&fft->spectrum->down, column_at(fft, in_slice(fft, z).block, x, 0),
                     column_at(fft, lines->line, z, 0));
}

static void filter_columns_in_depth(void *context, Worker *worker, int64_t x)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    filter_column_in_depth(fft, &lines, x, false);
    if (x > 0 && 2 * x < fft->width)
        filter_column_in_depth(fft, &lines, fft->width - x, true);
}

static void filter_columns(void *context, Worker *worker, int64_t group)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    const int64_t end = min64((group + 1) * FFT_ROW_GROUP, unmirrored_columns(fft));
    for (int64_t x = group * FFT_ROW_GROUP; x < end; x++) {
        const bool has_mirror = !fft->is_factored && x > 0 && 2 * x < fft->width;
        filter_column(fft, &lines, x, has_mirror ? fft->width - x : x + 1, false);
        if (has_mirror)
            filter_column(fft, &lines, fft->width - x, x + 1, true);
    }
}

static void restore_rows(void *context, Worker *worker, int64_t group)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    fft->loops->columns_to_rows(lines.rows, fft->row_pitch,
                                column_at(fft, fft->block, 0, group * FFT_ROW_GROUP), fft->column_pitch,
                                column_count(fft));
    for (int64_t row = group * FFT_ROW_GROUP; row < min64((group + 1) * FFT_ROW_GROUP, fft->pair.kept_rows);
         row++) {
        if (!fft->is_factored)
            line_fft_run(&fft->spectrum->across, lines.line, row_at(fft, &lines, row));
        emit_row(fft, &lines, row, fft->is_factored ? row_at(fft, &lines, row) : lines.line);
    }
}

static void transform_slice(void *context, Worker *worker, int64_t index)
{
    const TileFft *fft = context;
    TileFft slice = in_slice(fft, fft->pair.pass->first_slice + index);
    for (int64_t group = 0; group < divide_up(fft->pair.filled_rows, FFT_ROW_GROUP); group++)
        transform_rows(&slice, worker, group);
}

static void restore_slice(void *context, Worker *worker, int64_t z)
{
    TileFft slice = in_slice(context, z);
    for (int64_t group = 0; group < divide_up(slice.pair.kept_rows, FFT_ROW_GROUP); group++)
        restore_rows(&slice, worker, group);
}

/* The whole job, for a stencil of one row. */
static void filter_row(void *context, Worker *worker, int64_t row)
{
    const TileFft *fft = context;
    const Lines lines = lines_of(fft, worker);
    fill_and_filter_row(fft, &lines, row);
    emit_row(fft, &lines, row, row_at(fft, &lines, row));
}

static TileFft begin_fft(const Spectrum *spectrum, const EngineSetup *setup, const Pass *pass)
{
    const int64_t *tile = setup->tiling->tile;
    return (TileFft){spectrum,
                     tile_pair(setup, pass, spectrum->stencil),
                     setup->loops,
                     tile[AXIS_X],
                     tile[AXIS_Y],
                     fft_pitch(tile[AXIS_X]),
                     fft_pitch(tile[AXIS_Y]),
                     .complex_bytes = 2L * setup->loops->real_bytes,
                     .is_factored = spectrum->products > 0,
                     .block = setup->block};
}

static void start_fft(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    TileFft fft = begin_fft(prepared, setup, pass);
    for_each_part(setup, divide_up(fft.pair.filled_rows, FFT_ROW_GROUP), transform_rows, &fft);
}

static void run_fft(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const Spectrum *spectrum = prepared;
    TileFft fft = begin_fft(spectrum, setup, pass);
    if (setup->tiling->depth > 0) {
        for_each_part(setup, pass->end_slice - pass->first_slice, transform_slice, &fft);
        for_each_part(setup, unmirrored_columns(&fft), filter_columns_in_depth, &fft);
        for_each_part(setup, pass->depth, restore_slice, &fft);
        return;
    }
    if (!spectrum->down.plan) {
        for_each_part(setup, fft.pair.kept_rows, filter_row, &fft);
        return;
    }
    if (!pass->has_head_start)
        start_fft(prepared, setup, pass);
    for_each_part(setup, divide_up(unmirrored_columns(&fft), FFT_ROW_GROUP), filter_columns, &fft);
    for_each_part(setup, divide_up(fft.pair.kept_rows, FFT_ROW_GROUP), restore_rows, &fft);
}

/* The first sample is repeated after the last, where a mirrored multiplication starts. */
static void keep_column(void *context, Worker *worker, int64_t x)
{
    (void)worker;
    const TileFft *fft = context;
    const int64_t slices = fft->pair.setup->tiling->margin_slices + 1;
    uint8_t *column = column_at(fft, fft->spectrum->columns, x * slices + fft->pair.slice, 0);
    transform_column(fft, x, column);
    memcpy(column_at(fft, column, 0, fft->height), column, (size_t)fft->complex_bytes);
}

static void transform_stencil(const Spectrum *spectrum, const EngineSetup *setup, StencilForm form)
{
    const int64_t *tile = setup->tiling->tile;
    StencilRows rows = {spectrum->stencil, form, setup->loops, 1 / (double)(tile[AXIS_X] * tile[AXIS_Y])};
    const Pass pass = pass_over_stencil(&rows);
    TileFft fft = begin_fft(spectrum, setup, &pass);
    for (; fft.pair.slice <= setup->tiling->margin_slices; fft.pair.slice++) {
        for_each_part(setup, divide_up(fft.pair.filled_rows, FFT_ROW_GROUP), transform_rows, &fft);
        for_each_part(setup, unmirrored_columns(&fft), keep_column, &fft);
    }
}

static void transform_factor(const Spectrum *spectrum, const EngineSetup *setup, StencilForm form,
                             int product, int axis)
{
    const Stencil *stencil = spectrum->stencil;
    if (!stencil_extends(stencil, axis))
        return;
    const Factor factor = spectrum->products == 2 ? product_factor(stencil, product, axis)
                                                  : stencil_factor(stencil, form, axis);
    const int64_t length = setup->tiling->tile[axis],
                  taps = axis == AXIS_X ? stencil->width : stencil->height;
    void *line = after_pair_scratch(scratch_of(setup->worker, setup->tiling));
    setup->loops->fill(line, 2 * length, 0);
    for (int64_t i = 0; i < taps; i++)
        put_weight(line, setup->loops, 2 * i, factor_at(&factor, i) / (double)length);
    const int64_t offset = product * fft_pitch(length) * 2 * setup->loops->real_bytes;
    if (axis == AXIS_X)
        line_fft_run(&spectrum->across, spectrum->row + offset, line);
    else
        line_fft_run(&spectrum->down, spectrum->columns + offset, line);
}

static void release_spectrum(void *prepared)
{
    Spectrum *spectrum = prepared;
    line_fft_destroy(&spectrum->across);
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
    const int real_bytes = setup->loops->real_bytes;
    const bool down = stencil_extends(stencil, AXIS_Y) || !tiling.is_factored;
    const bool across = stencil_extends(stencil, AXIS_X) || !tiling.is_factored;
    if ((across && !line_fft_create(&spectrum->across, tiling.tile[AXIS_X], real_bytes, error)) ||
        (down && !line_fft_create(&spectrum->down, tiling.tile[AXIS_Y], real_bytes, error)) ||
        !slab_reserve(&spectrum->slab, LINE_ALIGNMENT + filter_bytes(&tiling, real_bytes), error)) {
        release_spectrum(spectrum);
        return NULL;
    }
    spectrum->stencil = stencil;
    spectrum->products = tiling.is_factored ? 1 + stencil_has_two_products(stencil) : 0;
    spectrum->columns = spectrum->slab.data + LINE_ALIGNMENT;
    spectrum->row = spectrum->columns + spectrum->products * fft_pitch(tiling.tile[AXIS_Y]) * 2 * real_bytes;
    for (int product = 0; product < spectrum->products; product++) {
        transform_factor(spectrum, setup, form, product, AXIS_X);
        transform_factor(spectrum, setup, form, product, AXIS_Y);
    }
    if (!tiling.is_factored)
        transform_stencil(spectrum, setup, form);
    return spectrum;
}

const Engine fft_engine = {prepare_spectrum, run_fft, release_spectrum, start_fft};
