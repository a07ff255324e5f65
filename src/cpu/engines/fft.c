/* Overlap-save on FFTW. The stencil is real, so one complex transform carries two tiles, one in each part.
 * Rows are transformed and turned into columns; each column is transformed, multiplied and transformed back
 * while it is in cache; then only the rows that are kept are turned and transformed back. A factored stencil
 * filters each row at once instead, which leaves fewer columns, and skips an axis along which it does not
 * extend. */
#include "cpu/engines/engine.h"
#include "cpu/engines/factors.h"
#include "cpu/engines/line_fft.h"

#include <string.h>

typedef struct {
    const Stencil *stencil;
    LineFft across, down;
    Slab slab;
    uint8_t *columns; /* 0 to width / 2, or the one of a factored stencil */
    uint8_t *row;     /* of a factored stencil */
} Spectrum;

typedef struct {
    const Spectrum *spectrum;
    const Workplace *place;
    const Pass *pass;
    int64_t width, height;           /* of the transform */
    int64_t row_pitch, column_pitch; /* in complex samples */
    int64_t complex_bytes;
    int64_t kept_columns, kept_rows, filled_rows;
    bool is_factored;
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

/* Each multiplication has swapped the parts. */
static void emit_row(const Run *run, const Desk *desk, int64_t row, const uint8_t *line)
{
    const Pass *pass = run->pass;
    const bool swapped = !(run->is_factored && run->spectrum->across.plan && run->spectrum->down.plan);
    run->place->loops->deinterleave(desk->parts[swapped], desk->parts[!swapped], line,
                                    round_up(run->kept_columns, 2L * FFT_ROW_GROUP));
    for (int tile = 0; tile < pass->tile_count; tile++)
        if (row < pass->areas[tile].height)
            pass->emit(pass->context, desk->scratch, tile, row, desk->parts[tile]);
}

static int64_t column_count(const Run *run)
{
    return run->is_factored ? run->kept_columns : run->width;
}

static void fill_and_filter_row(const Run *run, const Desk *desk, int64_t row)
{
    const LineFft *across = &run->spectrum->across;
    fill_row(run, desk, row, row_at(run, desk, row));
    if (!across->plan)
        return;
    line_fft_run(across, desk->line, row_at(run, desk, row));
    run->place->loops->multiply(desk->line, run->spectrum->row, run->width, false);
    line_fft_run(across, row_at(run, desk, row), desk->line);
}

static void transform_rows(void *context, Worker *worker, int64_t group)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    for (int64_t row = group * FFT_ROW_GROUP; row < (group + 1) * FFT_ROW_GROUP; row++) {
        if (run->is_factored) {
            fill_and_filter_row(run, &desk, row);
        } else {
            fill_row(run, &desk, row, desk.line);
            line_fft_run(&run->spectrum->across, row_at(run, &desk, row), desk.line);
        }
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

static void filter_column(const Run *run, const Desk *desk, int64_t x, int64_t next_x, bool mirrored)
{
    const int64_t spectrum_x = run->is_factored ? 0 : mirrored ? run->width - x : x;
    const uint8_t *spectrum = column_at(run, run->spectrum->columns, spectrum_x, 0);
    const uint8_t *next_spectrum = column_at(run, run->spectrum->columns, spectrum_x + !run->is_factored, 0);
    const uint8_t *next = column_at(run, run->place->block, next_x, 0);
    prefetch_part(run, next, 0, 2);
    prefetch_part(run, next_spectrum, 2 * mirrored, 4);
    transform_column(run, x, desk->line);
    run->place->loops->multiply(desk->line, spectrum, run->height, mirrored);
    prefetch_part(run, next, 1, 2);
    prefetch_part(run, next_spectrum, 2 * mirrored + 1, 4);
    line_fft_run(&run->spectrum->down, column_at(run, run->place->block, x, 0), desk->line);
}

/* Unless the stencil is factored, columns x and width - x share a column of the spectrum. */
static int64_t unmirrored_columns(const Run *run)
{
    return run->is_factored ? run->kept_columns : run->width / 2 + 1;
}

static void filter_columns(void *context, Worker *worker, int64_t group)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    const int64_t end = min64((group + 1) * FFT_ROW_GROUP, unmirrored_columns(run));
    for (int64_t x = group * FFT_ROW_GROUP; x < end; x++) {
        const bool has_mirror = !run->is_factored && x > 0 && 2 * x < run->width;
        filter_column(run, &desk, x, has_mirror ? run->width - x : x + 1, false);
        if (has_mirror)
            filter_column(run, &desk, run->width - x, x + 1, true);
    }
}

static void restore_rows(void *context, Worker *worker, int64_t group)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    run->place->loops->columns_to_rows(desk.rows, run->row_pitch,
                                       column_at(run, run->place->block, 0, group * FFT_ROW_GROUP),
                                       run->column_pitch, column_count(run));
    for (int64_t row = group * FFT_ROW_GROUP; row < min64((group + 1) * FFT_ROW_GROUP, run->kept_rows);
         row++) {
        if (!run->is_factored)
            line_fft_run(&run->spectrum->across, desk.line, row_at(run, &desk, row));
        emit_row(run, &desk, row, run->is_factored ? row_at(run, &desk, row) : desk.line);
    }
}

