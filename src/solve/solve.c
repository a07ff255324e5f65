/* The pipeline sees a job of one output, with a page for each page and output of the real one, and a kernel
 * that copies. */
#include "gpu/gpu.h"
#include "plan/gpu_cost.h"
#include "solve/stack.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

static StackResult *result_of(const Source *source)
{
    const Stack *stack = source->context;
    return &stack_page(stack, source->page / stack->job.output_count)
                ->results[source->page % stack->job.output_count];
}

static bool make_result(const Source *source, Worker *worker, bool rewinds, Error *error)
{
    (void)rewinds;
    Stack *stack = source->context;
    return stack_make_result(stack, source->page / stack->job.output_count,
                             (int)(source->page % stack->job.output_count), worker, error);
}

static bool read_result(const Source *source, int coder, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)coder;
    return store_read(&result_of(source)->store, x, y, 0, into, error);
}

static bool drop_result(const Source *source, Error *error)
{
    (void)error;
    const Stack *stack = source->context;
    store_free(&result_of(source)->store);
    const bool is_last = (source->page + 1) % stack->job.output_count == 0;
    for (int output = 0; is_last && !stack->has_depth && output < stack->job.output_count; output++)
        result_of(source)[-output].is_made = false; /* for the page that has this place in the ring next */
    return true;
}

static bool describe_copy(StreamJob *copy_job, int64_t number, StreamPage *page, Error *error)
{
    static double one = 1;
    static KernelPlane absent = {.across = &one, .down = &one, .sum = 1, .magnitude = 1, .is_absent = true};
    static const Kernel copies = {.width = 1, .height = 1, .depth = 1, .planes = &absent, .plane_count = 1};
    Stack *stack = copy_job->state;
    if (!stack_describe(stack, number / stack->job.output_count, error))
        return false;
    page->is_past_end = stack->described.is_past_end;
    if (page->is_past_end)
        return true;
    StreamOutput *output = page->outputs;
    *output = (StreamOutput){.sink = stack->described.outputs[number % stack->job.output_count].sink,
                             .kernel = &copies,
                             .settings.samples.gain = 1};
    const Raster *result = &output->sink.raster;
    output->sink.raster = (Raster){.width = result->width,
                                   .height = result->height,
                                   .channels = raster_planes(result),
                                   .type = result->type};
    page->inputs[INPUT_IMAGE] = (Source){
        sink_raster(&output->sink), {.width = 1, .height = 1}, stack, number, make_result, read_result,
        .end = drop_result};
    const KernelExtent extent = kernel_extent(&copies, &output->settings.geometry.origin);
    return geometry_plan(&output->geometry, &extent, &output->settings.geometry,
                         (int64_t[]){result->width, result->height}, 0, error);
}

typedef struct {
    int64_t least, wanted; /* for the work on one volume */
    int64_t stores;        /* if all were in memory */
    int64_t reading, writing, per_thread;
    double cpu_nanoseconds, gpu_nanoseconds; /* for one slice of each volume that was planned */
    int volumes;
} Needs;

static int64_t raster_bytes(const Raster *raster)
{
    return size_product(raster->width * raster_planes(raster) * sample_bytes(raster->type), raster->height);
}

/* Returns the bytes of the page's stores. */
static int64_t count_stores(Needs *needs, const Stack *stack)
{
    const StreamPage *page = &stack->described;
    int64_t stores = 0, reading = 0;
    for (const Source *source = page->inputs; source < page->inputs + INPUTS; source++)
        if (source->read) {
            stores = size_sum(stores, raster_bytes(&source->raster));
            reading = size_sum(reading, store_source_bytes(source, stack->copy_threads));
        }
    for (int output = 0; output < stack->job.output_count; output++) {
        const Raster result = sink_raster(&page->outputs[output].sink);
        stores = size_sum(stores, raster_bytes(&result));
    }
    needs->reading = max64(needs->reading, reading);
    return stores;
}

static bool count_volume(Needs *needs, Stack *stack, int64_t page, int output, Error *error)
{
    StackVolume opened;
    Volume *volume = &opened.volume;
    VolumePlan wanted, least, on_gpu = {.nanoseconds = INFINITY};
    bool planned =
        stack_open_volume(&opened, stack, page, output, error) && stack_plan_volume(&wanted, &opened, error);
    volume->memory_bytes = 0;
    planned = planned && stack_plan_volume(&least, &opened, error);
    const EngineSettings *engine = &stack->solver->request->engine;
    volume->backend = BACKEND_CUDA;
    if (planned && volume->deconvolution.method != DECONVOLVE_NONE && engine->backend != BACKEND_CPU &&
        (engine->method == METHOD_AUTO || engine->method == METHOD_FFT))
        planned = stack_plan_volume(&on_gpu, &opened, error);
    if (planned) {
        needs->least = max64(needs->least, size_sum(least.bytes, volume->stencil_bytes));
        needs->wanted = max64(needs->wanted, size_sum(wanted.bytes, volume->stencil_bytes));
        needs->cpu_nanoseconds += wanted.nanoseconds / (double)volume->depth;
        needs->gpu_nanoseconds += on_gpu.nanoseconds / (double)volume->depth;
        needs->per_thread = max64(needs->per_thread, scratch_bytes(&least.tiling));
        needs->volumes++;
    }
    stack_close_volume(&opened);
    return planned;
}

