/* Picks each worker's next task. Work that frees memory comes before work that takes it, so rows are read
 * just in time, and further pages and jobs are begun only when workers would otherwise be idle. */
#include "stream/bands.h"
#include "stream/page.h"

#include <string.h>

/* Spectra are kept for jobs to come, but a batch of many sizes must not pile them up. */
#define IDLE_CACHE_BYTES (512 * MIB)

#define SMALL_JOB_PIXELS (4 * MIB)
#define BRIEF_PAGE_SAMPLES (4 * KIB)

/* A job that holds memory also keeps room for its largest page, or two such jobs could wait for each other.
 */
static int64_t bytes_to_reserve(const ActiveJob *job, int64_t page_bytes)
{
    const int64_t held = job->described.held_bytes;
    return held > 0 ? held + max64(job->largest_page_bytes, page_bytes) : page_bytes;
}

static void set_running_page_bytes(ActiveJob *job, int64_t bytes)
{
    job->running_page_bytes = bytes;
    job->pipeline->reserved_bytes += bytes_to_reserve(job, bytes) - job->reserved_bytes;
    job->reserved_bytes = bytes_to_reserve(job, bytes);
}

static bool reserve_memory(ActivePage *page)
{
    ActiveJob *job = page->job;
    Pipeline *pipeline = job->pipeline;
    const int64_t page_bytes = job->running_page_bytes + page->memory_bytes;
    const int64_t others = pipeline->reserved_bytes - job->reserved_bytes;
    const int64_t spare = pipeline_room(pipeline) - others - bytes_to_reserve(job, page_bytes);
    /* A page fits alone, unless the room has shrunk since it was planned: it waits only for memory that is
     * sure to come free. */
    const bool pages_are_running = pipeline->page_count > pipeline->waiting_pages;
    if (spare < 0 && (pages_are_running || (job->reserved_bytes == 0 && others > 0)))
        return false;
    page->has_memory = true;
    pipeline->waiting_pages--;
    set_running_page_bytes(job, page_bytes);
    buffer_pool_trim(&pipeline->buffers, spare / 2);
    cache_trim(&pipeline->cache, min64(spare / 2, IDLE_CACHE_BYTES));
    return true;
}

static bool try_opening_page(ActivePage *page, Worker *worker)
{
    if (page->has_memory || !reserve_memory(page))
        return false;
    Task task;
    task_begin(&task, &page->job->tasks, worker, STAGE_READ);
    page->is_open = task_end(&task, page_open(page, worker, &task.error));
    return true;
}

static bool try_reading(ActivePage *page, bool sequential, Worker *worker)
{
    for (InputQueue *input = page->inputs; input < page->inputs + page->input_count; input++)
        if (input->source.blocking.sequential == sequential &&
            input_try_reading(input, &page->job->tasks, worker))
            return true;
    return false;
}

static bool try_page(ActivePage *page, Worker *worker)
{
    if (!page->is_open)
        return try_opening_page(page, worker);
    TaskGroup *tasks = &page->job->tasks;
    const int outputs_that_write = page == page->job->pages ? page->output_count : 0;
    for (int n = 0; n < outputs_that_write; n++)
        if (output_try_writing(&page->outputs[n].queue, tasks, worker))
            return true;
    /* Only one worker can read a sequential source, so it must never wait for its turn. */
    if (try_reading(page, true, worker))
        return true;
    for (int n = 0; n < outputs_that_write; n++)
        if (output_try_encoding(&page->outputs[n].queue, tasks, worker))
            return true;
    return bands_try_warming_up(page, worker) || bands_try_convolving(page, worker) ||
           try_reading(page, false, worker);
}

static bool page_is_read(const ActivePage *page)
{
    bool is_read = page->is_open;
    for (int n = 0; is_read && n < page->input_count; n++)
        is_read = input_is_done(&page->inputs[n]);
    return is_read;
}

static bool page_is_done(const ActivePage *page)
{
    bool is_done = page_is_read(page);
    for (int n = 0; is_done && n < page->output_count; n++)
        is_done = output_is_done(&page->outputs[n].queue);
    return is_done;
}

static void drop_oldest_page(ActiveJob *job)
{
    ActivePage *page = job->pages;
    job->pages = page->next;
    job->pipeline->page_count--;
    if (page->has_memory)
        set_running_page_bytes(job, job->running_page_bytes - page->memory_bytes);
    else
        job->pipeline->waiting_pages--;
    page_destroy(page);
}

static bool try_ending_page(ActiveJob *job, Worker *worker)
{
    const StreamRequest *request = job->pipeline->request;
    ActivePage *page = job->pages;
    if (!page || page->is_ending || !(request->plan_only || page_is_done(page)))
        return false;
    page->is_ending = true;
    for (int n = 0; n < page->output_count; n++) {
        tally_add(&job->tallies[n], &page->outputs[n].tally);
        tally_add(&job->pipeline->stats->tally, &page->outputs[n].tally);
    }
    if (request->functions->end_page && page->next_x == 0 && !request->plan_only) {
        Task task;
        task_begin(&task, &job->tasks, worker, STAGE_WRITE);
        task_end(&task,
                 request->functions->end_page(&job->described, page->number, job->tallies, &task.error));
        memset(job->tallies, 0, (size_t)page->output_count * sizeof *job->tallies);
    }
    drop_oldest_page(job);
    return true;
}

