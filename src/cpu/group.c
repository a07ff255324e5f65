#include "cpu/group.h"

#include <string.h>

/* Single precision must hold every sample exactly, or nearly enough for a result that is no finer. */
static const Loops *survey_loops(const Group *group)
{
    const Convolution *convolution = group->context->convolution;
    const bool coarse_source =
        sample_bytes(convolution->source_type) <= 2 || convolution->source_type == SAMPLE_F32;
    const bool coarse_result =
        sample_bytes(convolution->result_type) <= 2 || convolution->result_type == SAMPLE_F32;
    const bool unscaled = group->channel->scale == 1 && group->channel->offset == 0 &&
                          group->channel->quantity != QUANTITY_SIGMA &&
                          (!convolution->weight.planes ||
                           (convolution->weight.type != SAMPLE_F64 && convolution->weight.scale == 1));
    const bool edges_fit = suits_single(fabs(convolution->boundary[AXIS_X].value)) &&
                           suits_single(fabs(convolution->boundary[AXIS_Y].value)) &&
                           suits_single(fabs(convolution->boundary[AXIS_Z].value));
    return coarse_source && coarse_result && unscaled && edges_fit ? single_loops() : double_loops();
}

enum { SURVEY_ROWS = 16 }; /* that a worker takes at once */

static void survey_rows(void *context, Worker *worker, int64_t part)
{
    const Group *group = context;
    const Loops *loops = survey_loops(group);
    const Scratch scratch = scratch_of(worker, group->tiling);
    for (int tile = 0; tile < group->tile_count; tile++) {
        const Window *window = &group->windows[tile];
        Survey *lines = &group->lines[group_line(group, tile, 0)];
        const int64_t first = part * SURVEY_ROWS;
        for (int64_t row = first; row < min64(first + SURVEY_ROWS, window->height); row++)
            if (row > first && window_repeats_row(window, row))
                lines[row] = lines[row - 1];
            else
                loops->survey_line(&lines[row], window, row, scratch, scratch_line(scratch, SCRATCH_LINE));
    }
}

static const void *survey_and_fill_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    const Group *group = context;
    Survey *found = &group->lines[group_line(group, tile, row)];
    const Loops *loops = single_loops();
    const void *numbers = loops->survey_line(found, &group->windows[tile], row, scratch, line);
    const Signal signal = {SIGNAL_DATA, found->holes > 0, found->uncovered > 0, NULL, 0};
    return numbers ? numbers : loops->signal_line(&group->windows[tile], &signal, row, scratch, line);
}

/* If the last group took one plain pass, this one probably will too. The engine then gets a head start: it
 * takes each row as it is surveyed, so rows are fetched from memory once. Under a stencil about as tall as
 * the image, it gains more to skip the rows that repeat. */
static bool survey_lines(Group *group, Error *error)
{
    const CpuContext *context = group->context;
    const Engine *engine = engine_for(group->tiling);
    EngineSetup setup = {.tiling = group->tiling, .worker = context->worker};
    group->has_head_start = context->workspace->was_plain && engine->head_start &&
                            group->tiling->depth == 0 && group->stencil->height > 1 &&
                            group->stencil->height < context->convolution->source_height / 2 &&
                            survey_loops(group) == single_loops() && !context->convolution->weight.planes;
    if (!group->has_head_start) {
        for_each_part(&setup, divide_up(tile_rows(group->tiling), SURVEY_ROWS), survey_rows, group);
        return true;
    }
    const void *prepared =
        filter_prepare(&setup, context, single_loops(), group->channel->stencil, STENCIL_WEIGHTS, error);
    if (prepared)
        engine->head_start(prepared, &setup,
                           &(Pass){group->tile_count, group->areas, group, .fill = survey_and_fill_row});
    return prepared;
}

static void merge(Survey *whole, const Survey *part)
{
    whole->largest = part->largest > whole->largest ? part->largest : whole->largest;
    whole->least = part->least < whole->least ? part->least : whole->least;
    whole->least_nonzero =
        part->least_nonzero < whole->least_nonzero ? part->least_nonzero : whole->least_nonzero;
    whole->heaviest = part->heaviest > whole->heaviest ? part->heaviest : whole->heaviest;
    whole->lightest =
        part->heaviest > 0 && part->lightest < whole->lightest ? part->lightest : whole->lightest;
    whole->has_negative |= part->has_negative;
    whole->holes += part->holes;
    whole->uncovered += part->uncovered;
}