static bool count_copy(Needs *needs, Stack *stack, int64_t page, int output, Error *error)
{
    StreamPage copy = {.outputs = &(StreamOutput){.kernel = NULL}};
    const int64_t bytes =
        describe_copy(stack->copy_job, page * stack->job.output_count + output, &copy, error)
            ? stream_least_bytes(stack->copy_job, &copy, error)
            : -1;
    needs->writing = max64(needs->writing, bytes);
    return bytes >= 0;
}

/* Pages of one shape and kernel need the same. Frames are taken to be like the first. */
static bool count_needs(Needs *needs, Stack *stack, Error *error)
{
    typedef struct {
        int64_t width, height, planes, type, depth;
        uint64_t kernels;
    } Shape;
    Shape before = {0};
    for (int64_t page = 0; page < max64(stack->job.page_count, 1); page++) {
        if (!stack_describe(stack, page, error))
            return false;
        if (stack->described.is_past_end)
            break;
        const int64_t stores = count_stores(needs, stack);
        needs->stores = stack->has_depth ? size_sum(needs->stores, stores) : max64(needs->stores, stores);
        const Raster *raster = &stack->described.inputs->raster;
        Shape shape = {raster->width,
                       raster->height,
                       raster_planes(raster),
                       raster->type,
                       stack_page(stack, page)->depth,
                       0};
        for (const StreamOutput *output = stack->described.outputs;
             output < stack->described.outputs + stack->job.output_count; output++)
            shape.kernels = shape.kernels * 31 + output->kernel_id + (uintptr_t)output->kernel +
                            (uint64_t)output->sink.blocking.fixed_bytes;
        if (memcmp(&shape, &before, sizeof shape) == 0 || stack_page(stack, page)->z > 0)
            continue;
        before = shape;
        for (int output = 0; output < stack->job.output_count; output++)
            if (!count_volume(needs, stack, page, output, error) ||
                !count_copy(needs, stack, page, output, error))
                return false;
    }
    return true;
}

static Backend choose_backend(const Stack *stack, const Needs *needs, int64_t room)
{
    const StreamRequest *request = stack->solver->request;
    if (request->engine.backend == BACKEND_CPU || !isfinite(needs->gpu_nanoseconds))
        return BACKEND_CPU;
    if (request->engine.backend == BACKEND_CUDA)
        return BACKEND_CUDA;
    const double pages = (double)request->job_count * (double)max64(stack->job.page_count, 1) *
                         stack->job.output_count / needs->volumes;
    const bool has_started = stack->solver->uses_gpu;
    const double to_gain =
        pages * needs->cpu_nanoseconds / stack->job.threads - (has_started ? 0 : CUDA_START_NANOSECONDS);
    if (pages * needs->gpu_nanoseconds >= to_gain ||
        (!has_started && room < 2 * GPU_HOST_BYTES + needs->least))
        return BACKEND_CPU;
    CardTraits card;
    Error ignored;
    const bool pays = request->plan_only
                          ? gpu_is_possible(&ignored)
                          : gpu_describe(&card, &ignored) &&
                                pages * needs->gpu_nanoseconds *
                                        card_slowdown(&card, request->engine.precision == PRECISION_DOUBLE) <
                                    to_gain;
    return pays ? BACKEND_CUDA : BACKEND_CPU;
}

/* The work comes before the stores: short of memory it is far slower, whereas a store only moves to a file,
 * which the system caches. */
static bool share_out_memory(Stack *stack, Error *error)
{
    StreamJob *copy_job = stack->copy_job;
    const int64_t tables =
        stack->job.held_bytes +
        stack->page_slots * (int64_t)(sizeof(StackPage) + (size_t)stack->job.output_count *
                                                              (sizeof(StackResult) + sizeof(Tally)));
    Needs needs;
    int64_t room;
    stack->backend = BACKEND_CPU;
    stack->work_bytes = copy_job->free_bytes;
    for (stack->copy_threads = copy_job->threads;; stack->copy_threads /= 2) {
        needs = (Needs){0};
        if (!count_needs(&needs, stack, error))
            return false;
        room = copy_job->free_bytes - size_sum(tables, size_sum(needs.reading, needs.writing));
        if (needs.least <= (stack->copy_threads > 1 ? room / 2 : room))
            break;
        if (stack->copy_threads == 1)
            return stream_refuse_memory(copy_job, size_sum(copy_job->free_bytes - room, needs.least),
                                        needs.per_thread + MIB / 2, error);
    }
    stack->backend = choose_backend(stack, &needs, room);
    if (stack->backend == BACKEND_CUDA && !atomic_exchange(&stack->solver->uses_gpu, true))
        room -= GPU_HOST_BYTES;
    const int64_t for_larger_frames =
        stack->job.page_count == UNKNOWN_PAGE_COUNT ? min64(room / 2, 256 * MIB) : 0;
    const int64_t wanted = max64(needs.wanted, for_larger_frames);
    stack->work_bytes = max64(min64(wanted, max64(room - needs.stores, room / 4 * 3)), needs.least);
    stack->space.free_bytes = min64(room - stack->work_bytes, size_product(needs.stores, 2));
    copy_job->held_bytes = tables + stack->work_bytes + stack->space.free_bytes + needs.reading;
    return true;
}

