#include "stream/page.h"

#include "plan/gpu_cost.h"
#include "plan/samples.h"
#include "stream/backend.h"
#include "stream/bands.h"

#include <string.h>

static int64_t cpu_bytes(const PlanRequest *request, const Plan *plan, const ExpectedPasses *expected,
                         bool at_worst)
{
    const CpuMemory memory = cpu_memory(request->convolution, &plan->tiling, expected, at_worst);
    return size_sum(size_sum(memory.filter, size_product(memory.workspace, plan->workspaces)),
                    size_product(memory.thread, request->threads));
}

typedef struct {
    const ActivePage *page;
    const Sink *sink;
} PlannedOutput;

/* Adds up what each part says that it would take for this plan. */
static PlanMemory measure_plan(const PlanRequest *request, const Plan *plan, const ExpectedPasses *expected)
{
    const PlannedOutput *planned = request->context;
    const ActivePage *page = planned->page;
    RowLayout layout = output_layout(planned->sink, plan, plan->panel_width);
    PlanMemory memory = {
        .most = size_sum(size_sum(output_bytes(planned->sink, &layout, plan->coders),
                                  bands_bytes(request->convolution, plan, page->input_count)),
                         cpu_bytes(request, plan, expected, true)),
        .touched = size_sum(row_layout_bytes(&layout), cpu_bytes(request, plan, expected, false)),
    };
    for (const InputQueue *input = page->inputs; input < page->inputs + page->input_count; input++) {
        layout = input_layout(&input->source, request->convolution, plan);
        memory.most = size_sum(memory.most, input_bytes(&input->source, &layout, plan->coders));
        if (input->kind == INPUT_WEIGHT && convolution_needs_largest_weight(request->convolution))
            memory.most = size_sum(memory.most, input_scan_bytes(&input->source));
        memory.touched = size_sum(memory.touched, row_layout_bytes(&layout));
    }
    return memory;
}

static void forget_plan(Pipeline *pipeline, ActiveOutput *output)
{
    cache_release(&pipeline->cache, output->filter);
    cache_release(&pipeline->cache, output->stencils);
    free(output->convolution.channels);
    output->filter = output->stencils = NULL;
    output->convolution.channels = NULL;
}

bool describe_convolution(Convolution *convolution, StencilKey *key, const Source inputs[INPUTS],
                          const StreamOutput *output, Error *error)
{
    const Axis *axes = output->geometry.axes;
    const Raster result = sink_raster(&output->sink);
    if (!plan_convolution(convolution, &inputs->raster, &result, &output->geometry, output->kernel,
                          &output->settings, error))
        return false;
    convolution->weight = describe_companion(&inputs[INPUT_WEIGHT].raster);
    convolution->mask = describe_companion(&inputs[INPUT_MASK].raster);
    *key = (StencilKey){.kernel = output->kernel,
                        .folds = {axes[AXIS_X].fold, axes[AXIS_Y].fold, axes[AXIS_Z].fold},
                        .count = convolution->stencil_count,
                        .is_squared = convolution->is_variance};
    return true;
}

static bool find_stencils(ActivePage *page, int index, int64_t share, Error *error)
{
    const StreamOutput *wanted = &page->job->description.outputs[index];
    ActiveOutput *output = &page->outputs[index];
    StencilKey key;
    if (!describe_convolution(&output->convolution, &key, page->job->description.inputs, wanted, error))
        return false;
    output->stencil_bytes = stencils_bytes(&key);
    key.is_outline = output->stencil_bytes > share;
    output->stencils = cache_stencils(&page->job->pipeline->cache, &key, wanted->kernel_id, error);
    if (output->stencils)
        output->convolution.stencils = output->stencils->stencils;
    return output->stencils;
}

/* The most demanding of the inputs' blockings. */
static Blocking joint_blocking(const ActivePage *page)
{
    Blocking joint = page->inputs->source.blocking;
    for (const InputQueue *input = page->inputs; input < page->inputs + page->input_count; input++) {
        joint.width = max64(joint.width, input->source.blocking.width);
        joint.sequential |= input->source.blocking.sequential;
        joint.coded |= input->source.blocking.coded;
    }
    return joint;
}

