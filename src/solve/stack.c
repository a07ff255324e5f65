#include "solve/stack.h"

#include "base/clock.h"
#include "plan/samples.h"
#include "plan/schedule.h"
#include "solve/blocks.h"

#include <inttypes.h>
#include <string.h>

bool stack_describe(Stack *stack, int64_t page, Error *error)
{
    if (page == stack->described_number)
        return true;
    StreamOutput *outputs =
        memset(stack->described.outputs, 0, (size_t)stack->job.output_count * sizeof *outputs);
    stack->described = (StreamPage){.outputs = outputs};
    const bool described =
        stack->solver->request->functions->describe(&stack->job, page, &stack->described, error);
    stack->described_number = described ? page : -1;
    return described;
}

StackPage *stack_page(const Stack *stack, int64_t page)
{
    return &stack->pages[page % stack->page_slots];
}

static bool deconvolves(const StreamOutput *output)
{
    return output->settings.deconvolution.method != DECONVOLVE_NONE;
}

/* Whether results depend on the whole volume, through its least sample or its largest weight. */
static bool reads_all(const StreamPage *page, const StreamOutput *output)
{
    const Raster *image = &page->inputs->raster;
    bool is_signed = false;
    for (int plane = 0; plane < output->kernel->plane_count; plane++)
        is_signed |= output->kernel->planes[plane].has_negative;
    if (page->inputs[INPUT_WEIGHT].read && (is_signed || deconvolves(output)))
        return true;
    return deconvolves(output) && (!sample_is_unsigned(image->type) || image->scales);
}

static int64_t reach_along_z(const StreamPage *page, const StreamOutput *output)
{
    const GeometrySettings *geometry = &output->settings.geometry;
    if (output->kernel->depth == 1)
        return 0;
    if (deconvolves(output) || reads_all(page, output) || geometry->boundary[AXIS_Z].rule == BOUNDARY_WRAP)
        return MAX_PAGES;
    return output->kernel->depth + (geometry->origin.has_z ? llabs(geometry->origin.z) : 0);
}

typedef struct {
    int64_t volume, z, page;
} SliceKey;

static int compare_slices(const void *one, const void *other)
{
    const SliceKey *a = one, *b = other;
    const int64_t order = a->volume != b->volume ? a->volume - b->volume
                          : a->z != b->z         ? a->z - b->z
                                                 : a->page - b->page;
    return (order > 0) - (order < 0);
}

/* A pixel size, an orientation or a kernel for each plane can give pages kernels of their own. */
static bool share_kernel(const StreamOutput *one, const StreamOutput *other)
{
    return (one->kernel->depth == 1 && other->kernel->depth == 1) ||
           (one->kernel_id == other->kernel_id && max64(one->orientation, 1) == max64(other->orientation, 1));
}

/* One Convolution describes all slices of a volume, of the weights and the mask too. */
static bool check_alike(Stack *stack, int64_t first_page, int64_t page, int output, Error *error)
{
    static const char *const names[INPUTS] = {[INPUT_IMAGE] = "pages",
                                              [INPUT_WEIGHT] = "the weights of pages",
                                              [INPUT_MASK] = "the masks of pages"};
    if (!stack_describe(stack, first_page, error))
        return false;
    const StreamPage first = stack->described;
    const StreamOutput first_output = first.outputs[output];
    if (!stack_describe(stack, page, error))
        return false;
    for (Input input = 0; input < INPUTS; input++) {
        const char *what =
            raster_difference(&first.inputs[input].raster, &stack->described.inputs[input].raster);
        if (!what && !share_kernel(&first_output, &stack->described.outputs[output]))
            what = "pixel size, orientation or kernel";
        if (what)
            return FAIL(error,
                        "%s %" PRId64 " and %" PRId64
                        " differ in %s, so they are no volume for a kernel with depth",
                        names[input], first_page, page, what);
    }
    return true;
}

static bool group_slices(Stack *stack, SliceKey *keys, Error *error)
{
    const int64_t count = stack->job.page_count;
    qsort(keys, (size_t)count, sizeof *keys, compare_slices);
    for (int64_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && keys[end].volume == keys[first].volume; end++)
            for (int output = 0; output < stack->job.output_count; output++)
                if (!check_alike(stack, keys[first].page, keys[end].page, output, error))
                    return false;
        for (int64_t n = first; n < end; n++) {
            stack->order[n] = keys[n].page;
            StackPage *page = &stack->pages[keys[n].page];
            page->first = first;
            page->depth = end - first;
            page->z = n - first;
        }
    }
    return true;
}

