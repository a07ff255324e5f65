/* Sweeps the planner over pages, kernels, codecs' blocks, threads and memory. */
#include "pages.h"
#include "plan/gpu_cost.h"
#include "stream/input.h"
#include "stream/output.h"

enum { CASES = 1500 };

typedef struct {
    Page page;
    EngineSettings settings;
    Source source;
    Sink sink;
    PlanRequest request;
    Plan plan;
} Case;

/* Raw samples, a stream of rows, strips or tiles. */
static Blocking random_blocking(int64_t width)
{
    const int64_t side = 16 * random_size(5);
    const Blocking kinds[] = {
        {.width = 1, .height = 1, .any_order = true},
        {.width = width, .height = 1, .sequential = true, .coded = true},
        {.width = width, .height = random_size(6), .any_order = true, .coded = true},
        {.width = side, .height = side, .any_order = true, .coded = true, .worker_bytes = side * side},
    };
    return kinds[random_below(COUNT_OF(kinds))];
}

/* The queues as the pipeline counts them, and engines in double precision. */
static PlanMemory measure(const PlanRequest *request, const Plan *plan, const ExpectedPasses *expected)
{
    (void)expected;
    const Case *c = request->context;
    const RowLayout in = input_layout(&c->source, request->convolution, plan),
                    out = output_layout(&c->sink, plan, plan->panel_width);
    const int64_t bytes = input_bytes(&c->source, &in, plan->coders) +
                          output_bytes(&c->sink, &out, plan->coders) +
                          plan->workspaces * block_bytes(&plan->tiling, sizeof(double)) +
                          filter_bytes(&plan->tiling, sizeof(double));
    return (PlanMemory){bytes, bytes};
}

static void plan(Case *c)
{
    assert_true(choose_plan(&c->plan, &c->request, &(Error){0}));
}

static bool fits(const Case *c)
{
    return c->plan.memory_bytes <= c->request.memory_bytes;
}

static void random_case(Case *c)
{
    const Convolution *convolution = &c->page.convolution;
    random_page(&c->page, 16 * random_size(15) - random_below(16), 16 * random_size(11) - random_below(16),
                9);
    c->settings = (EngineSettings){.method = (Method)random_below(METHOD_DIRECT + 1)};
    if (random_below(4) == 0) {
        c->settings.tile_width = c->page.stencil.width + random_between(15, 300);
        c->settings.tile_height = c->page.stencil.height + random_between(15, 300);
    }
    c->request = (PlanRequest){
        .convolution = convolution,
        .settings = &c->settings,
        .reading = random_blocking(convolution->source_width),
        .writing = random_blocking(convolution->width),
        .allows_panels = true,
        .threads = (int)random_size(6),
        .memory_bytes = 4 * MIB * random_size(8),
        .measure = measure,
        .context = c,
    };
    const Raster raster = {.width = convolution->source_width,
                           .height = convolution->source_height,
                           .channels = convolution->channel_count,
                           .type = convolution->source_type};
    c->source = (Source){.raster = raster, .blocking = c->request.reading};
    c->sink = (Sink){.raster = raster, .blocking = c->request.writing};
    c->sink.raster.height = convolution->height;
    plan(c);
}

static void expect_tiles_to_cover(const Tiling *tiling, Rect band)
{
    int64_t x = band.x, y = band.y;
    for (int64_t index = 0; index < tile_count(tiling, band.width, band.height); index++) {
        const Rect area = tile_area(tiling, band, index);
        assert_true(area.x == x && area.y == y);
        assert_in_range(area.width, 1, tiling->step[AXIS_X]);
        assert_int_equal(area.height, min64(tiling->step[AXIS_Y], band.y + band.height - y));
        x += area.width;
        if (x == band.x + band.width) {
            x = band.x;
            y += area.height;
        }
    }
    assert_true(x == band.x && y == band.y + band.height);
}

static void tiles_cover_the_result(void **state)
{
    (void)state;
    for (int n = 0; n < CASES; n++) {
        Case c;
        random_case(&c);
        const Tiling *tiling = &c.plan.tiling;
        assert_int_equal(tiling->tile[AXIS_X], tiling->step[AXIS_X] + c.page.stencil.width - 1);
        assert_int_equal(tiling->tile[AXIS_Y], tiling->step[AXIS_Y] + c.page.stencil.height - 1);
        assert_int_equal(tiling->band_height % tiling->step[AXIS_Y], 0);
        assert_true(c.settings.method == METHOD_AUTO || tiling->method == c.settings.method);
        assert_true(c.settings.tile_width == 0 || tiling->tile[AXIS_X] == c.settings.tile_width);
        expect_tiles_to_cover(tiling,
                              (Rect){5, 7, c.plan.panel_width, random_between(1, tiling->band_height)});
    }
}

static void the_smallest_plan_fits_in_its_own_memory_and_no_less(void **state)
{
    (void)state;
    for (int n = 0; n < CASES; n++) {
        Case c;
        random_case(&c);
        c.request.memory_bytes = 0;
        plan(&c);
        c.request.memory_bytes = c.plan.memory_bytes;
        plan(&c);
        assert_true(fits(&c));
        c.request.memory_bytes--;
        plan(&c);
        assert_false(fits(&c));
    }
}