static void add_to_key(int64_t key[8], const Raster *raster, const Blocking *blocking)
{
    const int64_t values[8] = {raster_planes(raster),
                               raster->type,
                               blocking->width,
                               blocking->height,
                               blocking->sequential + 2 * blocking->any_order + 4 * blocking->coded,
                               blocking->fixed_bytes,
                               blocking->worker_bytes,
                               raster->marking.has_mask};
    memcpy(key, values, sizeof values);
}

static PlanKey plan_key(const ActivePage *page, const Sink *sink, const PlanRequest *request)
{
    const Convolution *c = request->convolution;
    PlanKey key = {.page = {c->source_width, c->source_height, c->width, c->height, c->left, c->top,
                            c->origin_x, c->origin_y, c->boundary[AXIS_X].rule, c->boundary[AXIS_Y].rule,
                            c->precision, convolution_reads_origin(c), factors_are_accurate(c),
                            gpu_takes(c, request->settings), request->memory_bytes, request->advises,
                            page->output_count, page->job->described.page_count}};
    for (Method method = METHOD_FFT; method < METHODS; method++) {
        const ExpectedPasses expected = expected_passes(c, method);
        key.by_method[method] = expected.likely_double + 2 * expected.maybe_double + 4 * expected.most_forms +
                                4 * (STENCIL_FORMS + 1) * expected.most_terms;
    }
    for (int n = 0; n < page->input_count; n++)
        add_to_key(key.by_source_or_sink[page->inputs[n].kind], &page->inputs[n].source.raster,
                   &page->inputs[n].source.blocking);
    add_to_key(key.by_source_or_sink[INPUTS], &sink->raster, &sink->blocking);
    return key;
}

/* If no plan fits in `share`, the output gets a small one that is over it. */
static bool plan_output(ActivePage *page, int index, int64_t share, Error *error)
{
    Pipeline *pipeline = page->job->pipeline;
    ActiveOutput *output = &page->outputs[index];
    forget_plan(pipeline, output);
    if (!find_stencils(page, index, share, error))
        return false;
    output->queue.sink = page->job->description.outputs[index].sink;
    const PlanRequest request = {
        .convolution = &output->convolution,
        .settings = &pipeline->request->engine,
        .reading = joint_blocking(page),
        .writing = output->queue.sink.blocking,
        .allows_panels = page->output_count == 1,
        .threads = pipeline->threads,
        .memory_bytes = share - output->stencil_bytes,
        .advises = page->is_refused,
        .measure = measure_plan,
        .context = &(PlannedOutput){page, &output->queue.sink},
    };
    const PlanKey key = plan_key(page, &output->queue.sink, &request);
    if (!cache_find_plan(&pipeline->cache, output->stencils, &key, &output->plan)) {
        if (!backend_plan(&output->plan, page->job, request, error))
            return false;
        cache_keep_plan(&pipeline->cache, output->stencils, &key, &output->plan);
    }
    const int64_t columns_left = output->convolution.width - page->x;
    output->queue.columns = (Columns){page->x, min64(output->plan.panel_width, columns_left)};
    output->filter = cache_filter(&pipeline->cache, output->stencils, &output->plan.tiling, error);
    return output->filter;
}

static int64_t planned_bytes(const ActiveOutput *output)
{
    return size_sum(output->plan.memory_bytes, output->stencil_bytes);
}

typedef struct {
    int64_t sum, most, per_thread;
} Needs;

/* Each output gets `share` bytes, and if `adds_last` also as many as its previous plan took. */
static bool plan_each_output(ActivePage *page, bool adds_last, int64_t share, Needs *needs, Error *error)
{
    *needs = (Needs){0};
    for (int index = 0; index < page->output_count; index++) {
        const ActiveOutput *output = &page->outputs[index];
        if (!plan_output(page, index, (adds_last ? planned_bytes(output) : 0) + share, error))
            return false;
        needs->sum = size_sum(needs->sum, planned_bytes(output));
        needs->most = max64(needs->most, planned_bytes(output));
        needs->per_thread = max64(needs->per_thread, scratch_bytes(&output->plan.tiling));
    }
    page->memory_bytes = needs->sum;
    return true;
}

