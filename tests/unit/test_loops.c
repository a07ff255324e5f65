/* The inner loops of every instruction set that this processor has, against plain C. Samples and weights are
 * small integers, so that every order of summing gives the same bits. */
#include "cpu/engines/real_fft.h"
#include "cpu/engines/taps.h"
#include "plan/tiling.h"
#include "sweep.h"

#include <stdlib.h>
#include <string.h>

extern const Loops baseline_single_loops, baseline_double_loops;
extern const Loops avx2_single_loops, avx2_double_loops, avx512_single_loops, avx512_double_loops;

enum { MOST_COUNT = 250, MOST_GRID_SIDE = 20, LINE_REALS = 1024, LINES = 40, CASES = 150 };

/* Long enough for vectors to run over both ends. */
typedef struct {
    _Alignas(LINE_ALIGNMENT) double before[LINE_ALIGNMENT], reals[LINE_REALS];
} Line;

static Line lines[LINES], results[TAP_ROWS];

/* Skips the test for an instruction set that is not at hand. */
static const Loops *loops_of(void **state)
{
    const Loops *loops = *state, *best = single_loops();
    if (loops->lanes * loops->real_bytes > best->lanes * best->real_bytes)
        skip();
    return loops;
}

static SampleType real_type(const Loops *loops)
{
    return real_sample_type(loops->real_bytes);
}

static int64_t at(const Loops *loops, const void *reals, int64_t index)
{
    const double value = sample_get(reals, real_type(loops), index);
    assert_true(value == rint(value));
    return (int64_t)value;
}

static void *randomized(const Loops *loops, void *reals, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sample_put(reals, real_type(loops), i, (double)random_between(-99, 99));
    return reals;
}

static void *random_line(const Loops *loops, int line)
{
    return randomized(loops, lines[line].reals, LINE_REALS);
}

typedef struct {
    int64_t weights[MOST_GRID_SIDE][MOST_GRID_SIDE];
    int64_t columns, rows;
    Taps taps;
} Grid;

static double grid_weight(const void *grid, int64_t column, int64_t row)
{
    return (double)((const Grid *)grid)->weights[row][column];
}

/* Dense, sparse or empty. */
static void random_grid(Grid *grid, const Loops *loops, int64_t most_columns)
{
    const int64_t sparseness = random_size(4);
    grid->columns = random_between(1, most_columns);
    grid->rows = random_between(1, MOST_GRID_SIDE);
    for (int64_t j = 0; j < grid->rows; j++)
        for (int64_t i = 0; i < grid->columns; i++)
            grid->weights[j][i] = random_below(sparseness) ? 0 : random_between(-9, 9);
    const TapGrid source = {grid_weight, grid, grid->columns, grid->rows};
    assert_true(taps_arrange(&grid->taps, &source, loops->real_bytes, &(Error){0}));
}

static int64_t plain_sum(const Loops *loops, const Grid *grid, void *const *rows, int64_t x)
{
    int64_t sum = 0;
    for (int64_t j = 0; j < grid->rows; j++)
        for (int64_t i = 0; i < grid->columns; i++)
            sum += grid->weights[j][i] * at(loops, rows[j], x + i);
    return sum;
}

static void sums_down(void **state)
{
    const Loops *loops = loops_of(state);
    void *rows[LINES], *sums[TAP_ROWS];
    for (int n = 0; n < LINES; n++)
        rows[n] = random_line(loops, LINES - 1 - n);
    for (int n = 0; n < TAP_ROWS; n++)
        sums[n] = results[n].reals;
    for (int n = 0; n < CASES; n++) {
        Grid grid;
        random_grid(&grid, loops, MOST_GRID_SIDE);
        const int64_t count = random_size(6);
        loops->sum_down(&grid.taps, rows, sums, count);
        for (int row = 0; row < TAP_ROWS; row++)
            for (int64_t x = 0; x < count; x++)
                assert_int_equal(at(loops, sums[row], x), plain_sum(loops, &grid, rows + row, x));
        free(grid.taps.runs);
    }
}

static void sums_across(void **state)
{
    const Loops *loops = loops_of(state);
    uint8_t *line = random_line(loops, 0);
    void *rows[MOST_GRID_SIDE];
    for (int64_t n = 0; n < MOST_GRID_SIDE; n++)
        rows[n] = line + n * loops->lanes * loops->real_bytes;
    for (int n = 0; n < CASES; n++) {
        Grid grid;
        random_grid(&grid, loops, loops->lanes);
        const int64_t count = random_between(1, MOST_COUNT);
        loops->sum_across(&grid.taps, line, results->reals, count);
        for (int64_t x = 0; x < count; x++)
            assert_int_equal(at(loops, results->reals, x), plain_sum(loops, &grid, rows, x));
        free(grid.taps.runs);
    }
}

