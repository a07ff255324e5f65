#include "plan/schedule.h"

#include "base/memory.h"
#include "plan/samples.h"

enum { NEVER = -1 };

typedef struct {
    Schedule *schedule;
    const OutputShape *outputs;
    int output_count;
    int64_t chunk_rows, chunk_count;
    int64_t *load_of_chunk; /* the latest */
    int64_t band;           /* being visited */
} Builder;

void include_positions(int64_t *low, int64_t *high, BoundaryRule rule, int64_t size, int64_t first,
                       int64_t count)
{
    for (int64_t done = 0; done < count && *high - *low + 1 < size;) {
        const BoundaryRun run = boundary_run(rule, first + done, size);
        const int64_t length = min64(run.length, count - done), last = run.index + run.step * (length - 1);
        if (run.index != OUTSIDE) {
            *low = min64(*low, min64(run.index, last));
            *high = max64(*high, max64(run.index, last));
        }
        done += length;
    }
}

BoundaryRule loading_rule(const Convolution *convolution, int axis)
{
    return input_rule(convolution, convolution->weight.planes > 0 ? INPUT_WEIGHT : INPUT_IMAGE, axis);
}

typedef void ChunkVisitor(Builder *builder, int64_t chunk);

static void visit_rows(Builder *builder, const Convolution *convolution, int64_t first, int64_t count,
                       ChunkVisitor *visit)
{
    for (int64_t done = 0; done < count;) {
        const BoundaryRun run =
            boundary_run(loading_rule(convolution, AXIS_Y), first + done, convolution->source_height);
        const int64_t length = min64(run.length, count - done), last = run.index + run.step * (length - 1);
        if (run.index != OUTSIDE)
            for (int64_t chunk = min64(run.index, last) / builder->chunk_rows;
                 chunk <= max64(run.index, last) / builder->chunk_rows; chunk++)
                visit(builder, chunk);
        done += length;
    }
}

/* Visits the chunks of each band in turn, some more than once. */
static void visit_chunks(Builder *builder, ChunkVisitor *visit)
{
    for (int64_t chunk = 0; !builder->schedule->in_file_order && chunk < builder->chunk_count; chunk++)
        builder->load_of_chunk[chunk] = NEVER;
    for (builder->band = 0; builder->band < builder->schedule->band_count; builder->band++) {
        const ScheduledBand *band = &builder->schedule->bands[builder->band];
        const Convolution *convolution = builder->outputs[band->output].convolution;
        visit_rows(builder, convolution, convolution->top + band->y,
                   band->height + convolution->stencils->height - 1, visit);
        if (convolution_reads_origin(convolution))
            visit_rows(builder, convolution, convolution->origin_y + band->y, band->height, visit);
    }
}

static void mark_as_needed(Builder *builder, int64_t chunk)
{
    builder->load_of_chunk[chunk] = 0;
}

static void use_load(Builder *builder, int64_t chunk)
{
    const int64_t load = builder->load_of_chunk[chunk];
    ScheduledBand *band = &builder->schedule->bands[builder->band];
    builder->schedule->loads[load].last_band = builder->band;
    band->loads = max64(band->loads, load + 1);
}

static void add_load(Builder *builder, int64_t chunk)
{
    Schedule *schedule = builder->schedule;
    builder->load_of_chunk[chunk] = schedule->load_count;
    schedule->loads[schedule->load_count++] = (Load){.chunk = chunk};
}

/* A chunk stays only from one band of an output to its next. */
static void load_on_demand(Builder *builder, int64_t chunk)
{
    const int64_t load = builder->load_of_chunk[chunk];
    if (load == NEVER || builder->schedule->loads[load].last_band < builder->band - builder->output_count)
        add_load(builder, chunk);
    use_load(builder, chunk);
}

static void count_visit(Builder *builder, int64_t chunk)
{
    builder->schedule->load_count += builder->load_of_chunk[chunk] != builder->band;
    builder->load_of_chunk[chunk] = builder->band;
}

static bool find_peak(Schedule *schedule, Error *error)
{
    int64_t *released_after = ALLOCATE(int64_t, schedule->band_count, error);
    if (!released_after)
        return false;
    for (int64_t load = 0; load < schedule->load_count; load++)
        released_after[schedule->loads[load].last_band]++;
    schedule->peak_chunks = 0;
    for (int64_t band = 0, loaded = 0, released = 0; band < schedule->band_count; band++) {
        loaded = max64(loaded, schedule->bands[band].loads);
        schedule->peak_chunks = max64(schedule->peak_chunks, loaded - released);
        released += released_after[band];
    }
    free(released_after);
    return true;
}

