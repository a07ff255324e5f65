#include "cpu/engines/tile_pair.h"

#include <string.h>

TilePair tile_pair(const EngineSetup *setup, const Pass *pass, const Stencil *stencil)
{
    TilePair pair = {.setup = setup, .pass = pass, .stencil = stencil};
    for (int tile = 0; tile < pass->tile_count; tile++) {
        pair.kept_columns = max64(pair.kept_columns, pass->areas[tile].width);
        pair.kept_rows = max64(pair.kept_rows, pass->areas[tile].height);
    }
    pair.filled_rows = pair.kept_rows + stencil->height - 1;
    return pair;
}

static void *tile_line(Scratch scratch, int tile)
{
    return scratch_line(scratch, SCRATCH_LINES + tile);
}

static int64_t source_rows(const TilePair *pair, int tile)
{
    return tile < pair->pass->tile_count ? pair->pass->areas[tile].height + pair->stencil->height - 1 : 0;
}

static const void *padded_row(const TilePair *pair, Scratch scratch, int tile, int64_t row, int64_t width)
{
    const Pass *pass = pair->pass;
    const int64_t real_bytes = pair->setup->loops->real_bytes, rows = source_rows(pair, tile);
    uint8_t *line = tile_line(scratch, tile);
    const int64_t filled = row < rows ? pass->areas[tile].width + pair->stencil->width - 1 : 0;
    if (filled == width)
        return pass->fill(pass->context, scratch, tile, pair->slice * rows + row, line);
    if (filled > 0)
        fill_line(pass, scratch, tile, pair->slice * rows + row, line, filled * real_bytes);
    memset(line + filled * real_bytes, 0, (size_t)((width - filled) * real_bytes));
    return line;
}

void pair_fill_row(const TilePair *pair, Scratch scratch, int64_t row, void *complex_line)
{
    const int64_t width = round_up(pair->setup->tiling->tile[AXIS_X], FFT_ROW_GROUP);
    const void *first = padded_row(pair, scratch, 0, row, width);
    pair->setup->loops->interleave(complex_line, first, padded_row(pair, scratch, 1, row, width), width);
}

bool pair_repeats_row(const TilePair *pair, int64_t row)
{
    const Pass *pass = pair->pass;
    bool repeats = pass->repeats && pair->setup->tiling->depth == 0;
    for (int tile = 0; repeats && tile < pass->tile_count; tile++) {
        const int64_t rows = source_rows(pair, tile);
        repeats = row < rows ? pass->repeats(pass->context, tile, row) : row > rows;
    }
    return repeats;
}

void pair_emit_row(const TilePair *pair, Scratch scratch, int64_t row, const void *complex_line,
                   bool is_swapped)
{
    const Pass *pass = pair->pass;
    pair->setup->loops->deinterleave(tile_line(scratch, is_swapped), tile_line(scratch, !is_swapped),
                                     complex_line, round_up(pair->kept_columns, 2L * FFT_ROW_GROUP));
    for (int tile = 0; tile < pass->tile_count; tile++)
        if (row < pass->areas[tile].height)
            pass->emit(pass->context, scratch, tile, pair->slice * pass->areas[tile].height + row,
                       tile_line(scratch, tile));
}

void put_weight(void *line, const Loops *loops, int64_t index, double weight)
{
    if (loops->real_bytes == sizeof(double))
        ((double *)line)[index] = weight;
    else
        ((float *)line)[index] = fabs(weight) < FLT_MIN ? 0 : (float)weight; /* denormals are slow */
}

static const void *fill_stencil_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    (void)scratch, (void)tile;
    const StencilRows *rows = context;
    const StencilRow weights = stencil_row(rows->stencil, rows->form, row);
    for (int64_t i = 0; i < rows->stencil->width; i++) {
        const double weight = row_weight(&weights, i);
        put_weight(line, rows->loops, i,
                   (rows->form == STENCIL_SUPPORT ? weight != 0 : weight) * rows->scale);
    }
    return line;
}

Pass pass_over_stencil(StencilRows *rows)
{
    static const Rect one_result = {.width = 1, .height = 1};
    return (Pass){.tile_count = 1, .areas = &one_result, .context = rows, .fill = fill_stencil_row};
}
