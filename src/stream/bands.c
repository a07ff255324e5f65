#include "stream/bands.h"

#include "plan/samples.h"
#include "stream/backend.h"

/* A band points to its result rows, and for each input to the rows under the stencil and the origin. */
static int64_t row_pointer_count(const Convolution *convolution, const Plan *plan, int input_count)
{
    const int64_t height = min64(plan->tiling.band_height, convolution->height);
    return height + input_count * (2 * height + convolution->stencils->height);
}

int64_t bands_bytes(const Convolution *convolution, const Plan *plan, int input_count)
{
    const int64_t scheduled = divide_up(convolution->height, plan->tiling.band_height) * input_count;
    return plan->bands * row_pointer_count(convolution, plan, input_count) * (int64_t)sizeof(uint8_t *) +
           scheduled * (int64_t)(sizeof(ScheduledBand) + sizeof(int64_t));
}

bool bands_create(ActivePage *page, Error *error)
{
    Bands *bands = &page->bands;
    int64_t ring_size = 0, pointers = 0, workspaces = MAX_THREADS;
    for (const ActiveOutput *output = page->outputs; output < page->outputs + page->output_count; output++) {
        ring_size = max64(ring_size, output->plan.bands);
        pointers = max64(pointers, row_pointer_count(&output->convolution, &output->plan, page->input_count));
        workspaces = min64(workspaces, output->plan.workspaces);
    }
    if (!(bands->workspaces = ALLOCATE(Workspace, workspaces, error)) ||
        !(bands->ring = ALLOCATE(ActiveBand, ring_size, error)))
        return false;
    while (bands->workspace_ids.count < workspaces)
        bands->workspaces[bands->workspace_ids.count++].buffers = &page->job->pipeline->buffers;
    for (; bands->ring_size < ring_size; bands->ring_size++)
        if (!(bands->ring[bands->ring_size].rows = ALLOCATE(uint8_t *, pointers, error)))
            return false;
    return true;
}

void bands_destroy(Bands *bands)
{
    for (int64_t n = 0; n < bands->ring_size; n++)
        free((void *)bands->ring[n].rows);
    for (int n = 0; n < bands->workspace_ids.count; n++)
        workspace_release(&bands->workspaces[n]);
    free(bands->ring);
    free(bands->workspaces);
}

static CpuContext cpu_context(const Bands *bands, const ActiveOutput *output, int workspace, Worker *worker)
{
    return (CpuContext){&output->convolution, output->filter->filter, &bands->workspaces[workspace], worker};
}

bool bands_try_warming_up(ActivePage *page, Worker *worker)
{
    Bands *bands = &page->bands;
    if (bands->is_warming_up)
        return false;
    bands->is_warming_up = true;
    Task task;
    task_begin(&task, &page->job->tasks, worker, STAGE_PLAN);
    bool is_warm = true;
    for (ActiveOutput *output = page->outputs; is_warm && output < page->outputs + page->output_count;
         output++) {
        const CpuContext cpu = cpu_context(bands, output, worker->index % bands->workspace_ids.count, worker);
        is_warm = backend_warm_up(page, output, &cpu, &task.error);
    }
    bands->is_warm = task_end(&task, is_warm);
    return true;
}

static void describe_band(ActiveBand *active, const ActivePage *page, int64_t y, int64_t height)
{
    const OutputQueue *results = &active->output->queue;
    const Convolution *convolution = &active->output->convolution;
    active->band = (Band){.area = {results->columns.first, y, results->columns.count, height},
                          .result_rows = active->rows};
    for (int64_t n = 0; n < height; n++)
        active->rows[n] = output_row(results, y + n);

    const int64_t source_rows = height + convolution->stencils->height - 1;
    const uint8_t **table = (const uint8_t **)active->rows + height;
    for (int n = 0; n < page->input_count; n++, table += source_rows + height) {
        const InputQueue *input = &page->inputs[n];
        const BoundaryRule rule = input_rule(convolution, input->kind, AXIS_Y);
        InputRows *rows = &active->band.inputs[input->kind];
        rows->x = input->columns.first;
        rows->span = input->columns.count;
        rows->rows = input_list_rows(input, rule, convolution->top + y, source_rows, table);
        if (convolution_reads_origin(convolution))
            rows->origin_rows =
                input_list_rows(input, rule, convolution->origin_y + y, height, table + source_rows);
    }
}

static bool start_band(ActivePage *page)
{
    Bands *bands = &page->bands;
    if (bands->started == bands->count || bands->started - bands->retired == bands->ring_size)
        return false;
    for (int n = 0; n < page->input_count; n++)
        if (!input_has_band(&page->inputs[n], bands->started))
            return false;
    const ScheduledBand *scheduled = &page->inputs->schedule.bands[bands->started];
    ActiveOutput *output = &page->outputs[scheduled->output];
    if (!output_claim_rows(&output->queue, scheduled->y + scheduled->height))
        return false;
    ActiveBand *active = &bands->ring[bands->started++ % bands->ring_size];
    *active = (ActiveBand){.output = output, .rows = active->rows};
    describe_band(active, page, scheduled->y, scheduled->height);
    active->units = backend_unit_count(active);
    return true;
}

static ActiveBand *band_with_work(ActivePage *page)
{
    Bands *bands = &page->bands;
    ActiveBand *latest =
        bands->started > bands->retired ? &bands->ring[(bands->started - 1) % bands->ring_size] : NULL;
    if (latest && latest->units_taken < latest->units)
        return latest;
    return start_band(page) ? &bands->ring[(bands->started - 1) % bands->ring_size] : NULL;
}

static void retire_bands(ActivePage *page)
{
    Bands *bands = &page->bands;
    const StreamJob *job = &page->job->described;
    Pipeline *pipeline = page->job->pipeline;
    for (; bands->retired < bands->started; bands->retired++) {
        const ActiveBand *active = &bands->ring[bands->retired % bands->ring_size];
        if (active->units_done < active->units)
            return;
        const Rect area = active->band.area;
        active->output->queue.rows_done = area.y + area.height;
        for (int n = 0; n < page->input_count; n++)
            input_release_after(&page->inputs[n], bands->retired, &page->job->tasks);
        pipeline->samples_by_method[active->output->plan.tiling.method] += band_samples(active);
        pipeline->samples_on_gpu += active->ran_on_gpu ? band_samples(active) : 0;
        const int64_t pixels = area.width * area.height * pages_in_bundle(page);
        const bool has_share = !job->reports_progress && job->pixels > 0;
        stream_report_progress(&page->job->described, has_share ? (double)pixels / (double)job->pixels : 0,
                               pixels);
    }
}

bool bands_try_convolving(ActivePage *page, Worker *worker)
{
    Bands *bands = &page->bands;
    ActiveBand *active = bands->is_warm ? band_with_work(page) : NULL;
    const int workspace = active ? id_take(&bands->workspace_ids, worker) : NO_ID;
    if (workspace == NO_ID)
        return false;
    const int64_t unit = active->units_taken++;
    const CpuContext cpu = cpu_context(bands, active->output, workspace, worker);
    Tally tally = {0};
    Task task;
    task_begin(&task, &page->job->tasks, worker, STAGE_CONVOLVE);
    task_end(&task, backend_convolve(page, active, unit, &cpu, &tally, &task.error) &&
                        check_holes_are_marked(cpu.convolution, &tally, &task.error));
    bands->workspace_ids.taken[workspace] = false;
    active->units_done++;
    tally_add(&active->output->tally, &tally);
    retire_bands(page);
    return true;
}
