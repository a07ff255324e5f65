/* One channel of a tile: what it holds, and how its data is split up so that each part is convolved
 * accurately at the least cost. */
#pragma once

#include "cpu/filter.h"

typedef struct {
    const CpuContext *context;
    const Tiling *tiling;
    const Channel *channel;
    const Stencil *stencil;
    Rect area;
    Window window;

    Survey survey;
    Survey *lines;       /* of the window; NULL if the survey is of the sample type alone */
    bool has_head_start; /* the workspace's block holds the start of a plain pass */
} Tile;

static inline Signal tile_signal(const Tile *tile, SignalKind kind, const Layer *layer)
{
    return (Signal){kind, tile->survey.holes > 0, tile->survey.uncovered > 0, layer, 0};
}

/* The samples are looked at only if their type alone does not settle the precision. */
bool tile_survey(Tile *tile, RoundOff round_off, Error *error);

/* Lists the samples that differ from the signal's usual level by over `threshold`, unless they are so many
 * that an engine is faster. The workspace has room for one list of each signal. */
bool tile_find_spots(const Tile *tile, const Loops *loops, SignalKind kind, double threshold,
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
bool split_in_single(Split *split, const Tile *tile, RoundOff round_off);
void split_in_double(Split *split, const Tile *tile, RoundOff round_off);
