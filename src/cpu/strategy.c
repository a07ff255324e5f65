#include "cpu/strategy.h"

#include <string.h>

/* Magnitudes are sorted into octaves by the exponent field of a double. */
enum { OCTAVES = 2048, EXPONENT_BIAS = 1023 };

/* Where more is demanded, single precision would be tried in vain beside an edge or a cut-out. */
#define COVER_AT_AN_EDGE 0.6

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

static void begin(Strategy *strategy, const Group *group, const Loops *loops)
{
    *strategy = (Strategy){
        .loops = loops,
        .constant = survey_is_constant(&group->survey) ? group->survey.largest : 0,
        .layers = {{.high = INFINITY, .scale = 1}},
        .layer_count = !survey_is_constant(&group->survey),
        .thresholds.empty_cover = LEAST_COVER,
    };
}

/* The largest magnitude among the rows that are not far brighter than the dimmest quarter. */
static double ordinary_largest(const Group *group)
{
    int32_t rows_in[OCTAVES] = {0}, rows = 0;
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height; row++) {
            const LineSurvey *line = &group->lines[group_line(group, tile, row)];
            rows_in[octave_of(line->survey.largest)] += line->has_weight;
            rows += line->has_weight;
        }
    int octave = 0;
    for (int32_t dimmer = rows_in[0]; dimmer * 4 < rows;)
        dimmer += rows_in[++octave];

    const double limit = 2 * octave_top(octave);
    double largest = 0;
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height; row++) {
            const double in_row = group->lines[group_line(group, tile, row)].survey.largest;
            largest = in_row <= limit && in_row > largest ? in_row : largest;
        }
    return largest;
}

/* A few stars would set the transform's noise for the whole sky, so they are convolved on their own. */
static void set_outliers_aside(Strategy *strategy, const Group *group, RoundOff round_off)
{
    Survey rest = group->survey;
    rest.largest = (float)ordinary_largest(group);
    if (rest.largest * 2 > group->survey.largest ||
        !group_find_spots(group, strategy->loops, SIGNAL_DATA, rest.largest, &strategy->outliers)) {
        strategy->outliers.count = 0;
        return;
    }
    strategy->layers->high = rest.largest;
    strategy->layer_count = rest.largest > 0;
    strategy->thresholds.demands = single_precision_demands(group->context->convolution, group->channel,
                                                            group->stencil, &rest, round_off);
}

static bool sums_are_bounded(const Group *group, double least_sum)
{
    const Core *core = filter_core(group->context->filter, group->channel->stencil);
    const Signal signal = group_signal(group, SIGNAL_DATA, NULL);
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    for (int tile = 0; tile < group->tile_count; tile++)
        if (!sums_stay_above(&group->windows[tile], &signal, core, least_sum, scratch))
            return false;
    return true;
}

bool strategy_in_single(Strategy *strategy, const Group *group, RoundOff round_off)
{
    const Convolution *convolution = group->context->convolution;
    const Survey *survey = &group->survey;
    begin(strategy, group, single_loops());
    if (convolution->precision == PRECISION_SINGLE) {
        strategy->thresholds.empty_cover = single_precision_empty_cover(round_off);
        return true;
    }
    Demands *demands = &strategy->thresholds.demands;
    *demands = single_precision_demands(convolution, group->channel, group->stencil, survey, round_off);
    if (!group->has_weight)
        demands->least_cover = 0; /* the weights are exactly 0 */
    if (survey->uncovered > 0 && demands->least_cover > COVER_AT_AN_EDGE)
        return false;
    if (demands->possible && demands->least_sum > 0)
        set_outliers_aside(strategy, group, round_off);
    if (!demands->possible || demands->least_sum == 0)
        return demands->possible;

    /* Where nothing cancels, the results themselves will show whether they are large enough. */
    if (survey->least > 0 && !survey->has_negative && !group->stencil->has_negative)
        return true;
    const bool bounded = sums_are_bounded(group, demands->least_sum);
    demands->least_sum = 0;
    return bounded;
}

static void find_octaves(const Group *group, bool used[OCTAVES])
{
    const Signal signal = group_signal(group, SIGNAL_DATA, NULL);
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    double *line = scratch_line(scratch, SCRATCH_LINE);
    for (int tile = 0; tile < group->tile_count; tile++) {
        const Window window = group->windows[tile];
        for (int64_t row = 0; row < window.height; row++) {
            double_loops()->signal_line(&window, &signal, row, scratch, line);
            for (int64_t i = 0; i < window.width; i++)
                used[line[i] == 0 ? OCTAVES - 1 : octave_of(line[i])] = true;
        }
    }
}

/* A layer far from 1 is scaled toward it, to keep its transform from overflow and underflow. */
static void add_layer(Strategy *strategy, const Group *group, double largest, RoundOff round_off)
{
    Layer *layer = &strategy->layers[strategy->layer_count++];
    const int exponent = ilogb(largest);
    *layer = (Layer){.high = INFINITY,
                     .scale = abs(exponent) < 500 ? 1 : ldexp(1, exponent > 0 ? -exponent + 64 : 1000)};
    layer->noise = double_precision_noise(group->stencil->magnitude, largest * layer->scale, round_off);
    if (strategy->layer_count > 1)
        layer[-1].low = layer->high = nextafter(largest, 0);
}

/* From the top down, a new layer starts after each wide gap. */
static void split_into_layers(Strategy *strategy, const Group *group, RoundOff round_off)
{
    bool used[OCTAVES] = {false};
    find_octaves(group, used);
    const double ceiling =
        double_precision_ceiling(group->context->convolution, group->channel, group->stencil);
    double above = INFINITY;
    for (int octave = OCTAVES - 2; octave >= 0; octave--) {
        if (!used[octave])
            continue;
        const double top = octave_top(octave);
        if (above / top >= LAYER_GAP || (above > ceiling && top <= ceiling))
            add_layer(strategy, group, top, round_off);
        above = top;
    }
}

void strategy_in_double(Strategy *strategy, const Group *group, RoundOff round_off)
{
    const Convolution *convolution = group->context->convolution;
    const Survey *survey = &group->survey;
    begin(strategy, group, double_loops());
    strategy->thresholds.doubtful_cover =
        double_precision_least_cover(convolution, group->channel, group->stencil, survey, round_off);
    if (strategy->layer_count == 0)
        return;

    /* A direct sum's error stays where its cause is, so only overflow can trouble it. */
    const bool layered = round_off.local
                             ? survey->largest > 0x1p1000
                             : may_need_layers(convolution, group->channel, group->stencil, survey);
    if (layered) {
        strategy->layer_count = 0;
        split_into_layers(strategy, group, round_off);
    } else {
        strategy->layers->noise =
            double_precision_noise(group->stencil->magnitude, survey->largest, round_off);
    }
}
