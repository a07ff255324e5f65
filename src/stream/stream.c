#include "stream/pipeline.h"
#include "stream/resources.h"

#include <unistd.h>

int64_t stream_default_memory(void)
{
    return allowed_memory_bytes() / 2;
}

static int most_open_jobs(const Pipeline *pipeline)
{
    enum { SPARE_DESCRIPTORS = 48 }; /* inherited ones, CUDA's and libraries' */
    const StreamRequest *request = pipeline->request;
    const int64_t affordable =
        (sysconf(_SC_OPEN_MAX) - SPARE_DESCRIPTORS) / max64(request->descriptors_per_job, 1);
    return request->plan_only ? 1 : (int)clamp64(min64(affordable, request->job_count), 1, pipeline->threads);
}

static bool begin_run(Pipeline *pipeline, Error *error)
{
    const EngineSettings *engine = &pipeline->request->engine;
    pipeline->memory_bytes = engine->memory_bytes > 0 ? engine->memory_bytes : stream_default_memory();
    pipeline->counts_gpu_bytes = engine->backend == BACKEND_CUDA;
    pipeline->threads = pipeline_threads_within(pipeline, pipeline->memory_bytes);
    pipeline->most_jobs = most_open_jobs(pipeline);
    return gpu_begin(engine, pipeline->request->plan_only, error) &&
           (pipeline->job_storage = ALLOCATE(ActiveJob, pipeline->most_jobs, error));
}

static void end_run(Pipeline *pipeline)
{
    RunStats *stats = pipeline->stats;
    stats->threads = pipeline->threads;
    for (Method method = METHOD_FFT; method < METHODS; method++) {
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
                         .cache.lock = PTHREAD_MUTEX_INITIALIZER,
                         .observer_lock = PTHREAD_MUTEX_INITIALIZER};
    Error error;
    /* One worker reports plans in order. */
    const bool ran = begin_run(&pipeline, &error) && pool_run(request->plan_only ? 1 : pipeline.threads,
                                                              schedule_next_task, &pipeline, &error);
    if (!ran)
        pipeline_report_failure(&pipeline, &error);
    end_run(&pipeline);
    return ran && stats->failed_files == 0;
}