static bool describe_page(ActiveJob *job, int64_t number, Error *error)
{
    StreamOutput *outputs = job->description.outputs;
    memset(outputs, 0, (size_t)job->described.output_count * sizeof *outputs);
    job->description = (StreamPage){.outputs = outputs};
    return job->pipeline->request->functions->describe(&job->described, number, &job->description, error);
}

static bool is_brief(const ActivePage *page)
{
    const Convolution *convolution = &page->outputs->convolution;
    const int64_t pixels = max64(convolution->source_width * convolution->source_height,
                                 (convolution->width + convolution->stencils->width) *
                                     (convolution->height + convolution->stencils->height));
    return pixels * convolution->channel_count <= BRIEF_PAGE_SAMPLES / page->output_count;
}

static void add_page(ActiveJob *job, ActivePage *page)
{
    Pipeline *pipeline = job->pipeline;
    job->tasks.are_brief = is_brief(page) && (!job->pages || job->tasks.are_brief);
    ActivePage **end = &job->pages;
    while (*end)
        end = &(*end)->next;
    *end = page;
    pipeline->page_count++;
    pipeline->waiting_pages++;
    pipeline_report_plan(page);
    job->largest_page_bytes = max64(job->largest_page_bytes, page->memory_bytes);
    job->next_x = pipeline->request->plan_only ? 0 : page->next_x;
    job->next_page += job->next_x == 0;
    job->counted_pages += job->next_x == 0 ? pages_in_bundle(page) : 0;
    job->has_all_pages = job->next_page == job->described.page_count;
}

/* The next panel waits for a long one to end. Workers idle only briefly then, and it saves a panel's memory.
 */
static bool is_long_panel(const ActivePage *page)
{
    return page->next_x > 0 && page->bands.count >= 4L * page->outputs->plan.bands;
}

static bool is_open_ended(const ActiveJob *job)
{
    return job->described.page_count == UNKNOWN_PAGE_COUNT;
}

/* A source is at one page at a time, so a page follows only once the one before has all its rows. */
static bool try_next_page(ActiveJob *job, Worker *worker)
{
    if (!job->is_open || job->is_planning || job->has_all_pages || job->tasks.has_failed)
        return false;
    for (const ActivePage *earlier = job->pages; earlier; earlier = earlier->next)
        if (!page_is_read(earlier) || is_long_panel(earlier) ||
            job->pipeline->page_count > job->pipeline->threads)
            return false;
    job->is_planning = true;
    Task task;
    task_begin(&task, &job->tasks, worker, is_open_ended(job) ? STAGE_READ : STAGE_PLAN);
    const bool is_described = job->next_x > 0 || describe_page(job, job->next_page, &task.error);
    const bool is_past_end = is_described && job->description.is_past_end;
    ActivePage *page =
        is_described && !is_past_end ? page_plan(job, job->next_page, job->next_x, &task.error) : NULL;
    task_end(&task, page || is_past_end);
    job->is_planning = false;
    job->has_all_pages = is_past_end;
    if (page)
        add_page(job, page);
    return true;
}

/* Pages that agree in this are taken to need the same memory. */
typedef struct {
    int64_t width, height, transparency, stencil_samples;
    int64_t pixel_bytes[INPUTS], block_height[INPUTS], codec_bytes[INPUTS];
} PageShape;

static PageShape latest_shape(const ActiveJob *job)
{
    const Source *inputs = job->description.inputs;
    PageShape shape = {
        inputs->raster.width, inputs->raster.height, inputs->raster.transparency, 0, {0}, {0}, {0}};
    for (int n = 0; n < INPUTS; n++) {
        shape.pixel_bytes[n] = (int64_t)inputs[n].raster.channels * sample_bytes(inputs[n].raster.type);
        shape.block_height[n] = inputs[n].blocking.height;
        shape.codec_bytes[n] = inputs[n].blocking.fixed_bytes;
    }
    for (int n = 0; n < job->described.output_count; n++) {
        const Axis *axes = job->description.outputs[n].geometry.axes;
        shape.stencil_samples += axes[AXIS_X].fold.size * axes[AXIS_Y].fold.size;
    }
    return shape;
}

/* A job that cannot be done is refused before its first page is written. Short of memory, all pages are
 * tried, so that the amount in the message is enough for all. */
static bool check_pages(ActiveJob *job, Error *error)
{
    PageShape before = {0};
    for (int64_t number = 0; number < job->described.page_count; number++) {
        if (!describe_page(job, number, error))
            return false;
        const PageShape shape = latest_shape(job);
        if (memcmp(&shape, &before, sizeof shape) == 0)
            continue;
        before = shape;
        ActivePage *page = page_plan(job, number, 0, error);
        if (!page && job->needed_bytes == 0)
            return false;
        if (page) {
            job->largest_page_bytes = max64(job->largest_page_bytes, page->memory_bytes);
            page_destroy(page);
        }
    }
    return job->needed_bytes == 0;
}

