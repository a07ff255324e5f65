#include "plan/tiling.h"

#include "base/memory.h"
#include "plan/cost.h"

static int64_t stencil_size(const Tiling *tiling, int axis)
{
    return tiling->tile[axis] - tiling->step[axis] + 1;
}

int64_t tile_count(const Tiling *tiling, int64_t width, int64_t height)
{
    return divide_up(width, tiling->step[AXIS_X]) * divide_up(height, tiling->step[AXIS_Y]);
}

Rect tile_area(const Tiling *tiling, Rect area, int64_t index)
{
    const int64_t columns = divide_up(area.width, tiling->step[AXIS_X]);
    const int64_t x = index % columns * tiling->step[AXIS_X], y = index / columns * tiling->step[AXIS_Y];
    return (Rect){area.x + x, area.y + y, min64(tiling->step[AXIS_X], area.width - x),
                  min64(tiling->step[AXIS_Y], area.height - y)};
}

int64_t fft_length(const Tiling *tiling, int axis)
{
    return next_fft_length(divide_up(tiling->tile[axis], axis == AXIS_X ? 2 : 1) - 1);
}

int64_t fft_columns(const Tiling *tiling)
{
    return tiling->is_factored ? divide_up(tiling->step[AXIS_X], 2) : fft_length(tiling, AXIS_X) + 1;
}

int64_t fft_pitch(int64_t length)
{
    return (divide_up(length + 1, FFT_ROW_GROUP) | 1) * FFT_ROW_GROUP;
}

int64_t line_bytes(const Tiling *tiling)
{
    const int64_t bytes = (tiling->tile[AXIS_X] + TAP_RUN + LINE_ALIGNMENT) * (int64_t)sizeof(double);
    return (divide_up(bytes, LINE_ALIGNMENT) | 1) * LINE_ALIGNMENT;
}

int64_t summed_row_bytes(const Tiling *tiling, int real_bytes)
{
    return (divide_up(tiling->tile[AXIS_X] * real_bytes, LINE_ALIGNMENT) | 1) * LINE_ALIGNMENT;
}

static int64_t flat_scratch_bytes(const Tiling *tiling)
{
    const int64_t complex_bytes = 2 * sizeof(double);
    if (tiling->method != METHOD_FFT)
        return (SCRATCH_LINES + TAP_ROWS + 1) * line_bytes(tiling);
    const int64_t rows = (product_count(tiling) * FFT_ROW_GROUP + 2) * fft_pitch(fft_length(tiling, AXIS_X));
    const int64_t columns = 2 * fft_pitch(fft_length(tiling, AXIS_Y));
    const int64_t weights =
        tiling->transforms_rows_only ? stencil_size(tiling, AXIS_Y) * 2 * LINE_ALIGNMENT : 0;
    return SCRATCH_LINES * line_bytes(tiling) + max64(rows, columns) * complex_bytes + weights;
}

/* Sums along z take a row or a column of every slice, and a table of those or of the weights. */
int64_t scratch_bytes(const Tiling *tiling)
{
    const int64_t lines = tiling->depth > 0 ? source_slices(tiling) + TAP_ROWS : 0;
    const int64_t each = tiling->sums_slices_first
                             ? line_bytes(tiling)
                             : fft_pitch(fft_length(tiling, AXIS_Y)) * 2 * (int64_t)sizeof(double);
    return flat_scratch_bytes(tiling) + lines * (each + 2L * LINE_ALIGNMENT);
}

static int64_t flat_block_bytes(const Tiling *tiling, int real_bytes)
{
    if (tiling->method != METHOD_FFT)
        return (stencil_size(tiling, AXIS_Y) + TAP_ROWS) * (line_bytes(tiling) + 2L * LINE_ALIGNMENT);
    if (tiling->transforms_rows_only)
        return (tiling->tile[AXIS_Y] + SPECTRA_AT_ONCE) * fft_pitch(fft_length(tiling, AXIS_X)) * 2 *
               real_bytes;
    if (stencil_size(tiling, AXIS_Y) == 1 && tiling->is_factored)
        return 0;
    const int64_t columns = product_count(tiling) * round_up(fft_columns(tiling), FFT_ROW_GROUP);
    return columns * fft_pitch(fft_length(tiling, AXIS_Y)) * 2 * real_bytes;
}

int64_t block_bytes(const Tiling *tiling, int real_bytes)
{
    const int64_t flat = flat_block_bytes(tiling, real_bytes);
    /* A tile is turned faster in one huge page than in many small ones. */
    if (tiling->depth == 0)
        return flat > HUGE_PAGE_BYTES / 2 ? max64(flat, HUGE_PAGE_BYTES) : flat;
    if (!tiling->sums_slices_first)
        return flat * source_slices(tiling);
    return flat + tiling->depth * tiling->tile[AXIS_Y] * summed_row_bytes(tiling, real_bytes);
}

int64_t term_bytes(const Tiling *tiling, int real_bytes)
{
    return tiling->step[AXIS_X] * tiling->step[AXIS_Y] * max64(tiling->depth, 1) * real_bytes;
}

int64_t filter_bytes(const Tiling *tiling, int real_bytes)
{
    const int64_t width = stencil_size(tiling, AXIS_X), height = stencil_size(tiling, AXIS_Y);
    if (tiling->method != METHOD_FFT) {
        const int64_t bytes_per_run = 64;
        return (tiling->method == METHOD_DIRECT ? width * divide_up(height, 4) : width + height) *
               bytes_per_run;
    }
    const int64_t row = fft_pitch(fft_length(tiling, AXIS_X)), column = fft_pitch(fft_length(tiling, AXIS_Y));
    const int64_t slices = tiling->sums_slices_first ? 1 : tiling->margin_slices + 1;
    const int64_t spectrum = tiling->transforms_rows_only ? height * row
                             : tiling->is_factored
                                 ? product_count(tiling) * (FOLDED_WEIGHT_LINES * row + column)
                                 : fft_columns(tiling) * slices * column;
    const int64_t twiddles = row;
    return (spectrum + twiddles) * 2 * real_bytes + fft_plan_bytes(row + column, real_bytes);
}
