/* What the kernels of a FieldStep work on: some pairs of its tiles, in some of its slices. A plane holds one
 * slice of one pair, a tile in each part of its complex points. */
#pragma once

#include "batch.cuh"

#include "base/field_rules.h"

struct FieldTiles {
    FieldStep step;
    Tile tile;
    int results[2];          /* of a whole tile, by axis */
    int across, count;       /* tiles in a row of them, and in all */
    int first_pair;          /* tiles are counted and paired row by row */
    int first_slice, slices; /* of the step's sources or results, whichever the kernel takes */

    /* Where a tile's results begin. A tile beyond the last begins below them all. */
    __device__ int2 corner(int plane, int part) const
    {
        const int index = 2 * (first_pair + plane / slices) + part;
        return {index % across * results[AXIS_X], index / across * results[AXIS_Y]};
    }

    __device__ int result_rows(int plane) const
    {
        return min(results[AXIS_Y], (int)step.size[AXIS_Y] - corner(plane, 0).y);
    }

    __device__ int source_rows(int plane) const
    {
        return result_rows(plane) + tile.height - results[AXIS_Y];
    }

    /* `Count` samples of a row of a tile: those at `column`, `column + spacing` and so on. */
    template <int Count, typename Real>
    __device__ __forceinline__ void load(Real (&samples)[Count], int plane, int part, int row, int column,
                                         int spacing) const
    {
        const int2 at = corner(plane, part);
        const int64_t y = step_source_index(&step, AXIS_Y, step.first[AXIS_Y] + at.y + row);
        const int64_t z = step_source_index(&step, AXIS_Z, step.first[AXIS_Z] + first_slice + plane % slices);
        const int width = (int)step.from.size[AXIS_X], x = (int)step.first[AXIS_X] + at.x + column;
        const Real *line = (const Real *)step.from.values + (z * step.from.size[AXIS_Y] + y) * width;
        const unsigned end = y == OUTSIDE || at.y >= step.size[AXIS_Y] ? 0 : width;
        if (step.is_periodic[AXIS_X] && end > 0) {
#pragma unroll
            for (int i = 0, place = (x % width + width) % width; i < Count;
                 i++, place = (place + spacing) % width)
                samples[i] = __ldg(line + place);
            return;
        }
#pragma unroll
        for (int i = 0; i < Count; i++)
            samples[i] = (unsigned)(x + i * spacing) < end ? __ldg(line + x + i * spacing) : 0;
    }

    /* Likewise, takes the step with the sums that are results. */
    template <int Count, typename Real>
    __device__ __forceinline__ void store(const Real (&sums)[Count], StepKind kind, int plane, int part,
                                          int row, int column, int spacing) const
    {
        constexpr int AT_ONCE = Count < 8 ? Count : 8; /* as many operands as the registers have room for */
        const int2 at = corner(plane, part);
        const int x = at.x + column, y = at.y + row, z = first_slice + plane % slices;
        if (row >= results[AXIS_Y] || y >= step.size[AXIS_Y])
            return;
        const int left = min(results[AXIS_X], (int)step.size[AXIS_X] - at.x) - column;
        const int64_t first = (z * step.size[AXIS_Y] + y) * step.size[AXIS_X] + x;
        const int64_t first_short = sensitivity_row(&step.per_sensitivity, step.size, y, z) + x;
#pragma unroll
        for (int start = 0; start < Count; start += AT_ONCE) {
            Real operands[AT_ONCE][STEP_OPERANDS] = {};
#pragma unroll
            for (int i = start; i < start + AT_ONCE; i++)
                if (i * spacing < left)
                    load_step_operands(operands[i - start], kind, step.weights != nullptr, &step,
                                       first + i * spacing, first_short + i * spacing);
#pragma unroll
            for (int i = start; i < start + AT_ONCE; i++)
                if (i * spacing < left)
                    store_step(sums[i], operands[i - start], kind, &step, first + i * spacing);
        }
    }
};