static bool open_job(ActiveJob *job, Error *error)
{
    StreamJob *described = &job->described;
    return job->pipeline->request->functions->open(described, error) &&
           (job->tallies = ALLOCATE(Tally, described->output_count, error)) &&
           (job->description.outputs = ALLOCATE(StreamOutput, described->output_count, error)) &&
           (described->page_count == 1 || check_pages(job, error));
}

static bool try_next_job(Pipeline *pipeline, Worker *worker)
{
    if (pipeline->next_job == pipeline->request->job_count || pipeline->job_count >= pipeline->most_jobs ||
        pipeline->waiting_pages > 0)
        return false;
    ActiveJob *job = pipeline->job_storage, **end = &pipeline->jobs;
    while (job->is_in_use)
        job++;
    *job = (ActiveJob){.described = {.context = pipeline->request->context,
                                     .index = pipeline->next_job++,
                                     .threads = pipeline->threads,
                                     .free_bytes = pipeline_room(pipeline)},
                       .pipeline = pipeline,
                       .is_in_use = true,
                       .tasks.stage_seconds = pipeline->stats->stage_seconds};
    while (*end)
        end = &(*end)->next;
    *end = job;
    pipeline->job_count++;
    Task task;
    task_begin(&task, &job->tasks, worker, STAGE_READ);
    job->is_open = task_end(&task, open_job(job, &task.error));
    job->has_all_pages = job->described.page_count == 0;
    return true;
}

static void remove_job(ActiveJob *job)
{
    Pipeline *pipeline = job->pipeline;
    ActiveJob **link = &pipeline->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    pipeline->job_count--;
    pipeline->reserved_bytes -= job->reserved_bytes;
    free(job->tallies);
    free(job->description.outputs);
    job->is_in_use = false;
}

static void close_job(ActiveJob *job, Worker *worker)
{
    Pipeline *pipeline = job->pipeline;
    const JobFunctions *functions = pipeline->request->functions;
    job->is_closing = true;
    while (job->pages)
        drop_oldest_page(job);
    const bool ran = !job->tasks.has_failed,
               commits = ran && functions->commit && !pipeline->request->plan_only;
    pipeline->stats->pages += ran ? job->counted_pages / max64(job->described.pages_as_one, 1) : 0;
    pipeline->stats->files++;

    Task task;
    task_begin(&task, &job->tasks, worker, STAGE_WRITE);
    const bool committed = !commits || functions->commit(&job->described, &task.error);
    if (functions->close)
        functions->close(&job->described);
    task_end(&task, committed);

    if (job->tasks.has_failed) {
        if (job->described.name)
            error_name_file(&job->tasks.error, job->described.name);
        pipeline->stats->failed_files++;
        pipeline_report_failure(pipeline, &job->tasks.error);
    }
    stream_report_progress(&job->described, 1, 0);
    remove_job(job);
}

static bool try_closing_job(ActiveJob *job, Worker *worker)
{
    const JobFunctions *functions = job->pipeline->request->functions;
    if (job->tasks.running == 0) {
        close_job(job, worker);
        return true;
    }
    if (functions->interrupt && !job->is_interrupted)
        functions->interrupt(&job->described);
    job->is_interrupted = true;
    return false;
}

static bool try_job(ActiveJob *job, Worker *worker)
{
    if (job->is_closing)
        return false;
    /* If a frame cannot be read, the frames before it are still written. */
    if (job->tasks.has_failed && !job->tasks.has_failed_after_reading && job->pages &&
        page_is_read(job->pages) && is_open_ended(job))
        return try_ending_page(job, worker) || try_page(job->pages, worker);
    if (job->tasks.has_failed || (job->has_all_pages && !job->pages))
        return try_closing_job(job, worker);
    if (try_ending_page(job, worker))
        return true;
    for (ActivePage *page = job->pages; page; page = page->next)
        if (try_page(page, worker))
            return true;
    return false;
}

/* A worker keeps to the job that it last worked on, whose rows are in its cache. Small jobs run fastest side
 * by side, with a worker each. */
static bool try_anything(Pipeline *pipeline, Worker *worker)
{
    for (ActiveJob *job = pipeline->jobs; job; job = job->next)
        if (job->tasks.last_worker == worker->index &&
            (try_job(job, worker) || (!job->pages && try_next_page(job, worker))))
            return true;
    const ActiveJob *oldest = pipeline->jobs;
    const bool jobs_are_small = !oldest || !oldest->is_open || oldest->described.pixels < SMALL_JOB_PIXELS;
    if (jobs_are_small && try_next_job(pipeline, worker))
        return true;
    for (ActiveJob *job = pipeline->jobs; job; job = job->next)
        if (try_job(job, worker) || try_next_page(job, worker))
            return true;
    return try_next_job(pipeline, worker);
}

SchedulerResult schedule_next_task(void *context, Worker *worker)
{
    Pipeline *pipeline = context;
    if (try_anything(pipeline, worker))
        return SCHEDULER_WORKED;
    return pipeline->jobs ? SCHEDULER_IDLE : SCHEDULER_DONE;
}
