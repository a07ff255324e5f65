/* One channel of the tiles that are convolved together, and what they hold. */
#pragma once

#include "cpu/filter.h"

/* By tile, then row. The second tile's rows are counted on from the tiling's tile height. */
typedef struct {
    Spot *spots;
    int64_t count;
} Spots;

typedef struct {
    const CpuContext *context;
    const Tiling *tiling;
    const Channel *channel;
    const Stencil *stencil;
    int tile_count;
    const Rect *areas;
    Window windows[2];

    Survey survey;
    bool has_weight;   /* some sample counts */
    LineSurvey *lines; /* indexed as spots are; NULL if the survey is of the sample type alone */
    Spot *room_for_spots;
} Group;

/* Reserves the notes, and leaves the group with no survey. */
bool group_begin(Group *group, const CpuContext *context, const Band *band, const Rect *areas, int tile_count,
                 int channel, Error *error);

static inline int64_t group_line(const Group *group, int tile, int64_t row)
{
    return tile * group->tiling->tile[AXIS_Y] + row;
}

Signal group_signal(const Group *group, SignalKind kind, const Layer *layer);

/* Lists a signal's samples of a magnitude over `threshold`, unless they are so many that an engine is faster.
 * Each kind of signal has room for one list. */
bool group_find_spots(const Group *group, const Loops *loops, SignalKind kind, double threshold,
                      Spots *found);

/* Adds the spots' part of a result row. */
void group_add_spots(const Group *group, const Loops *loops, const Spots *spots, StencilForm form, int tile,
                     int64_t row, Scratch scratch, void *line);
