/* Convolves arrays in memory through the whole pipeline, with no file and nothing of src/io. */
#include "stream/stream.h"
#include "sweep.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_JOBS = 3, TAPS = 3, NEVER = -1 };

/* What the sources and sinks of one job have seen. */
typedef struct {
    struct Case *c;
    double weights[TAPS * TAPS];
    KernelPlane plane;
    Kernel kernel;
    bool rewinds;
    int64_t next_row, pages_read;
    _Atomic int64_t pages_ended, samples_written;
} Arrays;

typedef struct Case {
    int64_t width, height, pages, broken_page;
    Blocking reading, writing;
    Settings settings;
    bool is_open_ended, waits_for_results, changes_kernel;
    int64_t jobs, held_bytes;
    Arrays arrays[MOST_JOBS];
    _Atomic int holders, most_holders;
    Error error;
    double progress;
} Case;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t page_ended = PTHREAD_COND_INITIALIZER;

static double sample_at(int64_t page, int64_t x, int64_t y)
{
    return (double)((x * 7 + y * y * 13 + page * 29) % 251);
}

static double weight_at(const Case *c, int64_t page, int64_t i, int64_t j)
{
    return (double)(1 + i + 3 * j + (c->changes_kernel ? page : 0));
}

static double expected_at(const Case *c, int64_t page, int64_t x, int64_t y)
{
    const BoundaryRule rule = c->settings.geometry.boundary[AXIS_X].rule;
    double sum = 0;
    for (int64_t j = 0; j < TAPS; j++)
        for (int64_t i = 0; i < TAPS; i++) {
            const int64_t from_x = boundary_index(rule, x + 1 - i, c->width),
                          from_y = boundary_index(rule, y + 1 - j, c->height);
            if (from_x != OUTSIDE && from_y != OUTSIDE)
                sum += weight_at(c, page, i, j) * sample_at(page, from_x, from_y);
        }
    return sum;
}

/* These run on any thread, where cmocka cannot fail a test: they fail the job. */
static bool begin_array(const Source *source, Worker *worker, bool rewinds, Error *error)
{
    (void)worker;
    Arrays *arrays = source->context;
    Case *c = arrays->c;
    if (source->page == 0 && ++c->holders > c->most_holders)
        c->most_holders = c->holders;
    arrays->rewinds = rewinds;
    arrays->next_row = 0;
    return source->page == arrays->pages_read || FAIL(error, "began a page before the last had ended");
}

static bool read_array(const Source *source, int coder, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)coder;
    Arrays *arrays = source->context;
    if (source->page == arrays->c->broken_page)
        return FAIL(error, "broken");
    if (x % source->blocking.width != 0 || y % source->blocking.height != 0)
        return FAIL(error, "read across blocks");
    if (source->blocking.sequential) {
        if (into->width != source->raster.width || (y < arrays->next_row && !arrays->rewinds))
            return FAIL(error, "read out of order");
        arrays->next_row = y + into->height;
    }
    for (int64_t row = 0; row < into->height; row++)
        for (int64_t column = 0; column < into->width; column++)
            view_line(into, row, 0)[column] = (uint8_t)sample_at(source->page, x + column, y + row);
    return true;
}

static bool end_array(const Source *source, Error *error)
{
    (void)error;
    ((Arrays *)source->context)->pages_read++;
    return true;
}

static bool check_piece(const Sink *sink, const Piece *piece, Error *error)
{
    Arrays *arrays = sink->context;
    const View *view = &piece->view;
    if (sink->page != arrays->pages_ended || view->type != SAMPLE_F32)
        return FAIL(error, "a piece of the wrong page or type");
    for (int64_t row = 0; row < view->height; row++)
        for (int64_t column = 0; column < view->width; column++) {
            const double expected = expected_at(arrays->c, sink->page, piece->x + column, piece->y + row);
            if (fabs(((const float *)view_line(view, row, 0))[column] - expected) > 0.25)
                return FAIL(error, "a wrong sample");
        }
    arrays->samples_written += view->width * view->height;
    return true;
}

