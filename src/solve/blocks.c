#include "solve/blocks.h"

#include <math.h>
#include <stddef.h>

/* Loading a block and keeping its estimate cost about as much as this many steps. */
#define STEPS_PER_LOAD 3

/* Momentum carries a block's error inward by up to a sixth of the kernel in each step. A line is the worst
 * kernel. */
int fading_steps(int steps)
{
    return (int)min64(steps, 4 + steps / 5);
}

static Range widened(Range owned, int64_t margin, int64_t reach)
{
    return (Range){owned.first - margin, owned.size + 2 * margin - reach};
}

/* Keeps at least one sample, even of a range that lies outside the bounds. */
static Range clipped(Range range, Range bounds)
{
    const int64_t end = bounds.first + bounds.size, first = clamp64(range.first, bounds.first, end - 1);
    return (Range){first, clamp64(range.first + range.size, first + 1, end) - first};
}

BlockAxis block_axis(Range wanted, int64_t reach, int64_t size, bool wraps, int steps)
{
    BlockAxis axis = {
        .reach = reach, .wanted = wanted, .data = widened(wanted, fading_steps(steps) * reach, reach)};
    axis.is_periodic = wraps && axis.data.size >= size;
    if (axis.is_periodic)
        axis.data = (Range){wanted.first, size};
    else if (!wraps)
        axis.data = clipped(axis.data, (Range){0, size});
    return axis;
}

static int64_t longest_data(const BlockAxis *axis)
{
    const Range owned = {0, divide_up(axis->shared.size, axis->blocks)};
    return axis->blocks == 1 ? axis->data.size
                             : min64(widened(owned, axis->margin, axis->reach).size,
                                     axis->is_periodic ? INT64_MAX : axis->data.size);
}

static bool blocks_are_periodic(const BlockAxis *axis)
{
    return axis->is_periodic && axis->blocks == 1;
}

void blocks_measure(const Blocks *blocks, int64_t data[AXES], int64_t estimate[AXES])
{
    for (int a = 0; a < AXES; a++) {
        data[a] = longest_data(&blocks->axes[a]);
        estimate[a] = data[a] + (blocks_are_periodic(&blocks->axes[a]) ? 0 : blocks->axes[a].reach);
    }
}

int64_t sensitivity_length(const Blocks *blocks, int axis, int64_t length)
{
    return axis == AXIS_X || blocks->has_weights ? length : min64(length, 2 * blocks->axes[axis].reach + 1);
}

static double values_of(const Blocks *blocks)
{
    int64_t data[AXES], estimate[AXES];
    blocks_measure(blocks, data, estimate);
    double in_data = 1, in_estimate = 1, in_sensitivity = 1;
    for (int a = 0; a < AXES; a++) {
        in_data *= (double)data[a];
        in_estimate *= (double)estimate[a];
        in_sensitivity *= (double)sensitivity_length(blocks, a, estimate[a]);
    }
    return (2 + blocks->has_weights) * in_data + 2 * in_estimate + in_sensitivity;
}

int64_t blocks_values(const Blocks *blocks)
{
    return (int64_t)fmin(values_of(blocks), 0x1p56);
}

int64_t block_count(const Blocks *blocks)
{
    return blocks->axes[AXIS_X].blocks * blocks->axes[AXIS_Y].blocks * blocks->axes[AXIS_Z].blocks;
}

static void begin_cutting(Blocks *blocks, int steps_per_round)
{
    const bool has_rounds = steps_per_round < blocks->steps;
    blocks->steps_per_round = steps_per_round;
    for (BlockAxis *axis = blocks->axes; axis < blocks->axes + AXES; axis++) {
        axis->blocks = 1;
        axis->margin = axis->reach * (has_rounds ? steps_per_round : fading_steps(blocks->steps));
        axis->shared = axis->wanted;
        if (has_rounds) {
            const int64_t first = min64(axis->data.first, axis->wanted.first);
            const int64_t end = axis->data.first + axis->data.size + (axis->is_periodic ? 0 : axis->reach);
            axis->shared = (Range){first, max64(end, axis->wanted.first + axis->wanted.size) - first};
        }
    }
}

/* Adds blocks along the axis where they stay longest compared with their margin. Fails if that ratio would
 * not exceed `least_share` along any. */
static bool cut_further(Blocks *blocks, double least_share)
{
    BlockAxis *best = NULL;
    double best_share = least_share;
    for (BlockAxis *axis = blocks->axes; axis < blocks->axes + AXES; axis++) {
        const int64_t owned = axis->shared.size / (axis->blocks + 1);
        const double share = (double)owned / (double)(axis->margin + (axis == blocks->axes ? 16 : 1));
        if (share > best_share && owned + 2 * axis->margin - axis->reach < axis->data.size) {
            best = axis;
            best_share = share;
        }
    }
    if (best)
        best->blocks += 1 + best->blocks / 16;
    return best;
}

static bool cut_to_fit(Blocks *blocks, double most_values, double least_share)
{
    while (values_of(blocks) > most_values)
        if (!cut_further(blocks, least_share))
            return false;
    return true;
}

bool blocks_plan(Blocks *blocks, int64_t most_values, int least_count)
{
    double least_cost = INFINITY;
    Blocks tried = *blocks;
    for (int steps = blocks->steps; steps > 0; steps = (int)min64(steps, fading_steps(blocks->steps)) / 2) {
        begin_cutting(&tried, steps);
        if (!cut_to_fit(&tried, (double)most_values, 0.1))
            continue;
        while (block_count(&tried) < least_count && cut_further(&tried, 1))
            continue;
        const double cost = values_of(&tried) * (double)divide_up(block_count(&tried), least_count) *
                            (double)(blocks->steps + STEPS_PER_LOAD * divide_up(blocks->steps, steps));
        if (cost < least_cost) {
            least_cost = cost;
            *blocks = tried;
        }
    }
    return least_cost < INFINITY;
}

int64_t blocks_least_values(Blocks blocks)
{
    begin_cutting(&blocks, 1);
    cut_to_fit(&blocks, 256 * KIB, 1);
    return blocks_values(&blocks);
}

int64_t blocks_whole_values(Blocks blocks)
{
    begin_cutting(&blocks, blocks.steps);
    return blocks_values(&blocks);
}

Block block_at(const Blocks *blocks, int64_t index)
{
    Block block;
    for (int a = 0; a < AXES; a++) {
        const BlockAxis *axis = &blocks->axes[a];
        const int64_t place = index % axis->blocks, start = axis->shared.size * place / axis->blocks;
        index /= axis->blocks;
        block.owned[a] =
            (Range){axis->shared.first + start, axis->shared.size * (place + 1) / axis->blocks - start};
        const Range data = widened(block.owned[a], axis->margin, axis->reach);
        block.data[a] = axis->blocks == 1 ? axis->data : axis->is_periodic ? data : clipped(data, axis->data);
        block.is_periodic[a] = blocks_are_periodic(axis);
        block.estimate[a] =
            (Range){block.data[a].first, block.data[a].size + (block.is_periodic[a] ? 0 : axis->reach)};
    }
    return block;
}
