/* Plays schedules through: a band's rows must be in memory when it starts, and the peak must be as stated. */
#include "pages.h"
#include "plan/samples.h"
#include "plan/schedule.h"

enum { MOST_OUTPUTS = 3, HEIGHT_BITS = 8 };

typedef struct {
    Page pages[MOST_OUTPUTS];
    OutputShape outputs[MOST_OUTPUTS];
    int output_count;
    int64_t chunk_rows, slots;
    Schedule schedule;
} Case;

static void random_case(Case *c)
{
    const int64_t height = random_size(HEIGHT_BITS);
    c->output_count = (int)random_between(1, MOST_OUTPUTS);
    for (int output = 0; output < c->output_count; output++) {
        random_page(&c->pages[output], 10, height, 6);
        c->outputs[output] = (OutputShape){&c->pages[output].convolution, random_size(5)};
    }
    c->chunk_rows = random_size(4);
    c->slots = random_size(HEIGHT_BITS);
    assert_true(
        schedule_build(&c->schedule, c->outputs, c->output_count, c->chunk_rows, c->slots, &(Error){0}));
}

static void expect_rows(const Case *c, const bool *resident, const Convolution *convolution, int64_t first,
                        int64_t count)
{
    for (int64_t position = first; position < first + count; position++) {
        const int64_t row =
            boundary_index(convolution->boundary[AXIS_Y].rule, position, convolution->source_height);
        assert_true(row == OUTSIDE || resident[row / c->chunk_rows]);
    }
}

static void expect_band(const Case *c, const bool *resident, const ScheduledBand *band)
{
    const Convolution *convolution = c->outputs[band->output].convolution;
    expect_rows(c, resident, convolution, convolution->top + band->y,
                band->height + convolution->stencils->height - 1);
    if (convolution_reads_origin(convolution))
        expect_rows(c, resident, convolution, convolution->origin_y + band->y, band->height);
}

/* Returns the most chunks that were in memory at once. */
static int64_t play(const Case *c)
{
    const Schedule *schedule = &c->schedule;
    bool resident[1 << HEIGHT_BITS] = {false};
    int64_t loaded = 0, held = 0, peak = 0;
    for (int64_t band = 0; band < schedule->band_count; band++) {
        for (; loaded < schedule->bands[band].loads; loaded++, held++) {
            assert_false(resident[schedule->loads[loaded].chunk]);
            resident[schedule->loads[loaded].chunk] = true;
        }
        peak = max64(peak, held);
        expect_band(c, resident, &schedule->bands[band]);
        for (const Load *load = schedule->loads; load < schedule->loads + loaded; load++)
            if (load->last_band == band) {
                resident[load->chunk] = false;
                held--;
            }
    }
    assert_int_equal(loaded, schedule->load_count);
    assert_int_equal(held, 0);
    return peak;
}

static void expect_each_result_row_once(const Case *c)
{
    int64_t next_y[MOST_OUTPUTS] = {0};
    for (const ScheduledBand *band = c->schedule.bands; band < c->schedule.bands + c->schedule.band_count;
         band++) {
        assert_int_equal(band->y, next_y[band->output]);
        assert_in_range(band->height, 1, c->outputs[band->output].band_height);
        next_y[band->output] += band->height;
    }
    for (int output = 0; output < c->output_count; output++)
        assert_int_equal(next_y[output], c->outputs[output].convolution->height);
}

static void schedules_can_be_played_within_their_peak(void **state)
{
    (void)state;
    for (int n = 0; n < 5000; n++) {
        Case c;
        random_case(&c);
        expect_each_result_row_once(&c);
        assert_int_equal(play(&c), c.schedule.peak_chunks);
        schedule_free(&c.schedule);
    }
}

static void file_order_is_downward_and_kept_if_there_is_room(void **state)
{
    (void)state;
    for (int n = 0; n < 5000; n++) {
        Case c;
        random_case(&c);
        const Schedule *schedule = &c.schedule;
        if (c.slots * c.chunk_rows >= c.pages->convolution.source_height)
            assert_true(schedule->in_file_order);
        assert_true(!schedule->in_file_order || schedule->peak_chunks <= c.slots);
        for (int64_t load = 1; schedule->in_file_order && load < schedule->load_count; load++)
            assert_true(schedule->loads[load].chunk > schedule->loads[load - 1].chunk);
        schedule_free(&c.schedule);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schedules_can_be_played_within_their_peak),
        cmocka_unit_test(file_order_is_downward_and_kept_if_there_is_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
