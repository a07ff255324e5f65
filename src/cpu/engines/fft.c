/* Overlap-save on FFTW. The stencil is real, so one complex transform carries two tiles, one in each part.
 * Rows are transformed and turned into columns; each column is transformed, multiplied and transformed back
 * while it is in cache; then only the rows that are kept are turned and transformed back. A factored stencil
 * filters each row at once instead, which leaves fewer columns, and skips an axis along which it does not
 * extend. Two products share the first transform of the rows and the last of the columns. With depth, the
 * transformed columns of all slices are summed along z, which needs no third transform and suits stacks of
 * any thickness. */
#include "cpu/engines/engine.h"
#include "cpu/engines/factors.h"
#include "cpu/engines/line_fft.h"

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
    const EngineSetup *setup;
    const Pass *pass;
    int64_t width, height;           /* of the transform */
    int64_t row_pitch, column_pitch; /* in complex samples */
    int64_t complex_bytes;
    int64_t kept_columns, kept_rows, filled_rows;
    bool is_factored;
    int64_t slice;
    uint8_t *block; /* that slice's */
} TileFft;

/* A worker's lines. */
typedef struct {
    Scratch scratch;
    uint8_t *parts[2];
    uint8_t *line, *rows;
} Lines;

static Lines lines_of(const TileFft *fft, const Worker *worker)
{
    const Scratch scratch = scratch_of(worker, fft->setup->tiling);
    uint8_t *line = scratch_line(scratch, SCRATCH_LINES + 2);
    return (Lines){scratch,
                   {scratch_line(scratch, SCRATCH_LINES), scratch_line(scratch, SCRATCH_LINES + 1)},
                   line,
                   line + fft->row_pitch * fft->complex_bytes};
}

static uint8_t *row_at(const TileFft *fft, const Lines *lines, int64_t row)
{
    return lines->rows + row % FFT_ROW_GROUP * fft->row_pitch * fft->complex_bytes;
}

static uint8_t *column_at(const TileFft *fft, uint8_t *columns, int64_t x, int64_t y)
{
    return columns + (x * fft->column_pitch + y) * fft->complex_bytes;
}

/* One row of both tiles, padded with zeros. */
static void fill_row(const TileFft *fft, const Lines *lines, int64_t row, uint8_t *line)
{
    const Pass *pass = fft->pass;
    const Stencil *stencil = fft->spectrum->stencil;
    const int64_t real_bytes = fft->complex_bytes / 2, width = round_up(fft->width, FFT_ROW_GROUP);
    for (int tile = 0; tile < 2; tile++) {
        const int64_t rows = tile < pass->tile_count ? pass->areas[tile].height + stencil->height - 1 : 0;
        const bool has_row = row < rows;
        const int64_t filled = has_row ? pass->areas[tile].width + stencil->width - 1 : 0;
        if (has_row)
            pass->fill(pass->context, lines->scratch, tile, fft->slice * rows + row, lines->parts[tile]);
        memset(lines->parts[tile] + filled * real_bytes, 0, (size_t)((width - filled) * real_bytes));
    }
    fft->setup->loops->interleave(line, lines->parts[0], lines->parts[1], width);
}

/* Each multiplication has swapped the parts. */
static void emit_row(const TileFft *fft, const Lines *lines, int64_t row, const uint8_t *line)
{
    const Pass *pass = fft->pass;
    const bool swapped = !(fft->is_factored && fft->spectrum->across.plan && fft->spectrum->down.plan);
    fft->setup->loops->deinterleave(lines->parts[swapped], lines->parts[!swapped], line,
                                    round_up(fft->kept_columns, 2L * FFT_ROW_GROUP));
    for (int tile = 0; tile < pass->tile_count; tile++)
        if (row < pass->areas[tile].height)
            pass->emit(pass->context, lines->scratch, tile, fft->slice * pass->areas[tile].height + row,
                       lines->parts[tile]);
}

