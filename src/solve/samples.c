#include "solve/samples.h"

#include "cpu/engines/engine.h"
#include "plan/samples.h"
#include "solve/parts.h"

#include <math.h>

enum {
    CHUNK_SAMPLES = 32 * 1024, /* in whole rows of one slice; a copy to a card pays from about this many on */
    LINE_SAMPLES = 2048,       /* that are loaded or finished at once */
    LEVEL_SAMPLES = 8,         /* neighbours whose mean is a level */
    CHUNK_ARRAYS = 5,
};

static const Tiling line_tiling = {METHOD_DIRECT, {LINE_SAMPLES, 1}, .step = {LINE_SAMPLES, 1}};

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
    const Store *store;
    bool keeps;

    int64_t rows, pitch; /* of a chunk; no row of a field is longer than the pitch */
    Chunk *slots;
    Levels levels;
    Exported exported;
} Chunks;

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

static void merge_levels(Levels *whole, const Levels *part)
{
    whole->least = fmin(whole->least, part->least);
    whole->largest = fmax(whole->largest, part->largest);
    whole->least_level = fmin(whole->least_level, part->least_level);
    whole->least_weight = fmin(whole->least_weight, part->least_weight);
    whole->largest_weight = fmax(whole->largest_weight, part->largest_weight);
    whole->has_holes |= part->has_holes;
    whole->has_zeros |= part->has_zeros;
}

static void add_exported(Exported *whole, const Exported *part)
{
    tally_add(&whole->tally, &part->tally);
    whole->divergence += part->divergence;
    whole->weight += part->weight;
}

static bool run_chunks(Chunks *chunks, Worker *worker, Error *error)
{
    const Volume *volume = chunks->samples->volume;
    const Range *box = chunks->box;
    if (box[AXIS_X].size <= 0 || box[AXIS_Y].size <= 0 || box[AXIS_Z].size <= 0)
        return true;
    chunks->pitch = max64(box[AXIS_X].size, chunks->iteration ? chunks->iteration->block.estimate->size : 0);
    chunks->rows = min64(chunk_rows(volume, chunks->pitch), box[AXIS_Y].size);
    const int slots = chunks->iteration ? chunks->iteration->movers : volume->movers;
    if (!(chunks->slots = ALLOCATE(Chunk, slots, error)))
        return false;
    for (int n = 0; n < slots; n++)
        chunks->slots[n] =
            (Chunk){.samples = chunks->samples, .iteration = chunks->iteration, .levels = nothing_seen};
    const bool done = run_parts(worker, divide_up(box[AXIS_Y].size, chunks->rows) * box[AXIS_Z].size, slots,
                                run_chunk, chunks, error);
    chunks->levels = nothing_seen;
    for (Chunk *chunk = chunks->slots; chunk < chunks->slots + slots; chunk++) {
        merge_levels(&chunks->levels, &chunk->levels);
        add_exported(&chunks->exported, &chunk->exported);
        slab_free(&chunk->rows.memory);
        slab_free(&chunk->arrays);
    }
    free(chunks->slots);
    return done;
}

/* The chunk's ranges are of the source's pixels. */
static bool read_rows(Chunk *chunk, Error *error)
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

static void load_numbers(Chunk *chunk)
{
    const Scratch scratch = scratch_of(chunk->worker, &line_tiling);
    for (int64_t column = 0; column < chunk->x.size; column += LINE_SAMPLES) {
        const Window window = window_of(&chunk->samples->pointwise, &chunk->rows.band,
                                        chunk->samples->channel, line_area(chunk, column), false);
        for (int64_t row = 0, at = column; row < chunk->y.size; row++, at += chunk->x.size)
            double_loops()->load_line(&window, row, scratch, chunk->numbers + at, chunk->weights + at);
    }
}

/* Channels go in order, since they share a mask. */
static bool finish_numbers(Chunk *chunk, Error *error)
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
                                     .area = area,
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

