/* How a deconvolution that is too large for one set of fields is cut up.
 *
 * Data sample i is the blur of estimate samples i to i + reach, so an estimate is `reach` longer than its
 * data. Each step lets a sample feel those within another `reach`. A block with a margin of that for each
 * step is therefore exact, and long before the margin is used up its influence has died away. So either every
 * block takes all steps at once, or, where such margins would be most of the work, a few at a time in rounds,
 * between which the whole estimate is kept. */
#pragma once

#include "base/field.h"

typedef struct {
    int64_t first, size;
} Range;

typedef struct {
    int64_t reach;
    Range wanted;     /* of the estimate */
    Range data;       /* all that matters to it */
    bool is_periodic; /* the data is one whole period */
    Range shared;     /* the estimate that the blocks share out among them */
    int64_t blocks, margin;
} BlockAxis;

typedef struct {
    BlockAxis axes[AXES];
    int steps, steps_per_round;
    bool has_weights;
} Blocks;

typedef struct {
    Range owned[AXES];                /* of the estimate: what the block is there to make */
    Range data[AXES], estimate[AXES]; /* its fields; both start at the same place */
    bool is_periodic[AXES];
} Block;

/* The margin, in reaches, across which so many steps carry next to nothing. */
int fading_steps(int steps);

/* `size` is the image's. */
BlockAxis block_axis(Range wanted, int64_t reach, int64_t size, bool wraps, int steps);

/* Given the axes, `steps` and `has_weights`: the cheapest cut into at least `least_count` blocks, if that
 * many make sense, whose fields hold at most `most_values`. Returns whether there is one. */
bool blocks_plan(Blocks *blocks, int64_t most_values, int least_count);

/* What blocks_plan needs in order to run at a fair speed, and in order to make one block. */
int64_t blocks_least_values(Blocks blocks);
int64_t blocks_whole_values(Blocks blocks);

int64_t blocks_values(const Blocks *blocks);
int64_t block_count(const Blocks *blocks);
Block block_at(const Blocks *blocks, int64_t index);

/* The sizes of the largest block's fields. */
void blocks_measure(const Blocks *blocks, int64_t data[AXES], int64_t estimate[AXES]);

/* How much of `per_sensitivity` is kept along an axis. Without weights it only varies near the ends. */
int64_t sensitivity_length(const Blocks *blocks, int axis, int64_t length);
