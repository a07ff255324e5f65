/* An image that is being written: header.c makes its header, and compress.c its tiles. */
#pragma once

#include "io/fits/image.h"

/* Pages that make one HDU. */
typedef struct {
    const OutputPage *page; /* the first */
    int64_t page_count;
    const FitsImage *source; /* NULL unless the pages come from FITS */
    bool is_first;           /* among the HDUs of the file */
    int64_t header_offset, data_offset;
    /* A compressed image is a table that says where in the heap after it each tile lies. */
    int64_t tile_rows; /* 0 unless it is compressed */
    int64_t tile_count;
    int entry_bytes; /* two integers: a tile's size and its offset */
    int64_t heap_bytes, longest_tile_bytes;
} FitsOutput;

static inline bool page_is_reframed(const OutputPage *page)
{
    return page->shift_x != 0 || page->shift_y != 0 || page_is_resized(page);
}

/* Adds the whole header: how the image is stored, the cards of its source that are still true, with the WCS
 * moved, then its beam and its history. A compressed image cannot be the first HDU, and gets an empty one
 * before it. */
bool fits_compose_header(Cards *cards, const Writer *writer, const FitsOutput *output);

/* Enters the size of the heap, once it is known, without changing that of the header. */
void fits_set_heap(Cards *cards, const FitsOutput *output);

/* For a primary HDU that is only copied: adds a whole new header if the origin's has text to strip, or a beam
 * that no image has any more. Otherwise it adds nothing. */
bool fits_revise_primary(Cards *cards, const Writer *writer);

Blocking tiles_blocking(const Raster *raster, int level);

/* Sizes the table of an output that has its `tile_rows`. */
void tiles_begin(FitsOutput *output);

bool tiles_encode(const FitsOutput *output, Coder *coder, int level, Piece *piece, Error *error);

/* `page` counts from the image's first. */
bool tiles_append(FitsOutput *output, Outfile *outfile, int64_t page, const Piece *piece, Error *error);
