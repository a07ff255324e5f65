#include "stream/output.h"

RowLayout output_layout(const Sink *sink, const Plan *plan, int64_t width)
{
    const Raster raster = sink_raster(sink);
    return row_layout(&raster, &sink->blocking, width, plan->tiling.band_height * plan->bands, plan->coders);
}

/* How many pieces may be encoded ahead of the one whose turn it is. */
static int64_t most_pending(const RowLayout *layout, int coders)
{
    return min64(2 * coders + 1, layout->slots * pieces_per_chunk(layout));
}

int64_t output_bytes(const Sink *sink, const RowLayout *layout, int coders)
{
    /* A Buffer grows by half. */
    const int64_t packets =
        size_product(most_pending(layout, coders), piece_bytes(layout) + piece_bytes(layout) / 2);
    return size_sum(size_sum(row_layout_bytes(layout), packets),
                    size_sum(sink->blocking.fixed_bytes, size_product(sink->blocking.worker_bytes, coders)));
}

bool output_create(OutputQueue *queue, const Plan *plan, BufferPool *buffers, Error *error)
{
    const RowLayout *layout = &queue->store.layout;
    queue->store.layout = output_layout(&queue->sink, plan, queue->columns.count);
    queue->coders.count = plan->coders;
    queue->has_begun = queue->columns.first > 0 || !queue->sink.begin;
    return rows_create(&queue->store, buffers, error) &&
           (queue->slot_of_chunk = ALLOCATE(int64_t, layout->slots, error)) &&
           (queue->pending = ALLOCATE(PendingPiece, most_pending(layout, plan->coders), error));
}

void output_destroy(OutputQueue *queue, BufferPool *buffers)
{
    for (int n = 0; queue->pending && n < most_pending(&queue->store.layout, queue->coders.count); n++)
        buffer_free(&queue->pending[n].piece.packet);
    free(queue->pending);
    free(queue->slot_of_chunk);
    rows_destroy(&queue->store, buffers);
}

static int64_t *slot_of(const OutputQueue *queue, int64_t chunk)
{
    return &queue->slot_of_chunk[chunk % queue->store.layout.slots];
}

bool output_claim_rows(OutputQueue *queue, int64_t end)
{
    const int64_t chunks = divide_up(end, queue->store.layout.chunk_rows);
    if (chunks - queue->chunks_claimed > queue->store.free_count)
        return false;
    while (queue->chunks_claimed < chunks)
        *slot_of(queue, queue->chunks_claimed++) = rows_take_slot(&queue->store);
    return true;
}

uint8_t *output_row(const OutputQueue *queue, int64_t y)
{
    return rows_at(&queue->store, *slot_of(queue, y / queue->store.layout.chunk_rows), y);
}

static int64_t piece_count(const RowLayout *layout)
{
    return chunk_count(layout) * pieces_per_chunk(layout);
}

bool output_is_done(const OutputQueue *queue)
{
    return queue->next_to_append == piece_count(&queue->store.layout);
}

bool output_try_encoding(OutputQueue *queue, TaskGroup *tasks, Worker *worker)
{
    const RowLayout *layout = &queue->store.layout;
    const int64_t index = queue->next_to_encode, per_chunk = pieces_per_chunk(layout),
                  ring_size = most_pending(layout, queue->coders.count);
    const Rect area = piece_area(layout, index / per_chunk, index % per_chunk);
    const bool can_encode = queue->has_begun && index < piece_count(layout) &&
                            area.y + area.height <= queue->rows_done &&
                            index - queue->next_to_append < ring_size;
    const int coder = can_encode ? id_take(&queue->coders, worker) : NO_ID;
    if (coder == NO_ID)
        return false;
    PendingPiece *pending = &queue->pending[queue->next_to_encode++ % ring_size];
    pending->piece.x = queue->columns.first + area.x;
    pending->piece.y = area.y;
    pending->piece.view = rows_view(&queue->store, *slot_of(queue, index / per_chunk), area);
    pending->piece.packet.length = 0;

    const Sink *sink = &queue->sink;
    Task task;
    task_begin(&task, tasks, worker, STAGE_ENCODE);
    pending->is_encoded =
        task_end(&task, !sink->encode || sink->encode(sink, coder, &pending->piece, &task.error));
    queue->coders.taken[coder] = false;
    return true;
}

bool output_try_writing(OutputQueue *queue, TaskGroup *tasks, Worker *worker)
{
    const RowLayout *layout = &queue->store.layout;
    PendingPiece *pending =
        &queue->pending[queue->next_to_append % most_pending(layout, queue->coders.count)];
    const bool begins = !queue->has_begun;
    if (queue->is_writing || (!begins && !pending->is_encoded))
        return false;
    queue->is_writing = true;
    const Sink *sink = &queue->sink;
    Task task;
    task_begin(&task, tasks, worker, STAGE_WRITE);
    task_end(&task,
             begins ? sink->begin(sink, &task.error) : sink->append(sink, &pending->piece, &task.error));
    queue->is_writing = false;
    queue->has_begun = true;
    pending->is_encoded = false;
    if (!begins && ++queue->next_to_append % pieces_per_chunk(layout) == 0)
        rows_free_slot(&queue->store, *slot_of(queue, queue->next_to_append / pieces_per_chunk(layout) - 1));
    return true;
}