VECTORISED static Levels levels_of(double *numbers, const double *weights, int64_t count)
{
    double least = INFINITY, largest = -INFINITY, least_weight = INFINITY, largest_weight = 0,
           lightest = INFINITY;
#pragma omp simd reduction(min : least, least_weight, lightest) reduction(max : largest, largest_weight)
    for (int64_t i = 0; i < count; i++) {
        const double low = weights[i] > 0 ? numbers[i] : INFINITY,
                     high = weights[i] > 0 ? numbers[i] : -INFINITY;
        const double weight = weights[i] > 0 ? weights[i] : INFINITY;
        least = low < least ? low : least;
        largest = high > largest ? high : largest;
        least_weight = weight < least_weight ? weight : least_weight;
        largest_weight = weights[i] > largest_weight ? weights[i] : largest_weight;
        lightest = weights[i] < lightest ? weights[i] : lightest;
    }
    Levels levels = {least, largest, INFINITY, least_weight, largest_weight, lightest <= 0, false};
    for (int64_t first = 0; first < count; first += LEVEL_SAMPLES) {
        double sum = 0, known = 0;
        for (int64_t i = first; i < min64(first + LEVEL_SAMPLES, count); i++) {
            sum += weights[i] > 0 ? numbers[i] : 0;
            known += weights[i] > 0;
        }
        levels.has_zeros |= known > 0 && sum == 0;
        levels.least_level = sum != 0 && sum < levels.least_level * known ? sum / known : levels.least_level;
    }
    return levels;
}

static bool survey_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    (void)chunks;
    if (!read_rows(chunk, error))
        return false;
    load_numbers(chunk);
    const Levels levels = levels_of(chunk->numbers, chunk->weights, chunk->x.size * chunk->y.size);
    merge_levels(&chunk->levels, &levels);
    return true;
}

bool survey_samples(ChannelSamples *samples, const Range box[AXES], Worker *worker, Error *error)
{
    Chunks chunks = {
        .samples = samples, .box = {box[AXIS_X], box[AXIS_Y], box[AXIS_Z]}, .work = survey_chunk};
    const bool done = run_chunks(&chunks, worker, error);
    samples->levels = chunks.levels;
    return done;
}

/* In a field of these ranges. */
static int64_t row_index(const Range field[AXES], int64_t y, int64_t z)
{
    return ((z - field[AXIS_Z].first) * field[AXIS_Y].size + y - field[AXIS_Y].first) * field[AXIS_X].size;
}

static bool copy_field(const Iteration *iteration, void *field, int64_t index, void *values, int64_t count,
                       bool uploads, Error *error)
{
    uint8_t *on_device = (uint8_t *)field + index * iteration->real_bytes;
    return iteration->device->copy(iteration->device, uploads ? on_device : values,
                                   uploads ? values : on_device, count * iteration->real_bytes, error);
}

ALWAYS_INLINE void put_value(void *values, bool is_single, int64_t index, double value)
{
    sample_put(values, is_single ? SAMPLE_F32 : SAMPLE_F64, index, value);
}

ALWAYS_INLINE double get_value(const void *values, bool is_single, int64_t index)
{
    return sample_get(values, is_single ? SAMPLE_F32 : SAMPLE_F64, index);
}

VECTORISED static void prepare_data(const Chunk *chunk, bool is_single, int64_t count)
{
    const ChannelSamples *samples = chunk->samples;
    const double lift = samples->lift * samples->scale, scale = samples->scale,
                 background = chunk->iteration->fields.background;
    const double largest_weight = fmax(samples->levels.largest_weight, DBL_MIN), *numbers = chunk->numbers,
                 *weights = chunk->weights;
    void *data = chunk->values[0], *shares = chunk->values[1], *signal = chunk->values[2];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const double value = weights[i] > 0 ? numbers[i] * scale + lift : 0,
                     share = weights[i] / largest_weight;
        put_value(data, is_single, i, value);
        put_value(shares, is_single, i, share);
        put_value(signal, is_single, i, value > background ? share * (value - background) : 0);
    }
}

static bool import_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    const Iteration *iteration = chunks->iteration;
    const FieldStep *fields = &iteration->fields;
    const int64_t count = chunk->x.size * chunk->y.size,
                  index = row_index(iteration->block.data, chunk->y.first, chunk->z);
    if (!read_rows(chunk, error))
        return false;
    load_numbers(chunk);
    prepare_data(chunk, iteration->real_bytes == sizeof(float), count);
    return copy_field(iteration, fields->data, index, chunk->values[0], count, true, error) &&
           (!fields->weights ||
            copy_field(iteration, fields->weights, index, chunk->values[1], count, true, error)) &&
           copy_field(iteration, fields->ratio, index, chunk->values[2], count, true, error);
}

