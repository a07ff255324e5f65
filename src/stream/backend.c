#include "stream/backend.h"

#include "gpu/gpu.h"
#include "plan/gpu_cost.h"

#include <stdatomic.h>

bool backend_begin(Run *run, Error *error)
{
    const EngineSettings *settings = &run->request->settings.engine;
    gpu_configure(settings);
    if (settings->backend != BACKEND_CUDA)
        return true;
    if (settings->method == METHOD_DIRECT || settings->method == METHOD_SEPARABLE)
        return FAIL_USAGE(error, "--backend cuda has only --method fft; the others run on the CPU");
    run->counts_gpu_bytes = true;
    run->base_bytes += GPU_HOST_BYTES;
    return run->request->plan_only || gpu_start(error);
}

static void move_to_gpu_if_it_pays(Plan *plan, const File *file, PlanRequest request)
{
    Run *run = file->run;
    const Workload workload = {run->request->job_count,
                               file->reader->page_count * run->request->kernel_count};
    if (!gpu_might_pay(&request, workload, plan))
        return;

    /* Other pages were planned without CUDA's share of the memory, so that share must be a small one. */
    Plan on_gpu;
    Error ignored;
    request.backend = BACKEND_CUDA;
    request.memory_bytes -= run->counts_gpu_bytes ? 0 : GPU_HOST_BYTES;
    if (run->memory_bytes < 2 * GPU_HOST_BYTES || !choose_plan(&on_gpu, &request, &ignored) ||
        on_gpu.memory_bytes > request.memory_bytes || !gpu_pays(&request, workload, plan, &on_gpu) ||
        !(run->request->plan_only ? gpu_is_possible(&ignored) : gpu_start(&ignored)))
        return;
    if (!atomic_exchange(&run->counts_gpu_bytes, true))
        run->base_bytes += GPU_HOST_BYTES;
    *plan = on_gpu;
}

bool backend_plan(Plan *plan, const File *file, PlanRequest request, Error *error)
{
    const Backend wish =
        gpu_takes(request.convolution, request.settings) ? request.settings->backend : BACKEND_CPU;
    request.backend = wish == BACKEND_CUDA ? BACKEND_CUDA : BACKEND_CPU;
    if (!choose_plan(plan, &request, error))
        return false;
    if (wish == BACKEND_AUTO)
        move_to_gpu_if_it_pays(plan, file, request);
    return true;
}