static bool reset_loads(Schedule *schedule, int64_t capacity, Error *error)
{
    free(schedule->loads);
    schedule->loads = ALLOCATE(Load, capacity, error);
    schedule->load_count = 0;
    for (int64_t band = 0; band < schedule->band_count; band++)
        schedule->bands[band].loads = 0;
    return schedule->loads;
}

static bool load_in_file_order(Builder *builder, Error *error)
{
    Schedule *schedule = builder->schedule;
    if (!reset_loads(schedule, builder->chunk_count, error))
        return false;
    visit_chunks(builder, mark_as_needed);
    for (int64_t chunk = 0; chunk < builder->chunk_count; chunk++)
        if (builder->load_of_chunk[chunk] != NEVER)
            add_load(builder, chunk);
    schedule->in_file_order = true;
    visit_chunks(builder, use_load);
    return find_peak(schedule, error);
}

static bool load_as_asked(Builder *builder, Error *error)
{
    Schedule *schedule = builder->schedule;
    schedule->in_file_order = false;
    schedule->load_count = 0;
    visit_chunks(builder, count_visit);
    if (!reset_loads(schedule, schedule->load_count, error))
        return false;
    visit_chunks(builder, load_on_demand);
    return find_peak(schedule, error);
}

/* Outputs take turns so that they all stay near the same source row. */
static bool order_bands(Schedule *schedule, const OutputShape *outputs, int output_count, Error *error)
{
    for (int output = 0; output < output_count; output++)
        schedule->band_count += divide_up(outputs[output].convolution->height, outputs[output].band_height);
    schedule->bands = ALLOCATE(ScheduledBand, schedule->band_count, error);
    int64_t *next_y = schedule->bands ? ALLOCATE(int64_t, output_count, error) : NULL;
    if (!next_y)
        return false;
    for (int64_t band = 0; band < schedule->band_count; band++) {
        int output = 0;
        int64_t topmost = INT64_MAX;
        for (int other = 0; other < output_count; other++) {
            const int64_t row = outputs[other].convolution->top + next_y[other];
            if (next_y[other] < outputs[other].convolution->height && row < topmost) {
                topmost = row;
                output = other;
            }
        }
        const int64_t height =
            min64(outputs[output].band_height, outputs[output].convolution->height - next_y[output]);
        schedule->bands[band] = (ScheduledBand){.output = output, .y = next_y[output], .height = height};
        next_y[output] += height;
    }
    free(next_y);
    return true;
}

bool schedule_build(Schedule *schedule, const OutputShape *outputs, int output_count, int64_t chunk_rows,
                    int64_t slots, Error *error)
{
    *schedule = (Schedule){0};
    const int64_t chunk_count = divide_up(outputs->convolution->source_height, chunk_rows);
    Builder builder = {
        schedule, outputs, output_count, chunk_rows, chunk_count, ALLOCATE(int64_t, chunk_count, error), 0};
    const bool built = builder.load_of_chunk && order_bands(schedule, outputs, output_count, error) &&
                       load_in_file_order(&builder, error) &&
                       (schedule->peak_chunks <= slots || load_as_asked(&builder, error));
    free(builder.load_of_chunk);
    return built;
}

void schedule_free(Schedule *schedule)
{
    free(schedule->bands);
    free(schedule->loads);
    *schedule = (Schedule){0};
}

Columns source_columns(const Convolution *convolution, const Blocking *reading, int64_t x, int64_t width)
{
    const BoundaryRule rule = loading_rule(convolution, AXIS_X);
    const int64_t size = convolution->source_width, block = reading->sequential ? size : reading->width;
    int64_t low = size, high = -1;
    include_positions(&low, &high, rule, size, convolution->left + x,
                      width + convolution->stencils->width - 1);
    if (convolution_reads_origin(convolution))
        include_positions(&low, &high, rule, size, convolution->origin_x + x, width);
    if (high < low)
        low = high = 0;
    low -= low % block;
    return (Columns){low, min64(round_up(high + 1, block), size) - low};
}