/* Names an amount that is enough for the smallest plans, and also for ones that are not much slower than the
 * best. */
static bool refuse_page(ActivePage *page, const Needs *smallest, Error *error)
{
    Needs fast;
    page->is_refused = true;
    if (!plan_each_output(page, false, 0, &fast, error))
        return false;
    const int64_t most = max64(fast.most, smallest->most), sum = max64(fast.sum, smallest->sum);
    const int64_t bytes = min64(size_sum(sum, most), size_product(most, page->output_count));
    return stream_refuse_memory(&page->job->described, size_sum(page->job->described.held_bytes, bytes),
                                max64(fast.per_thread, smallest->per_thread) * page->output_count, error);
}

/* The kernels of a bank get equal shares of the memory, or else the least that each needs and equal shares of
 * the rest. Their inputs hold twice the rows that the largest needs, so that one counts twice. */
static bool plan_outputs(ActivePage *page, Error *error)
{
    const int64_t held = page->job->described.held_bytes, count = page->output_count;
    const int64_t room = max64(pipeline_room(page->job->pipeline), 0) - held;
    Needs needs;
    if (!plan_each_output(page, false, room / count, &needs, error))
        return false;
    if (needs.most <= room / count)
        return true;
    if (count > 1 && !plan_each_output(page, false, 0, &needs, error))
        return false;
    const int64_t least = size_sum(needs.sum, needs.most);
    return least > room ? refuse_page(page, &needs, error)
                        : plan_each_output(page, true, (room - least) / (count + 1), &needs, error);
}

/* The outputs share one queue, which replaces those that their plans were measured with. */
static void size_input(ActivePage *page, InputQueue *input)
{
    const Source *source = &input->source;
    RowLayout *layout = &input->store.layout;
    int64_t first = INT64_MAX, end = 0, rows = 0, coders = source->blocking.sequential ? 1 : MAX_THREADS;
    for (const ActiveOutput *output = page->outputs; output < page->outputs + page->output_count; output++) {
        const Columns columns = source_columns(&output->convolution, &source->blocking,
                                               output->queue.columns.first, output->queue.columns.count);
        const RowLayout own = input_layout(source, &output->convolution, &output->plan);
        if (output == page->outputs)
            *layout = own;
        page->memory_bytes -= input_bytes(source, &own, output->plan.coders);
        first = min64(first, columns.first);
        end = max64(end, columns.first + columns.count);
        rows = max64(rows, own.slots * own.chunk_rows);
        coders = min64(coders, output->plan.coders);
    }
    input->columns = (Columns){first, end - first};
    input->coders.count = (int)coders;
    if (layout->piece_width == layout->shape.width)
        layout->piece_width = end - first;
    layout->shape =
        view_by_lines(NULL, layout->shape.type, end - first, layout->shape.height, layout->shape.planes);
    layout->slots =
        min64(divide_up(rows * min64(page->output_count, 2), layout->chunk_rows), chunk_count(layout));
}

/* Not for a GPU, which needs rows in locked pages, nor for a panel, which needs only a part of each row.
 * Borrowed rows lie in up to three runs, and each end of a run may keep a whole block in memory. */
static void borrow_if_possible(ActivePage *page, InputQueue *input)
{
    const int64_t bytes = page->memory_bytes + 6 * LOAN_BLOCK_BYTES;
    input->borrows = input->source.borrow && input->columns.count == input->source.raster.width &&
                     bytes + page->job->described.held_bytes <= pipeline_room(page->job->pipeline);
    for (int n = 0; n < page->output_count; n++)
        input->borrows &= page->outputs[n].plan.backend == BACKEND_CPU;
    if (input->borrows)
        page->memory_bytes = bytes;
}