static bool open_stack(StreamJob *copy_job, Error *error)
{
    Stack *stack = copy_job->state = ALLOCATE(Stack, 1, error);
    if (!stack)
        return false;
    *stack = (Stack){.solver = copy_job->context, .copy_job = copy_job};
    const bool is_open = stack_open(stack, error);
    const StreamJob *job = &stack->job;
    copy_job->name = job->name;
    copy_job->page_count =
        job->page_count == UNKNOWN_PAGE_COUNT ? UNKNOWN_PAGE_COUNT : job->page_count * job->output_count;
    copy_job->output_count = 1;
    copy_job->pages_as_one = job->output_count;
    copy_job->pixels = job->pixels;
    copy_job->free_bytes = job->free_bytes;
    copy_job->reports_progress = job->page_count != UNKNOWN_PAGE_COUNT;
    return is_open && share_out_memory(stack, error);
}

static bool end_copy(StreamJob *copy_job, int64_t number, const Tally *copy_tallies, Error *error)
{
    (void)copy_tallies;
    Stack *stack = copy_job->state;
    const JobFunctions *functions = stack->solver->request->functions;
    const int outputs = stack->job.output_count;
    if ((number + 1) % outputs != 0)
        return true;
    Tally *tallies = stack_page(stack, number / outputs)->tallies;
    const bool ended =
        !functions->end_page || functions->end_page(&stack->job, number / outputs, tallies, error);
    memset(tallies, 0, (size_t)outputs * sizeof *tallies);
    return ended;
}

static void interrupt_stack(StreamJob *copy_job)
{
    Stack *stack = copy_job->state;
    if (stack && stack->solver->request->functions->interrupt)
        stack->solver->request->functions->interrupt(&stack->job);
}

static bool commit_stack(StreamJob *copy_job, Error *error)
{
    Stack *stack = copy_job->state;
    return !stack->solver->request->functions->commit ||
           stack->solver->request->functions->commit(&stack->job, error);
}

static void close_stack(StreamJob *copy_job)
{
    if (copy_job->state)
        stack_close(copy_job->state);
    free(copy_job->state);
}

static int64_t shared_bytes(void *context)
{
    const Solver *solver = context;
    const JobFunctions *functions = solver->request->functions;
    return (functions->shared_bytes ? functions->shared_bytes(solver->request->context) : 0) +
           (solver->uses_gpu ? GPU_HOST_BYTES : 0);
}

/* Reports the solver's plan in place of the pipeline's, which only copies. */
static void pass_on_plan(void *context, const PlanReport *of_copy)
{
    Stack *stack = of_copy->job->state;
    const Observer *observer = &stack->solver->request->observer;
    PlanReport report = *of_copy;
    report.job = &stack->job;
    report.page /= stack->job.output_count;
    report.output_index = (int)(of_copy->page % stack->job.output_count);
    StackVolume opened;
    VolumePlan plan;
    Error error;
    if (stack_open_volume(&opened, stack, report.page, report.output_index, &error) &&
        stack_plan_volume(&plan, &opened, &error)) {
        report.input = stack->described.inputs->raster;
        report.output = stack->described.outputs[report.output_index].sink.raster;
        report.backend = stack->backend;
        report_tiling(&report, &opened.volume.convolution, &plan.tiling);
        observer->planned(context, &report);
    } else {
        observer->failed(context, &error);
    }
    stack_close_volume(&opened);
}

bool solve_run(const StreamRequest *request, Buffer *divergences, RunStats *stats)
{
    static const JobFunctions functions = {.open = open_stack,
                                           .describe = describe_copy,
                                           .end_page = end_copy,
                                           .interrupt = interrupt_stack,
                                           .commit = commit_stack,
                                           .close = close_stack,
                                           .shared_bytes = shared_bytes};
    Solver solver = {request, divergences, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                     .backend = BACKEND_CPU};
    StreamRequest copying = *request;
    copying.functions = &functions;
    copying.context = &solver;
    copying.descriptors_per_job++;
    copying.engine.backend = BACKEND_CPU;
    copying.engine.method = METHOD_DIRECT;
    copying.engine.tile_width = copying.engine.tile_height = 0;
    copying.observer.planned = request->observer.planned ? pass_on_plan : NULL;
    Error error;
    solver.uses_gpu = request->engine.backend == BACKEND_CUDA;
    if (!gpu_begin(&request->engine, request->plan_only, &error)) {
        request->observer.failed(request->observer.context, &error);
        return false;
    }
    const bool succeeded = stream_run(&copying, stats);
    stats->backend = solver.backend;
    stats->method = solver.method;
    stats->tally = solver.tally;
    stats->stage_seconds[STAGE_READ] -= solver.seconds;
    stats->stage_seconds[STAGE_CONVOLVE] += solver.seconds;
    return succeeded;
}
