#include "solve/channel.h"

#include "cpu/engines/engine.h"
#include "solve/chunks.h"

#include <math.h>

enum { LEVEL_SAMPLES = 8 }; /* neighbours in each mean of Levels.least_level */

ALWAYS_INLINE void find_least_level(Levels *levels, const double *numbers, const double *weights,
                                    int64_t count)
{
    for (int64_t first = 0; first < count; first += LEVEL_SAMPLES) {
        double sum = 0, known = 0;
        for (int64_t i = first; i < min64(first + LEVEL_SAMPLES, count); i++) {
            sum += weights[i] > 0 ? numbers[i] : 0;
            known += weights[i] > 0;
        }
        levels->has_zeros |= known > 0 && sum == 0;
        levels->least_level =
            sum != 0 && sum < levels->least_level * known ? sum / known : levels->least_level;
    }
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
    find_least_level(&levels, numbers, weights, count);
    return levels;
}

static bool survey_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    (void)chunks;
    if (!chunk_read(chunk, error))
        return false;
    chunk_load(chunk);
    const Levels levels = levels_of(chunk->numbers, chunk->weights, chunk->x.size * chunk->y.size);
    merge_levels(&chunk->levels, &levels);
    return true;
}

bool survey_samples(ChannelSamples *samples, const Range box[AXES], Worker *worker, Error *error)
{
    Chunks chunks = {.samples = samples,
                     .box = {box[AXIS_X], box[AXIS_Y], box[AXIS_Z]},
                     .work = survey_chunk,
                     .levels = &samples->levels};
    return run_chunks(&chunks, worker, error);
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
    const double pedestal = samples->pedestal * samples->scale, scale = samples->scale,
                 background = chunk->iteration->fields.background;
    const double largest_weight = fmax(samples->levels.largest_weight, DBL_MIN), *numbers = chunk->numbers,
                 *weights = chunk->weights;
    void *data = chunk->values[0], *shares = chunk->values[1], *signal = chunk->values[2];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const double value = weights[i] > 0 ? numbers[i] * scale + pedestal : 0,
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
                  index = field_row_index(iteration->block.data, chunk->y.first, chunk->z);
    if (!chunk_read(chunk, error))
        return false;
    chunk_load(chunk);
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

VECTORISED static void restore_numbers(double *numbers, const Chunk *chunk, int64_t at,
                                       int64_t sensitivity_at, int64_t count, double unseen)
{
    const ChannelSamples *samples = chunk->samples;
    const bool is_single = chunk->iteration->real_bytes == sizeof(float);
    const double per_scale = 1 / samples->scale, per_sum = 1 / samples->psf_sum;
    const double level = chunk->iteration->fields.background * per_scale - samples->pedestal;
    const void *estimate = chunk->values[0], *per_sensitivity = chunk->values[1];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const double number = (get_value(estimate, is_single, at + i) * per_scale + level) * per_sum;
        numbers[i] = get_value(per_sensitivity, is_single, sensitivity_at + i) > 0 ? number : unseen;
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
        part[a] = range_overlap(range_moved(part[a], samples->lead[a]), field[a]);
        if (part[a].size <= 0)
            return true;
    }
    const int64_t size[AXES] = {field[AXIS_X].size, field[AXIS_Y].size, field[AXIS_Z].size},
                  rows = part[AXIS_Y].size;
    const int64_t column = part->first - field->first, y = part[AXIS_Y].first - field[AXIS_Y].first,
                  z = part[AXIS_Z].first - field[AXIS_Z].first;
    const int64_t first_sensitivity = sensitivity_row(per_sensitivity, size, y, z),
                  last_sensitivity = sensitivity_row(per_sensitivity, size, y + rows - 1, z);
    if (!copy_field(iteration, iteration->fields.estimate,
                    field_row_index(field, part[AXIS_Y].first, part[AXIS_Z].first), chunk->values[0],
                    rows * field->size, false, error) ||
        !copy_field(iteration, per_sensitivity->values, first_sensitivity, chunk->values[1],
                    last_sensitivity - first_sensitivity + field->size, false, error))
        return false;
    double *numbers = chunk->numbers +
                      (part[AXIS_Y].first - samples->lead[AXIS_Y] - chunk->y.first) * chunk->x.size +
                      part->first - samples->lead[AXIS_X] - chunk->x.first;
    for (int64_t row = 0; row < rows; row++)
        restore_numbers(numbers + row * chunk->x.size, chunk, row * field->size + column,
                        sensitivity_row(per_sensitivity, size, y + row, z) - first_sensitivity + column,
                        part->size, unseen);
    return true;
}

static bool export_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    return chunk_read(chunk, error) && (!chunks->iteration || fetch_estimate(chunk, error)) &&
           chunk_finish(chunk, error);
}

static bool measure_chunk(Chunk *chunk, const Chunks *chunks, Error *error)
{
    const Iteration *iteration = chunks->iteration;
    const Range *field = iteration->block.data;
    void *const fields[3] = {iteration->fields.data, iteration->fields.ratio, iteration->fields.weights};
    for (int n = 0; n < 3; n++)
        if (fields[n] && !copy_field(iteration, fields[n], field_row_index(field, chunk->y.first, chunk->z),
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
    Chunks chunks = {.samples = samples, .iteration = iteration, .work = measure_chunk, .exported = exported};
    for (int a = 0; a < AXES; a++) {
        const Range results = range_overlap(block->owned[a], iteration->blocks->axes[a].wanted);
        chunks.box[a] = range_overlap(range_moved(results, block->is_periodic[a] ? 0 : -samples->lead[a]),
                                      block->data[a]);
    }
    return run_chunks(&chunks, worker, error);
}

bool export_block(const ChannelSamples *samples, const Iteration *iteration, Worker *worker,
                  Exported *exported, Error *error)
{
    Chunks chunks = {.samples = samples, .iteration = iteration, .work = export_chunk, .exported = exported};
    for (int a = 0; a < AXES; a++)
        chunks.box[a] = range_moved(
            range_overlap(iteration->block.owned[a], iteration->blocks->axes[a].wanted), -samples->lead[a]);
    return run_chunks(&chunks, worker, error);
}

bool copy_channel(const ChannelSamples *samples, Worker *worker, Exported *exported, Error *error)
{
    Chunks chunks = {.samples = samples, .work = export_chunk, .exported = exported};
    for (int a = 0; a < AXES; a++)
        chunks.box[a] =
            (Range){samples->volume->geometry.axes[a].origin, samples->volume->geometry.axes[a].result_size};
    return run_chunks(&chunks, worker, error);
}