static void the_advised_memory_allows_a_plan_that_is_nearly_the_fastest(void **state)
{
    (void)state;
    for (int n = 0; n < CASES; n++) {
        Case c;
        random_case(&c);
        c.request.memory_bytes = MIB * MIB;
        plan(&c);
        const double fastest = c.plan.nanoseconds;
        c.request.memory_bytes = 0;
        c.request.advises = true;
        plan(&c);
        c.request.memory_bytes = c.plan.memory_bytes;
        plan(&c);
        assert_true(fits(&c));
        assert_true(c.plan.nanoseconds < 2 * fastest + 0.03e9);
    }
}

static int64_t widest_panel_source(const Case *c)
{
    const Convolution *convolution = &c->page.convolution;
    int64_t widest = 0;
    for (int64_t x = 0; x < convolution->width; x += c->plan.panel_width) {
        const int64_t width = min64(c->plan.panel_width, convolution->width - x);
        widest = max64(widest, source_columns(convolution, &c->request.reading, x, width).count);
    }
    return widest;
}

static void the_plan_pays_for_the_rows_that_its_schedule_holds(void **state)
{
    (void)state;
    for (int n = 0; n < CASES; n++) {
        Case c;
        random_case(&c);
        if (!fits(&c))
            continue;
        const Convolution *convolution = &c.page.convolution;
        const RowLayout layout = input_layout(&c.source, convolution, &c.plan);
        Schedule schedule;
        assert_true(schedule_build(&schedule, &(OutputShape){convolution, c.plan.tiling.band_height}, 1,
                                   layout.chunk_rows, layout.slots, &(Error){0}));
        assert_in_range(schedule.peak_chunks, 0, layout.slots);
        schedule_free(&schedule);
        assert_in_range(widest_panel_source(&c), 1, layout.shape.width);
    }
}

/* Tiles that share a transform share their round-off, so bands and panels must stay the same too. */
static void threads_do_not_change_the_tiling_while_memory_allows(void **state)
{
    (void)state;
    for (int n = 0; n < CASES; n++) {
        Case c;
        random_case(&c);
        c.request.memory_bytes = MIB * MIB;
        plan(&c);
        const Plan many = c.plan;
        assert_in_range(many.workspaces, 1, c.request.threads);
        c.request.threads = 1;
        plan(&c);
        assert_int_equal(many.tiling.method, c.plan.tiling.method);
        assert_memory_equal(many.tiling.tile, c.plan.tiling.tile, sizeof many.tiling.tile);
        assert_int_equal(many.tiling.band_height, c.plan.tiling.band_height);
        assert_int_equal(many.panel_width, c.plan.panel_width);
    }
}

/* From the makers' data sheets. */
static const CardTraits h100 = {132, 128, 1.98e9, 3.35e12, 2, 228 * KIB},
                        t4 = {40, 64, 1.59e9, 0.32e12, 32, 64 * KIB},
                        rtx3060 = {28, 128, 1.78e9, 0.36e12, 64, 100 * KIB};

/* 400 frames of 4096 x 4096 on 16 cores, each of which would keep one core for this long. */
static bool pays_on(const CardTraits *card, Precision precision, double cpu_seconds)
{
    Page page;
    random_page(&page, 4096, 4096, 1);
    Convolution *convolution = &page.convolution;
    convolution->width = convolution->height = 4096;
    convolution->source_type = convolution->result_type = SAMPLE_U8;
    convolution->channel_count = 1;
    convolution->precision = precision;
    page.stencil.width = page.stencil.height = 2049;
    const Plan on_gpu = {.tiling = {METHOD_FFT, {4096, 4096}, {2048, 2048}, .band_height = 2048}};
    const PlanRequest request = {.convolution = convolution, .settings = &(EngineSettings){0}, .threads = 16};
    return gpu_pays(&request, (Workload){400, 1}, &(Plan){.nanoseconds = 1e9 * cpu_seconds}, &on_gpu, card);
}

static void lesser_cards_are_priced_by_their_traits(void **state)
{
    (void)state;
    assert_float_equal(card_slowdown(&h100, false), 1, 0.01);
    assert_float_equal(card_slowdown(&h100, true), 1, 0.01);
    assert_float_equal(card_slowdown(&rtx3060, false), 9.3, 0.1); /* its memory */
    assert_float_equal(card_slowdown(&t4, false), 10.7, 0.1);     /* its lanes, and a lone block */
    assert_true(card_slowdown(&rtx3060, true) > 5 * card_slowdown(&rtx3060, false));

    assert_true(pays_on(&h100, PRECISION_DOUBLE, 0.8));
    assert_false(pays_on(&rtx3060, PRECISION_DOUBLE, 0.8));
    assert_false(pays_on(&t4, PRECISION_DOUBLE, 0.8));
    assert_true(pays_on(&rtx3060, PRECISION_SINGLE, 0.4));
    assert_true(pays_on(&t4, PRECISION_SINGLE, 0.4));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_cover_the_result),
        cmocka_unit_test(lesser_cards_are_priced_by_their_traits),
        cmocka_unit_test(the_smallest_plan_fits_in_its_own_memory_and_no_less),
        cmocka_unit_test(the_advised_memory_allows_a_plan_that_is_nearly_the_fastest),
        cmocka_unit_test(the_plan_pays_for_the_rows_that_its_schedule_holds),
        cmocka_unit_test(threads_do_not_change_the_tiling_while_memory_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
