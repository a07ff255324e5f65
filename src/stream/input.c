#include "stream/input.h"

#include "plan/samples.h"

#define STAGING_BYTES MIB /* through which a read may pass its samples, to change their layout */

enum { NONE = -1 };

static int64_t widest_panel_source(const Convolution *convolution, const Blocking *reading,
                                   int64_t panel_width)
{
    const int64_t last_x = (convolution->width - 1) / panel_width * panel_width;
    if (last_x == 0 ||
        convolution->boundary[AXIS_X].rule == BOUNDARY_WRAP) /* any panel may lie on the seam */
        return source_columns(convolution, reading, 0, convolution->width).count;
    const int64_t first = source_columns(convolution, reading, 0, panel_width).count;
    const int64_t last = source_columns(convolution, reading, last_x, convolution->width - last_x).count;
    const int64_t origin_distance =
        convolution_reads_origin(convolution) ? llabs(convolution->origin_x - convolution->left) : 0;
    const int64_t inner = panel_width + convolution->stencils->width + origin_distance + 2 * reading->width;
    return min64(convolution->source_width, max64(inner, max64(first, last)));
}

RowLayout input_layout(const Source *source, const Convolution *convolution, const Plan *plan)
{
    const int64_t stencil_height = convolution->stencils->height;
    const int64_t band_rows = min64(plan->tiling.band_height * plan->bands, convolution->height);
    const int64_t origin_row = convolution->origin_y - convolution->top;
    RowLayout layout = row_layout(&source->raster, &source->blocking,
                                  widest_panel_source(convolution, &source->blocking, plan->panel_width),
                                  band_rows + stencil_height - 1, plan->coders);
    if (convolution->boundary[AXIS_Y].rule == BOUNDARY_WRAP) /* the seam cuts a run of rows in two */
        row_layout_add(&layout, 2);
    if (convolution_reads_origin(convolution) && (origin_row < 0 || origin_row >= stencil_height))
        row_layout_add(&layout, band_rows + layout.chunk_rows);
    return layout;
}

int64_t input_bytes(const Source *source, const RowLayout *layout, int coders)
{
    const Blocking *blocking = &source->blocking;
    const int64_t for_coders =
        size_product(size_sum(blocking->worker_bytes, STAGING_BYTES), blocking->sequential ? 1 : coders);
    const int64_t tables = chunk_count(layout) * (int64_t)(2 * sizeof(int64_t) + 2 * sizeof(Load)) +
                           layout->slots * (int64_t)(sizeof(LoadedChunk) + sizeof(int64_t));
    return size_sum(size_sum(row_layout_bytes(layout), tables), size_sum(blocking->fixed_bytes, for_coders));
}

bool input_create(InputQueue *queue, BufferPool *buffers, Error *error)
{
    const RowLayout *layout = &queue->store.layout;
    if (!rows_create(&queue->store, buffers, error) ||
        !(queue->loaded = ALLOCATE(LoadedChunk, layout->slots, error)) ||
        !(queue->slot_of_chunk = ALLOCATE(int64_t, chunk_count(layout), error)))
        return false;
    for (int64_t slot = 0; slot < layout->slots; slot++)
        queue->loaded[slot].load = NONE;
    for (int64_t chunk = 0; chunk < chunk_count(layout); chunk++)
        queue->slot_of_chunk[chunk] = NONE;
    return true;
}

void input_destroy(InputQueue *queue, BufferPool *buffers)
{
    rows_destroy(&queue->store, buffers);
    schedule_free(&queue->schedule);
    free(queue->loaded);
    free(queue->slot_of_chunk);
}

static RowLayout scan_layout(const Source *source)
{
    return row_layout(&source->raster, &source->blocking, source->raster.width, 1, 1);
}

int64_t input_scan_bytes(const Source *source)
{
    const RowLayout layout = scan_layout(source);
    return piece_bytes(&layout);
}

bool input_find_largest_weight(const Source *source, double *largest, Error *error)
{
    const Companion weight = describe_companion(&source->raster);
    const RowLayout layout = scan_layout(source);
    const int64_t per_chunk = pieces_per_chunk(&layout);
    Slab slab = {0};
    bool is_read = slab_reserve(&slab, piece_bytes(&layout), error);
    *largest = 0;
    for (int64_t piece = 0; is_read && piece < chunk_count(&layout) * per_chunk; piece++) {
        const Rect area = piece_area(&layout, piece / per_chunk, piece % per_chunk);
        const View view =
            view_by_lines(slab.data, layout.shape.type, area.width, area.height, layout.shape.planes);
        is_read = source->read(source, 0, area.x, area.y, &view, error);
        *largest = fmax(*largest, largest_weight(&weight, &view));
    }
    slab_free(&slab);
    return is_read;
}

