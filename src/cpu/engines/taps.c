#include "cpu/engines/taps.h"

#include "base/memory.h"
#include "plan/passes.h"

static double magnitude_of(const TapGrid *grid)
{
    double magnitude = 0;
    for (int64_t column = 0; column < grid->columns; column++)
        for (int64_t row = 0; row < grid->rows; row++)
            magnitude += fabs(grid->weight(grid->source, column, row));
    return magnitude;
}

static TapRun run_at(const TapGrid *grid, int64_t column, int64_t row, int64_t most, int real_bytes,
                     double total)
{
    TapRun run = {.row = (int32_t)row, .column = (int32_t)column};
    for (int tap = 0; tap < most; tap++) {
        const double weight = grid->weight(grid->source, column, row + tap);
        if (weight == 0)
            continue;
        run.count = (int16_t)(tap + 1);
        run.magnitude += (float)(fabs(weight) / total);
        if (real_bytes == sizeof(double))
            run.weights.in_double[tap] = weight;
        else if (fabs(weight) > total * 0x1p-64) /* lesser ones change nothing, and denormals are slow */
            run.weights.in_single[tap] = (float)weight;
    }
    return run;
}

/* Runs of equal length are faster than full ones and a stub. */
static void arrange_column(Taps *taps, const TapGrid *grid, int64_t column, int real_bytes, double total)
{
    int64_t end = grid->rows;
    while (end > 0 && grid->weight(grid->source, column, end - 1) == 0)
        end--;
    for (int64_t row = 0; row < end;) {
        if (grid->weight(grid->source, column, row) == 0) {
            row++;
            continue;
        }
        const int64_t length = divide_up(end - row, divide_up(end - row, MOST_RUN_TAPS));
        taps->runs[taps->count++] = run_at(grid, column, row, length, real_bytes, total);
        row += length;
    }
}

static int lightest_first(const void *one, const void *other)
{
    const TapRun *a = one, *b = other;
    if (a->magnitude != b->magnitude)
        return a->magnitude < b->magnitude ? -1 : 1;
    return a->row != b->row ? a->row - b->row : a->column - b->column;
}

/* Round-off grows with the partial sums. They stay small when light runs come first, and when every few
 * runs have a subtotal of their own. */
static void order_runs(Taps *taps)
{
    qsort(taps->runs, (size_t)taps->count, sizeof *taps->runs, lightest_first);
    int64_t remaining = 0, in_subtotal = 0;
    for (int64_t n = 0; n < taps->count; n++)
        remaining += taps->runs[n].count;
    for (int64_t n = 0; n < taps->count; n++) {
        in_subtotal += taps->runs[n].count;
        remaining -= taps->runs[n].count;
        if (remaining == 0 || (in_subtotal >= TAPS_PER_SUBTOTAL && remaining >= 3 * TAPS_PER_SUBTOTAL / 4)) {
            taps->runs[n].ends_subtotal = true;
            in_subtotal = 0;
        }
    }
}

bool taps_arrange(Taps *taps, const TapGrid *grid, int real_bytes, Error *error)
{
    *taps = (Taps){ALLOCATE(TapRun, grid->columns * (grid->rows / 4 + 1), error), 0};
    if (!taps->runs)
        return false;
    const double total = magnitude_of(grid);
    for (int64_t column = 0; column < grid->columns; column++)
        arrange_column(taps, grid, column, real_bytes, total);
    taps->count = max64(taps->count, 1); /* an empty run writes the zeros */
    order_runs(taps);
    return true;
}

static double run_weight(const TapRun *run, int tap, int real_bytes)
{
    return fabs(real_bytes == sizeof(double) ? run->weights.in_double[tap] : run->weights.in_single[tap]);
}

double taps_round_off(const Taps *taps, int real_bytes)
{
    double subtotal = 0, total = 0, rounded = 0;
    for (const TapRun *run = taps->runs; run < taps->runs + taps->count; run++) {
        for (int tap = 0; tap < run->count; tap++) {
            subtotal += run_weight(run, tap, real_bytes);
            rounded += subtotal;
        }
        if (run->ends_subtotal) {
            rounded += total > 0 ? total + subtotal : 0;
            total += subtotal;
            subtotal = 0;
        }
    }
    const double for_the_weights = 1;
    return for_the_weights + (total > 0 ? rounded / total : 0);
}
