#include "stream/rows.h"

#include "plan/tiling.h"

/* Large enough for the system's calls not to count, and small enough to stay in cache. */
#define CHUNK_BYTES (512 * KIB)

RowLayout row_layout(const Raster *raster, const Blocking *blocking, int64_t width, int64_t rows, int coders)
{
    RowLayout layout = {.shape =
                            view_by_lines(NULL, raster->type, width, raster->height, raster_planes(raster)),
                        .piece_width = width};
    const int64_t most_rows = max64(1, CHUNK_BYTES / layout.shape.y_stride);
    const int64_t wanted_rows =
        blocking->coded ? clamp64(raster->height / LEAST_STEPS, divide_up(most_rows, 8), most_rows)
                        : most_rows;
    layout.chunk_rows = min64(round_up(wanted_rows, blocking->height), raster->height);
    if (blocking->coded && !blocking->sequential && wanted_rows < blocking->height) {
        const int64_t column_bytes = layout.shape.y_stride / width * layout.chunk_rows;
        layout.piece_width = min64(width, round_up(max64(1, CHUNK_BYTES / column_bytes), blocking->width));
    }
    layout.slots = blocking->coded ? (coders - 1) / pieces_per_chunk(&layout) : 0;
    row_layout_add(&layout, rows);
    return layout;
}

void row_layout_add(RowLayout *layout, int64_t rows)
{
    layout->slots = min64(layout->slots + divide_up(rows - 1, layout->chunk_rows) + 1, chunk_count(layout));
}

int64_t row_layout_bytes(const RowLayout *layout)
{
    const int64_t bytes = size_product(layout->slots * layout->chunk_rows, layout->shape.y_stride);
    return buffer_pool_slab_bytes(size_sum(ROWS_LEAD_BYTES, bytes));
}

Rect piece_area(const RowLayout *layout, int64_t chunk, int64_t piece)
{
    const int64_t x = piece * layout->piece_width, y = chunk * layout->chunk_rows;
    return (Rect){x, y, min64(layout->piece_width, layout->shape.width - x),
                  min64(layout->chunk_rows, layout->shape.height - y)};
}

bool rows_create(RowStore *store, BufferPool *buffers, Error *error)
{
    store->free_slots = ALLOCATE(int64_t, store->layout.slots, error);
    if (!store->free_slots ||
        !buffer_pool_reserve(buffers, &store->slab, row_layout_bytes(&store->layout), error))
        return false;
    for (int64_t slot = store->layout.slots - 1; slot >= 0; slot--)
        rows_free_slot(store, slot);
    return true;
}

void rows_destroy(RowStore *store, BufferPool *buffers)
{
    buffer_pool_return(buffers, &store->slab);
    free(store->free_slots);
}

View rows_view(const RowStore *store, int64_t slot, Rect area)
{
    View view = store->layout.shape;
    view.data = rows_at(store, slot, area.y);
    area.y = 0;
    return view_crop(view, area);
}