bool group_survey(Group *group, RoundOff round_off, Error *error)
{
    const Convolution *convolution = group->context->convolution;
    if (survey_from_type(convolution, group->channel, &group->survey)) {
        const Limits limits =
            limits_in_single(convolution, group->channel, group->stencil, &group->survey, round_off);
        if (limits.is_possible && limits.least_sum == 0)
            return true;
    }
    group->lines = (Survey *)(group->context->workspace->notes.data + SPOT_BYTES);
    if (!survey_lines(group, error))
        return false;
    group->survey = empty_survey();
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height; row++)
            merge(&group->survey, &group->lines[group_line(group, tile, row)]);
    for (int tile = 0; tile < group->tile_count; tile++)
        group->windows[tile].first.weight_scale = survey_weight_scale(convolution, &group->survey);
    return true;
}

/* A spot costs about a multiply-add for each weight, and some more for each row. Volumes have none. */
static int64_t affordable_spots(const Group *group)
{
    if (group->tiling->depth > 0)
        return 0;
    const int64_t multiply_adds_per_sample = group->tiling->method == METHOD_FFT ? 8 : 1;
    const int64_t each = group->stencil->height * (group->stencil->width + 32);
    return min64(group_results(group) * multiply_adds_per_sample / each, MOST_SPOTS);
}

static int64_t lacking_samples(const Survey *survey, SignalKind kind)
{
    return survey->holes + (kind == SIGNAL_WEIGHT ? survey->uncovered : 0);
}

bool group_find_spots(const Group *group, const Loops *loops, SignalKind kind, double threshold,
                      TermParts *found)
{
    const int64_t room = affordable_spots(group);
    if (kind != SIGNAL_DATA && lacking_samples(&group->survey, kind) > room)
        return false;
    const Signal signal = group_signal(group, kind, NULL);
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    Spot *spots = (Spot *)group->context->workspace->notes.data + (int64_t)kind * MOST_SPOTS;
    int64_t count = 0;
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height; row++) {
            const int64_t index = group_line(group, tile, row);
            const Survey *survey = &group->lines[index];
            if (kind == SIGNAL_DATA ? survey->largest <= threshold : lacking_samples(survey, kind) == 0)
                continue;
            const void *line = loops->signal_line(&group->windows[tile], &signal, row, scratch,
                                                  scratch_line(scratch, SCRATCH_LINE));
            count += loops->find_spots(line, group->windows[tile].width, kind == SIGNAL_WEIGHT, threshold,
                                       (int32_t)index, spots + count, room - count);
            if (count > room)
                return false;
        }
    found->spots = spots;
    found->spot_count = count;
    return true;
}

/* Magnitudes are sorted into octaves by the exponent field of a double. */
enum { OCTAVES = 2048, EXPONENT_BIAS = 1023 };

static int octave_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int)(bits >> (DBL_MANT_DIG - 1)) & (OCTAVES - 1);
}

static double octave_top(int octave)
{
    return fmin(ldexp(1, octave - EXPONENT_BIAS + 1), DBL_MAX);
}

static Split whole_data(const Group *group, const Loops *loops, Limits limits)
{
    const bool is_constant = survey_is_constant(&group->survey);
    const bool has_nothing_to_fill = group->channel->missing == MISSING_FILL && !group->survey.holes &&
                                     !group->survey.uncovered &&
                                     origin_is_in_stencil(group->context->convolution);
    if (has_nothing_to_fill)
        limits.least_sum = 0;
    return (Split){loops,
                   {.constant = is_constant ? group->survey.largest : 0},
                   {{.high = INFINITY, .scale = 1}},
                   !is_constant && !has_nothing_to_fill,
                   limits};
}

/* The largest magnitude among the rows that are not far brighter than the dimmest quarter. */
static double ordinary_largest(const Group *group)
{
    int32_t rows_in[OCTAVES] = {0}, rows = 0;
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height; row++) {
            const Survey *line = &group->lines[group_line(group, tile, row)];
            rows_in[octave_of(line->largest)] += survey_has_weight(line);
            rows += survey_has_weight(line);
        }
    int octave = 0;
    for (int32_t dimmer = rows_in[0]; dimmer * 4 < rows;)
        dimmer += rows_in[++octave];

    const double limit = 2 * octave_top(octave);
    double largest = 0;
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height; row++) {
            const double in_row = group->lines[group_line(group, tile, row)].largest;
            largest = in_row <= limit && in_row > largest ? in_row : largest;
        }
    return largest;
}

/* A few stars would set the transform's noise for the whole sky, so they are convolved on their own. */
static void set_outliers_aside(Split *split, const Group *group, RoundOff round_off)
{
    Survey rest = group->survey;
    rest.largest = (float)ordinary_largest(group);
    if (rest.largest * 2 > group->survey.largest ||
        !group_find_spots(group, split->loops, SIGNAL_DATA, rest.largest, &split->rest))
        return;
    split->layers->high = rest.largest;
    split->layer_count = rest.largest > 0;
    split->limits =
        limits_in_single(group->context->convolution, group->channel, group->stencil, &rest, round_off);
}

