#include "cpu/survey.h"

#include "plan/outlook.h"

/* Single precision must hold every sample exactly, or nearly enough for a result that is no finer. */
static const Loops *survey_loops(const Group *group)
{
    const Convolution *convolution = group->context->convolution;
    const bool coarse_source =
        sample_bytes(convolution->source_type) <= 2 || convolution->source_type == SAMPLE_F32;
    const bool coarse_result =
        sample_bytes(convolution->result_type) <= 2 || convolution->result_type == SAMPLE_F32;
    const bool unscaled = group->channel->scale == 1 && group->channel->offset == 0;
    const bool edges_fit = suits_single(fabs(convolution->boundary[AXIS_X].value)) &&
                           suits_single(fabs(convolution->boundary[AXIS_Y].value));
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
        for (int64_t row = part * SURVEY_ROWS; row < min64((part + 1) * SURVEY_ROWS, window->height); row++)
            loops->survey_line(window, row, scratch, &group->lines[group_line(group, tile, row)]);
    }
}

static void merge(Survey *whole, const Survey *part)
{
    whole->largest = part->largest > whole->largest ? part->largest : whole->largest;
    whole->least = part->least < whole->least ? part->least : whole->least;
    whole->least_nonzero =
        part->least_nonzero < whole->least_nonzero ? part->least_nonzero : whole->least_nonzero;
    whole->has_negative |= part->has_negative;
    whole->holes += part->holes;
    whole->uncovered += part->uncovered;
}

static void survey_and_fill_row(void *context, Scratch scratch, int tile, int64_t row, void *line)
{
    const Group *group = context;
    LineSurvey *found = &group->lines[group_line(group, tile, row)];
    single_loops()->survey_line(&group->windows[tile], row, scratch, found);
    const Signal signal = {SIGNAL_DATA, found->survey.holes > 0, found->survey.uncovered > 0, NULL};
    single_loops()->signal_line(&group->windows[tile], &signal, row, scratch, line);
}

/* A plain pass begins as the rows are surveyed, which spares it fetching them from memory again. */
static bool survey_with_head_start(Group *group, Error *error)
{
    Filter *filter = group->context->filter;
    Workplace place;
    if (!filter_workplace(&place, group->context, single_loops(), error))
        return false;
    const void *prepared = filter_prepared(filter, &place, group->channel->stencil, STENCIL_WEIGHTS, error);
    if (!prepared)
        return false;
    const Pass pass = {group->tile_count, group->areas, group, survey_and_fill_row, .emit = NULL};
    filter_engine(filter)->head_start(prepared, &place, &pass);
    group->context->workspace->has_head_start = true;
    return true;
}

static bool survey_lines(Group *group, bool expects_plain_pass, Error *error)
{
    group->lines = (LineSurvey *)(group->room_for_spots + (int64_t)SIGNAL_KINDS * MOST_SPOTS);
    if (expects_plain_pass && filter_engine(group->context->filter)->head_start &&
        group->stencil->height > 1 && survey_loops(group) == single_loops())
        return survey_with_head_start(group, error);
    const Workplace place = {.tiling = group->tiling, .worker = group->context->worker};
    for_each_part(&place, divide_up(group->tiling->tile[AXIS_Y], SURVEY_ROWS), survey_rows, group);
    return true;
}

static void merge_lines(Group *group)
{
    group->survey = (Survey){.least = INFINITY, .least_nonzero = INFINITY};
    group->has_weight = false;
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height; row++) {
            const LineSurvey *line = &group->lines[group_line(group, tile, row)];
            merge(&group->survey, &line->survey);
            group->has_weight |= line->has_weight;
        }
    if (!group->has_weight || group->survey.largest == 0)
        group->survey.largest = group->survey.least = group->survey.least_nonzero = 0;
}

static bool type_settles_precision(Group *group, RoundOff round_off)
{
    const Convolution *convolution = group->context->convolution;
    if (!survey_from_type(convolution, group->channel, &group->survey))
        return false;
    const Demands demands =
        single_precision_demands(convolution, group->channel, group->stencil, &group->survey, round_off);
    return convolution->precision == PRECISION_SINGLE || (demands.possible && demands.least_sum == 0);
}

bool survey_group(Group *group, RoundOff round_off, Error *error)
{
    Workspace *workspace = group->context->workspace;
    const bool expects_plain_pass = workspace->was_plain;
    workspace->was_plain = workspace->has_head_start = false;
    if (type_settles_precision(group, round_off))
        return true;
    if (!survey_lines(group, expects_plain_pass, error))
        return false;
    merge_lines(group);
    return true;
}