static int64_t *slot_of_load(const InputQueue *queue, int64_t load)
{
    return &queue->slot_of_chunk[queue->schedule.loads[load].chunk];
}

/* A chunk that is loaded twice waits until its first load has been dropped. */
static bool can_read(const InputQueue *queue)
{
    return queue->next_load < queue->schedule.load_count &&
           (queue->next_piece > 0 ||
            (queue->store.free_count > 0 && *slot_of_load(queue, queue->next_load) == NONE));
}

static bool try_ending(InputQueue *queue, TaskGroup *tasks, Worker *worker)
{
    if (!queue->must_end || queue->is_ending || queue->loads_done < queue->schedule.load_count)
        return false;
    queue->is_ending = true;
    Task task;
    task_begin(&task, tasks, worker, STAGE_READ);
    queue->must_end = !task_end(&task, queue->source.end(&queue->source, &task.error));
    return true;
}

bool input_try_reading(InputQueue *queue, TaskGroup *tasks, Worker *worker)
{
    const int coder = can_read(queue) ? id_take(&queue->coders, worker) : NO_ID;
    if (coder == NO_ID)
        return try_ending(queue, tasks, worker);
    const int64_t load = queue->next_load, pieces = pieces_per_chunk(&queue->store.layout);
    if (queue->next_piece == 0) {
        *slot_of_load(queue, load) = rows_take_slot(&queue->store);
        queue->loaded[*slot_of_load(queue, load)] = (LoadedChunk){load, pieces, NULL};
    }
    const int64_t slot = *slot_of_load(queue, load);
    const Rect area = piece_area(&queue->store.layout, queue->schedule.loads[load].chunk, queue->next_piece);
    const View view = rows_view(&queue->store, slot, area);
    queue->next_piece = (queue->next_piece + 1) % pieces;
    queue->next_load += queue->next_piece == 0;

    Task task;
    task_begin(&task, tasks, worker, STAGE_READ);
    const Source *source = &queue->source;
    const uint8_t *borrowed = queue->borrows ? source->borrow(source, area.y, area.height) : NULL;
    const bool is_read =
        task_end(&task, borrowed || source->read(source, coder, queue->columns.first + area.x, area.y, &view,
                                                 &task.error));
    queue->loaded[slot].borrowed = borrowed;
    queue->coders.taken[coder] = false;
    queue->loaded[slot].pieces_left -= is_read;
    while (queue->loads_done < queue->next_load &&
           queue->loaded[*slot_of_load(queue, queue->loads_done)].pieces_left == 0)
        queue->loads_done++;
    return true;
}

bool input_is_done(const InputQueue *queue)
{
    return queue->loads_done == queue->schedule.load_count && !queue->must_end;
}

static const uint8_t *row_at(const InputQueue *queue, int64_t y)
{
    const RowLayout *layout = &queue->store.layout;
    const int64_t slot = queue->slot_of_chunk[y / layout->chunk_rows];
    const uint8_t *borrowed = queue->loaded[slot].borrowed;
    return borrowed ? borrowed + y % layout->chunk_rows * layout->shape.y_stride
                    : rows_at(&queue->store, slot, y);
}

const uint8_t *const *input_list_rows(const InputQueue *queue, BoundaryRule rule, int64_t first,
                                      int64_t count, const uint8_t **rows)
{
    for (int64_t n = 0; n < count; n++) {
        const int64_t y = boundary_index(rule, first + n, queue->store.layout.shape.height);
        rows[n] = y == OUTSIDE ? NULL : row_at(queue, y);
    }
    return rows;
}

static void give_back(const InputQueue *queue, int64_t load, TaskGroup *tasks)
{
    const Rect area = piece_area(&queue->store.layout, queue->schedule.loads[load].chunk, 0);
    Error error;
    if (!queue->source.give_back(&queue->source, area.y, area.height, &error))
        tasks_fail(tasks, STAGE_READ, &error);
}

void input_release_after(InputQueue *queue, int64_t band, TaskGroup *tasks)
{
    for (int64_t slot = 0; slot < queue->store.layout.slots; slot++) {
        const int64_t load = queue->loaded[slot].load;
        if (load == NONE || queue->schedule.loads[load].last_band != band)
            continue;
        if (queue->loaded[slot].borrowed)
            give_back(queue, load, tasks);
        *slot_of_load(queue, load) = NONE;
        queue->loaded[slot].load = NONE;
        rows_free_slot(&queue->store, slot);
    }
}
