#include "cpu/core.h"

#include "cpu/loops/loops.h"

#include <string.h>

/* Rows are summed in blocks, of which the core lies on at most this many. */
enum { MOST_BLOCKS = 5 };

static double line_magnitude(const Stencil *stencil, int axis, int64_t place)
{
    double magnitude = 0;
    for (int64_t n = 0; n < (axis == AXIS_X ? stencil->height : stencil->width); n++)
        magnitude +=
            stencil_at(stencil, STENCIL_MAGNITUDES, axis == AXIS_X ? place : n, axis == AXIS_X ? n : place);
    return magnitude;
}

/* From one side, the first line at which an eighth of the weight is passed. */
static int64_t core_edge(const Stencil *stencil, int axis, int64_t from, int64_t to)
{
    double passed = 0;
    for (; from != to; from += from < to ? 1 : -1) {
        passed += line_magnitude(stencil, axis, from);
        if (passed > stencil->magnitude / 8)
            break;
    }
    return from;
}

Core stencil_core(const Stencil *stencil)
{
    const int64_t left = core_edge(stencil, AXIS_X, 0, stencil->width - 1);
    const int64_t top = core_edge(stencil, AXIS_Y, 0, stencil->height - 1);
    const int64_t right = core_edge(stencil, AXIS_X, stencil->width - 1, left);
    const int64_t bottom = core_edge(stencil, AXIS_Y, stencil->height - 1, top);
    Core core = {.area = {left, top, right - left + 1, bottom - top + 1}};
    for (int64_t j = top; j <= bottom; j++)
        for (int64_t i = left; i <= right; i++) {
            const double magnitude = stencil_at(stencil, STENCIL_MAGNITUDES, i, j);
            core.magnitude += magnitude;
            core.norm += magnitude * magnitude;
        }
    core.norm = sqrt(core.norm);
    return core;
}

/* In units of the level. */
VECTORISED static void add_squared_deficits(float *restrict sums, const float *samples, int64_t count,
                                            float per_level)
{
    for (int64_t i = 0; i < count; i++) {
        const float deficit = 1 - fabsf(samples[i]) * per_level;
        sums[i] += deficit > 0 ? deficit * deficit : 0;
    }
}

static bool windows_stay_under(const float *sums, int64_t count, int64_t window, double limit)
{
    double running = 0;
    for (int64_t i = 0; i < window - 1; i++)
        running += sums[i];
    bool under = true;
    for (int64_t i = 0; i + window <= count; i++) {
        under &= running + sums[i + window - 1] <= limit;
        running += sums[i + window - 1] - sums[i];
    }
    return under;
}

bool sums_stay_above(const Window *window, const Signal *signal, const Core *core, double least_sum,
                     Scratch scratch)
{
    const Stencil *stencil = window_stencil(window);
    const int64_t columns = window->width - stencil->width + core->area.width;
    const int64_t rows = window->height - stencil->height + core->area.height;
    const int64_t block_rows = max64(2, divide_up(core->area.height, MOST_BLOCKS - 1));
    const int blocks = (int)divide_up(core->area.height - 1, block_rows) + 1;
    const size_t bytes = (size_t)columns * sizeof(float);

    /* A level of three times what is needed suits noise best. The deficits may then take two thirds. */
    const double level = 3 * least_sum / core->magnitude;
    const double limit = pow(0.66 * core->magnitude / core->norm, 2);

    float *line = scratch_line(scratch, SCRATCH_LINE);
    for (int n = 0; n < blocks; n++)
        memset(scratch_line(scratch, SCRATCH_FREE + n), 0, bytes);
    for (int64_t block = 0; block * block_rows < rows; block++) {
        float *sums = memset(scratch_line(scratch, SCRATCH_FREE + (int)(block % blocks)), 0, bytes);
        for (int64_t row = block * block_rows; row < min64((block + 1) * block_rows, rows); row++) {
            const float *samples =
                single_loops()->signal_line(window, signal, core->area.y + row, scratch, line);
            add_squared_deficits(sums, samples + core->area.x, columns, (float)(1 / level));
        }
        memcpy(line, scratch_line(scratch, SCRATCH_FREE), bytes);
        for (int n = 1; n < blocks; n++)
            single_loops()->add(line, scratch_line(scratch, SCRATCH_FREE + n), columns);
        if (!windows_stay_under(line, columns, core->area.width, limit))
            return false;
    }
    return true;
}
