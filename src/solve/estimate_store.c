/* Between rounds, `estimate` and `guess` are kept as the two planes of a store, slice under slice. */
#include "solve/chunks.h"

bool create_estimate_store(Store *store, const Iteration *iteration, StoreSpace *space, Error *error)
{
    const BlockAxis *axes = iteration->blocks->axes;
    const Rect area = {0, 0, axes[AXIS_X].shared.size, axes[AXIS_Y].shared.size * axes[AXIS_Z].shared.size};
    return store_create(store, space, area, real_sample_type(iteration->real_bytes), 2, error);
}

/* A block reaches beyond what is shared only where that is periodic. */
static bool move_estimate_row(const Chunk *chunk, const Chunks *chunks, int64_t row, int plane, Error *error)
{
    const Iteration *iteration = chunks->iteration;
    const BlockAxis *axes = iteration->blocks->axes;
    const Range *field = iteration->block.estimate;
    const int64_t y = boundary_index(BOUNDARY_WRAP, chunk->y.first + row - axes[AXIS_Y].shared.first,
                                     axes[AXIS_Y].shared.size);
    const int64_t z =
        boundary_index(BOUNDARY_WRAP, chunk->z - axes[AXIS_Z].shared.first, axes[AXIS_Z].shared.size);
    for (int64_t done = 0; done < chunk->x.size;) {
        const BoundaryRun run =
            boundary_run(BOUNDARY_WRAP, chunk->x.first + done - axes->shared.first, axes->shared.size);
        uint8_t *values = (uint8_t *)chunk->values[0] +
                          (row * field->size + chunk->x.first - field->first + done) * iteration->real_bytes;
        const View line =
            view_by_lines(values, chunks->store->view.type, min64(run.length, chunk->x.size - done), 1, 1);
        if (!store_move(chunks->store, run.index, z * axes[AXIS_Y].shared.size + y, plane, &line,
                        chunks->saves, error))
            return false;
        done += line.width;
    }
    return true;
}

static bool move_estimate_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    const Iteration *iteration = chunks->iteration;
    const Range *field = iteration->block.estimate;
    const int64_t index = field_row_index(field, chunk->y.first, chunk->z),
                  count = chunk->y.size * field->size;
    for (int plane = 0; plane < 2; plane++) {
        void *values = plane == 0 ? iteration->fields.estimate : iteration->fields.guess;
        if (chunks->saves && !copy_field(iteration, values, index, chunk->values[0], count, false, error))
            return false;
        for (int64_t row = 0; row < chunk->y.size; row++)
            if (!move_estimate_row(chunk, chunks, row, plane, error))
                return false;
        if (!chunks->saves && !copy_field(iteration, values, index, chunk->values[0], count, true, error))
            return false;
    }
    return true;
}

bool move_estimate(const ChannelSamples *samples, const Iteration *iteration, const Store *store, bool saves,
                   Worker *worker, Error *error)
{
    const Block *block = &iteration->block;
    Chunks chunks = {.samples = samples,
                     .iteration = iteration,
                     .work = move_estimate_chunk,
                     .store = store,
                     .saves = saves};
    for (int a = 0; a < AXES; a++)
        chunks.box[a] = saves ? range_overlap(block->owned[a], block->estimate[a]) : block->estimate[a];
    return run_chunks(&chunks, worker, error);
}