static int64_t column_count(const TileFft *fft)
{
    return fft->is_factored ? fft->kept_columns : fft->width;
}

/* A second product's rows follow the first's in the scratch, and its columns those in the block. */
static int64_t second_columns(const TileFft *fft)
{
    return round_up(fft->kept_columns, FFT_ROW_GROUP);
}

static uint8_t *second_row(const TileFft *fft, uint8_t *row)
{
    return row + FFT_ROW_GROUP * fft->row_pitch * fft->complex_bytes;
}

static void fill_and_filter_row(const TileFft *fft, const Lines *lines, int64_t row)
{
    const LineFft *across = &fft->spectrum->across;
    const Loops *loops = fft->setup->loops;
    uint8_t *own = row_at(fft, lines, row);
    fill_row(fft, lines, row, own);
    if (!across->plan)
        return;
    line_fft_run(across, lines->line, own);
    if (fft->spectrum->products == 2) {
        memcpy(own, lines->line, (size_t)(fft->width * fft->complex_bytes));
        loops->multiply(own, fft->spectrum->row + fft->row_pitch * fft->complex_bytes, fft->width, false);
        line_fft_run(across, second_row(fft, own), own);
    }
    loops->multiply(lines->line, fft->spectrum->row, fft->width, false);
    line_fft_run(across, own, lines->line);
}

static bool repeats_row(const TileFft *fft, int64_t row)
{
    const Pass *pass = fft->pass;
    bool repeats = pass->repeats && row % FFT_ROW_GROUP > 0 && fft->setup->tiling->depth == 0;
    for (int tile = 0; repeats && tile < pass->tile_count; tile++) {
        const int64_t rows = pass->areas[tile].height + fft->spectrum->stencil->height - 1;
        repeats = row < rows ? pass->repeats(pass->context, tile, row) : row > rows;
    }
    return repeats;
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
        if (repeats_row(fft, row)) {
            copy_row(fft, row_at(fft, &lines, row), row_at(fft, &lines, row - 1));
        } else if (fft->is_factored) {
            fill_and_filter_row(fft, &lines, row);
        } else {
            fill_row(fft, &lines, row, lines.line);
            line_fft_run(&fft->spectrum->across, row_at(fft, &lines, row), lines.line);
        }
    }
    fft->setup->loops->rows_to_columns(column_at(fft, fft->block, 0, group * FFT_ROW_GROUP),
                                       fft->column_pitch, lines.rows, fft->row_pitch, column_count(fft));
    if (fft->spectrum->products == 2)
        fft->setup->loops->rows_to_columns(
            column_at(fft, fft->block, second_columns(fft), group * FFT_ROW_GROUP), fft->column_pitch,
            second_row(fft, lines.rows), fft->row_pitch, column_count(fft));
}

static void transform_column(const TileFft *fft, int64_t x, uint8_t *transformed)
{
    const int64_t empty_rows = fft->height - fft->filled_rows;
    memset(column_at(fft, fft->block, x, fft->filled_rows), 0, (size_t)(empty_rows * fft->complex_bytes));
    line_fft_run(&fft->spectrum->down, transformed, column_at(fft, fft->block, x, 0));
}

/* FFTW strides through a column, which the processor does not see coming. Asking in parts leaves it time. */
static void prefetch_part(const TileFft *fft, const uint8_t *column, int part, int parts)
{
    const int64_t lines = fft->height * fft->complex_bytes / LINE_ALIGNMENT;
    for (int64_t line = lines * part / parts; line < lines * (part + 1) / parts; line++)
        __builtin_prefetch(column + line * LINE_ALIGNMENT, 0, 2);
}

static void add_second_product(const TileFft *fft, const Lines *lines, int64_t x)
{
    uint8_t *second = column_at(fft, lines->line, 1, 0);
    transform_column(fft, second_columns(fft) + x, second);
    prefetch_part(fft, column_at(fft, fft->block, second_columns(fft) + x + 1, 0), 0, 1);
    fft->setup->loops->multiply(second, column_at(fft, fft->spectrum->columns, 1, 0), fft->height, false);
    fft->setup->loops->add(lines->line, second, 2 * fft->height);
}