static bool open_arrays(StreamJob *job, Error *error)
{
    Case *c = job->context;
    job->state = &c->arrays[job->index];
    c->arrays[job->index].c = c;
    job->page_count = c->is_open_ended ? UNKNOWN_PAGE_COUNT : c->pages;
    job->output_count = 1;
    job->pixels = c->width * c->height * c->pages;
    job->held_bytes = c->held_bytes;
    return c->held_bytes < job->free_bytes || stream_refuse_memory(job, c->held_bytes, 0, error);
}

static const Kernel *make_kernel(Arrays *arrays, int64_t page)
{
    double sum = 0;
    for (int n = 0; n < TAPS * TAPS; n++)
        sum += arrays->weights[n] = weight_at(arrays->c, page, n % TAPS, n / TAPS);
    arrays->plane = (KernelPlane){.grid = arrays->weights, .sum = sum, .magnitude = sum};
    arrays->kernel =
        (Kernel){.width = TAPS, .height = TAPS, .depth = 1, .planes = &arrays->plane, .plane_count = 1};
    return &arrays->kernel;
}

static bool describe_arrays(StreamJob *job, int64_t number, StreamPage *page, Error *error)
{
    Arrays *arrays = job->state;
    const Case *c = arrays->c;
    pthread_mutex_lock(&lock);
    while (c->waits_for_results && arrays->pages_ended < number)
        pthread_cond_wait(&page_ended, &lock);
    pthread_mutex_unlock(&lock);
    page->is_past_end = number == c->pages;
    if (page->is_past_end)
        return true;
    Raster raster = {.width = c->width, .height = c->height, .channels = 1, .type = SAMPLE_U8};
    page->inputs[INPUT_IMAGE] =
        (Source){raster, c->reading, arrays, number, begin_array, read_array, .end = end_array};
    raster.type = number % 2 ? SAMPLE_F16 : SAMPLE_F32;
    *page->outputs = (StreamOutput){
        .sink = {raster, c->writing, arrays, number, .append = check_piece},
        .kernel = make_kernel(arrays, number),
        .kernel_id = c->changes_kernel ? (uint64_t)number : 0,
        .settings = c->settings,
    };
    const KernelExtent extent = kernel_extent(&arrays->kernel, &c->settings.geometry.origin);
    return geometry_plan(&page->outputs->geometry, &extent, &c->settings.geometry,
                         (int64_t[]){c->width, c->height}, 0, error);
}

static bool end_page(StreamJob *job, int64_t number, const Tally *tallies, Error *error)
{
    Arrays *arrays = job->state;
    const bool is_whole = arrays->samples_written == (number + 1) * arrays->c->width * arrays->c->height;
    pthread_mutex_lock(&lock);
    arrays->pages_ended++;
    pthread_cond_broadcast(&page_ended);
    pthread_mutex_unlock(&lock);
    return (is_whole && tallies->tiles > 0) || FAIL(error, "a page ended early");
}

static void close_arrays(StreamJob *job)
{
    ((Case *)job->context)->holders--;
}

static void keep_error(void *context, const Error *error)
{
    ((Case *)context)->error = *error;
}

static void keep_progress(void *context, double share, int64_t pixels)
{
    (void)pixels;
    ((Case *)context)->progress = share;
}

static Case plain_case(int64_t width, int64_t height, int64_t pages, int64_t threads)
{
    const Blocking any = {.width = 1, .height = 1, .any_order = true};
    return (Case){width,
                  height,
                  pages,
                  NEVER,
                  any,
                  any,
                  .jobs = 1,
                  .settings = {.geometry.has_boundary = true,
                               .samples.gain = 1,
                               .engine = {.backend = BACKEND_CPU, .threads = (int)threads}}};
}

