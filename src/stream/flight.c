#include "stream/flight.h"
#include "plan/samples.h"
#include "stream/backend.h"
#include "stream/file.h"

#include <inttypes.h>

static void forget_plan(Run *run, Lane *lane)
{
    catalog_release(&run->catalog, lane->filter);
    catalog_release(&run->catalog, lane->stencils);
    free(lane->convolution.channels);
    *lane = (Lane){0};
}

/* If no plan fits in `share`, the lane gets a small one that is over it. */
static bool plan_lane(Flight *flight, int kernel, int64_t share, Error *error)
{
    File *file = flight->file;
    Run *run = file->run;
    const Request *request = run->request;
    const Output *output = &file->outputs[kernel];
    const InputPage *input = &file->reader->pages[flight->page];
    Lane *lane = &flight->lanes[kernel];
    forget_plan(run, lane);
    Geometry geometry;
    if (!file_geometry(&geometry, file, flight->page, kernel, error) ||
        !plan_convolution(&lane->convolution, &input->raster, &output->pages[flight->page].raster, &geometry,
                          &request->kernels[kernel], &request->settings, error))
        return false;

    StencilKey key = {.kernel = &request->kernels[kernel],
                      .folds = {geometry.axes[AXIS_X].fold, geometry.axes[AXIS_Y].fold},
                      .count = lane->convolution.stencil_count};
    const int64_t for_stencils = stencils_bytes(&key);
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
    lane->columns = (Columns){flight->x, min64(lane->plan.panel_width, lane->convolution.width - flight->x)};
    lane->filter = catalog_filter(&run->catalog, lane->stencils, &lane->plan.tiling, error);
    return lane->filter;
}

typedef struct {
    int64_t sum, most, scratch;
} Needs;

/* Each lane gets what its last plan took, if `adds_last`, and `share`. */
static bool plan_each_lane(Flight *flight, bool adds_last, int64_t share, Needs *needs, Error *error)
{
    *needs = (Needs){0};
    for (int kernel = 0; kernel < flight->lane_count; kernel++) {
        const Lane *lane = &flight->lanes[kernel];
        if (!plan_lane(flight, kernel, (adds_last ? lane->memory_bytes : 0) + share, error))
            return false;
        needs->sum = size_sum(needs->sum, lane->memory_bytes);
        needs->most = max64(needs->most, lane->memory_bytes);
        needs->scratch = max64(needs->scratch, scratch_bytes(&lane->plan.tiling));
    }
    flight->memory_bytes = needs->sum;
    return true;
}

static bool refuse_memory(File *file, int64_t page_bytes, int64_t thread_bytes, Error *error)
{
    file->needed_bytes = max64(file->needed_bytes, run_memory_needed(file->run, page_bytes, thread_bytes));
    return FAIL(error, "needs --memory %" PRId64 "M or more, and may use %.6g MiB",
                divide_up(min64(file->needed_bytes, INT64_MAX - MIB), MIB),
                (double)file->run->memory_bytes / MIB);
}

/* The kernels of a bank get equal shares of the memory, or else the least that each needs and equal shares of
 * the rest. The intake holds twice the rows of the largest lane, so that one counts twice. */
static bool plan_lanes(Flight *flight, Error *error)
{
    const Run *run = flight->file->run;
    const int64_t room = run->memory_bytes - run_base_bytes(run), count = flight->lane_count;
    Needs needs;
    if (!plan_each_lane(flight, false, room / count, &needs, error))
        return false;
    if (needs.most <= room / count)
        return true;
    if (count > 1 && !plan_each_lane(flight, false, 0, &needs, error))
        return false;
    const int64_t least = size_sum(needs.sum, needs.most);
    if (least > room)
        return refuse_memory(flight->file, min64(least, size_product(needs.most, count)),
                             needs.scratch * count, error);
    return plan_each_lane(flight, true, (room - least) / (count + 1), &needs, error);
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
    const bool planned = plan_lanes(flight, error);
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
            .memory_bytes = run_base_bytes(run) + flight->memory_bytes,
        };
        observer->planned(observer->context, &report);
    }
}

void flight_destroy(Flight *flight)
{
    Run *run = flight->file->run;
    bands_destroy(&flight->bands);
    intake_destroy(&flight->intake, &run->buffers);
    for (Lane *lane = flight->lanes; lane < flight->lanes + flight->lane_count; lane++) {
        outlet_destroy(&lane->outlet, &run->buffers);
        forget_plan(run, lane);
    }
    schedule_free(&flight->schedule);
    free(flight);
}
