/* Loads chunks of a source's rows in the schedule's order, and drops each after its last band. */
#pragma once

#include "plan/plan.h"
#include "plan/schedule.h"
#include "stream/rows.h"
#include "stream/task.h"

typedef struct {
    int64_t load, pieces_left;
    const uint8_t *borrowed; /* the source's own rows, which leave the slot untouched; or NULL */
} LoadedChunk;

typedef struct {
    Input kind;
    Source source;
    Columns columns;
    Schedule schedule;
    RowStore store;
    LoadedChunk *loaded; /* by slot */
    int64_t *slot_of_chunk;
    IdPool coders;
    int64_t next_load, next_piece, loads_done;
    bool borrows;
    bool must_end, is_ending; /* Source.end is still to come, or under way */
} InputQueue;

/* The rows that any panel of a plan needs of the source. */
RowLayout input_layout(const Source *source, const Convolution *convolution, const Plan *plan);

/* All that a queue with this layout takes, the source's own memory included. */
int64_t input_bytes(const Source *source, const RowLayout *layout, int coders);

/* The queue's source, columns, schedule, layout and number of coders are set already. */
bool input_create(InputQueue *queue, BufferPool *buffers, Error *error);
void input_destroy(InputQueue *queue, BufferPool *buffers);

/* Reads all of a weight image, a piece at a time, in input_scan_bytes() of memory. */
bool input_find_largest_weight(const Source *source, double *largest, Error *error);
int64_t input_scan_bytes(const Source *source);

bool input_try_reading(InputQueue *queue, TaskGroup *tasks, Worker *worker);
bool input_is_done(const InputQueue *queue);

static inline bool input_has_band(const InputQueue *queue, int64_t band)
{
    return queue->loads_done >= queue->schedule.bands[band].loads;
}

/* Fills `rows` with `count` rows from `first` on, as they stand under the boundary rule. Returns it. */
const uint8_t *const *input_list_rows(const InputQueue *queue, BoundaryRule rule, int64_t first,
                                      int64_t count, const uint8_t **rows);

/* Fails the tasks if borrowed rows have been lost. */
void input_release_after(InputQueue *queue, int64_t band, TaskGroup *tasks);
