/* Overlap-save on FFTW. The stencil is real, so one complex transform carries two tiles, one in each part.
 * Rows are transformed and turned into columns; each column is transformed, multiplied and transformed back
 * while it is in cache; then only the rows that are kept are turned and transformed back. An axis along
 * which the stencil is one sample long is not transformed. */
#include "cpu/engines/engine.h"
#include "cpu/engines/line_fft.h"

#include <string.h>

typedef struct {
    const Stencil *stencil;
    LineFft across, down;
    Slab slab;
    uint8_t *lines; /* columns 0 to width / 2, or the only line that a one-dimensional stencil has */
} Spectrum;

typedef struct {
    const Spectrum *spectrum;
    const Workplace *place;
    const Pass *pass;
    int64_t width, height;           /* of the transform */
    int64_t row_pitch, column_pitch; /* in complex samples */
    int64_t complex_bytes;
    int64_t filled_columns, filled_rows, kept_rows;
} Run;

/* A worker's lines. */
typedef struct {
    Scratch scratch;
    uint8_t *parts[2];
    uint8_t *line, *rows;
} Desk;

static Desk desk_of(const Run *run, const Worker *worker)
{
    const Scratch scratch = scratch_of(worker, run->place->tiling);
    uint8_t *line = scratch_line(scratch, SCRATCH_LINES + 2);
    return (Desk){scratch,
                  {scratch_line(scratch, SCRATCH_LINES), scratch_line(scratch, SCRATCH_LINES + 1)},
                  line,
                  line + run->row_pitch * run->complex_bytes};
}

static uint8_t *row_at(const Run *run, const Desk *desk, int64_t row)
{
    return desk->rows + row % FFT_ROW_GROUP * run->row_pitch * run->complex_bytes;
}

static uint8_t *column_at(const Run *run, uint8_t *columns, int64_t x, int64_t y)
{
    return columns + (x * run->column_pitch + y) * run->complex_bytes;
}

/* One row of both tiles, padded with zeros. */
static void fill_row(const Run *run, const Desk *desk, int64_t row, uint8_t *line)
{
    const Pass *pass = run->pass;
    const Stencil *stencil = run->spectrum->stencil;
    const int64_t real_bytes = run->complex_bytes / 2, width = round_up(run->width, FFT_ROW_GROUP);
    for (int tile = 0; tile < 2; tile++) {
        const bool has_row = tile < pass->tile_count && row < pass->areas[tile].height + stencil->height - 1;
        const int64_t filled = has_row ? pass->areas[tile].width + stencil->width - 1 : 0;
        if (has_row)
            pass->fill(pass->context, desk->scratch, tile, row, desk->parts[tile]);
        memset(desk->parts[tile] + filled * real_bytes, 0, (size_t)((width - filled) * real_bytes));
    }
    run->place->loops->interleave(line, desk->parts[0], desk->parts[1], width);
}

/* The multiplication has swapped the parts. */
static void emit_row(const Run *run, const Desk *desk, int64_t row, const uint8_t *line)
{
    const Pass *pass = run->pass;
    const int64_t kept = run->filled_columns - run->spectrum->stencil->width + 1;
    run->place->loops->deinterleave(desk->parts[1], desk->parts[0], line, round_up(kept, 2L * FFT_ROW_GROUP));
    for (int tile = 0; tile < pass->tile_count; tile++)
        if (row < pass->areas[tile].height)
            pass->emit(pass->context, desk->scratch, tile, row, desk->parts[tile]);
}

static int64_t column_count(const Run *run)
{
    return run->spectrum->across.plan ? run->width : run->filled_columns;
}

static void transform_rows(void *context, Worker *worker, int64_t group)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    const LineFft *across = &run->spectrum->across;
    for (int64_t row = group * FFT_ROW_GROUP; row < (group + 1) * FFT_ROW_GROUP; row++) {
        fill_row(run, &desk, row, across->plan ? desk.line : row_at(run, &desk, row));
        if (across->plan)
            line_fft_run(across, row_at(run, &desk, row), desk.line);
    }
    run->place->loops->rows_to_columns(column_at(run, run->place->block, 0, group * FFT_ROW_GROUP),
                                       run->column_pitch, desk.rows, run->row_pitch, column_count(run));
}

