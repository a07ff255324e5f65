#include "cpu/group.h"

bool group_begin(Group *group, const CpuContext *context, const Band *band, const Rect *areas, int tile_count,
                 int channel, Error *error)
{
    const Convolution *convolution = context->convolution;
    const Tiling *tiling = filter_tiling(context->filter);
    Workspace *workspace = context->workspace;
    const int64_t spot_bytes = (int64_t)sizeof(Spot) * SIGNAL_KINDS * MOST_SPOTS;
    const int64_t survey_bytes = (int64_t)sizeof(LineSurvey) * tiles_per_group(tiling) * tiling->tile[AXIS_Y];
    if (!buffer_pool_reserve(workspace->buffers, &workspace->notes, spot_bytes + survey_bytes, error) ||
        !slab_reserve(&context->worker->scratch, scratch_bytes(tiling), error))
        return false;
    *group = (Group){
        .context = context,
        .tiling = tiling,
        .channel = &convolution->channels[channel],
        .stencil = &convolution->stencils[convolution->channels[channel].stencil],
        .tile_count = tile_count,
        .areas = areas,
        .has_weight = true,
        .room_for_spots = (Spot *)workspace->notes.data,
    };
    for (int tile = 0; tile < tile_count; tile++)
        group->windows[tile] = stencil_window(convolution, band, channel, areas[tile]);
    return true;
}

Signal group_signal(const Group *group, SignalKind kind, const Layer *layer)
{
    return (Signal){kind, group->survey.holes > 0, group->survey.uncovered > 0, layer};
}

/* A spot costs about a multiply-add for each weight, and some more for each row. */
static int64_t affordable_spots(const Group *group)
{
    const int64_t multiply_adds_per_sample = group->tiling->method == METHOD_FFT ? 8 : 1;
    int64_t results = 0;
    for (int tile = 0; tile < group->tile_count; tile++)
        results += group->areas[tile].width * group->areas[tile].height;
    const int64_t each = group->stencil->height * (group->stencil->width + 32);
    return min64(results * multiply_adds_per_sample / each, MOST_SPOTS);
}

static int64_t lacking_samples(const Survey *survey, SignalKind kind)
{
    return survey->holes + (kind == SIGNAL_LACK ? survey->uncovered : 0);
}

bool group_find_spots(const Group *group, const Loops *loops, SignalKind kind, double threshold, Spots *found)
{
    const int64_t room = affordable_spots(group);
    if (kind != SIGNAL_DATA && lacking_samples(&group->survey, kind) > room)
        return false;
    const Signal signal = group_signal(group, kind, NULL);
    const Scratch scratch = scratch_of(group->context->worker, group->tiling);
    void *line = scratch_line(scratch, SCRATCH_LINE);
    *found = (Spots){group->room_for_spots + (int64_t)kind * MOST_SPOTS, 0};
    for (int tile = 0; tile < group->tile_count; tile++)
        for (int64_t row = 0; row < group->windows[tile].height && found->count <= room; row++) {
            const int64_t index = group_line(group, tile, row);
            const Survey *survey = &group->lines[index].survey;
            if (kind == SIGNAL_DATA ? survey->largest <= threshold : lacking_samples(survey, kind) == 0)
                continue;
            loops->signal_line(&group->windows[tile], &signal, row, scratch, line);
            found->count += loops->find_spots(line, group->windows[tile].width, threshold, (int32_t)index,
                                              found->spots + found->count, room - found->count);
        }
    return found->count <= room;
}

static int64_t first_spot_from(const Spots *spots, int64_t y)
{
    int64_t low = 0, high = spots->count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (spots->spots[middle].y < y)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void group_add_spots(const Group *group, const Loops *loops, const Spots *spots, StencilForm form, int tile,
                     int64_t row, Scratch scratch, void *line)
{
    const int64_t y = group_line(group, tile, row);
    const int64_t first = first_spot_from(spots, y), end = first_spot_from(spots, y + group->stencil->height);
    if (first < end)
        loops->add_spots(line, group->areas[tile].width, y, spots->spots + first, end - first, group->stencil,
                         form, scratch);
}
