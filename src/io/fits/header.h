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

/* Adds the cards of the source's header that are still true, with its WCS moved. */
bool fits_inherit_cards(Cards *cards, const Writer *writer, const FitsOutput *output);

/* The whole header, whose size does not depend on the table's heap. A compressed image cannot be the first
 * HDU, and gets an empty one before it. */
bool fits_compose_header(Cards *cards, const FitsOutput *output, const TileTable *table,
                         const Cards *inherited);