static void transform_column(const Run *run, int64_t x, uint8_t *transformed)
{
    const int64_t empty_rows = run->height - run->filled_rows;
    memset(column_at(run, run->place->block, x, run->filled_rows), 0,
           (size_t)(empty_rows * run->complex_bytes));
    line_fft_run(&run->spectrum->down, transformed, column_at(run, run->place->block, x, 0));
}

/* FFTW strides through a column, which the processor does not see coming. Asking in parts leaves it time. */
static void prefetch_part(const Run *run, const uint8_t *column, int part, int parts)
{
    const int64_t lines = run->height * run->complex_bytes / LINE_ALIGNMENT;
    for (int64_t line = lines * part / parts; line < lines * (part + 1) / parts; line++)
        __builtin_prefetch(column + line * LINE_ALIGNMENT, 0, 2);
}

static void filter_column(const Run *run, const Desk *desk, int64_t x, int64_t next_x, int64_t spectrum_x)
{
    const bool mirrored = run->spectrum->across.plan && x != spectrum_x;
    const uint8_t *next = column_at(run, run->place->block, next_x, 0);
    const uint8_t *next_spectrum = column_at(run, run->spectrum->lines, spectrum_x + 1, 0);
    prefetch_part(run, next, 0, 2);
    prefetch_part(run, next_spectrum, 2 * mirrored, 4);
    transform_column(run, x, desk->line);
    run->place->loops->multiply(desk->line, column_at(run, run->spectrum->lines, spectrum_x, 0), run->height,
                                mirrored);
    prefetch_part(run, next, 1, 2);
    prefetch_part(run, next_spectrum, 2 * mirrored + 1, 4);
    line_fft_run(&run->spectrum->down, column_at(run, run->place->block, x, 0), desk->line);
}

static int64_t spectrum_columns(const Run *run)
{
    return run->spectrum->across.plan ? run->width / 2 + 1 : run->filled_columns;
}

/* Columns x and width - x share a column of the spectrum. */
static void filter_columns(void *context, Worker *worker, int64_t group)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    const bool two_dimensional = run->spectrum->across.plan;
    for (int64_t x = group * FFT_ROW_GROUP; x < min64((group + 1) * FFT_ROW_GROUP, spectrum_columns(run));
         x++) {
        const bool has_mirror = two_dimensional && x > 0 && 2 * x < run->width;
        filter_column(run, &desk, x, has_mirror ? run->width - x : x + 1, two_dimensional ? x : 0);
        if (has_mirror)
            filter_column(run, &desk, run->width - x, x + 1, x);
    }
}

static void restore_rows(void *context, Worker *worker, int64_t group)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    const LineFft *across = &run->spectrum->across;
    run->place->loops->columns_to_rows(desk.rows, run->row_pitch,
                                       column_at(run, run->place->block, 0, group * FFT_ROW_GROUP),
                                       run->column_pitch, column_count(run));
    for (int64_t row = group * FFT_ROW_GROUP; row < min64((group + 1) * FFT_ROW_GROUP, run->kept_rows);
         row++) {
        if (across->plan)
            line_fft_run(across, desk.line, row_at(run, &desk, row));
        emit_row(run, &desk, row, across->plan ? desk.line : row_at(run, &desk, row));
    }
}

/* The whole job, for a stencil of one row. */
static void filter_row(void *context, Worker *worker, int64_t row)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    fill_row(run, &desk, row, desk.line);
    line_fft_run(&run->spectrum->across, desk.rows, desk.line);
    run->place->loops->multiply(desk.rows, run->spectrum->lines, run->width, false);
    line_fft_run(&run->spectrum->across, desk.line, desk.rows);
    emit_row(run, &desk, row, desk.line);
}

static Run begin_run(const Spectrum *spectrum, const Workplace *place, const Pass *pass)
{
    const int64_t *tile = place->tiling->tile;
    Run run = {spectrum,
               place,
               pass,
               tile[AXIS_X],
               tile[AXIS_Y],
               fft_pitch(tile[AXIS_X]),
               fft_pitch(tile[AXIS_Y]),
               .complex_bytes = 2L * place->loops->real_bytes};
    for (int n = 0; n < pass->tile_count; n++) {
        run.filled_columns = max64(run.filled_columns, pass->areas[n].width + spectrum->stencil->width - 1);
        run.kept_rows = max64(run.kept_rows, pass->areas[n].height);
    }
    run.filled_rows = run.kept_rows + spectrum->stencil->height - 1;
    return run;
}

