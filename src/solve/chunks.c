#include "solve/chunks.h"

#include "cpu/engines/engine.h"
#include "plan/samples.h"

#include <math.h>

enum {
    CHUNK_SAMPLES = 32 * 1024, /* in whole rows of one slice; a copy to a card pays from about this many on */
    LINE_SAMPLES = 2048,       /* that are loaded or finished at once */
    CHUNK_ARRAYS = 5,
};

static const Tiling line_tiling = {METHOD_DIRECT, {LINE_SAMPLES, 1}, .step = {LINE_SAMPLES, 1}};

static const Levels nothing_seen = {INFINITY, -INFINITY, INFINITY, INFINITY, 0, false, false};

static int64_t chunk_rows(const Volume *volume, int64_t pitch)
{
    return max64(CHUNK_SAMPLES / (pitch * divide_up(volume->convolution.channel_count, 4)), 1);
}

static Convolution pointwise(const Volume *volume)
{
    Convolution convolution = volume->convolution;
    convolution.left = convolution.origin_x;
    convolution.top = convolution.origin_y;
    convolution.front = convolution.origin_z;
    convolution.stencils = volume->unit_stencils;
    return convolution;
}

ChannelSamples channel_samples(const Volume *volume, int channel)
{
    ChannelSamples samples = {.volume = volume, .channel = channel, .pointwise = pointwise(volume)};
    for (int a = 0; a < AXES; a++)
        samples.lead[a] = volume->geometry.axes[a].origin - volume->geometry.axes[a].first;
    return samples;
}

int64_t samples_thread_bytes(const Volume *volume, int64_t width)
{
    const Convolution convolution = pointwise(volume);
    const int64_t rows = chunk_rows(volume, width);
    return scratch_bytes(&line_tiling) + 2 * volume_rows_bytes(&convolution, width, rows, 1) +
           CHUNK_ARRAYS * max64(width, CHUNK_SAMPLES) * (int64_t)sizeof(double);
}

static bool run_chunk(void *context, Worker *worker, int slot, int64_t index, Error *error)
{
    const Chunks *chunks = context;
    const Range *box = chunks->box;
    Chunk *chunk = &chunks->slots[slot];
    const int64_t count = chunks->rows * chunks->pitch, per_slice = divide_up(box[AXIS_Y].size, chunks->rows),
                  row = index % per_slice * chunks->rows;
    if (!slab_reserve(&chunk->arrays, CHUNK_ARRAYS * count * (int64_t)sizeof(double), error) ||
        !slab_reserve(&worker->scratch, scratch_bytes(&line_tiling), error))
        return false;
    chunk->worker = worker;
    chunk->x = box[AXIS_X];
    chunk->y = (Range){box[AXIS_Y].first + row, min64(chunks->rows, box[AXIS_Y].size - row)};
    chunk->z = box[AXIS_Z].first + index / per_slice;
    chunk->numbers = (double *)chunk->arrays.data;
    chunk->weights = chunk->numbers + count;
    for (int n = 0; n < 3; n++)
        chunk->values[n] = chunk->weights + (n + 1) * count;
    return chunks->work(chunk, chunks, error);
}

void merge_levels(Levels *whole, const Levels *part)
{
    whole->least = fmin(whole->least, part->least);
    whole->largest = fmax(whole->largest, part->largest);
    whole->least_level = fmin(whole->least_level, part->least_level);
    whole->least_weight = fmin(whole->least_weight, part->least_weight);
    whole->largest_weight = fmax(whole->largest_weight, part->largest_weight);
    whole->has_holes |= part->has_holes;
    whole->has_zeros |= part->has_zeros;
}

void add_exported(Exported *whole, const Exported *part)
{
    tally_add(&whole->tally, &part->tally);
    whole->divergence += part->divergence;
    whole->weight += part->weight;
}

