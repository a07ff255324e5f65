#include "stream/allowance.h"
#include "stream/backend.h"
#include "stream/scheduler.h"

#define PROGRAM_BYTES (10 * MIB) /* code, libraries and small allocations */

int64_t stream_default_memory(void)
{
    return allowed_memory_bytes() / 2;
}

static int64_t kernel_bytes(const Kernel *kernel)
{
    int64_t weights = 0;
    for (int plane = 0; plane < kernel->plane_count; plane++)
        weights += kernel->width + kernel->height +
                   (kernel->planes[plane].grid ? kernel->width * kernel->height : 0);
    return weights * (int64_t)sizeof(double);
}

int64_t stream_base_bytes(const Kernel *kernels, int count)
{
    int64_t bytes = PROGRAM_BYTES;
    for (int n = 0; n < count; n++)
        bytes += kernel_bytes(&kernels[n]);
    return bytes;
}

/* A file holds descriptors for its input, and for each output a draft and its directory. */
static int most_open_files(const Run *run)
{
    enum { SPARE_DESCRIPTORS = 48 }; /* inherited ones, CUDA's and libraries' */
    const int64_t affordable =
        (allowed_descriptors() - SPARE_DESCRIPTORS) / (2L * run->request->kernel_count + 4);
    return run->request->plan_only ? 1 : (int)clamp64(affordable, 1, run->threads);
}

static bool begin_run(Run *run, Error *error)
{
    const Request *request = run->request;
    const EngineSettings *settings = &request->settings.engine;
    run->memory_bytes = settings->memory_bytes > 0 ? settings->memory_bytes : stream_default_memory();
    run->threads = run_threads_within(run, run->memory_bytes);
    run->most_files = most_open_files(run);
    run->base_bytes =
        stream_base_bytes(request->kernels, request->kernel_count) + run->threads * THREAD_BYTES;
    if (!backend_begin(run, error))
        return false;
    run->extents = ALLOCATE(KernelExtent, request->kernel_count, error);
    for (int n = 0; run->extents && n < request->kernel_count; n++)
        run->extents[n] = kernel_extent(&request->kernels[n], &request->settings.geometry.origin);
    return run->extents;
}

static void end_run(Run *run)
{
    RunStats *stats = run->stats;
    stats->threads = run->threads;
    for (Method method = METHOD_FFT; method <= METHOD_SEPARABLE; method++) {
        stats->samples += run->samples_by_method[method];
        if (run->samples_by_method[method] > run->samples_by_method[stats->method])
            stats->method = method;
    }
    stats->backend = 2 * run->samples_on_gpu > stats->samples ? BACKEND_CUDA : BACKEND_CPU;
    gpu_finish();
    catalog_trim(&run->catalog, 0);
    buffer_pool_trim(&run->buffers, 0);
    free(run->extents);
}

bool stream_run(const Request *request, RunStats *stats)
{
    *stats = (RunStats){0};
    Run run = {.request = request,
               .stats = stats,
               .buffers = BUFFER_POOL_INITIALIZER,
               .catalog = CATALOG_INITIALIZER};
    Error error;
    /* One worker reports plans in order. */
    const bool ran = begin_run(&run, &error) &&
                     pool_run(request->plan_only ? 1 : run.threads, schedule_next_task, &run, &error);
    if (!ran)
        request->observer.failed(request->observer.context, &error);
    end_run(&run);
    return ran && stats->failed_files == 0;
}