static void start_fft(const void *prepared, const Workplace *place, const Pass *pass)
{
    Run run = begin_run(prepared, place, pass);
    for_each_part(place, divide_up(run.filled_rows, FFT_ROW_GROUP), transform_rows, &run);
}

static void run_fft(const void *prepared, const Workplace *place, const Pass *pass)
{
    const Spectrum *spectrum = prepared;
    Run run = begin_run(spectrum, place, pass);
    if (!spectrum->down.plan) {
        for_each_part(place, run.kept_rows, filter_row, &run);
        return;
    }
    if (!pass->has_head_start)
        start_fft(prepared, place, pass);
    for_each_part(place, divide_up(spectrum_columns(&run), FFT_ROW_GROUP), filter_columns, &run);
    for_each_part(place, divide_up(run.kept_rows, FFT_ROW_GROUP), restore_rows, &run);
}

typedef struct {
    const Stencil *stencil;
    StencilForm form;
    SampleType real_type;
    double scale; /* which FFTW's transforms leave out */
} StencilRows;

static void fill_stencil_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    (void)scratch, (void)tile;
    const StencilRows *rows = context;
    for (int64_t i = 0; i < rows->stencil->width; i++) {
        const double weight = stencil_at(rows->stencil, rows->form, i, row) * rows->scale;
        const bool slows_floats = rows->real_type == SAMPLE_F32 && fabs(weight) < FLT_MIN;
        sample_put(line, rows->real_type, i, slows_floats ? 0 : weight);
    }
}

/* The first sample is repeated after the last, where a mirrored multiplication starts. */
static void keep_column(void *context, Worker *worker, int64_t x)
{
    (void)worker;
    const Run *run = context;
    uint8_t *lines = run->spectrum->lines;
    transform_column(run, x, column_at(run, lines, x, 0));
    memcpy(column_at(run, lines, x, run->height), column_at(run, lines, x, 0), (size_t)run->complex_bytes);
}

/* The stencil is transformed as if it were the source of a tile with one result. */
static void transform_stencil(const Spectrum *spectrum, const Workplace *place, StencilForm form)
{
    const int64_t *tile = place->tiling->tile;
    const int64_t samples =
        (spectrum->across.plan ? tile[AXIS_X] : 1) * (spectrum->down.plan ? tile[AXIS_Y] : 1);
    const SampleType real_type = place->loops->real_bytes == sizeof(float) ? SAMPLE_F32 : SAMPLE_F64;
    StencilRows rows = {spectrum->stencil, form, real_type, 1 / (double)samples};
    const Pass pass = {1, &(Rect){.width = 1, .height = 1}, &rows, fill_stencil_row, NULL, false};
    Run run = begin_run(spectrum, place, &pass);
    if (!spectrum->down.plan) {
        const Desk desk = desk_of(&run, place->worker);
        fill_row(&run, &desk, 0, desk.line);
        line_fft_run(&spectrum->across, spectrum->lines, desk.line);
        return;
    }
    start_fft(spectrum, place, &pass);
    for_each_part(place, spectrum_columns(&run), keep_column, &run);
}

static void release_spectrum(void *prepared)
{
    Spectrum *spectrum = prepared;
    line_fft_destroy(&spectrum->across);
    line_fft_destroy(&spectrum->down);
    slab_free(&spectrum->slab);
    free(spectrum);
}

static void *prepare_spectrum(const Workplace *place, const Stencil *stencil, StencilForm form, Error *error)
{
    Spectrum *spectrum = ALLOCATE(Spectrum, 1, error);
    if (!spectrum)
        return NULL;
    const int64_t *tile = place->tiling->tile;
    const int real_bytes = place->loops->real_bytes;
    const bool down = stencil->height > 1, across = stencil->width > 1 || !down;
    if ((across && !line_fft_create(&spectrum->across, tile[AXIS_X], real_bytes, error)) ||
        (down && !line_fft_create(&spectrum->down, tile[AXIS_Y], real_bytes, error)) ||
        !slab_reserve(&spectrum->slab, LINE_ALIGNMENT + filter_bytes(place->tiling, real_bytes), error)) {
        release_spectrum(spectrum);
        return NULL;
    }
    spectrum->stencil = stencil;
    spectrum->lines = spectrum->slab.data + LINE_ALIGNMENT;
    transform_stencil(spectrum, place, form);
    return spectrum;
}

const Engine fft_engine = {prepare_spectrum, run_fft, release_spectrum, start_fft};
