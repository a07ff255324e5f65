/* One channel's source samples around a tile, extended by the boundary rules and read line by line. */
#pragma once

#include "base/convolution.h"

typedef struct {
    const Convolution *convolution;
    const Band *band;
    int channel;
    const uint8_t *const *rows; /* `height` of them; NULL is OUTSIDE */
    int64_t x, width, height;
} Window;

/* What is convolved. w is a sample's weight and x its number. */
typedef enum {
    SIGNAL_DATA,  /* w x */
    SIGNAL_LACK,  /* 1 - w */
    SIGNAL_HOLES, /* 1 where a sample is missing */
    SIGNAL_KINDS
} SignalKind;

/* The magnitudes over `low` and up to `high`. They are convolved times `scale`, a power of 2, and sums no
 * larger than `noise` are then 0. */
typedef struct {
    double low, high, scale, noise;
} Layer;

typedef struct {
    SignalKind kind;
    bool has_holes, has_uncovered; /* false where a survey found none */
    const Layer *layer;            /* NULL: all magnitudes, as they are */
} Signal;

/* A worker's lines, each long enough for a tile in either precision. */
typedef struct {
    uint8_t *first;
    int64_t bytes_each;
} Scratch;

typedef enum {
    SCRATCH_COVERAGE, /* these two belong to whatever reads a window */
    SCRATCH_MASK,
    SCRATCH_LINE,
    SCRATCH_OTHER_LINE,
    SCRATCH_FREE, /* from here up to SCRATCH_LINES */
} ScratchLine;

static inline void *scratch_line(Scratch scratch, int line)
{
    return scratch.first + line * scratch.bytes_each;
}

static inline const Channel *window_channel(const Window *window)
{
    return &window->convolution->channels[window->channel];
}

static inline const Stencil *window_stencil(const Window *window)
{
    return &window->convolution->stencils[window_channel(window)->stencil];
}

/* All that the results in `area` are summed from. */
static inline Window stencil_window(const Convolution *convolution, const Band *band, int channel, Rect area)
{
    return (Window){convolution,
                    band,
                    channel,
                    band->inputs[INPUT_IMAGE].rows + (area.y - band->area.y),
                    convolution->left + area.x,
                    area.width + convolution->stencils->width - 1,
                    area.height + convolution->stencils->height - 1};
}

/* The samples under the origin of each result in `area`. */
static inline Window origin_window(const Convolution *convolution, const Band *band, int channel, Rect area)
{
    return (Window){convolution,
                    band,
                    channel,
                    band->inputs[INPUT_IMAGE].origin_rows + (area.y - band->area.y),
                    convolution->origin_x + area.x,
                    area.width,
                    area.height};
}
