/* Rows are kept in chunks, which are read or written in pieces from left to right. A store has slots for a
 * fixed number of chunks. */
#pragma once

#include "base/buffer_pool.h"
#include "base/raster.h"
#include "base/view.h"
#include "plan/schedule.h"

typedef struct {
    View shape; /* of all the image's rows, by lines, with no data */
    int64_t chunk_rows, piece_width, slots;
} RowLayout;

/* For `width` columns of the raster, with slots for `rows` rows wherever they start, and for what keeps
 * `coders` at work beside them. */
RowLayout row_layout(const Raster *raster, const Blocking *blocking, int64_t width, int64_t rows, int coders);

/* Adds slots for another run of rows. */
void row_layout_add(RowLayout *layout, int64_t rows);

int64_t row_layout_bytes(const RowLayout *layout);

static inline int64_t chunk_count(const RowLayout *layout)
{
    return divide_up(layout->shape.height, layout->chunk_rows);
}

static inline int64_t pieces_per_chunk(const RowLayout *layout)
{
    return divide_up(layout->shape.width, layout->piece_width);
}

static inline int64_t piece_bytes(const RowLayout *layout)
{
    return layout->shape.y_stride / layout->shape.width * layout->piece_width * layout->chunk_rows;
}

/* Where a piece lies in the layout's columns and the image's rows. */
Rect piece_area(const RowLayout *layout, int64_t chunk, int64_t piece);

/* A Zen 3 copies several times slower to a place up to 31 bytes further into its page than the source. Rows
 * that started on a page would be written just so, behind a short header. */
#define ROWS_LEAD_BYTES (2 * KIB)

typedef struct {
    RowLayout layout;
    Slab slab;
    int64_t *free_slots, free_count;
} RowStore;

/* The store's layout is set already. */
bool rows_create(RowStore *store, BufferPool *buffers, Error *error);
void rows_destroy(RowStore *store, BufferPool *buffers);

/* The slot that was freed last comes first: it may still be in cache, and the others stay untouched. */
static inline int64_t rows_take_slot(RowStore *store)
{
    return store->free_slots[--store->free_count];
}

static inline void rows_free_slot(RowStore *store, int64_t slot)
{
    store->free_slots[store->free_count++] = slot;
}

/* Row `y` of the image, whose chunk is in the slot. */
static inline uint8_t *rows_at(const RowStore *store, int64_t slot, int64_t y)
{
    const RowLayout *layout = &store->layout;
    return store->slab.data + ROWS_LEAD_BYTES +
           (slot * layout->chunk_rows + y % layout->chunk_rows) * layout->shape.y_stride;
}

/* The samples of a piece, whose chunk is in the slot. */
View rows_view(const RowStore *store, int64_t slot, Rect area);
