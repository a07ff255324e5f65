/* The state of a run. Jobs are opened as workers fall idle, and each of their pages goes this way:
 *
 *     sources --> an InputQueue each --> bands --> an OutputQueue for each kernel --> sinks
 *
 * Whatever workers share is guarded by the pool's lock, unless it has a lock of its own. */
#pragma once

#include "stream/cache.h"
#include "stream/input.h"
#include "stream/output.h"

/* One kernel's work on a page. */
typedef struct {
    Convolution convolution;
    Plan plan;
    int64_t stencil_bytes;
    CacheEntry *stencils, *filter;
    OutputQueue queue;
    Tally tally;
} ActiveOutput;

/* Some result rows of one output. Their work is cut into units, each a task. */
typedef struct {
    ActiveOutput *output;
    Band band;
    uint8_t **rows; /* the band's tables of rows */
    int64_t units, units_taken, units_done;
    bool ran_on_gpu;
} ActiveBand;

typedef struct {
    ActiveBand *ring;
    int64_t count, ring_size, started, retired;
    Workspace *workspaces;
    IdPool workspace_ids;
    bool is_warming_up, is_warm;
} Bands;

/* A page, or one panel of a very wide page. */
typedef struct ActivePage {
    struct ActivePage *next;
    struct ActiveJob *job;
    int64_t number, x;
    int64_t next_x; /* where the next panel starts, or 0 */
    int64_t memory_bytes;
    bool is_refused, has_memory, is_open, is_ending;
    InputQueue inputs[INPUTS]; /* those that the page has, the image first */
    int input_count, output_count;
    Bands bands;
    ActiveOutput outputs[];
} ActivePage;

typedef struct ActiveJob {
    StreamJob described; /* first, so that a pointer to it is one to the whole */
    struct ActiveJob *next;
    struct Pipeline *pipeline;
    TaskGroup tasks;
    StreamPage description; /* of the latest page */
    Tally *tallies;         /* by output, of the oldest page's panels so far */
    double share_done;
    double largest_weight; /* of the latest page, if it needs to be known */

    int64_t needed_bytes; /* the largest cap that one of its pages was refused for */
    int64_t largest_page_bytes, running_page_bytes, reserved_bytes;

    ActivePage *pages;         /* oldest first */
    int64_t counted_pages;     /* so far, with each page of a bundle */
    int64_t next_page, next_x; /* where the next one starts */
    bool is_in_use, is_open, is_planning, has_all_pages, is_interrupted, is_closing;
} ActiveJob;

/* Of the file's pages; 1 unless the job runs in bundles. */
static inline int pages_in_bundle(const ActivePage *page)
{
    return page->job->described.bundle_size > 0 ? page->inputs->source.raster.channels : 1;
}

typedef struct Pipeline {
    const StreamRequest *request;
    RunStats *stats;
    int threads;
    int64_t memory_bytes; /* the cap */
    _Atomic bool counts_gpu_bytes;
    int64_t reserved_bytes; /* by jobs */
    BufferPool buffers;
    FilterCache cache;

    ActiveJob *job_storage, *jobs; /* the open ones, oldest first */
    int64_t next_job;
    int most_jobs, job_count, page_count, waiting_pages;
    int64_t samples_on_gpu, samples_by_method[METHODS];

    pthread_mutex_t observer_lock; /* also guards the progress */
    double share_done;
    int64_t pixels_done;
} Pipeline;

/* How many threads the run would have under this cap. */
int pipeline_threads_within(const Pipeline *pipeline, int64_t memory_bytes);

/* What the cap leaves for jobs. It shrinks when CUDA starts, or when the jobs share more. */
int64_t pipeline_room(const Pipeline *pipeline);

void pipeline_report_failure(Pipeline *pipeline, const Error *error);
void pipeline_report_plan(const ActivePage *page);

/* The pool's Scheduler; `context` is a Pipeline. */
SchedulerResult schedule_next_task(void *context, Worker *worker);
