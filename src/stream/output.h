/* Takes the result rows of one output, encodes them piece by piece, and appends the pieces in order. */
#pragma once

#include "plan/plan.h"
#include "stream/rows.h"
#include "stream/task.h"

typedef struct {
    Piece piece;
    bool is_encoded;
} PendingPiece;

typedef struct {
    Sink sink;
    Columns columns;
    RowStore store;
    int64_t *slot_of_chunk; /* a ring */
    PendingPiece *pending;  /* a ring */
    IdPool coders;
    int64_t chunks_claimed, rows_done;
    int64_t next_to_encode, next_to_append;
    bool has_begun, is_writing;
} OutputQueue;

/* The rows that a plan needs for `width` columns of the result. */
RowLayout output_layout(const Sink *sink, const Plan *plan, int64_t width);

/* All that a queue with this layout takes, the sink's own memory included. */
int64_t output_bytes(const Sink *sink, const RowLayout *layout, int coders);

/* The queue's sink and columns are set already. */
bool output_create(OutputQueue *queue, const Plan *plan, BufferPool *buffers, Error *error);
void output_destroy(OutputQueue *queue, BufferPool *buffers);

/* Finds room for the result rows above `end`, if there is any. */
bool output_claim_rows(OutputQueue *queue, int64_t end);
uint8_t *output_row(const OutputQueue *queue, int64_t y);

/* Only once the sink is done with all earlier pages and panels. */
bool output_try_writing(OutputQueue *queue, TaskGroup *tasks, Worker *worker);
bool output_try_encoding(OutputQueue *queue, TaskGroup *tasks, Worker *worker);
bool output_is_done(const OutputQueue *queue);