/* The whole job, for a stencil of one row. */
static void filter_row(void *context, Worker *worker, int64_t row)
{
    const Run *run = context;
    const Desk desk = desk_of(run, worker);
    fill_and_filter_row(run, &desk, row);
    emit_row(run, &desk, row, row_at(run, &desk, row));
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
               .complex_bytes = 2L * place->loops->real_bytes,
               .is_factored = place->tiling->is_factored};
    for (int n = 0; n < pass->tile_count; n++) {
        run.kept_columns = max64(run.kept_columns, pass->areas[n].width);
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
    for_each_part(place, divide_up(unmirrored_columns(&run), FFT_ROW_GROUP), filter_columns, &run);
    for_each_part(place, divide_up(run.kept_rows, FFT_ROW_GROUP), restore_rows, &run);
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
    for (int64_t i = 0; i < rows->stencil->width; i++)
        put_weight(line, rows->loops, i, stencil_at(rows->stencil, rows->form, i, row) * rows->scale);
}

/* The first sample is repeated after the last, where a mirrored multiplication starts. */
static void keep_column(void *context, Worker *worker, int64_t x)
{
    (void)worker;
    const Run *run = context;
    uint8_t *columns = run->spectrum->columns;
    transform_column(run, x, column_at(run, columns, x, 0));
    memcpy(column_at(run, columns, x, run->height), column_at(run, columns, x, 0),
           (size_t)run->complex_bytes);
}

/* The stencil is transformed as if it were the source of a tile with one result. */
static void transform_stencil(const Spectrum *spectrum, const Workplace *place, StencilForm form)
{
    const int64_t *tile = place->tiling->tile;
    StencilRows rows = {spectrum->stencil, form, place->loops, 1 / (double)(tile[AXIS_X] * tile[AXIS_Y])};
    const Pass pass = {1, &(Rect){.width = 1, .height = 1}, &rows, fill_stencil_row, NULL, false};
    Run run = begin_run(spectrum, place, &pass);
    start_fft(spectrum, place, &pass);
    for_each_part(place, unmirrored_columns(&run), keep_column, &run);
}

static void transform_factor(const Spectrum *spectrum, const Workplace *place, StencilForm form, int axis)
{
    const Stencil *stencil = spectrum->stencil;
    if (!stencil_extends(stencil, axis))
        return;
    const Factor factor = stencil_factor(stencil, form, axis);
    const int64_t length = place->tiling->tile[axis],
                  taps = axis == AXIS_X ? stencil->width : stencil->height;
    void *line = scratch_line(scratch_of(place->worker, place->tiling), SCRATCH_LINES + 2);
    place->loops->fill(line, 2 * length, 0);
    for (int64_t i = 0; i < taps; i++)
        put_weight(line, place->loops, 2 * i, factor_at(&factor, i) / (double)length);
    if (axis == AXIS_X)
        line_fft_run(&spectrum->across, spectrum->row, line);
    else
        line_fft_run(&spectrum->down, spectrum->columns, line);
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
    const bool down = stencil_extends(stencil, AXIS_Y), across = stencil_extends(stencil, AXIS_X);
    if ((across && !line_fft_create(&spectrum->across, tile[AXIS_X], real_bytes, error)) ||
        (down && !line_fft_create(&spectrum->down, tile[AXIS_Y], real_bytes, error)) ||
        !slab_reserve(&spectrum->slab, LINE_ALIGNMENT + filter_bytes(place->tiling, real_bytes), error)) {
        release_spectrum(spectrum);
        return NULL;
    }
    spectrum->stencil = stencil;
    spectrum->columns = spectrum->slab.data + LINE_ALIGNMENT;
    if (place->tiling->is_factored) {
        spectrum->row = spectrum->columns + fft_pitch(tile[AXIS_Y]) * 2 * real_bytes;
        transform_factor(spectrum, place, form, AXIS_X);
        transform_factor(spectrum, place, form, AXIS_Y);
    } else {
        transform_stencil(spectrum, place, form);
    }
    return spectrum;
}

const Engine fft_engine = {prepare_spectrum, run_fft, release_spectrum, start_fft};
