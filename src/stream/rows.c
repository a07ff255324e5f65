#include "stream/rows.h"

bool rows_create(RowStore *store, BufferPool *buffers, const Chunking *chunking, View shape, Error *error)
{
    *store = (RowStore){
        .chunking = *chunking, .shape = shape, .free_slots = ALLOCATE(int64_t, chunking->slots, error)};
    const int64_t bytes = size_product(chunking->slots * chunking->rows, shape.y_stride);
    if (!store->free_slots || !buffer_pool_reserve(buffers, &store->slab, bytes, error))
        return false;
    for (int64_t slot = chunking->slots - 1; slot >= 0; slot--)
        rows_free_slot(store, slot);
    return true;
}

void rows_destroy(RowStore *store, BufferPool *buffers)
{
    buffer_pool_return(buffers, &store->slab);
    free(store->free_slots);
}

int64_t rows_pieces_per_chunk(const RowStore *store)
{
    return divide_up(store->shape.width, store->chunking.piece_width);
}

Rect rows_piece_area(const RowStore *store, int64_t chunk, int64_t piece)
{
    const Chunking *chunking = &store->chunking;
    const int64_t x = piece * chunking->piece_width, y = chunk * chunking->rows;
    return (Rect){x, y, min64(chunking->piece_width, store->shape.width - x),
                  min64(chunking->rows, store->shape.height - y)};
}

View rows_view(const RowStore *store, int64_t slot, Rect area)
{
    View view = store->shape;
    view.data = rows_at(store, slot, area.y);
    area.y = 0;
    return view_crop(view, area);
}
