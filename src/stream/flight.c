#include "stream/flight.h"
#include "plan/samples.h"
#include "stream/backend.h"
#include "stream/file.h"

#include <inttypes.h>

/* The kernels of a bank get equal shares of the memory. */
static int64_t lane_share(const Flight *flight)
{
    const Run *run = flight->file->run;
    return (run->memory_bytes - run->base_bytes) / flight->lane_count;
}

static bool plan_lane(Flight *flight, int kernel, Error *error)
{
    File *file = flight->file;
    Run *run = file->run;
    const Request *request = run->request;
    const Output *output = &file->outputs[kernel];
    const InputPage *input = &file->reader->pages[flight->page];
    Lane *lane = &flight->lanes[kernel];
    Geometry geometry;
    if (!file_geometry(&geometry, file, flight->page, kernel, error) ||
        !plan_convolution(&lane->convolution, &output->pages[flight->page], &geometry,
                          &request->kernels[kernel], &request->settings, error))
        return false;

    StencilKey key = {.kernel = &request->kernels[kernel],
                      .folds = {geometry.axes[AXIS_X].fold, geometry.axes[AXIS_Y].fold},
                      .count = lane->convolution.stencil_count};
    const int64_t share = lane_share(flight), for_stencils = stencils_bytes(&key);
    key.is_outline = for_stencils > share;
    lane->stencils = catalog_stencils(&run->catalog, &key, error);
    if (!lane->stencils)
        return false;
    lane->convolution.stencils = lane->stencils->stencils;

    const PlanRequest wanted = {
        .convolution = &lane->convolution,
        .settings = &request->settings.engine,
        .reading = input->blocking,
        .writing = output->writer->blockings[flight->page],
        .source_planes = raster_planes(&input->raster),
        .allows_panels = flight->lane_count == 1,
        .threads = run->threads,
        .memory_bytes = share - for_stencils,
    };
    if (!backend_plan(&lane->plan, file, wanted, error))
        return false;
    lane->memory_bytes = size_sum(lane->plan.memory_bytes, for_stencils);
    flight->memory_bytes = size_sum(flight->memory_bytes, lane->memory_bytes);
    lane->columns = (Columns){flight->x, min64(lane->plan.panel_width, lane->convolution.width - flight->x)};
    lane->filter = catalog_filter(&run->catalog, lane->stencils, &lane->plan.tiling, error);
    return lane->filter;
}

static bool check_memory(const Flight *flight, Error *error)
{
    const Run *run = flight->file->run;
    int64_t most = 0, scratch = 0;
    for (const Lane *lane = flight->lanes; lane < flight->lanes + flight->lane_count; lane++) {
        most = max64(most, lane->memory_bytes);
        scratch = max64(scratch, scratch_bytes(&lane->plan.tiling));
    }
    if (most <= lane_share(flight))
        return true;
    const int64_t needed =
        run_memory_needed(run, size_product(most, flight->lane_count), scratch * flight->lane_count);
    return FAIL(error, "needs --memory %" PRId64 "M or more, and may use %.3g MiB",
                divide_up(min64(needed, INT64_MAX - MIB), MIB), (double)run->memory_bytes / MIB);
}

/* The lanes share their source rows. */
static void plan_intake(Flight *flight)
{
    const Blocking *reading = &flight->file->reader->pages[flight->page].blocking;
    Intake *intake = &flight->intake;
    Chunking chunking = flight->lanes->plan.source;
    int64_t first = INT64_MAX, end = 0, rows = 0;
    intake->seats.count = reading->sequential ? 1 : MAX_THREADS;
    for (const Lane *lane = flight->lanes; lane < flight->lanes + flight->lane_count; lane++) {
        const Columns columns =
            source_columns(&lane->convolution, reading, lane->columns.first, lane->columns.count);
        first = min64(first, columns.first);
        end = max64(end, columns.first + columns.count);
        rows = max64(rows, lane->plan.source.slots * lane->plan.source.rows);
        intake->seats.count = (int)min64(intake->seats.count, lane->plan.coders);
    }
    intake->columns = (Columns){first, end - first};
    if (chunking.piece_width % reading->width != 0 || !reading->coded || reading->sequential)
        chunking.piece_width = end - first;
    chunking.slots = min64(divide_up(rows * min64(flight->lane_count, 2), chunking.rows),
                           divide_up(flight->lanes->convolution.source_height, chunking.rows));
    intake->store.chunking = chunking;
}

