/* One channel of the tiles that are convolved together: what they hold, and how their data is split up so
 * that each part is convolved accurately at the least cost. */
#pragma once

#include "cpu/filter.h"

typedef struct {
    const CpuContext *context;
    const Tiling *tiling;
    const Channel *channel;
    const Stencil *stencil;
    int tile_count;
    const Rect *areas;
    Window windows[2];

    Survey survey;
    Survey *lines;       /* by group_line(); NULL if the survey is of the sample type alone */
    bool has_head_start; /* the workspace's block holds the start of a plain pass */
} Group;

/* The second tile's rows are counted on from tile_rows(), for spots too. */
static inline int64_t group_line(const Group *group, int tile, int64_t row)
{
    return tile * tile_rows(group->tiling) + row;
}

static inline int64_t group_results(const Group *group)
{
    const Rect *areas = group->areas;
    return areas[0].width * areas[0].height + (group->tile_count > 1 ? areas[1].width * areas[1].height : 0);
}

static inline Signal group_signal(const Group *group, SignalKind kind, const Layer *layer)
{
    return (Signal){kind, group->survey.holes > 0, group->survey.uncovered > 0, layer, 0};
}

/* The samples are looked at only if their type alone does not settle the precision. */
bool group_survey(Group *group, RoundOff round_off, Error *error);

/* Lists the samples that differ from the signal's usual level by over `threshold`, unless they are so many
 * that an engine is faster. The workspace has room for one list of each signal. */
bool group_find_spots(const Group *group, const Loops *loops, SignalKind kind, double threshold,
                      TermParts *found);

/* As many as fit between the least double and the largest, a LAYER_GAP apart, and one at the ceiling. */
enum { MOST_LAYERS = 70 };

/* The data is the sum of a constant, outliers, and layers for the engine. */
typedef struct {
    const Loops *loops;
    TermParts rest; /* the constant and the outliers */
    Layer layers[MOST_LAYERS];
    int layer_count;
    Limits limits;
} Split;

/* Whether single precision is worth trying. */
bool split_in_single(Split *split, const Group *group, RoundOff round_off);
void split_in_double(Split *split, const Group *group, RoundOff round_off);
