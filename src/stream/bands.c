#include "plan/samples.h"
#include "stream/dispatch.h"

bool bands_create(Flight *flight, Error *error)
{
    Bands *bands = &flight->bands;
    int64_t ring_size = 0, most_rows = 0, workspaces = MAX_THREADS;
    for (const Lane *lane = flight->lanes; lane < flight->lanes + flight->lane_count; lane++) {
        const int64_t height = min64(lane->plan.tiling.band_height, lane->convolution.height);
        ring_size = max64(ring_size, lane->plan.bands);
        most_rows = max64(most_rows, 3 * height + lane->convolution.stencils->height);
        workspaces = min64(workspaces, lane->plan.workspaces);
    }
    bands->workspaces = ALLOCATE(Workspace, workspaces, error);
    bands->ring = bands->workspaces ? ALLOCATE(ActiveBand, ring_size, error) : NULL;
    if (!bands->ring)
        return false;
    for (; bands->seats.count < workspaces; bands->seats.count++)
        bands->workspaces[bands->seats.count].buffers = &flight->file->run->buffers;
    for (; bands->ring_size < ring_size; bands->ring_size++) {
        bands->ring[bands->ring_size].rows = ALLOCATE(uint8_t *, most_rows, error);
        if (!bands->ring[bands->ring_size].rows)
            return false;
    }
    return true;
}

void bands_destroy(Bands *bands)
{
    for (int64_t n = 0; n < bands->ring_size; n++)
        free((void *)bands->ring[n].rows);
    for (int n = 0; n < bands->seats.count; n++)
        workspace_release(&bands->workspaces[n]);
    free(bands->ring);
    free(bands->workspaces);
}

static const Dispatch *dispatch_of(const Lane *lane)
{
    return lane->plan.backend == BACKEND_CUDA ? &to_gpu : &to_cpu;
}

static Assignment assign(Flight *flight, Lane *lane, int seat, Worker *worker)
{
    return (Assignment){
        flight, lane, {&lane->convolution, lane->filter->filter, &flight->bands.workspaces[seat], worker}};
}

bool try_warming_up(Flight *flight, Worker *worker)
{
    Bands *bands = &flight->bands;
    if (bands->is_warming_up)
        return false;
    bands->is_warming_up = true;
    Task task;
    task_begin(&task, flight->file, worker, STAGE_PLAN);
    bool is_warm = true;
    for (Lane *lane = flight->lanes; is_warm && lane < flight->lanes + flight->lane_count; lane++) {
        const Assignment assignment = assign(flight, lane, worker->index % bands->seats.count, worker);
        is_warm = dispatch_of(lane)->warm_up(&assignment, &task.error);
    }
    bands->is_warm = task_end(&task, is_warm);
    return true;
}

static const uint8_t *const *list_source_rows(const uint8_t **rows, const Flight *flight,
                                              const Convolution *convolution, int64_t first, int64_t count)
{
    for (int64_t n = 0; n < count; n++) {
        const int64_t y =
            boundary_index(convolution->boundary[AXIS_Y].rule, first + n, convolution->source_height);
        rows[n] = y == OUTSIDE ? NULL : intake_row(&flight->intake, y);
    }
    return rows;
}

static void describe_band(ActiveBand *active, const Flight *flight, const ScheduledBand *scheduled)
{
    const Lane *lane = active->lane;
    const Convolution *convolution = &lane->convolution;
    const int64_t y = scheduled->y, height = scheduled->height;
    const uint8_t **origin_rows = (const uint8_t **)active->rows + height,
                  **source_rows = origin_rows + height;
    active->band = (Band){
        .area = {lane->columns.first, y, lane->columns.count, height},
        .inputs[INPUT_IMAGE] = {.x = flight->intake.columns.first,
                                .span = flight->intake.columns.count,
                                .rows =
                                    list_source_rows(source_rows, flight, convolution, convolution->top + y,
                                                     height + convolution->stencils->height - 1),
                                .origin_rows = convolution_reads_origin(convolution)
                                                   ? list_source_rows(origin_rows, flight, convolution,
                                                                      convolution->origin_y + y, height)
                                                   : NULL},
        .result_rows = active->rows,
    };
    for (int64_t n = 0; n < height; n++)
        active->rows[n] = outlet_row(&lane->outlet, y + n);
}

static bool start_band(Flight *flight)
{
    Bands *bands = &flight->bands;
    if (bands->started == flight->schedule.band_count || bands->started - bands->retired == bands->ring_size)
        return false;
    const ScheduledBand *scheduled = &flight->schedule.bands[bands->started];
    Lane *lane = &flight->lanes[scheduled->lane];
    if (flight->intake.loads_done < scheduled->loads ||
        !outlet_claim_rows(&lane->outlet, scheduled->y + scheduled->height))
        return false;
    ActiveBand *active = &bands->ring[bands->started++ % bands->ring_size];
    *active = (ActiveBand){.lane = lane, .rows = active->rows};
    describe_band(active, flight, scheduled);
    active->units = dispatch_of(lane)->unit_count(active);
    return true;
}

static ActiveBand *band_with_work(Flight *flight)
{
    Bands *bands = &flight->bands;
    ActiveBand *latest =
        bands->started > bands->retired ? &bands->ring[(bands->started - 1) % bands->ring_size] : NULL;
    if (latest && latest->units_taken < latest->units)
        return latest;
    return start_band(flight) ? &bands->ring[(bands->started - 1) % bands->ring_size] : NULL;
}

static bool could_mark_missing(const Convolution *convolution, const Tally *tally, Error *error)
{
    return tally->unwritable == 0 ||
           FAIL(
               error,
               "the result has missing samples, which %s cannot mark; give --output-nodata a value for them, "
               "or count them as 0 with --missing zero",
               sample_type_names[convolution->result_type]);
}

static void retire_bands(Flight *flight)
{
    Bands *bands = &flight->bands;
    File *file = flight->file;
    for (; bands->retired < bands->started; bands->retired++) {
        const ActiveBand *active = &bands->ring[bands->retired % bands->ring_size];
        if (active->units_done < active->units)
            return;
        const Rect area = active->band.area;
        active->lane->outlet.rows_done = area.y + area.height;
        intake_release_after(flight, bands->retired);
        file->run->samples_by_method[active->lane->plan.tiling.method] += band_samples(active);
        file->run->samples_on_gpu += active->ran_on_gpu ? band_samples(active) : 0;
        run_progressed(file, (double)(area.width * area.height) / (double)file->pixels,
                       area.width * area.height);
    }
}

bool try_convolving(Flight *flight, Worker *worker)
{
    Bands *bands = &flight->bands;
    ActiveBand *active = bands->is_warm ? band_with_work(flight) : NULL;
    const int seat = active ? seat_take(&bands->seats, worker) : NO_SEAT;
    if (seat == NO_SEAT)
        return false;
    const int64_t unit = active->units_taken++;
    const Assignment assignment = assign(flight, active->lane, seat, worker);
    Tally tally = {0};
    Task task;
    task_begin(&task, flight->file, worker, STAGE_CONVOLVE);
    task_end(&task,
             dispatch_of(active->lane)->convolve_unit(&assignment, active, unit, &tally, &task.error) &&
                 could_mark_missing(&active->lane->convolution, &tally, &task.error));
    bands->seats.taken[seat] = false;
    active->units_done++;
    tally_add(&flight->file->outputs[active->lane - flight->lanes].tally, &tally);
    retire_bands(flight);
    return true;
}
