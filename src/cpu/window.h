/* One channel's source samples around a tile, extended by the boundary rules and read line by line. */
#pragma once

#include "base/guard.h"

typedef struct {
    SourceRow first;
    int64_t x, width, height;
} Window;

/* The magnitudes over `low` and up to `high`. They are convolved times `scale`, a power of 2, and sums no
 * larger than `noise` are then 0. */
typedef struct {
    double low, high, scale, noise;
} Layer;

typedef struct {
    SignalKind kind;
    bool has_holes, has_uncovered; /* false where a survey found none */
    const Layer *layer;            /* NULL: all magnitudes, as they are */
    double level;                  /* of Limits */
} Signal;

/* A worker's lines, each long enough for a tile in either precision. */
typedef struct {
    uint8_t *first;
    int64_t bytes_each;
} Scratch;

typedef enum {
    SCRATCH_COVERAGE, /* these three belong to whatever reads a window */
    SCRATCH_ALPHA,
    SCRATCH_SPARE,
    SCRATCH_LINE,
    SCRATCH_OTHER_LINE,
    SCRATCH_FREE,                               /* one for each term, */
    SCRATCH_TOTALS = SCRATCH_FREE + TERM_SCALE, /* and again for those that are summed directly */
} ScratchLine;

static inline void *scratch_line(Scratch scratch, int line)
{
    return scratch.first + line * scratch.bytes_each;
}

static inline SourceRow window_row(const Window *window, int64_t row)
{
    SourceRow source = window->first;
    source.index += row;
    return source;
}

/* Whether a row is sure to be the same as the one before, as those beyond most edges are. */
static inline bool window_repeats_row(const Window *window, int64_t row)
{
    const SourceRow own = window_row(window, row), before = window_row(window, row - 1);
    for (Input input = 0; input < INPUTS; input++)
        if (input_samples(own.convolution, input).planes > 0 &&
            source_samples(&own, input) != source_samples(&before, input))
            return false;
    return own.convolution->source_depth <= 1;
}

static inline const Channel *window_channel(const Window *window)
{
    return &window->first.convolution->channels[window->first.channel];
}

static inline const Stencil *window_stencil(const Window *window)
{
    return &window->first.convolution->stencils[window_channel(window)->stencil];
}

/* All that the results in `area` are summed from, or with `is_origin` the samples under their origins. */
static inline Window window_of(const Convolution *convolution, const Band *band, int channel, Rect area,
                               bool is_origin)
{
    const Stencil *stencil = convolution->stencils;
    const int64_t slices = band->more_slices + (is_origin ? 1 : stencil->depth);
    return (Window){{convolution, band, channel, is_origin, area.y - band->area.y, 1},
                    (is_origin ? convolution->origin_x : convolution->left) + area.x,
                    area.width + (is_origin ? 0 : stencil->width - 1),
                    slices * (area.height + (is_origin ? 0 : stencil->height - 1))};
}

/* The first row of its window that a row of a tile's results is summed from. */
static inline int64_t first_source_row(const Stencil *stencil, Rect area, int64_t row)
{
    return row < area.height ? row : row + row / area.height * (stencil->height - 1);
}