static bool create_pages(Stack *stack, Error *error)
{
    const int64_t outputs = stack->job.output_count;
    stack->page_slots = stack->has_depth ? stack->job.page_count : stack->job.threads + 3;
    StackPage *pages = stack->pages = ALLOCATE(StackPage, stack->page_slots, error);
    if (!pages || !(pages->results = ALLOCATE(StackResult, stack->page_slots * outputs, error)) ||
        !(pages->tallies = ALLOCATE(Tally, stack->page_slots * outputs, error)) ||
        !(stack->order = ALLOCATE(int64_t, stack->page_slots, error)))
        return false;
    for (int64_t n = 0; n < stack->page_slots; n++)
        pages[n] = (StackPage){
            .depth = 1, .results = pages->results + n * outputs, .tallies = pages->tallies + n * outputs};
    return true;
}

static bool find_volumes(Stack *stack, Error *error)
{
    const int64_t count = stack->job.page_count;
    SliceKey *keys = ALLOCATE(SliceKey, max64(count, 1), error);
    bool found = keys;
    for (int64_t page = 0; found && page < count && (found = stack_describe(stack, page, error)); page++) {
        keys[page] = (SliceKey){stack->described.place.volume, stack->described.place.z, page};
        for (int output = 0; output < stack->job.output_count; output++)
            stack->reach =
                max64(stack->reach, reach_along_z(&stack->described, &stack->described.outputs[output]));
    }
    stack->has_depth = stack->reach > 0;
    found = found && create_pages(stack, error) && (!stack->has_depth || group_slices(stack, keys, error));
    free(keys);
    return found;
}

bool stack_open(Stack *stack, Error *error)
{
    const StreamJob *copy_job = stack->copy_job;
    const StreamRequest *request = stack->solver->request;
    stack->job = (StreamJob){.context = request->context,
                             .index = copy_job->index,
                             .threads = copy_job->threads,
                             .free_bytes = copy_job->free_bytes};
    stack->described_number = -1;
    stack->space.file = -1;
    return request->functions->open(&stack->job, error) &&
           (stack->described.outputs = ALLOCATE(StreamOutput, stack->job.output_count, error)) &&
           find_volumes(stack, error);
}

static void free_inputs(StackPage *page)
{
    for (Input input = 0; input < INPUTS; input++)
        store_free(&page->inputs[input]);
}

void stack_close(Stack *stack)
{
    for (int64_t n = 0; stack->order && n < stack->page_slots; n++) {
        free_inputs(&stack->pages[n]);
        for (int output = 0; output < stack->job.output_count; output++)
            store_free(&stack->pages[n].results[output].store);
    }
    if (stack->pages) {
        free(stack->pages->results);
        free(stack->pages->tallies);
    }
    free(stack->pages);
    free(stack->order);
    free(stack->described.outputs);
    store_space_close(&stack->space);
    if (stack->solver->request->functions->close)
        stack->solver->request->functions->close(&stack->job);
}

/* A kernel without depth sees each page as a volume of its own. */
static int64_t page_at(const StackVolume *opened, int64_t z)
{
    return opened->volume.depth == 1
               ? opened->page
               : opened->stack->order[stack_page(opened->stack, opened->page)->first + z];
}

static const Store *input_at(const Volume *volume, int64_t z, Input input)
{
    const StackVolume *opened = (const StackVolume *)volume;
    return &stack_page(opened->stack, page_at(opened, z))->inputs[input];
}

static StackResult *result_of(const StackVolume *opened, int64_t z)
{
    return &stack_page(opened->stack, page_at(opened, z))->results[opened->output];
}

static const Store *result_at(const Volume *volume, int64_t z)
{
    return &result_of((const StackVolume *)volume, z)->store;
}

static void report_progress(const Volume *volume, double slices)
{
    StreamJob *copy_job = ((const StackVolume *)volume)->stack->copy_job;
    if (copy_job->reports_progress)
        stream_report_progress(copy_job, slices / (double)copy_job->page_count, 0);
}

static bool note_divergence(const Volume *volume, int channel, double per_sample, Error *error)
{
    const StackVolume *opened = (const StackVolume *)volume;
    Solver *solver = opened->stack->solver;
    const Divergence divergence = {opened->stack->job.index, page_at(opened, 0), opened->output, channel,
                                   per_sample};
    pthread_mutex_lock(&solver->lock);
    const bool noted = buffer_append(solver->divergences, &divergence, sizeof divergence, error);
    pthread_mutex_unlock(&solver->lock);
    return noted;
}

