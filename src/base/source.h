/* Where the samples of one page come from, and where they go: files, arrays in memory, or a computation.
 * Any thread may make a call. Its `coder` is under the number of threads, and calls that run at once have
 * different ones, so it can index a codec's state. */
#pragma once

#include "base/memory.h"
#include "base/raster.h"
#include "base/size.h"
#include "base/view.h"

struct Worker;

#define LOAN_BLOCK_BYTES (2 * MIB) /* borrowed rows take memory in whole blocks */

typedef struct Source {
    Raster raster;
    Blocking blocking;
    void *context;
    int64_t page; /* for the functions below */
    /* Optional; before the first read, and after the `end` of the page before. It may take long, and share
     * loops with `worker`'s pool. `rewinds`: reads will not go downward, even if the blocking is sequential.
     */
    bool (*begin)(const struct Source *source, struct Worker *worker, bool rewinds, Error *error);
    /* Fills `into` from the rectangle whose corner is (x, y), which follows the blocking. */
    bool (*read)(const struct Source *source, int coder, int64_t x, int64_t y, const View *into,
                 Error *error);
    /* Optional; after the last read, which need not be that of the last row. */
    bool (*end)(const struct Source *source, Error *error);
    /* Optional, for a page of one plane: whole rows without gaps, in place. NULL if they must be `read`. */
    const uint8_t *(*borrow)(const struct Source *source, int64_t y, int64_t height);
    /* Is brief, may come after the next `begin`, and fails if the rows were lost while on loan. */
    bool (*give_back)(const struct Source *source, int64_t y, int64_t height, Error *error);
} Source;

/* A rectangle of a page on its way to a sink. */
typedef struct {
    int64_t x, y;
    View view;     /* of the page's planes and type, but f32 for f16; encoding may overwrite it */
    Buffer packet; /* empty before encoding; the sink's own business, at most about the view's size */
} Piece;

typedef struct Sink {
    Raster raster;
    Blocking blocking;
    void *context;
    int64_t page; /* for the functions below */
    /* Optional; after the last piece of the page before. */
    bool (*begin)(const struct Sink *sink, Error *error);
    /* Optional; may run beside other calls of itself and beside `append`. Pieces follow the blocking. */
    bool (*encode)(const struct Sink *sink, int coder, Piece *piece, Error *error);
    /* One call at a time, left to right and then downward, unless the blocking allows any order. */
    bool (*append)(const struct Sink *sink, const Piece *piece, Error *error);
} Sink;

/* Of the pieces that a sink is given. */
static inline Raster sink_raster(const Sink *sink)
{
    Raster raster = sink->raster;
    raster.type = raster.type == SAMPLE_F16 ? SAMPLE_F32 : raster.type;
    return raster;
}