bool run_chunks(Chunks *chunks, Worker *worker, Error *error)
{
    const Volume *volume = chunks->samples->volume;
    const Range *box = chunks->box;
    if (box[AXIS_X].size <= 0 || box[AXIS_Y].size <= 0 || box[AXIS_Z].size <= 0)
        return true;
    chunks->pitch = max64(box[AXIS_X].size, chunks->iteration ? chunks->iteration->block.estimate->size : 0);
    chunks->rows = min64(chunk_rows(volume, chunks->pitch), box[AXIS_Y].size);
    const int slots = chunks->iteration ? chunks->iteration->copy_threads : volume->copy_threads;
    if (!(chunks->slots = ALLOCATE(Chunk, slots, error)))
        return false;
    for (int n = 0; n < slots; n++)
        chunks->slots[n] =
            (Chunk){.samples = chunks->samples, .iteration = chunks->iteration, .levels = nothing_seen};
    const bool done = run_parts(worker, divide_up(box[AXIS_Y].size, chunks->rows) * box[AXIS_Z].size, slots,
                                run_chunk, chunks, error);
    if (chunks->levels)
        *chunks->levels = nothing_seen;
    for (Chunk *chunk = chunks->slots; chunk < chunks->slots + slots; chunk++) {
        if (chunks->levels)
            merge_levels(chunks->levels, &chunk->levels);
        if (chunks->exported)
            add_exported(chunks->exported, &chunk->exported);
        slab_free(&chunk->rows.memory);
        slab_free(&chunk->arrays);
    }
    free(chunks->slots);
    return done;
}

bool chunk_read(Chunk *chunk, Error *error)
{
    const ChannelSamples *samples = chunk->samples;
    const Convolution *convolution = &samples->pointwise;
    const Rect area = {chunk->x.first - convolution->origin_x, chunk->y.first - convolution->origin_y,
                       chunk->x.size, chunk->y.size};
    return volume_read_rows(samples->volume, convolution, &chunk->rows, area,
                            chunk->z - convolution->origin_z, 1, samples->channel, error);
}

static Rect line_area(const Chunk *chunk, int64_t column)
{
    const Rect area = chunk->rows.band.area;
    return (Rect){area.x + column, area.y, min64(LINE_SAMPLES, area.width - column), area.height};
}

void chunk_load(Chunk *chunk)
{
    const Scratch scratch = scratch_of(chunk->worker, &line_tiling);
    for (int64_t column = 0; column < chunk->x.size; column += LINE_SAMPLES) {
        const Window window = window_of(&chunk->samples->pointwise, &chunk->rows.band,
                                        chunk->samples->channel, line_area(chunk, column), false);
        for (int64_t row = 0, at = column; row < chunk->y.size; row++, at += chunk->x.size)
            double_loops()->load_line(&window, row, scratch, chunk->numbers + at, chunk->weights + at);
    }
}

bool chunk_finish(Chunk *chunk, Error *error)
{
    const ChannelSamples *samples = chunk->samples;
    const Convolution *convolution = &samples->pointwise;
    const int mask = convolution->result_marking.has_mask ? convolution->channel_count : -1;
    if (mask >= 0 && samples->channel > 0 &&
        !volume_move_results(samples->volume, &chunk->rows, mask, false, error))
        return false;
    const Scratch scratch = scratch_of(chunk->worker, &line_tiling);
    for (int64_t column = 0; column < chunk->x.size; column += LINE_SAMPLES) {
        const Rect area = line_area(chunk, column);
        const Window window = window_of(convolution, &chunk->rows.band, samples->channel, area, false);
        const Finishing finishing = {.window = &window,
                                     .area = &area,
                                     .reads_origin = convolution_reads_origin(convolution),
                                     .limits = &(Limits){0}};
        for (int64_t row = 0; row < area.height; row++)
            double_loops()->finish_line(&finishing, row,
                                        (void *[TERM_COUNT]){chunk->numbers + row * chunk->x.size + column},
                                        scratch, &chunk->exported.tally);
    }
    return volume_move_results(samples->volume, &chunk->rows, samples->channel, true, error) &&
           (mask < 0 || volume_move_results(samples->volume, &chunk->rows, mask, true, error));
}

int64_t field_row_index(const Range field[AXES], int64_t y, int64_t z)
{
    return ((z - field[AXIS_Z].first) * field[AXIS_Y].size + y - field[AXIS_Y].first) * field[AXIS_X].size;
}

bool copy_field(const Iteration *iteration, void *field, int64_t index, void *values, int64_t count,
                bool uploads, Error *error)
{
    uint8_t *on_device = (uint8_t *)field + index * iteration->real_bytes;
    return iteration->device->copy(iteration->device, uploads ? on_device : values,
                                   uploads ? values : on_device, count * iteration->real_bytes, error);
}
