/* The run's memory, and what its observer is told. */
#include "stream/pipeline.h"

#include "plan/gpu_cost.h"
#include "stream/resources.h"

#include <inttypes.h>

#define THREAD_BYTES (256 * KIB)
#define LEAST_BYTES_PER_THREAD (4 * MIB) /* with less, a thread would only take memory from the others */

int pipeline_threads_within(const Pipeline *pipeline, int64_t memory_bytes)
{
    const int asked = pipeline->request->engine.threads;
    const int64_t most = min64(asked > 0 ? asked : allowed_processors(), MAX_THREADS);
    return (int)clamp64(memory_bytes / LEAST_BYTES_PER_THREAD, 1, most);
}

/* All that the process takes beside its jobs. */
static int64_t base_bytes(const Pipeline *pipeline)
{
    const StreamRequest *request = pipeline->request;
    return PROGRAM_BYTES + pipeline->threads * THREAD_BYTES +
           (pipeline->counts_gpu_bytes ? GPU_HOST_BYTES : 0) +
           (request->functions->shared_bytes ? request->functions->shared_bytes(request->context) : 0);
}

int64_t pipeline_room(const Pipeline *pipeline)
{
    return pipeline->memory_bytes - base_bytes(pipeline);
}

bool stream_refuse_memory(StreamJob *described, int64_t bytes, int64_t thread_bytes, Error *error)
{
    ActiveJob *job = (ActiveJob *)described;
    const Pipeline *pipeline = job->pipeline;
    int64_t cap = size_sum(base_bytes(pipeline), bytes);
    for (int threads = pipeline->threads;
         threads < pipeline_threads_within(pipeline, size_sum(cap, LEAST_BYTES_PER_THREAD)); threads++)
        cap = size_sum(cap, THREAD_BYTES + thread_bytes);
    job->needed_bytes = max64(job->needed_bytes, cap);
    error_set(error, "may use %.6g MiB of memory, which is too little", (double)pipeline->memory_bytes / MIB);
    error->advice = (Advice){REMEDY_MORE_MEMORY, .needed_bytes = job->needed_bytes};
    return false;
}

void stream_report_progress(StreamJob *described, double share_of_job, int64_t pixels)
{
    ActiveJob *job = (ActiveJob *)described;
    Pipeline *pipeline = job->pipeline;
    const Observer *observer = &pipeline->request->observer;
    pthread_mutex_lock(&pipeline->observer_lock);
    share_of_job = fmin(share_of_job, 1 - job->share_done);
    job->share_done += share_of_job;
    pipeline->share_done += share_of_job / (double)pipeline->request->job_count;
    pipeline->pixels_done += pixels;
    if (observer->progressed)
        observer->progressed(observer->context, fmin(pipeline->share_done, 1), pipeline->pixels_done);
    pthread_mutex_unlock(&pipeline->observer_lock);
}

void pipeline_report_failure(Pipeline *pipeline, const Error *error)
{
    const Observer *observer = &pipeline->request->observer;
    pthread_mutex_lock(&pipeline->observer_lock);
    observer->failed(observer->context, error);
    pthread_mutex_unlock(&pipeline->observer_lock);
}

void report_tiling(PlanReport *report, const Convolution *convolution, const Tiling *tiling)
{
    const Stencil *stencil = convolution->stencils;
    report->stencil_width = stencil->width;
    report->stencil_height = stencil->height;
    report->pad_left = max64(0, -convolution->left);
    report->pad_top = max64(0, -convolution->top);
    report->pad_right =
        max64(0, convolution->left + convolution->width + stencil->width - 1 - convolution->source_width);
    report->pad_bottom =
        max64(0, convolution->top + convolution->height + stencil->height - 1 - convolution->source_height);
    report->method = tiling->method;
    report->tile_width = tiling->tile[AXIS_X];
    report->tile_height = tiling->tile[AXIS_Y];
    report->tile_count = tile_count(tiling, convolution->width, convolution->height);
}

static PlanReport describe_plan(const ActivePage *page, int index)
{
    const ActiveOutput *output = &page->outputs[index];
    PlanReport report = {
        .job = &page->job->described,
        .page = page->number,
        .output_index = index,
        .input = page->inputs->source.raster,
        .output = output->queue.sink.raster,
        .backend = output->plan.backend,
        .threads = page->job->pipeline->threads,
        .memory_bytes =
            base_bytes(page->job->pipeline) + page->job->described.held_bytes + page->memory_bytes,
    };
    report_tiling(&report, &output->convolution, &output->plan.tiling);
    return report;
}

void pipeline_report_plan(const ActivePage *page)
{
    Pipeline *pipeline = page->job->pipeline;
    const Observer *observer = &pipeline->request->observer;
    const int reports = page->output_count * pages_in_bundle(page);
    for (int n = 0; observer->planned && page->x == 0 && n < reports; n++) {
        PlanReport report = describe_plan(page, n % page->output_count);
        if (page->job->described.bundle_size > 0) {
            report.page = page->number * page->job->described.bundle_size + n / page->output_count;
            report.input.channels = report.output.channels = 1;
        }
        pthread_mutex_lock(&pipeline->observer_lock);
        observer->planned(observer->context, &report);
        pthread_mutex_unlock(&pipeline->observer_lock);
    }
}

bool check_holes_are_marked(const Convolution *convolution, const Tally *tally, Error *error)
{
    return tally->unwritable == 0 ||
           FAIL_ADVISING(error, REMEDY_MARK_MISSING,
                         "the result has missing samples, which this output cannot mark in %s",
                         sample_type_names[convolution->result_type]);
}
