#include "cpu/tile.h"

#include <string.h>

/* Single precision must hold every sample exactly, or nearly enough for a result that is no finer. */
static const Loops *survey_loops(const Tile *tile)
{
    const Convolution *convolution = tile->context->convolution;
    const bool coarse_source =
        sample_bytes(convolution->source_type) <= 2 || convolution->source_type == SAMPLE_F32;
    const bool coarse_result =
        sample_bytes(convolution->result_type) <= 2 || convolution->result_type == SAMPLE_F32;
    const bool unscaled = tile->channel->scale == 1 && tile->channel->offset == 0 &&
                          tile->channel->quantity != QUANTITY_SIGMA &&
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
    const Tile *tile = context;
    const Loops *loops = survey_loops(tile);
    const Scratch scratch = scratch_of(worker, tile->tiling);
    const int64_t first = part * SURVEY_ROWS;
    for (int64_t row = first; row < min64(first + SURVEY_ROWS, tile->window.height); row++)
        if (row > first && window_repeats_row(&tile->window, row))
            tile->lines[row] = tile->lines[row - 1];
        else
            loops->survey_line(&tile->lines[row], &tile->window, row, scratch,
                               scratch_line(scratch, SCRATCH_LINE));
}

static const void *survey_and_fill_row(void *context, Scratch scratch, int64_t row, void *line)
{
    const Tile *tile = context;
    Survey *found = &tile->lines[row];
    const Loops *loops = single_loops();
    const bool is_filled = loops->survey_line(found, &tile->window, row, scratch, line);
    const Signal signal = {SIGNAL_DATA, found->holes > 0, found->uncovered > 0, NULL, 0};
    return is_filled ? line : loops->signal_line(&tile->window, &signal, row, scratch, line);
}

/* If the last tile took one plain pass, this one probably will too. The engine then gets a head start: it
 * takes each row as it is surveyed, so rows are fetched from memory once. Under a stencil about as tall as
 * the image, it gains more to skip the rows that repeat. */