/* The message, or "". */
static const char *run(Case *c)
{
    static const JobFunctions functions = {
        .open = open_arrays, .describe = describe_arrays, .end_page = end_page, .close = close_arrays};
    const StreamRequest request = {.functions = &functions,
                                   .context = c,
                                   .job_count = c->jobs,
                                   .engine = c->settings.engine,
                                   .observer = {c, keep_error, NULL, keep_progress}};
    RunStats stats;
    const bool succeeded = stream_run(&request, &stats);
    assert_int_equal(succeeded, c->error.message[0] == '\0');
    return c->error.message;
}

static void expect_all_pages(Case *c)
{
    assert_string_equal(run(c), "");
    for (int job = 0; job < c->jobs; job++)
        assert_int_equal(c->arrays[job].pages_ended, c->pages);
    assert_true(c->progress > 0.999);
}

static void arrays_of_any_blocking_are_convolved(void **state)
{
    (void)state;
    for (int n = 0; n < 60; n++) {
        Case c = plain_case(random_size(9), random_size(9), random_size(2), random_size(2));
        const Blocking rows = {.width = c.width, .height = 1, .sequential = true, .coded = true},
                       tiles = {.width = 16, .height = 32, .any_order = true, .coded = true};
        c.reading = n % 3 == 0 ? c.reading : n % 3 == 1 ? rows : tiles;
        c.writing = n % 2 ? c.writing : tiles;
        c.jobs = random_between(1, MOST_JOBS);
        c.is_open_ended = random_below(2);
        c.settings.engine.method = random_below(2) ? METHOD_FFT : METHOD_DIRECT;
        const BoundaryRule rules[] = {BOUNDARY_REPLICATE, BOUNDARY_WRAP, BOUNDARY_ZERO};
        c.settings.geometry.boundary[AXIS_X].rule = c.settings.geometry.boundary[AXIS_Y].rule =
            rules[random_below(3)];
        expect_all_pages(&c);
    }
}

static void a_kernel_may_take_the_address_of_an_earlier_one(void **state)
{
    (void)state;
    Case c = plain_case(20, 20, 4, 1);
    c.changes_kernel = true;
    expect_all_pages(&c);
}

/* As a program does that sends a frame only once it has the result of the last. */
static void a_page_ends_while_the_next_is_awaited(void **state)
{
    (void)state;
    for (int n = 0; n < 6; n++) {
        Case c = plain_case(n % 2 ? 10 : 300, 40, 20, 1 + n / 2);
        c.is_open_ended = c.waits_for_results = true;
        expect_all_pages(&c);
    }
}

static void the_pages_before_a_broken_one_are_written(void **state)
{
    (void)state;
    for (int n = 0; n < 10; n++) {
        Case c = plain_case(200, 100, 8, 4);
        c.is_open_ended = true;
        c.broken_page = 5;
        assert_string_equal(run(&c), "broken");
        assert_int_equal(c.arrays->pages_ended, 5);
    }
}

static void jobs_that_hold_memory_take_turns_or_are_refused(void **state)
{
    (void)state;
    Case c = plain_case(200, 100, 3, 4);
    c.jobs = MOST_JOBS;
    c.held_bytes = 60 * MIB;
    c.settings.engine.memory_bytes = 100 * MIB;
    Case cramped = c;
    expect_all_pages(&c);
    assert_int_equal(c.most_holders, 1);
    cramped.settings.engine.memory_bytes = 50 * MIB;
    assert_non_null(strstr(run(&cramped), "too little"));
    assert_in_range(cramped.error.advice.needed_bytes, 70 * MIB + 1, 71 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_of_any_blocking_are_convolved),
        cmocka_unit_test(a_kernel_may_take_the_address_of_an_earlier_one),
        cmocka_unit_test(a_page_ends_while_the_next_is_awaited),
        cmocka_unit_test(the_pages_before_a_broken_one_are_written),
        cmocka_unit_test(jobs_that_hold_memory_take_turns_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
