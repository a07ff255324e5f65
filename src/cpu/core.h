/* A lower bound on |x| * |k| for data that crosses zero, such as a sky-subtracted frame.
 *
 * For any level c, a sample is at least c less its deficit d = max(c - |x|, 0). Over the part of the stencil
 * that holds most of its weight, the core, the Cauchy-Schwarz inequality then gives
 *
 *     |x| * |k|  >=  c sum(|k|) - sqrt(sum(k^2)) sqrt(sum(d^2))
 *
 * and the last sum is over a plain rectangle, which is cheap. */
#pragma once

#include "cpu/window.h"

typedef struct {
    Rect area;
    double magnitude, norm; /* sum(|k|) and sqrt(sum(k^2)) over it */
} Core;

Core stencil_core(const Stencil *stencil);

/* Whether the bound shows |signal| * |k| to be at least `least_sum` at every result of the window. */
bool sums_stay_above(const Window *window, const Signal *signal, const Core *core, double least_sum,
                     Scratch scratch);
