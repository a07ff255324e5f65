/* Arranges weights into the runs that the direct sums work through. */
#pragma once

#include "base/error.h"
#include "cpu/loops/loops.h"

/* Weights as `columns` columns: the one in a column and row is weight(source, column, row). */
typedef struct {
    double (*weight)(const void *source, int64_t column, int64_t row);
    const void *source;
    int64_t columns, rows;
} TapGrid;

/* Zeros are left out. Release with free(taps->runs). */
bool taps_arrange(Taps *taps, const TapGrid *grid, int real_bytes, Error *error);

/* The most error that summing them can make, in round-offs of sum(|k|) times the largest sample. */
double taps_round_off(const Taps *taps, int real_bytes);
