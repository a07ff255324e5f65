/* A stencil is transformed as if it were the source of a tile with one result. */
#pragma once

#include "cpu/engines/engine.h"

typedef struct {
    const Stencil *stencil;
    StencilForm form;
    const Loops *loops;
    double scale; /* which the transforms leave out */
} StencilRows;

static inline const void *fill_stencil_row(void *context, Scratch scratch, int64_t row, void *line)
{
    (void)scratch;
    const StencilRows *rows = context;
    const StencilRow weights = stencil_row(rows->stencil, rows->form, row);
    for (int64_t i = 0; i < rows->stencil->width; i++) {
        const double weight = row_weight(&weights, i);
        put_real(line, rows->loops, i, (rows->form == STENCIL_SUPPORT ? weight != 0 : weight) * rows->scale);
    }
    return line;
}

static inline Pass pass_over_stencil(StencilRows *rows)
{
    return (Pass){.width = 1, .height = 1, .context = rows, .fill = fill_stencil_row};
}
