/* Direct sums. One routine serves both directions: along a line, vectors take the place of rows. */
#pragma once

#include "cpu/loops/target.h"

/* Row n is at `table[n] + x`, or without a table at `line + n * LANES + x`. */
typedef struct {
    bool tabled;
    void *const *table;
    const Real *line;
} Rows;

INLINE_LOOP Vector *vector_at(Rows rows, int64_t row, int64_t x)
{
    return (Vector *)((rows.tabled ? (const Real *)rows.table[row] : rows.line + row * LANES) + x);
}

/* `count` is a constant, so all of this unrolls and stays in registers. */
INLINE_LOOP void add_run(Vector sums[TAP_ROWS], const TapRun *run, int count, Rows rows, int64_t x)
{
    Real weights[MOST_RUN_TAPS];
    UNROLLED
    for (int tap = 0; tap < count; tap++)
        weights[tap] =
            sizeof(Real) == sizeof(float) ? run->weights.in_single[tap] : (Real)run->weights.in_double[tap];
    const int64_t first_row = run->row, column = x + run->column;
    UNROLLED
    for (int row = 0; row < TAP_ROWS + count - 1; row++) {
        const Vector samples = load_once((const Real *)vector_at(rows, first_row + row, column));
        UNROLLED
        for (int tap = 0; tap < count; tap++)
            if (row - tap >= 0 && row - tap < TAP_ROWS)
                sums[row - tap] += samples * weights[tap];
    }
}

/* A loop of their own keeps the sums in the same registers from run to run. Returns the last run. */
INLINE_LOOP const TapRun *add_equal_runs(Vector sums[TAP_ROWS], const TapRun *run, int count, Rows rows,
                                         int64_t x)
{
    for (;; run++) {
        add_run(sums, run, count, rows, x);
        if (run->ends_subtotal || run[1].count != count)
            return run;
    }
}

/* Returns the run after the subtotal's last. */
INLINE_LOOP const TapRun *add_subtotal(Vector sums[TAP_ROWS], const TapRun *run, Rows rows, int64_t x)
{
    do {
        switch (run->count) {
#define RUN_OF(count) \
    case count: \
        run = add_equal_runs(sums, run, count, rows, x); \
        break;
            RUN_OF(1)
            RUN_OF(2)
            RUN_OF(3)
            RUN_OF(4)
            RUN_OF(5)
            RUN_OF(MOST_RUN_TAPS)
        default:
            break;
        }
    } while (!run++->ends_subtotal);
    return run;
}

INLINE_LOOP void sum_vectors(const Taps *taps, Rows rows, Rows results, int64_t x)
{
    const TapRun *const first = taps->runs, *const end = first + taps->count;
    for (const TapRun *run = first; run < end;) {
        const bool adds_to_total = run != first;
        Vector sums[TAP_ROWS];
        UNROLLED
        for (int row = 0; row < TAP_ROWS; row++)
            sums[row] = (Vector){0};
        run = add_subtotal(sums, run, rows, x);
        if (adds_to_total) {
            UNROLLED
            for (int row = 0; row < TAP_ROWS; row++)
                sums[row] += *vector_at(results, row, x);
        }
        UNROLLED
        for (int row = 0; row < TAP_ROWS; row++)
            *vector_at(results, row, x) = sums[row];
    }
}

LOOP void sum_down(const Taps *taps, void *const *rows, void *const *results, int64_t count)
{
    for (int64_t x = 0; x < count; x += LANES)
        sum_vectors(taps, (Rows){.tabled = true, .table = rows}, (Rows){.tabled = true, .table = results}, x);
}

LOOP void sum_across(const Taps *taps, const void *line, void *results, int64_t count)
{
    for (int64_t x = 0; x < count; x += (int64_t)TAP_ROWS * LANES)
        sum_vectors(taps, (Rows){.line = line}, (Rows){.line = results}, x);
}