static bool sums_are_bounded(const Group *group, double least_sum)
{
    if (group->tiling->depth > 0)
        return false;
    const Core *core = filter_core(group->context->filter, group->channel->stencil);
    const Signal signal = group_signal(group, SIGNAL_DATA, NULL);
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    for (int tile = 0; tile < group->tile_count; tile++)
        if (!sums_stay_above(&group->windows[tile], &signal, core, least_sum, scratch))
            return false;
    return true;
}

/* What the CPU's single-precision loops would spoil, whatever the engine does. */
static bool samples_need_double(const Group *group)
{
    const Convolution *convolution = group->context->convolution;
    /* An origin outside the stencil is not surveyed, so its sample may be one that a float cannot hold. */
    if (!origin_is_in_stencil(convolution) &&
        (survey_loops(group) == double_loops() || channel_uses_origin(convolution, group->channel)))
        return true;
    /* The colour of transparent pixels is not surveyed either, and may end up in a result. */
    if (group->channel->role == ROLE_COVERED && group->survey.uncovered > 0 &&
        channel_uses_origin(convolution, group->channel) &&
        (convolution->result_type != SAMPLE_F32 || survey_loops(group) == double_loops()))
        return true;
    /* Constant alpha would lose its last bit. */
    return group->channel->role == ROLE_ALPHA && sample_is_float(convolution->result_type) &&
           group->survey.least >= group->survey.largest;
}

bool split_in_single(Split *split, const Group *group, RoundOff round_off)
{
    const Convolution *convolution = group->context->convolution;
    const Survey *survey = &group->survey;
    *split = whole_data(group, single_loops(),
                        limits_in_single(convolution, group->channel, group->stencil, survey, round_off));
    Limits *limits = &split->limits;
    if (!limits->is_possible || (convolution->precision == PRECISION_AUTO && samples_need_double(group)))
        return false;
    if (limits->least_sum > 0)
        set_outliers_aside(split, group, round_off);

    /* Where nothing cancels, the results themselves will show whether they are large enough. */
    if (limits->least_sum == 0 || group->stencil->is_squared ||
        (survey->least > 0 && !survey->has_negative && !group->stencil->has_negative))
        return limits->is_possible;
    const double least_sum = limits->least_sum;
    limits->least_sum = 0;
    return limits->is_possible && sums_are_bounded(group, least_sum);
}

static void find_octaves(const Group *group, bool used[OCTAVES])
{
    const Signal signal = group_signal(group, SIGNAL_DATA, NULL);
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    for (int tile = 0; tile < group->tile_count; tile++) {
        const Window window = group->windows[tile];
        for (int64_t row = 0; row < window.height; row++) {
            const double *line = double_loops()->signal_line(&window, &signal, row, scratch,
                                                             scratch_line(scratch, SCRATCH_LINE));
            for (int64_t i = 0; i < window.width; i++)
                used[line[i] == 0 ? OCTAVES - 1 : octave_of(line[i])] = true;
        }
    }
}

/* A layer far from 1 is scaled toward it, to keep its transform from overflow and underflow. */
static void add_layer(Split *split, const Group *group, double largest, RoundOff round_off)
{
    Layer *layer = &split->layers[split->layer_count++];
    const int exponent = ilogb(largest);
    *layer = (Layer){.high = INFINITY,
                     .scale = abs(exponent) < 500 ? 1 : ldexp(1, exponent > 0 ? -exponent + 64 : 1000)};
    layer->noise = double_precision_noise(group->stencil, largest * layer->scale, round_off);
    if (split->layer_count > 1)
        layer[-1].low = layer->high = nextafter(largest, 0);
}

/* From the top down, a new layer starts after each wide gap. */
static void split_into_layers(Split *split, const Group *group, RoundOff round_off)
{
    bool used[OCTAVES] = {false};
    find_octaves(group, used);
    split->layer_count = 0;
    const double ceiling =
        double_precision_ceiling(group->context->convolution, group->channel, group->stencil);
    double above = INFINITY;
    for (int octave = OCTAVES - 2; octave >= 0; octave--) {
        if (!used[octave])
            continue;
        const double top = octave_top(octave);
        if (above / top >= LAYER_GAP || (above > ceiling && top <= ceiling))
            add_layer(split, group, top, round_off);
        above = top;
    }
}

void split_in_double(Split *split, const Group *group, RoundOff round_off)
{
    const Convolution *convolution = group->context->convolution;
    const Survey *survey = &group->survey;
    *split = whole_data(group, double_loops(),
                        limits_in_double(convolution, group->channel, group->stencil, survey, round_off));
    split->layers->noise = double_precision_noise(group->stencil, survey->largest, round_off);
    if (split->layer_count > 0 && !split->limits.is_possible)
        split_into_layers(split, group, round_off);
}