static void filter_column(const TileFft *fft, const Lines *lines, int64_t x, int64_t next_x, bool mirrored)
{
    const int64_t spectrum_x = fft->is_factored ? 0 : mirrored ? fft->width - x : x;
    const uint8_t *spectrum = column_at(fft, fft->spectrum->columns, spectrum_x, 0);
    const uint8_t *next_spectrum = column_at(fft, fft->spectrum->columns, spectrum_x + !fft->is_factored, 0);
    const uint8_t *next = column_at(fft, fft->block, next_x, 0);
    prefetch_part(fft, next, 0, 2);
    prefetch_part(fft, next_spectrum, 2 * mirrored, 4);
    transform_column(fft, x, lines->line);
    fft->setup->loops->multiply(lines->line, spectrum, fft->height, mirrored);
    if (fft->spectrum->products == 2)
        add_second_product(fft, lines, x);
    prefetch_part(fft, next, 1, 2);
    prefetch_part(fft, next_spectrum, 2 * mirrored + 1, 4);
    line_fft_run(&fft->spectrum->down, column_at(fft, fft->block, x, 0), lines->line);
}

/* Unless the stencil is factored, columns x and width - x share a column of the spectrum. */
static int64_t unmirrored_columns(const TileFft *fft)
{
    return fft->is_factored ? fft->kept_columns : fft->width / 2 + 1;
}

static TileFft in_slice(const TileFft *fft, int64_t slice)
{
    TileFft moved = *fft;
    moved.slice = slice;
    moved.block = column_at(fft, fft->setup->block, slice * round_up(fft->width, FFT_ROW_GROUP), 0);
    return moved;
}

