/* Threads move the samples of a box between stores and fields in chunks of a few rows. */
#pragma once

#include "solve/channel.h"

/* One worker's part of a box. */
typedef struct {
    const ChannelSamples *samples;
    const Iteration *iteration;
    Worker *worker;
    Range x, y;
    int64_t z;

    VolumeRows rows;
    Slab arrays;
    double *numbers, *weights;
    void *values[3]; /* in the fields' precision */
    Levels levels;
    Exported exported;
} Chunk;

typedef struct Chunks {
    const ChannelSamples *samples;
    const Iteration *iteration;
    Range box[AXES];
    bool (*work)(Chunk *chunk, const struct Chunks *chunks, Error *error);
    const Store *store; /* for move_estimate() */
    bool saves;
    Levels *levels; /* these take what the chunks find, unless they are NULL */
    Exported *exported;

    int64_t rows, pitch; /* of a chunk; no row of a field is longer than the pitch */
    Chunk *slots;
} Chunks;

/* Calls `work` for each chunk of the box. */
bool run_chunks(Chunks *chunks, Worker *worker, Error *error);

/* Fills `rows`. The chunk's ranges are of the source's pixels. */
bool chunk_read(Chunk *chunk, Error *error);

/* From `rows` to `numbers` and `weights`. */
void chunk_load(Chunk *chunk);

/* From `numbers` to the results. Channels go in order, since they share a mask. */
bool chunk_finish(Chunk *chunk, Error *error);

void merge_levels(Levels *whole, const Levels *part);

/* Where a row begins, in a field of these ranges. */
int64_t field_row_index(const Range field[AXES], int64_t y, int64_t z);

/* Between `values` and `count` samples of a field on the iteration's device. */
bool copy_field(const Iteration *iteration, void *field, int64_t index, void *values, int64_t count,
                bool uploads, Error *error);

static inline Range range_overlap(Range one, Range other)
{
    const int64_t first = max64(one.first, other.first);
    return (Range){first, min64(one.first + one.size, other.first + other.size) - first};
}

static inline Range range_moved(Range range, int64_t distance)
{
    return (Range){range.first + distance, range.size};
}