static bool plan_inputs(ActivePage *page, Error *error)
{
    OutputShape *shapes = ALLOCATE(OutputShape, page->output_count, error);
    for (int n = 0; shapes && n < page->output_count; n++)
        shapes[n] = (OutputShape){&page->outputs[n].convolution, page->outputs[n].plan.tiling.band_height};
    const int64_t right = page->x + page->outputs->queue.columns.count;
    page->next_x = right < page->outputs->convolution.width ? right : 0;
    bool planned = shapes;
    for (InputQueue *input = page->inputs; planned && input < page->inputs + page->input_count; input++) {
        RowLayout *layout = &input->store.layout;
        size_input(page, input);
        planned = schedule_build(&input->schedule, shapes, page->output_count, layout->chunk_rows,
                                 layout->slots, error);
        layout->slots = max64(layout->slots, input->schedule.peak_chunks);
        page->memory_bytes += input_bytes(&input->source, layout, input->coders.count);
        input->must_end = input->source.end && page->next_x == 0;
    }
    for (int n = 0; n < page->input_count; n++)
        borrow_if_possible(page, &page->inputs[n]);
    page->bands.count = page->inputs->schedule.band_count;
    free(shapes);
    return planned;
}

static ActivePage *create_page(ActiveJob *job, int64_t number, int64_t x, Error *error)
{
    const int outputs = job->described.output_count;
    ActivePage *page =
        allocate(1, (int64_t)(sizeof(ActivePage) + (size_t)outputs * sizeof(ActiveOutput)), error);
    if (!page)
        return NULL;
    page->job = job;
    page->number = number;
    page->x = x;
    page->output_count = outputs;
    for (Input kind = INPUT_IMAGE; kind < INPUTS; kind++)
        if (job->description.inputs[kind].read) {
            page->inputs[page->input_count].source = job->description.inputs[kind];
            page->inputs[page->input_count++].kind = kind;
        }
    return page;
}

ActivePage *page_plan(ActiveJob *job, int64_t number, int64_t x, Error *error)
{
    ActivePage *page = create_page(job, number, x, error);
    if (!page || (plan_outputs(page, error) && plan_inputs(page, error)))
        return page;
    page_destroy(page);
    return NULL;
}

int64_t stream_least_bytes(StreamJob *described, const StreamPage *description, Error *error)
{
    ActiveJob *job = (ActiveJob *)described;
    job->description = *description;
    ActivePage *page = create_page(job, 0, 0, error);
    Needs needs;
    const bool planned = page && plan_each_output(page, false, 0, &needs, error);
    if (page)
        page_destroy(page);
    job->description = (StreamPage){0};
    return planned ? needs.sum : -1;
}

static bool begin_source(ActivePage *page, const InputQueue *input, Worker *worker, Error *error)
{
    const Source *source = &input->source;
    bool is_scanned = false;
    for (int n = 0; input->kind == INPUT_WEIGHT && n < page->output_count; n++)
        is_scanned |= convolution_needs_largest_weight(&page->outputs[n].convolution);
    return (!source->begin ||
            source->begin(source, worker, is_scanned || !input->schedule.in_file_order, error)) &&
           (!is_scanned || input_find_largest_weight(source, &page->job->largest_weight, error));
}

bool page_open(ActivePage *page, Worker *worker, Error *error)
{
    BufferPool *buffers = &page->job->pipeline->buffers;
    for (InputQueue *input = page->inputs; input < page->inputs + page->input_count; input++)
        if ((page->x == 0 && !begin_source(page, input, worker, error)) ||
            !input_create(input, buffers, error))
            return false;
    for (ActiveOutput *output = page->outputs; output < page->outputs + page->output_count; output++) {
        if (convolution_needs_largest_weight(&output->convolution))
            output->convolution.weight.largest = page->job->largest_weight;
        if (!output_create(&output->queue, &output->plan, buffers, error))
            return false;
    }
    return bands_create(page, error);
}

void page_destroy(ActivePage *page)
{
    Pipeline *pipeline = page->job->pipeline;
    bands_destroy(&page->bands);
    for (InputQueue *input = page->inputs; input < page->inputs + page->input_count; input++)
        input_destroy(input, &pipeline->buffers);
    for (ActiveOutput *output = page->outputs; output < page->outputs + page->output_count; output++) {
        output_destroy(&output->queue, &pipeline->buffers);
        forget_plan(pipeline, output);
    }
    free(page);
}
