/* Carries a strategy out: convolves each term that the group needs, and stores the results. */
#pragma once

#include "cpu/strategy.h"

/* A term is the sum of a constant, what the engine left in the workspace, and spots. */
typedef struct {
    double constant;
    uint8_t *plane;
    Spots spots;
} TermParts;

typedef struct {
    TermParts parts[TERM_COUNT];
    /* What the lack terms were made from, if that was alpha and the edge alone: the next channel has the
     * same. */
    const Loops *shared_loops;
    const Channel *shared_by;
} Terms;

typedef enum { ATTEMPT_STORED, ATTEMPT_TOO_COARSE, ATTEMPT_FAILED } Attempt;

/* `terms` starts as zeros for each group of tiles. The tally counts only what is stored. */
Attempt attempt_strategy(const Group *group, const Strategy *strategy, Terms *terms, Tally *tally,
                         Error *error);
