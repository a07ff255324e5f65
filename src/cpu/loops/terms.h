/* Putting a term's line together from its layers and spots. */
#pragma once

#include "cpu/loops/target.h"

LOOP void add(void *line, const void *other, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((Real *)line)[i] += ((const Real *)other)[i];
}

LOOP void restore_layer(void *samples, int64_t count, const Layer *layer)
{
    Real *line = samples;
    const Real noise = (Real)layer->noise, unscale = (Real)(1 / layer->scale);
    const Real highest = sizeof(Real) == sizeof(float) ? FLT_MAX : (Real)DBL_MAX;
    for (int64_t i = 0; i < count; i++)
        line[i] = saturated(without_noise(line[i], noise) * unscale, -highest, highest);
}

LOOP int64_t find_spots(const void *samples, int64_t count, double level, double threshold, int32_t y,
                        Spot *spots, int64_t room)
{
    enum { STRIDE = 64 };
    const Real *line = samples, limit = (Real)threshold;
    int64_t found = 0;
    for (int64_t start = 0; start < count; start += STRIDE) {
        const int64_t end = min64(start + STRIDE, count);
        RealSized any = 0;
        for (int64_t i = start; i < end; i++)
            any |= fabs(line[i] - (Real)level) > limit;
        for (int64_t i = start; any && i < end; i++)
            if (fabs(line[i] - (Real)level) > limit && found++ < room)
                spots[found - 1] = (Spot){(int32_t)i, y, line[i] - level};
    }
    return found;
}

/* Result x meets the spot with the stencil's column spot.x - x. */
INLINE_LOOP void add_spot(double *restrict sums, int64_t count, const Spot *spot, int64_t y,
                          const Stencil *stencil, StencilForm form)
{
    const StencilRow row = stencil_row(stencil, form, spot->y - y);
    const double value = spot->value;
    const int64_t column = spot->x;
    const int64_t start = max64(0, column - stencil->width + 1), end = min64(count, column + 1);
    if (form == STENCIL_SUPPORT)
        for (int64_t x = start; x < end; x++)
            sums[x] += value != 0 && row_weight(&row, column - x) != 0;
    else
        for (int64_t x = start; x < end; x++)
            sums[x] += value * row_weight(&row, column - x);
}

static const Spot *first_spot_from(const TermParts *parts, int64_t y)
{
    int64_t low = 0, high = parts->spot_count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (parts->spots[middle].y < y)
            low = middle + 1;
        else
            high = middle;
    }
    return parts->spots + low;
}

/* The spots are summed in double, with the constant that they may nearly cancel. */
LOOP void add_spots(void *samples, int64_t count, int64_t y, const TermParts *parts, const Stencil *stencil,
                    StencilForm form, Scratch scratch)
{
    const Spot *spots = first_spot_from(parts, y);
    const int64_t spot_count = first_spot_from(parts, y + stencil->height) - spots;
    const double constant = parts->constant;
    Real *restrict line = samples;
    double *restrict sums = scratch_line(scratch, SCRATCH_OTHER_LINE);
    int64_t start = count, end = 0;
    for (int64_t n = 0; n < spot_count; n++) {
        start = min64(start, max64(0, spots[n].x - stencil->width + 1));
        end = max64(end, min64(count, spots[n].x + 1));
    }
    for (int64_t x = start; x < end; x++)
        sums[x] = constant;
    for (int64_t n = 0; n < spot_count; n++)
        add_spot(sums, count, &spots[n], y, stencil, form);
    for (int64_t x = start; x < end; x++)
        line[x] = line[x] - (Real)constant + (Real)sums[x];
}
