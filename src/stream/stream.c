#include "stream/backend.h"
#include "stream/resources.h"
#include "stream/scheduler.h"

int64_t stream_default_memory(void)
{
    return allowed_memory_bytes() / 2;
}

static int most_open_jobs(const Pipeline *pipeline)
{
    enum { SPARE_DESCRIPTORS = 48 }; /* inherited ones, CUDA's and libraries' */
    const StreamRequest *request = pipeline->request;
    const int64_t affordable =
        (allowed_descriptors() - SPARE_DESCRIPTORS) / max64(request->descriptors_per_job, 1);
    return request->plan_only ? 1 : (int)clamp64(min64(affordable, request->job_count), 1, pipeline->threads);
}

static bool begin_run(Pipeline *pipeline, Error *error)
{
    const int64_t cap = pipeline->request->engine.memory_bytes;
    pipeline->memory_bytes = cap > 0 ? cap : stream_default_memory();
    pipeline->threads = pipeline_threads_within(pipeline, pipeline->memory_bytes);
    pipeline->most_jobs = most_open_jobs(pipeline);
    return backend_begin(pipeline, error) &&
           (pipeline->job_storage = ALLOCATE(ActiveJob, pipeline->most_jobs, error));
}

static void end_run(Pipeline *pipeline)
{
    RunStats *stats = pipeline->stats;
    stats->threads = pipeline->threads;
    for (Method method = METHOD_FFT; method <= METHOD_SEPARABLE; method++) {
        stats->samples += pipeline->samples_by_method[method];
        if (pipeline->samples_by_method[method] > pipeline->samples_by_method[stats->method])
            stats->method = method;
    }
    stats->backend = 2 * pipeline->samples_on_gpu > stats->samples ? BACKEND_CUDA : BACKEND_CPU;
    gpu_finish();
    cache_trim(&pipeline->cache, 0);
    buffer_pool_trim(&pipeline->buffers, 0);
    free(pipeline->job_storage);
}

bool stream_run(const StreamRequest *request, RunStats *stats)
{
    *stats = (RunStats){0};
    Pipeline pipeline = {.request = request,
                         .stats = stats,
                         .buffers = BUFFER_POOL_INITIALIZER,
                         .cache = FILTER_CACHE_INITIALIZER,
                         .observer_lock = PTHREAD_MUTEX_INITIALIZER};
    Error error;
    /* One worker reports plans in order. */
    const bool ran = begin_run(&pipeline, &error) &&
                     pool_run(request->plan_only ? 1 : pipeline.threads, scheduler_step, &pipeline, &error);
    if (!ran)
        pipeline_report_failure(&pipeline, &error);
    end_run(&pipeline);
    return ran && stats->failed_files == 0;
}
