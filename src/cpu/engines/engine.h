/* The ways to do one job: the valid part of the convolution of a tile with a stencil. They know
 * nothing of sample types, edges or holes. */
#pragma once

#include "base/pool.h"
#include "cpu/loops/loops.h"
#include "plan/tiling.h"

#include <string.h>

/* Where an engine works. */
typedef struct {
    const Tiling *tiling;
    const Loops *loops;
    Worker *worker; /* with scratch_bytes() of scratch */
    uint8_t *block; /* block_bytes() */
} EngineSetup;

/* One run over a tile, line by line. The callbacks may come on several workers at once, and have
 * the first SCRATCH_LINES of their scratch to themselves. */
typedef struct {
    int64_t width, height; /* of the results */
    void *context;
    /* Returns the tile's source row, margins included: in `line`, unless it lies somewhere already. */
    const void *(*fill)(void *context, Scratch scratch, int64_t row, void *line);
    /* Takes a row of sums, which it may overwrite. */
    void (*emit)(void *context, Scratch scratch, int64_t row, void *line);
    /* Optional: whether `fill` would give the same for this row as for the one before. */
    bool (*repeats)(void *context, int64_t row);
    bool has_head_start; /* Engine.head_start has run, so nothing is left to fill */
    /* Of a tiling with depth: the slices of results. Rows are then counted on from slice to slice. */
    int64_t depth;
    int64_t first_slice, end_slice; /* the source slices beyond these are 0, and are not filled */
} Pass;

static inline void fill_line(const Pass *pass, Scratch scratch, int64_t row, void *line, int64_t bytes)
{
    const void *filled = pass->fill(pass->context, scratch, row, line);
    if (filled != line)
        memcpy(line, filled, (size_t)bytes);
}

/* The first `bytes` of the line are a source row, and the rest up to `padded_bytes` are 0. */
static inline void fill_padded_line(const Pass *pass, Scratch scratch, int64_t row, uint8_t *line,
                                    int64_t bytes, int64_t padded_bytes)
{
    fill_line(pass, scratch, row, line, bytes);
    memset(line + bytes, 0, (size_t)(padded_bytes - bytes));
}

static inline bool pass_has_slice(const Pass *pass, int64_t slice)
{
    return slice >= pass->first_slice && slice < pass->end_slice;
}

typedef struct {
    /* One form of a stencil, made ready for the setup's tiling and precision. Any thread may run it. */
    void *(*prepare)(const EngineSetup *setup, const Stencil *stencil, StencilForm form, Error *error);
    void (*run)(const void *prepared, const EngineSetup *setup, const Pass *pass);
    void (*release)(void *prepared);
    /* Optional, for a stencil of several rows: all the filling of a run, which then lies in the block. */
    void (*head_start)(const void *prepared, const EngineSetup *setup, const Pass *pass);
} Engine;

extern const Engine fft_engine, row_fft_engine, direct_engine, separable_engine, slices_engine;

static inline const Engine *engine_for(const Tiling *tiling)
{
    if (tiling->sums_slices_first)
        return &slices_engine;
    if (tiling->transforms_rows_only)
        return &row_fft_engine;
    return tiling->method == METHOD_FFT      ? &fft_engine
           : tiling->method == METHOD_DIRECT ? &direct_engine
                                             : &separable_engine;
}

/* Of what the direct or the separable engine has prepared. */
RoundOff sums_round_off(const void *prepared);

/* What the flat engine has prepared for the engine of slices. */
const void *prepared_for_slice(const void *prepared);

static inline Scratch scratch_of(const Worker *worker, const Tiling *tiling)
{
    return (Scratch){worker->scratch.data, line_bytes(tiling)};
}

/* Runs a loop over a tile's rows or columns, with help from idle workers if the tile is large. */
static inline void for_each_part(const EngineSetup *setup, int64_t count, LoopBody *body, void *context)
{
    const Tiling *tiling = setup->tiling;
    if (tiling->tile[AXIS_X] * tiling->tile[AXIS_Y] * source_slices(tiling) >= 256 * KIB) {
        pool_share(setup->worker, count, scratch_bytes(tiling), body, context);
        return;
    }
    for (int64_t index = 0; index < count; index++)
        body(context, setup->worker, index);
}
