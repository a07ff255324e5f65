/* The order in which a page's bands run and its chunks of source rows are loaded. Chunks are keyed by
 * source row, so mirrored edges, `wrap`, far origins and filter banks need no paths of their own. */
#pragma once

#include "base/error.h"
#include "base/raster.h"

typedef struct {
    const Convolution *convolution;
    int64_t band_height;
} OutputShape;

typedef struct {
    int output; /* the kernel of a filter bank */
    int64_t y, height;
    int64_t loads; /* it can start once this many are done */
} ScheduledBand;

typedef struct {
    int64_t chunk;
    int64_t last_band; /* that uses it */
} Load;

typedef struct {
    ScheduledBand *bands;
    Load *loads;
    int64_t band_count, load_count;
    int64_t peak_chunks; /* in memory at once, if none is loaded early */
    bool in_file_order;  /* every chunk is loaded once, downward */
} Schedule;

/* Loads in file order if that holds no more than `slots` chunks at once, and else as the bands ask. */
bool schedule_build(Schedule *schedule, const OutputShape *outputs, int output_count, int64_t chunk_rows,
                    int64_t slots, Error *error);
void schedule_free(Schedule *schedule);

/* The rule that says which samples to load. Beyond a constant edge a weight image repeats its edge, so with
 * one, all inputs load that edge. */
BoundaryRule loading_rule(const Convolution *convolution, int axis);

/* Widens [*low, *high] to the samples that stand at `count` positions from `first` on. */
void include_positions(int64_t *low, int64_t *high, BoundaryRule rule, int64_t size, int64_t first,
                       int64_t count);

typedef struct {
    int64_t first, count;
} Columns;

/* The source columns that the results from `x` on need, widened to whole blocks. */
Columns source_columns(const Convolution *convolution, const Blocking *reading, int64_t x, int64_t width);