static bool survey_lines(Tile *tile, Error *error)
{
    const CpuContext *context = tile->context;
    const Engine *engine = engine_for(tile->tiling);
    EngineSetup setup = {.tiling = tile->tiling, .worker = context->worker};
    tile->has_head_start = context->workspace->was_plain && engine->head_start && tile->tiling->depth == 0 &&
                           tile->stencil->height > 1 &&
                           tile->stencil->height < context->convolution->source_height / 2 &&
                           survey_loops(tile) == single_loops() && !context->convolution->weight.planes;
    if (!tile->has_head_start) {
        for_each_part(&setup, divide_up(tile->window.height, SURVEY_ROWS), survey_rows, tile);
        return true;
    }
    const void *prepared =
        filter_prepare(&setup, context, single_loops(), tile->channel->stencil, STENCIL_WEIGHTS, error);
    if (prepared)
        engine->head_start(prepared, &setup,
                           &(Pass){tile->area.width, tile->area.height, tile, .fill = survey_and_fill_row});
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

bool tile_survey(Tile *tile, RoundOff round_off, Error *error)
{
    const Convolution *convolution = tile->context->convolution;
    if (survey_from_type(convolution, tile->channel, &tile->survey)) {
        const Limits limits =
            limits_in_single(convolution, tile->channel, tile->stencil, &tile->survey, round_off);
        if (limits.is_possible && limits.least_sum == 0)
            return true;
    }
    tile->lines = (Survey *)(tile->context->workspace->notes.data + SPOT_BYTES);
    if (!survey_lines(tile, error))
        return false;
    tile->survey = empty_survey();
    for (int64_t row = 0; row < tile->window.height; row++)
        merge(&tile->survey, &tile->lines[row]);
    tile->window.first.weight_scale = survey_weight_scale(convolution, &tile->survey);
    return true;
}

/* A spot costs about a multiply-add for each weight, and some more for each row. Volumes have none. */
static int64_t affordable_spots(const Tile *tile)
{
    if (tile->tiling->depth > 0)
        return 0;
    const int64_t multiply_adds_per_sample = tile->tiling->method == METHOD_FFT ? 8 : 1;
    const int64_t each = tile->stencil->height * (tile->stencil->width + 32);
    return min64(tile->area.width * tile->area.height * multiply_adds_per_sample / each, MOST_SPOTS);
}

static int64_t lacking_samples(const Survey *survey, SignalKind kind)
{
    return survey->holes + (kind == SIGNAL_WEIGHT ? survey->uncovered : 0);
}

bool tile_find_spots(const Tile *tile, const Loops *loops, SignalKind kind, double threshold,
                     TermParts *found)
{
    const int64_t room = affordable_spots(tile);
    if (kind != SIGNAL_DATA && lacking_samples(&tile->survey, kind) > room)
        return false;
    const Signal signal = tile_signal(tile, kind, NULL);
    const Scratch scratch = scratch_of(tile->context->worker, tile->tiling);
    Spot *spots = (Spot *)tile->context->workspace->notes.data + (int64_t)kind * MOST_SPOTS;
    int64_t count = 0;
    for (int64_t row = 0; row < tile->window.height; row++) {
        const Survey *survey = &tile->lines[row];
        if (kind == SIGNAL_DATA ? survey->largest <= threshold : lacking_samples(survey, kind) == 0)
            continue;
        const void *line =
            loops->signal_line(&tile->window, &signal, row, scratch, scratch_line(scratch, SCRATCH_LINE));
        count += loops->find_spots(line, tile->window.width, kind == SIGNAL_WEIGHT, threshold, (int32_t)row,
                                   spots + count, room - count);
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

static Split whole_data(const Tile *tile, const Loops *loops, Limits limits)
{
    const bool is_constant = survey_is_constant(&tile->survey);
    const bool has_nothing_to_fill = tile->channel->missing == MISSING_FILL && !tile->survey.holes &&
                                     !tile->survey.uncovered &&
                                     origin_is_in_stencil(tile->context->convolution);
    if (has_nothing_to_fill)
        limits.least_sum = 0;
    return (Split){loops,
                   {.constant = is_constant ? tile->survey.largest : 0},
                   {{.high = INFINITY, .scale = 1}},
                   !is_constant && !has_nothing_to_fill,
                   limits};
}

/* The largest magnitude among the rows that are not far brighter than the dimmest quarter. */
static double ordinary_largest(const Tile *tile)
{
    int32_t rows_in[OCTAVES] = {0}, rows = 0;
    for (int64_t row = 0; row < tile->window.height; row++) {
        const Survey *line = &tile->lines[row];
        rows_in[octave_of(line->largest)] += survey_has_weight(line);
        rows += survey_has_weight(line);
    }
    int octave = 0;
    for (int32_t dimmer = rows_in[0]; dimmer * 4 < rows;)
        dimmer += rows_in[++octave];

    const double limit = 2 * octave_top(octave);
    double largest = 0;
    for (int64_t row = 0; row < tile->window.height; row++) {
        const double in_row = tile->lines[row].largest;
        largest = in_row <= limit && in_row > largest ? in_row : largest;
    }
    return largest;
}

/* A few stars would set the transform's noise for the whole sky, so they are convolved on their own. */
static void set_outliers_aside(Split *split, const Tile *tile, RoundOff round_off)
{
    Survey rest = tile->survey;
    rest.largest = (float)ordinary_largest(tile);
    if (rest.largest * 2 > tile->survey.largest ||
        !tile_find_spots(tile, split->loops, SIGNAL_DATA, rest.largest, &split->rest))
        return;
    split->layers->high = rest.largest;
    split->layer_count = rest.largest > 0;
    split->limits =
        limits_in_single(tile->context->convolution, tile->channel, tile->stencil, &rest, round_off);
}

static bool sums_are_bounded(const Tile *tile, double least_sum)
{
    if (tile->tiling->depth > 0)
        return false;
    const Core *core = filter_core(tile->context->filter, tile->channel->stencil);
    const Signal signal = tile_signal(tile, SIGNAL_DATA, NULL);
    const Scratch scratch = scratch_of(tile->context->worker, tile->tiling);
    return sums_stay_above(&tile->window, &signal, core, least_sum, scratch);
}

/* What the CPU's single-precision loops would spoil, whatever the engine does. */
static bool samples_need_double(const Tile *tile)
{
    const Convolution *convolution = tile->context->convolution;
    /* An origin outside the stencil is not surveyed, so its sample may be one that a float cannot hold. */
    if (!origin_is_in_stencil(convolution) &&
        (survey_loops(tile) == double_loops() || channel_uses_origin(convolution, tile->channel)))
        return true;
    /* The colour of transparent pixels is not surveyed either, and may end up in a result. */
    if (tile->channel->role == ROLE_COVERED && tile->survey.uncovered > 0 &&
        channel_uses_origin(convolution, tile->channel) &&
        (convolution->result_type != SAMPLE_F32 || survey_loops(tile) == double_loops()))
        return true;
    /* Constant alpha would lose its last bit. */
    return tile->channel->role == ROLE_ALPHA && sample_is_float(convolution->result_type) &&
           tile->survey.least >= tile->survey.largest;
}

bool split_in_single(Split *split, const Tile *tile, RoundOff round_off)
{
    const Convolution *convolution = tile->context->convolution;
    const Survey *survey = &tile->survey;
    *split = whole_data(tile, single_loops(),
                        limits_in_single(convolution, tile->channel, tile->stencil, survey, round_off));
    Limits *limits = &split->limits;
    if (!limits->is_possible || (convolution->precision == PRECISION_AUTO && samples_need_double(tile)))
        return false;
    if (limits->least_sum > 0)
        set_outliers_aside(split, tile, round_off);

    /* Where nothing cancels, the results themselves will show whether they are large enough. */
    if (limits->least_sum == 0 || tile->stencil->is_squared ||
        (survey->least > 0 && !survey->has_negative && !tile->stencil->has_negative))
        return limits->is_possible;
    const double least_sum = limits->least_sum;
    limits->least_sum = 0;
    return limits->is_possible && sums_are_bounded(tile, least_sum);
}

static void find_octaves(const Tile *tile, bool used[OCTAVES])
{
    const Signal signal = tile_signal(tile, SIGNAL_DATA, NULL);
    const Scratch scratch = scratch_of(tile->context->worker, tile->tiling);
    for (int64_t row = 0; row < tile->window.height; row++) {
        const double *line = double_loops()->signal_line(&tile->window, &signal, row, scratch,
                                                         scratch_line(scratch, SCRATCH_LINE));
        for (int64_t i = 0; i < tile->window.width; i++)
            used[line[i] == 0 ? OCTAVES - 1 : octave_of(line[i])] = true;
    }
}

/* A layer far from 1 is scaled toward it, to keep its transform from overflow and underflow. */
static void add_layer(Split *split, const Tile *tile, double largest, RoundOff round_off)
{
    Layer *layer = &split->layers[split->layer_count++];
    const int exponent = ilogb(largest);
    *layer = (Layer){.high = INFINITY,
                     .scale = abs(exponent) < 500 ? 1 : ldexp(1, exponent > 0 ? -exponent + 64 : 1000)};
    layer->noise = double_precision_noise(tile->stencil, largest * layer->scale, round_off);
    if (split->layer_count > 1)
        layer[-1].low = layer->high = nextafter(largest, 0);
}

/* From the top down, a new layer starts after each wide gap. */
static void split_into_layers(Split *split, const Tile *tile, RoundOff round_off)
{
    bool used[OCTAVES] = {false};
    find_octaves(tile, used);
    split->layer_count = 0;
    const double ceiling = double_precision_ceiling(tile->context->convolution, tile->channel, tile->stencil);
    double above = INFINITY;
    for (int octave = OCTAVES - 2; octave >= 0; octave--) {
        if (!used[octave])
            continue;
        const double top = octave_top(octave);
        if (above / top >= LAYER_GAP || (above > ceiling && top <= ceiling))
            add_layer(split, tile, top, round_off);
        above = top;
    }
}

void split_in_double(Split *split, const Tile *tile, RoundOff round_off)
{
    const Convolution *convolution = tile->context->convolution;
    const Survey *survey = &tile->survey;
    *split = whole_data(tile, double_loops(),
                        limits_in_double(convolution, tile->channel, tile->stencil, survey, round_off));
    split->layers->noise = double_precision_noise(tile->stencil, survey->largest, round_off);
    if (split->layer_count > 0 && !split->limits.is_possible)
        split_into_layers(split, tile, round_off);
}