bool import_block(const ChannelSamples *samples, const Iteration *iteration, Worker *worker, Error *error)
{
    const Range *data = iteration->block.data;
    return run_chunks(&(Chunks){.samples = samples,
                                .iteration = iteration,
                                .box = {data[AXIS_X], data[AXIS_Y], data[AXIS_Z]},
                                .work = import_chunk},
                      worker, error);
}

static Range overlap(Range one, Range other)
{
    const int64_t first = max64(one.first, other.first);
    return (Range){first, min64(one.first + one.size, other.first + other.size) - first};
}

static Range moved(Range range, int64_t distance)
{
    return (Range){range.first + distance, range.size};
}

VECTORISED static void restore_numbers(double *numbers, const Chunk *chunk, int64_t at, int64_t short_at,
                                       int64_t count, double unseen)
{
    const ChannelSamples *samples = chunk->samples;
    const bool is_single = chunk->iteration->real_bytes == sizeof(float);
    const double per_scale = 1 / samples->scale, per_sum = 1 / samples->psf_sum;
    const double level = chunk->iteration->fields.background * per_scale - samples->lift;
    const void *estimate = chunk->values[0], *per_sensitivity = chunk->values[1];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const double number = (get_value(estimate, is_single, at + i) * per_scale + level) * per_sum;
        numbers[i] = get_value(per_sensitivity, is_single, short_at + i) > 0 ? number : unseen;
    }
}

static bool fetch_estimate(Chunk *chunk, Error *error)
{
    const ChannelSamples *samples = chunk->samples;
    const Iteration *iteration = chunk->iteration;
    const Range *field = iteration->block.estimate;
    const Field *per_sensitivity = &iteration->fields.per_sensitivity;
    const double unseen = samples->pointwise.channels[samples->channel].role == ROLE_COLOUR ? NAN : 0;
    double_loops()->fill(chunk->numbers, chunk->x.size * chunk->y.size, unseen);
    Range part[AXES] = {chunk->x, chunk->y, {chunk->z, 1}};
    for (int a = 0; a < AXES; a++) {
        part[a] = overlap(moved(part[a], samples->lead[a]), field[a]);
        if (part[a].size <= 0)
            return true;
    }
    const int64_t size[AXES] = {field[AXIS_X].size, field[AXIS_Y].size, field[AXIS_Z].size},
                  rows = part[AXIS_Y].size;
    const int64_t column = part->first - field->first, y = part[AXIS_Y].first - field[AXIS_Y].first,
                  z = part[AXIS_Z].first - field[AXIS_Z].first;
    const int64_t first_short = sensitivity_row(per_sensitivity, size, y, z),
                  last_short = sensitivity_row(per_sensitivity, size, y + rows - 1, z);
    if (!copy_field(iteration, iteration->fields.estimate,
                    row_index(field, part[AXIS_Y].first, part[AXIS_Z].first), chunk->values[0],
                    rows * field->size, false, error) ||
        !copy_field(iteration, per_sensitivity->values, first_short, chunk->values[1],
                    last_short - first_short + field->size, false, error))
        return false;
    double *numbers = chunk->numbers +
                      (part[AXIS_Y].first - samples->lead[AXIS_Y] - chunk->y.first) * chunk->x.size +
                      part->first - samples->lead[AXIS_X] - chunk->x.first;
    for (int64_t row = 0; row < rows; row++)
        restore_numbers(numbers + row * chunk->x.size, chunk, row * field->size + column,
                        sensitivity_row(per_sensitivity, size, y + row, z) - first_short + column, part->size,
                        unseen);
    return true;
}

static bool export_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    return read_rows(chunk, error) && (!chunks->iteration || fetch_estimate(chunk, error)) &&
           finish_numbers(chunk, error);
}

