/* Decompresses rows of a layer's chunks. A cursor remembers its place, so that reading on is cheap. */
#pragma once

#include "io/tiff/layer.h"

/* All zero is a new one. It serves one layer and one thread at a time, and must not move. */
typedef struct {
    bool started;
    int64_t chunk, next_row;
    Buffer rows;
    TiffHandle handle;
    struct DeflatedChunk *deflated;
} Cursor;

/* The most rows of one call. */
int64_t cursor_batch_rows(const TiffLayer *layer);

/* Rows of a chunk, counted from its top, with the predictor still applied and 8 bytes of slack after them.
 * Whole words are in this machine's byte order. The caller may overwrite them. Subsampled YCbCr has no rows:
 * the result is then the whole chunk, to be left as it is. */
uint8_t *cursor_fetch(Cursor *cursor, const TiffLayer *layer, Infile *infile, int64_t chunk,
                      int64_t first_row, int64_t row_count, Error *error);

/* The most memory that a cursor on this layer holds. */
int64_t cursor_bytes(const TiffLayer *layer);

void cursor_close(Cursor *cursor);
