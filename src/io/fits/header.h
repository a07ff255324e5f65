/* The header of an image that we write. */
#pragma once

#include "io/fits/image.h"

/* Pages that make one HDU. */
typedef struct {
    const OutputPage *page; /* the first */
    int64_t page_count;
    const FitsImage *source; /* NULL unless the pages come from FITS */
    bool is_first;           /* among the HDUs of the file */
    int64_t tile_rows;       /* 0 unless it is compressed */
} FitsOutput;

/* A compressed image is a table that says where in the heap after it each tile lies. */
typedef struct {
    int64_t tile_count;
    int entry_bytes; /* two integers: a tile's size and its offset */
    int64_t heap_bytes, longest_tile_bytes;
} TileTable;

static inline bool page_is_reframed(const OutputPage *page)
{
    return page->shift_x != 0 || page->shift_y != 0 || page_is_resized(page);
}

/* Adds the cards that do not depend on how the image is stored: those of its source that are still true, with
 * the WCS moved, then its beam and its history. */
bool fits_describe_image(Cards *cards, const Writer *writer, const FitsOutput *output);

/* For a primary HDU that is only copied: adds a whole new header if the origin's has text to strip, or a beam
 * that no image has any more. Otherwise it adds nothing. */
bool fits_revise_primary(Cards *cards, const Writer *writer);

/* The whole header, whose size does not depend on the table's heap. A compressed image cannot be the first
 * HDU, and gets an empty one before it. */
bool fits_compose_header(Cards *cards, const FitsOutput *output, const TileTable *table,
                         const Cards *description);
