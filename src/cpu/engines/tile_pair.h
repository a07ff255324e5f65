/* A stencil is real, so one complex transform carries two tiles, one in each part. */
#pragma once

#include "cpu/engines/engine.h"

typedef struct {
    const EngineSetup *setup;
    const Pass *pass;
    const Stencil *stencil;
    int64_t kept_columns, kept_rows, filled_rows; /* of the larger tile */
    int64_t slice;
} TilePair;

TilePair tile_pair(const EngineSetup *setup, const Pass *pass, const Stencil *stencil);

/* Where an engine's own scratch starts. */
static inline uint8_t *after_pair_scratch(Scratch scratch)
{
    return scratch_line(scratch, SCRATCH_LINES + 2);
}

/* One source row of both tiles, padded with zeros. */
void pair_fill_row(const TilePair *pair, Scratch scratch, int64_t row, void *complex_line);

/* Whether that row is sure to be the same as the one before. */
bool pair_repeats_row(const TilePair *pair, int64_t row);

/* `is_swapped`: the first tile is in the imaginary parts. */
void pair_emit_row(const TilePair *pair, Scratch scratch, int64_t row, const void *complex_line,
                   bool is_swapped);

typedef struct {
    const Stencil *stencil;
    StencilForm form;
    const Loops *loops;
    double scale; /* which FFTW's transforms leave out */
} StencilRows;

/* A stencil is transformed as if it were the source of a tile with one result. */
Pass pass_over_stencil(StencilRows *rows);

void put_weight(void *line, const Loops *loops, int64_t index, double weight);
