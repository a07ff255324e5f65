#include "base/view.h"
#include "cpu/attempt.h"
#include "cpu/survey.h"

bool cpu_joins_channels(const Convolution *convolution)
{
    return convolution->result_marking.has_mask || convolution->alpha_channel >= 0;
}

/* Each channel then turns the pixels that it decides. */
static void reset_mask(const Convolution *convolution, const Band *band, Rect area)
{
    const SampleType type = convolution->result_type;
    for (int64_t y = area.y; y < area.y + area.height; y++) {
        uint8_t *mask = result_at_pixel(band, type, convolution->channel_count, area.x, y);
        const View line = view_by_lines(mask, type, area.width, 1, 1);
        view_fill(&line, !samples_mark_holes(convolution));
    }
}

static void copy_alpha(const Group *group, Tally *tally)
{
    const Convolution *convolution = group->context->convolution;
    const bool is_exact_in_single = group->channel->gain == 1 && sample_bytes(convolution->source_type) <= 2;
    const Loops *loops = is_exact_in_single ? single_loops() : double_loops();
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    void *const lines[TERM_COUNT] = {scratch_line(scratch, SCRATCH_LINE)};
    for (int tile = 0; tile < group->tile_count; tile++) {
        const Finishing finishing = {.window = &group->windows[tile],
                                     .area = group->areas[tile],
                                     .thresholds = &(Thresholds){.empty_cover = 0}};
        const Window origin =
            origin_window(convolution, finishing.window->band, finishing.window->channel, finishing.area);
        for (int64_t row = 0; row < origin.height; row++) {
            loops->signal_line(&origin, &(Signal){.kind = SIGNAL_DATA}, row, scratch, lines[TERM_SUM]);
            loops->finish_line(&finishing, row, lines, scratch, tally);
        }
    }
}

/* Constant float alpha would lose its last bit in single precision, and opaque must stay opaque. */
static bool may_try_single(const Group *group, bool weights_need_double)
{
    const Convolution *convolution = group->context->convolution;
    if (convolution->precision != PRECISION_AUTO)
        return convolution->precision == PRECISION_SINGLE;
    if (convolution->source_type == SAMPLE_F64 && !origin_is_in_stencil(convolution))
        return false; /* no survey sees the sample under the origin, which as a float may pass for a hole */
    if (group->channel->role == ROLE_ALPHA)
        return !sample_is_float(convolution->result_type) || group->survey.least < group->survey.largest;
    return !weights_need_double;
}

/* `*weights_need_double` carries one channel's lesson to the others under the same alpha. */
static bool convolve_channel(Group *group, Terms *terms, bool *weights_need_double, Tally *tally,
                             Error *error)
{
    RoundOff round_off;
    Strategy strategy;
    if (!filter_round_off(&round_off, group->context, single_loops(), group->channel->stencil, error) ||
        !survey_group(group, round_off, error))
        return false;
    tally->tiles += group->tile_count;
    if (may_try_single(group, *weights_need_double) && strategy_in_single(&strategy, group, round_off)) {
        const Attempt attempt = attempt_strategy(group, &strategy, terms, tally, error);
        if (attempt != ATTEMPT_TOO_COARSE)
            return attempt == ATTEMPT_STORED;
        *weights_need_double = group->channel->role == ROLE_COVERED && group->survey.uncovered > 0;
    }
    if (!filter_round_off(&round_off, group->context, double_loops(), group->channel->stencil, error))
        return false;
    strategy_in_double(&strategy, group, round_off);
    const bool convolves = strategy.layer_count > 0 || group->context->convolution->result_type == SAMPLE_F64;
    tally->double_tiles += convolves ? group->tile_count : 0;
    return attempt_strategy(group, &strategy, terms, tally, error) == ATTEMPT_STORED;
}

bool cpu_convolve(const CpuContext *context, const Band *band, const Rect *areas, int area_count,
                  int first_channel, int channel_count, Tally *tally, Error *error)
{
    for (int n = 0; context->convolution->result_marking.has_mask && n < area_count; n++)
        reset_mask(context->convolution, band, areas[n]);
    Terms terms = {0};
    bool weights_need_double = false;
    for (int channel = first_channel; channel < first_channel + channel_count; channel++) {
        Group group;
        if (!group_begin(&group, context, band, areas, area_count, channel, error))
            return false;
        if (group.channel->role == ROLE_ALPHA_COPIED)
            copy_alpha(&group, tally);
        else if (!convolve_channel(&group, &terms, &weights_need_double, tally, error))
            return false;
    }
    return true;
}