/* The worker's scratch holds the column of every slice while they are summed. */
static void filter_column_in_depth(const TileFft *fft, const Lines *lines, int64_t x, bool mirrored)
{
    const Pass *pass = fft->pass;
    const int64_t taps = fft->spectrum->stencil->depth, slices = pass->depth + taps - 1;
    uint8_t *spectra = column_at(fft, fft->spectrum->columns, (mirrored ? fft->width - x : x) * taps, 0);
    for (int64_t z = 0; z < slices + SLICES_AT_ONCE; z++) {
        const TileFft slice = in_slice(fft, z), next = in_slice(fft, z + 1);
        if (pass_has_slice(pass, z + 1))
            prefetch_part(fft, column_at(fft, next.block, x, 0), 0, 1);
        if (z < taps)
            prefetch_part(fft, column_at(fft, spectra, z, 0), 0, 1);
        if (pass_has_slice(pass, z))
            transform_column(&slice, x, column_at(fft, lines->line, z, 0));
        else if (z > pass->first_slice - SLICES_AT_ONCE && z < pass->end_slice + SLICES_AT_ONCE)
            memset(column_at(fft, lines->line, z, 0), 0, (size_t)(fft->column_pitch * fft->complex_bytes));
    }
    fft->setup->loops->sum_spectra(&(SpectraSum){
        lines->line, spectra, column_at(fft, lines->line, slices + SLICES_AT_ONCE, 0), fft->height,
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
    fft->setup->loops->columns_to_rows(lines.rows, fft->row_pitch,
                                       column_at(fft, fft->block, 0, group * FFT_ROW_GROUP),
                                       fft->column_pitch, column_count(fft));
    for (int64_t row = group * FFT_ROW_GROUP; row < min64((group + 1) * FFT_ROW_GROUP, fft->kept_rows);
         row++) {
        if (!fft->is_factored)
            line_fft_run(&fft->spectrum->across, lines.line, row_at(fft, &lines, row));
        emit_row(fft, &lines, row, fft->is_factored ? row_at(fft, &lines, row) : lines.line);
    }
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
    for (int64_t group = 0; group < divide_up(slice.kept_rows, FFT_ROW_GROUP); group++)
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
    TileFft fft = {spectrum,
                   setup,
                   pass,
                   tile[AXIS_X],
                   tile[AXIS_Y],
                   fft_pitch(tile[AXIS_X]),
                   fft_pitch(tile[AXIS_Y]),
                   .complex_bytes = 2L * setup->loops->real_bytes,
                   .is_factored = spectrum->products > 0,
                   .block = setup->block};
    for (int n = 0; n < pass->tile_count; n++) {
        fft.kept_columns = max64(fft.kept_columns, pass->areas[n].width);
        fft.kept_rows = max64(fft.kept_rows, pass->areas[n].height);
    }
    fft.filled_rows = fft.kept_rows + spectrum->stencil->height - 1;
    return fft;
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
        for_each_part(setup, unmirrored_columns(&fft), filter_columns_in_depth, &fft);
        for_each_part(setup, pass->depth, restore_slice, &fft);
        return;
    }
    if (!spectrum->down.plan) {
        for_each_part(setup, fft.kept_rows, filter_row, &fft);
        return;
    }
    if (!pass->has_head_start)
        start_fft(prepared, setup, pass);
    for_each_part(setup, divide_up(unmirrored_columns(&fft), FFT_ROW_GROUP), filter_columns, &fft);
    for_each_part(setup, divide_up(fft.kept_rows, FFT_ROW_GROUP), restore_rows, &fft);
}

static void put_weight(void *line, const Loops *loops, int64_t index, double weight)
{
    if (loops->real_bytes == sizeof(double))
        ((double *)line)[index] = weight;
    else
        ((float *)line)[index] = fabs(weight) < FLT_MIN ? 0 : (float)weight; /* denormals are slow */
}

typedef struct {
    const Stencil *stencil;
    StencilForm form;
    const Loops *loops;
    double scale; /* which FFTW's transforms leave out */
} StencilRows;

static void fill_stencil_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    (void)scratch, (void)tile;
    const StencilRows *rows = context;
    const StencilRow weights = stencil_row(rows->stencil, rows->form, row);
    for (int64_t i = 0; i < rows->stencil->width; i++) {
        const double weight = row_weight(&weights, i);
        put_weight(line, rows->loops, i,
                   (rows->form == STENCIL_SUPPORT ? weight != 0 : weight) * rows->scale);
    }
}

/* The first sample is repeated after the last, where a mirrored multiplication starts. */
static void keep_column(void *context, Worker *worker, int64_t x)
{
    (void)worker;
    const TileFft *fft = context;
    const int64_t slices = fft->setup->tiling->margin_slices + 1;
    uint8_t *column = column_at(fft, fft->spectrum->columns, x * slices + fft->slice, 0);
    transform_column(fft, x, column);
    memcpy(column_at(fft, column, 0, fft->height), column, (size_t)fft->complex_bytes);
}

/* The stencil is transformed as if it were the source of a tile with one result. */
static void transform_stencil(const Spectrum *spectrum, const EngineSetup *setup, StencilForm form)
{
    const int64_t *tile = setup->tiling->tile;
    StencilRows rows = {spectrum->stencil, form, setup->loops, 1 / (double)(tile[AXIS_X] * tile[AXIS_Y])};
    const Pass pass = {.tile_count = 1,
                       .areas = &(Rect){.width = 1, .height = 1},
                       .context = &rows,
                       .fill = fill_stencil_row};
    TileFft fft = begin_fft(spectrum, setup, &pass);
    for (; fft.slice <= setup->tiling->margin_slices; fft.slice++) {
        for_each_part(setup, divide_up(fft.filled_rows, FFT_ROW_GROUP), transform_rows, &fft);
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
    void *line = scratch_line(scratch_of(setup->worker, setup->tiling), SCRATCH_LINES + 2);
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
