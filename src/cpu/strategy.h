/* How to convolve a group's data accurately enough at the least cost. */
#pragma once

#include "cpu/group.h"

/* As many as have room between the least double and the largest, a LAYER_GAP apart, and one at the ceiling.
 */
enum { MOST_LAYERS = 70 };

/* The data is the sum of a constant, layers for the engine, and outliers. */
typedef struct {
    const Loops *loops;
    double constant;
    Layer layers[MOST_LAYERS];
    int layer_count;
    Spots outliers;
    Thresholds thresholds; /* if a result fails the demands, the group needs double precision after all */
} Strategy;

/* Whether single precision is worth trying. */
bool strategy_in_single(Strategy *strategy, const Group *group, RoundOff round_off);

void strategy_in_double(Strategy *strategy, const Group *group, RoundOff round_off);