static void assert_correlation(const Loops *loops, const void *got, const void *row, const void *weights,
                               int64_t count, double scale)
{
    for (int64_t x = 0; x < count; x++) {
        int64_t sum = 0;
        for (int64_t i = 0; i < count; i++)
            sum += at(loops, row, (x + i) % count) * at(loops, weights, i);
        assert_int_equal((int64_t)rint(sample_get(got, real_type(loops), x) * scale), sum);
    }
}

/* In three passes between the transforms, and in one. */
static void correlating_real_rows(void **state)
{
    const Loops *loops = loops_of(state);
    void *row = random_line(loops, 0), *weights = random_line(loops, 1), *spare = lines[2].reals;
    void *spectrum = results[0].reals, *got = results[1].reals;
    for (int64_t length = 16; length <= 96; length += 16) {
        RealFft fft = {0};
        assert_true(real_fft_create(&fft, length, loops, &(Error){0}));
        real_fft_forward(&fft, spectrum, weights, spare);
        real_fft_forward(&fft, got, row, spare);
        loops->multiply(got, spectrum, length + 1, row);
        real_fft_inverse(&fft, got, got, spare);
        assert_correlation(loops, got, row, weights, 2 * length, real_fft_scale(&fft));

        double taps[LINE_REALS];
        for (int64_t i = 0; i < 2 * length; i++)
            taps[i] = (double)at(loops, weights, i);
        real_fft_fold(&fft, spectrum, &(Factor){taps, 1, STENCIL_WEIGHTS}, 2 * length, got, spare);
        line_fft_run(&fft.half, got, row);
        loops->mix_opposites(spare, got, spectrum, length);
        line_fft_run(&fft.half, got, spare);
        assert_correlation(loops, got, row, weights, 2 * length, 1);
        real_fft_destroy(&fft);
    }
}

static void multiplying(void **state)
{
    const Loops *loops = loops_of(state);
    const void *line = random_line(loops, 0), *spectrum = random_line(loops, 1);
    for (int64_t count = 1; count <= MOST_COUNT; count++) {
        void *product = memcpy(results->reals, line, sizeof results->reals);
        loops->multiply(product, spectrum, count, line);
        for (int64_t i = 0; i < count; i++) {
            const int64_t a = at(loops, line, 2 * i), b = at(loops, line, 2 * i + 1);
            const int64_t c = at(loops, spectrum, 2 * i), d = at(loops, spectrum, 2 * i + 1);
            assert_int_equal(at(loops, product, 2 * i), a * c + b * d);
            assert_int_equal(at(loops, product, 2 * i + 1), a * d - b * c);
        }
    }
}

static void transposing(void **state)
{
    const Loops *loops = loops_of(state);
    enum { ROW_PITCH = 56, COLUMN_PITCH = 24, REALS = 2 * ROW_PITCH * COLUMN_PITCH };
    static _Alignas(LINE_ALIGNMENT) double rows[REALS], columns[REALS], restored[REALS];
    for (int64_t count = 1; count <= ROW_PITCH; count++) {
        (count % 2 ? loops->rows_to_columns : loops->stream_to_columns)(
            columns, COLUMN_PITCH, randomized(loops, rows, REALS), ROW_PITCH, count);
        const bool conjugates = count % 3 == 0;
        loops->columns_to_rows(restored, ROW_PITCH, columns, COLUMN_PITCH, count, conjugates);
        for (int64_t y = 0; y < FFT_ROW_GROUP; y++)
            for (int64_t i = 0; i < 2 * count; i++) {
                const int64_t sample = at(loops, rows, 2 * y * ROW_PITCH + i);
                assert_int_equal(at(loops, columns, 2 * (i / 2 * COLUMN_PITCH + y) + i % 2), sample);
                assert_int_equal(at(loops, restored, 2 * y * ROW_PITCH + i),
                                 conjugates && i % 2 ? -sample : sample);
            }
    }
}

static int test_variant(const Loops *loops)
{
    void *state = (void *)loops;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(sums_down, state),
        cmocka_unit_test_prestate(sums_across, state),
        cmocka_unit_test_prestate(correlating_real_rows, state),
        cmocka_unit_test_prestate(multiplying, state),
        cmocka_unit_test_prestate(transposing, state),
    };
    print_message("%s, %d-byte reals\n", loops->instruction_set, loops->real_bytes);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

int main(void)
{
    int failures = test_variant(&baseline_single_loops) + test_variant(&baseline_double_loops);
#ifdef __x86_64__
    failures += test_variant(&avx2_single_loops) + test_variant(&avx2_double_loops);
    failures += test_variant(&avx512_single_loops) + test_variant(&avx512_double_loops);
#endif
    return failures;
}