/* The job planned `output` for one page. It is planned again here, with the z axis. */
static bool describe_volume(Volume *volume, const Source *inputs, StreamOutput output, Error *error)
{
    if (deconvolves(&output) && output.settings.samples.alpha == ALPHA_WEIGHTED)
        output.settings.samples.alpha = ALPHA_KEEP;
    const KernelExtent extent = kernel_extent(output.kernel, &output.settings.geometry.origin);
    const int64_t size[AXES] = {inputs->raster.width, inputs->raster.height, volume->depth};
    StencilKey key;
    if (!geometry_plan_volume(&output.geometry, &extent, &output.settings.geometry, size, output.orientation,
                              !deconvolves(&output), error) ||
        !describe_convolution(&volume->convolution, &key, inputs, &output, error) ||
        !(volume->unit_stencils = ALLOCATE(Stencil, key.count, error)))
        return false;
    for (int n = 0; n < key.count; n++)
        volume->unit_stencils[n] = (Stencil){.width = 1, .height = 1, .depth = 1, .sum = 1, .magnitude = 1};
    volume->geometry = output.geometry;
    volume->stencil_bytes = stencils_bytes(&key);
    volume->memory_bytes -= volume->stencil_bytes;
    return (volume->convolution.stencils = stencils_build(&key, error));
}

bool stack_open_volume(StackVolume *opened, Stack *stack, int64_t page, int output, Error *error)
{
    *opened = (StackVolume){.stack = stack, .page = page, .output = output};
    if (!stack_describe(stack, page, error))
        return false;
    const StreamOutput *wanted = &stack->described.outputs[output];
    const bool has_depth = wanted->kernel->depth > 1;
    if (has_depth && stack->described.place.lacks_slices)
        return FAIL(error, "the kernel has depth, but some slices lie in other files; join the set into one, "
                           "as bfconvert does");
    if (has_depth && stack_page(stack, page)->depth == 1)
        return FAIL_ADVISING(error, REMEDY_NAME_AXES, "the kernel has depth, but the image names no z axis");
    opened->z = has_depth ? stack_page(stack, page)->z : 0;
    Volume *volume = &opened->volume;
    *volume = (Volume){
        .deconvolution = wanted->settings.deconvolution,
        .reads_all = reads_all(&stack->described, wanted),
        .depth = has_depth ? stack_page(stack, page)->depth : 1,
        .engine = &stack->solver->request->engine,
        .threads = stack->job.threads,
        .copy_threads = stack->copy_threads,
        .memory_bytes = stack->work_bytes,
        .backend = stack->backend,
        .space = &stack->space,
        .input = input_at,
        .result = result_at,
        .progressed = report_progress,
        .measured = stack->solver->divergences ? note_divergence : NULL,
    };
    return describe_volume(volume, stack->described.inputs, *wanted, error);
}

bool stack_plan_volume(VolumePlan *plan, const StackVolume *opened, Error *error)
{
    const Volume *volume = &opened->volume;
    return volume->deconvolution.method != DECONVOLVE_NONE ? plan_deconvolution(plan, volume, error)
                                                           : plan_slabs(plan, volume, error);
}

void stack_close_volume(StackVolume *opened)
{
    Convolution *convolution = &opened->volume.convolution;
    stencils_free(convolution->stencils, convolution->stencil_count);
    free(convolution->channels);
    free(opened->volume.unit_stencils);
}

/* Widens the range to what one output's results can depend on. */
static void include_sources(int64_t range[2], const StreamPage *page, const StreamOutput *output, int a)
{
    const Axis *axis = &output->geometry.axes[a];
    const Origin *origin = &output->settings.geometry.origin;
    const int64_t kernel_reach =
        max64(output->kernel->width, output->kernel->height) + max64(llabs(origin->x), llabs(origin->y));
    const int steps = deconvolves(output) ? 1 + fading_steps(output->settings.deconvolution.iterations) : 1;
    const int64_t reach = reads_all(page, output) ? MAX_SIDE : kernel_reach * steps;
    include_positions(&range[0], &range[1], axis->boundary.rule, axis->source_size, axis->origin - reach,
                      axis->result_size + 2 * reach);
}

static bool load_page(Stack *stack, int64_t number, Worker *worker, Error *error)
{
    if (!stack_describe(stack, number, error))
        return false;
    const StreamPage *page = &stack->described;
    int64_t columns[2] = {INT64_MAX, -1}, rows[2] = {INT64_MAX, -1};
    bool needs_largest_weight = false;
    for (int output = 0; output < stack->job.output_count; output++) {
        needs_largest_weight |=
            reads_all(page, &page->outputs[output]) && !deconvolves(&page->outputs[output]);
        include_sources(columns, page, &page->outputs[output], AXIS_X);
        include_sources(rows, page, &page->outputs[output], AXIS_Y);
    }
    const Rect area = {columns[0], rows[0], columns[1] - columns[0] + 1, rows[1] - rows[0] + 1};
    StackPage *kept = stack_page(stack, number);
    for (Input input = 0; input < INPUTS; input++)
        if (page->inputs[input].read &&
            !store_source(&kept->inputs[input], &stack->space, &page->inputs[input], area, worker,
                          stack->copy_threads, error))
            return false;
    const Companion weight = describe_companion(&page->inputs[INPUT_WEIGHT].raster);
    return !needs_largest_weight ||
           store_largest_weight(&kept->inputs[INPUT_WEIGHT], &weight, &kept->largest_weight, error);
}

