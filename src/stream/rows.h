/* Room for a fixed number of chunks of rows. */
#pragma once

#include "base/buffer_pool.h"
#include "base/view.h"
#include "plan/plan.h"

typedef struct {
    Chunking chunking;
    View shape; /* of all the image's rows, with no data */
    Slab slab;
    int64_t *free_slots, free_count;
} RowStore;

/* `shape` is a view_by_lines. */
bool rows_create(RowStore *store, BufferPool *buffers, const Chunking *chunking, View shape, Error *error);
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
    return store->slab.data +
           (slot * store->chunking.rows + y % store->chunking.rows) * store->shape.y_stride;
}

int64_t rows_pieces_per_chunk(const RowStore *store);

/* One piece of a chunk: where it lies in the store's columns and the image's rows, and its samples. */
Rect rows_piece_area(const RowStore *store, int64_t chunk, int64_t piece);
View rows_view(const RowStore *store, int64_t slot, Rect area);