static bool plan_schedule(Flight *flight, Error *error)
{
    LaneShape *shapes = ALLOCATE(LaneShape, flight->lane_count, error);
    if (!shapes)
        return false;
    for (int n = 0; n < flight->lane_count; n++)
        shapes[n] = (LaneShape){&flight->lanes[n].convolution, flight->lanes[n].plan.tiling.band_height};
    Chunking *chunking = &flight->intake.store.chunking;
    const bool built =
        schedule_build(&flight->schedule, shapes, flight->lane_count, chunking->rows, chunking->slots, error);
    chunking->slots = max64(chunking->slots, flight->schedule.peak_chunks);
    free(shapes);
    return built;
}

Flight *flight_plan(File *file, int64_t page, int64_t x, Error *error)
{
    const int lanes = file->run->request->kernel_count;
    Flight *flight = allocate(1, (int64_t)(sizeof(Flight) + (size_t)lanes * sizeof(Lane)), error);
    if (!flight)
        return NULL;
    flight->file = file;
    flight->page = page;
    flight->x = x;
    flight->lane_count = lanes;
    bool planned = true;
    for (int kernel = 0; planned && kernel < lanes; kernel++)
        planned = plan_lane(flight, kernel, error);
    planned = planned && check_memory(flight, error);
    if (planned)
        plan_intake(flight);
    if (planned && plan_schedule(flight, error))
        return flight;
    flight_destroy(flight);
    return NULL;
}

void flight_report(const Flight *flight)
{
    const File *file = flight->file;
    const Run *run = file->run;
    const Observer *observer = &run->request->observer;
    for (int kernel = 0; observer->planned && flight->x == 0 && kernel < flight->lane_count; kernel++) {
        const Convolution *convolution = &flight->lanes[kernel].convolution;
        const Tiling *tiling = &flight->lanes[kernel].plan.tiling;
        const Stencil *stencil = convolution->stencils;
        const PlanReport report = {
            .job = file->job,
            .page = flight->page,
            .kernel = kernel,
            .input_format = file->reader->format,
            .output_format = file->outputs[kernel].writer->format,
            .input = file->reader->pages[flight->page].raster,
            .output = file->outputs[kernel].pages[flight->page].raster,
            .stencil_width = stencil->width,
            .stencil_height = stencil->height,
            .pad_left = max64(0, -convolution->left),
            .pad_top = max64(0, -convolution->top),
            .pad_right = max64(0, convolution->left + convolution->width + stencil->width - 1 -
                                      convolution->source_width),
            .pad_bottom = max64(0, convolution->top + convolution->height + stencil->height - 1 -
                                       convolution->source_height),
            .backend = flight->lanes[kernel].plan.backend,
            .method = tiling->method,
            .tile_width = tiling->tile[AXIS_X],
            .tile_height = tiling->tile[AXIS_Y],
            .tile_count = tile_count(tiling, convolution->width, convolution->height),
            .threads = run->threads,
            .memory_bytes = run->base_bytes + flight->memory_bytes,
        };
        observer->planned(observer->context, &report);
    }
}

void flight_destroy(Flight *flight)
{
    Run *run = flight->file->run;
    bands_destroy(&flight->bands);
    intake_destroy(&flight->intake, &run->depot);
    for (Lane *lane = flight->lanes; lane < flight->lanes + flight->lane_count; lane++) {
        outlet_destroy(&lane->outlet, &run->depot);
        catalog_release(&run->catalog, lane->filter);
        catalog_release(&run->catalog, lane->stencils);
        free(lane->convolution.channels);
    }
    schedule_free(&flight->schedule);
    free(flight);
}