/* Sources give their pages in order, so all pages up to the last one that the slab needs are loaded. */
static bool load_slab(StackVolume *opened, Range slab, Worker *worker, Error *error)
{
    Stack *stack = opened->stack;
    Convolution *convolution = &opened->volume.convolution;
    const Axis *axis = &opened->volume.geometry.axes[AXIS_Z];
    int64_t low = slab.first, high = slab.first + slab.size - 1, last_page = 0;
    include_positions(&low, &high, loading_rule(convolution, AXIS_Z), axis->source_size,
                      axis->first + slab.first, slab.size + axis->fold.size - 1);
    for (int64_t z = 0; z < opened->volume.depth; z++)
        if (opened->volume.reads_all || (z >= low && z <= high))
            last_page = max64(last_page, page_at(opened, z));
    for (; stack->loaded_pages <= last_page; stack->loaded_pages++)
        if (!load_page(stack, stack->loaded_pages, worker, error))
            return false;
    for (int64_t z = 0; convolution_needs_largest_weight(convolution) && z < opened->volume.depth; z++)
        convolution->weight.largest =
            fmax(convolution->weight.largest, stack_page(stack, page_at(opened, z))->largest_weight);
    const Rect whole = {0, 0, convolution->width, convolution->height};
    for (int64_t z = slab.first; z < slab.first + slab.size; z++)
        if (!store_create(&result_of(opened, z)->store, &stack->space, whole, convolution->result_type,
                          convolution->channel_count + convolution->result_marking.has_mask, error))
            return false;
    return true;
}

static bool is_finished(const Stack *stack, const StackPage *page)
{
    for (int output = 0; output < stack->job.output_count; output++)
        if (!page->results[output].is_made)
            return false;
    return true;
}

static void drop_spent_inputs(Stack *stack, int64_t number)
{
    StackPage *page = stack_page(stack, number);
    if (!stack->has_depth) {
        if (is_finished(stack, page))
            free_inputs(page);
        return;
    }
    const int64_t *slices = stack->order + page->first;
    int64_t *unfinished = &stack->pages[*slices].unfinished_z;
    const int64_t kept_from = max64(*unfinished - stack->reach, 0);
    while (*unfinished < page->depth && is_finished(stack, &stack->pages[slices[*unfinished]]))
        ++*unfinished;
    for (int64_t z = kept_from; z < (*unfinished == page->depth ? page->depth : *unfinished - stack->reach);
         z++)
        free_inputs(&stack->pages[slices[z]]);
}

static bool solve_slab(const StackVolume *opened, const VolumePlan *plan, Range slab, Worker *worker,
                       Error *error)
{
    const Volume *volume = &opened->volume;
    Solver *solver = opened->stack->solver;
    Tally *tally = &stack_page(opened->stack, opened->page)->tallies[opened->output];
    if (volume->backend == BACKEND_CUDA)
        pthread_mutex_lock(&solver->card_lock);
    const double start = clock_seconds();
    Backend used = BACKEND_CPU;
    const bool solved = volume->deconvolution.method != DECONVOLVE_NONE
                            ? deconvolve(volume, worker, tally, &used, error)
                            : convolve_slab(volume, slab.first, slab.size, worker, tally, error);
    if (volume->backend == BACKEND_CUDA)
        pthread_mutex_unlock(&solver->card_lock);
    pthread_mutex_lock(&solver->lock);
    solver->seconds += clock_seconds() - start;
    solver->backend = used;
    solver->method = plan->tiling.method;
    tally_add(&solver->tally, tally);
    pthread_mutex_unlock(&solver->lock);
    return solved && check_holes_are_marked(&volume->convolution, tally, error);
}

bool stack_make_result(Stack *stack, int64_t page, int output, Worker *worker, Error *error)
{
    if (stack_page(stack, page)->results[output].is_made)
        return true;
    StackVolume opened;
    VolumePlan plan;
    bool made =
        stack_open_volume(&opened, stack, page, output, error) && stack_plan_volume(&plan, &opened, error);
    if (made) {
        const int64_t first = opened.z - opened.z % plan.slab_depth;
        const Range slab = {first, min64(plan.slab_depth, opened.volume.depth - first)};
        made = load_slab(&opened, slab, worker, error) && solve_slab(&opened, &plan, slab, worker, error);
        for (int64_t z = first; z < first + slab.size; z++)
            result_of(&opened, z)->is_made = true;
        drop_spent_inputs(stack, page);
    }
    stack_close_volume(&opened);
    return made;
}