static bool measure_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    const Iteration *iteration = chunks->iteration;
    const Range *field = iteration->block.data;
    void *const fields[3] = {iteration->fields.data, iteration->fields.ratio, iteration->fields.weights};
    for (int n = 0; n < 3; n++)
        if (fields[n] && !copy_field(iteration, fields[n], row_index(field, chunk->y.first, chunk->z),
                                     chunk->values[n], chunk->y.size * field->size, false, error))
            return false;
    const bool is_single = iteration->real_bytes == sizeof(float);
    for (int64_t n = 0; n < chunk->y.size * chunk->x.size; n++) {
        const int64_t at =
            n / chunk->x.size * field->size + chunk->x.first - field->first + n % chunk->x.size;
        const double data = get_value(chunk->values[0], is_single, at),
                     model = fmax(get_value(chunk->values[1], is_single, at), 0);
        const double weight = fields[2] ? get_value(chunk->values[2], is_single, at) : 1;
        chunk->exported.divergence +=
            weight * (model - data + (data > 0 && model > 0 ? data * log(data / model) : 0)) /
            chunk->samples->scale;
        chunk->exported.weight += weight;
    }
    return true;
}

bool measure_block(const ChannelSamples *samples, const Iteration *iteration, Worker *worker,
                   Exported *exported, Error *error)
{
    const Block *block = &iteration->block;
    Chunks chunks = {.samples = samples, .iteration = iteration, .work = measure_chunk};
    for (int a = 0; a < AXES; a++) {
        const Range results = overlap(block->owned[a], iteration->blocks->axes[a].wanted);
        chunks.box[a] =
            overlap(moved(results, block->is_periodic[a] ? 0 : -samples->lead[a]), block->data[a]);
    }
    const bool done = run_chunks(&chunks, worker, error);
    add_exported(exported, &chunks.exported);
    return done;
}

bool export_block(const ChannelSamples *samples, const Iteration *iteration, Worker *worker,
                  Exported *exported, Error *error)
{
    Chunks chunks = {.samples = samples, .iteration = iteration, .work = export_chunk};
    for (int a = 0; a < AXES; a++)
        chunks.box[a] =
            moved(overlap(iteration->block.owned[a], iteration->blocks->axes[a].wanted), -samples->lead[a]);
    const bool done = run_chunks(&chunks, worker, error);
    add_exported(exported, &chunks.exported);
    return done;
}

bool copy_channel(const ChannelSamples *samples, Worker *worker, Tally *tally, Error *error)
{
    Chunks chunks = {.samples = samples, .work = export_chunk};
    for (int a = 0; a < AXES; a++)
        chunks.box[a] =
            (Range){samples->volume->geometry.axes[a].origin, samples->volume->geometry.axes[a].result_size};
    const bool done = run_chunks(&chunks, worker, error);
    tally_add(tally, &chunks.exported.tally);
    return done;
}

bool create_estimate_store(Store *store, const Iteration *iteration, StoreSpace *space, Error *error)
{
    const BlockAxis *axes = iteration->blocks->axes;
    const Rect area = {0, 0, axes[AXIS_X].shared.size, axes[AXIS_Y].shared.size * axes[AXIS_Z].shared.size};
    return store_create(store, space, area, iteration->real_bytes == sizeof(float) ? SAMPLE_F32 : SAMPLE_F64,
                        2, error);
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
        if (!(chunks->keeps ? store_write : store_read)(
                chunks->store, run.index, z * axes[AXIS_Y].shared.size + y, plane, &line, error))
            return false;
        done += line.width;
    }
    return true;
}

static bool move_estimate_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    const Iteration *iteration = chunks->iteration;
    const Range *field = iteration->block.estimate;
    const int64_t index = row_index(field, chunk->y.first, chunk->z), count = chunk->y.size * field->size;
    for (int plane = 0; plane < 2; plane++) {
        void *values = plane == 0 ? iteration->fields.estimate : iteration->fields.guess;
        if (chunks->keeps && !copy_field(iteration, values, index, chunk->values[0], count, false, error))
            return false;
        for (int64_t row = 0; row < chunk->y.size; row++)
            if (!move_estimate_row(chunk, chunks, row, plane, error))
                return false;
        if (!chunks->keeps && !copy_field(iteration, values, index, chunk->values[0], count, true, error))
            return false;
    }
    return true;
}

bool move_estimate(const ChannelSamples *samples, const Iteration *iteration, const Store *store, bool keeps,
                   Worker *worker, Error *error)
{
    const Block *block = &iteration->block;
    Chunks chunks = {.samples = samples,
                     .iteration = iteration,
                     .work = move_estimate_chunk,
                     .store = store,
                     .keeps = keeps};
    for (int a = 0; a < AXES; a++)
        chunks.box[a] = keeps ? overlap(block->owned[a], block->estimate[a]) : block->estimate[a];
    return run_chunks(&chunks, worker, error);
}
