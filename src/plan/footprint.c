#include "plan/footprint.h"

#include "base/buffer_pool.h"
#include "plan/samples.h"

/* Large enough for the system's calls not to count, and small enough to stay in cache. */
#define CHUNK_BYTES (512 * KIB)

/* Widens [*low, *high] to the samples that stand at `count` positions from `first` on. */
static void include_positions(int64_t *low, int64_t *high, BoundaryRule rule, int64_t size, int64_t first,
                              int64_t count)
{
    for (int64_t done = 0; done < count && *high - *low + 1 < size;) {
        const BoundaryRun run = boundary_run(rule, first + done, size);
        const int64_t length = min64(run.length, count - done), last = run.index + run.step * (length - 1);
        if (run.index != OUTSIDE) {
            *low = min64(*low, min64(run.index, last));
            *high = max64(*high, max64(run.index, last));
        }
        done += length;
    }
}

Columns source_columns(const Convolution *convolution, const Blocking *reading, int64_t x, int64_t width)
{
    const BoundaryRule rule = convolution->boundary[AXIS_X].rule;
    const int64_t size = convolution->source_width, block = reading->sequential ? size : reading->width;
    int64_t low = size, high = -1;
    include_positions(&low, &high, rule, size, convolution->left + x,
                      width + convolution->stencils->width - 1);
    if (convolution_reads_origin(convolution))
        include_positions(&low, &high, rule, size, convolution->origin_x + x, width);
    if (high < low)
        low = high = 0;
    low -= low % block;
    return (Columns){low, min64(round_up(high + 1, block), size) - low};
}

static int64_t widest_source_span(const PlanRequest *request, int64_t panel_width)
{
    const Convolution *convolution = request->convolution;
    if (convolution->boundary[AXIS_X].rule == BOUNDARY_WRAP) /* any panel may lie on the seam */
        return source_columns(convolution, &request->reading, 0, convolution->width).count;
    const int64_t last_x = (convolution->width - 1) / panel_width * panel_width;
    const int64_t first = source_columns(convolution, &request->reading, 0, panel_width).count;
    if (last_x == 0)
        return first;
    const int64_t last =
        source_columns(convolution, &request->reading, last_x, convolution->width - last_x).count;
    const int64_t origin_distance =
        convolution_reads_origin(convolution) ? llabs(convolution->origin_x - convolution->left) : 0;
    const int64_t inner =
        panel_width + convolution->stencils->width + origin_distance + 2 * request->reading.width;
    return min64(convolution->source_width, max64(inner, max64(first, last)));
}

static Chunking plan_chunks(const Blocking *blocking, int64_t width, int64_t height, int64_t pixel_bytes)
{
    Chunking chunks = {.piece_width = width};
    const int64_t wanted_rows = max64(1, CHUNK_BYTES / (width * pixel_bytes));
    chunks.rows = min64(round_up(wanted_rows, blocking->height), height);
    if (blocking->coded && !blocking->sequential) {
        const int64_t wanted_width = max64(1, CHUNK_BYTES / (chunks.rows * pixel_bytes));
        chunks.piece_width =
            wanted_rows >= blocking->height ? width : min64(width, round_up(wanted_width, blocking->width));
    }
    return chunks;
}

/* Chunks that keep every coder busy, beside those that the bands use. */
static int64_t chunks_for_coders(const Chunking *chunks, const Blocking *blocking, int64_t width, int coders)
{
    return blocking->coded ? divide_up(coders - 1, divide_up(width, chunks->piece_width)) : 0;
}

/* A run of rows can begin in the middle of a chunk. */
static int64_t chunks_under(const Chunking *chunks, int64_t rows)
{
    return divide_up(rows - 1, chunks->rows) + 1;
}

static int64_t source_slots(const Plan *plan, const PlanRequest *request, int64_t span)
{
    const Convolution *convolution = request->convolution;
    const int64_t stencil_height = convolution->stencils->height;
    const int64_t band_rows = min64(plan->tiling.band_height * plan->bands, convolution->height);
    const int64_t origin_row = convolution->origin_y - convolution->top;
    int64_t slots = chunks_under(&plan->source, band_rows + stencil_height - 1) +
                    chunks_for_coders(&plan->source, &request->reading, span, plan->coders);
    if (convolution->boundary[AXIS_Y].rule == BOUNDARY_WRAP)
        slots += 2;
    if (convolution_reads_origin(convolution) && (origin_row < 0 || origin_row >= stencil_height))
        slots += chunks_under(&plan->source, band_rows) + 1;
    return min64(slots, divide_up(convolution->source_height, plan->source.rows));
}

static int64_t plan_source_rows(Plan *plan, const PlanRequest *request)
{
    const Convolution *convolution = request->convolution;
    const int64_t span = widest_source_span(request, plan->panel_width);
    const int64_t pixel_bytes = (int64_t)request->source_planes * sample_bytes(convolution->source_type);
    plan->source = plan_chunks(&request->reading, span, convolution->source_height, pixel_bytes);
    plan->source.slots = source_slots(plan, request, span);
    return buffer_pool_slab_bytes(plan->source.slots * plan->source.rows * span * pixel_bytes);
}

static int64_t result_pixel_bytes(const Convolution *convolution)
{
    return (int64_t)(convolution->channel_count + convolution->result_marking.has_mask) *
           sample_bytes(convolution->result_type);
}

static int64_t plan_result_rows(Plan *plan, const PlanRequest *request)
{
    const Convolution *convolution = request->convolution;
    const int64_t width = plan->panel_width, pixel_bytes = result_pixel_bytes(convolution);
    Chunking *chunks = &plan->result;
    *chunks = plan_chunks(&request->writing, width, convolution->height, pixel_bytes);
    chunks->slots = min64(chunks_under(chunks, plan->tiling.band_height * plan->bands) +
                              chunks_for_coders(chunks, &request->writing, width, plan->coders),
                          divide_up(convolution->height, chunks->rows));
    return buffer_pool_slab_bytes(chunks->slots * chunks->rows * width * pixel_bytes);
}

static int64_t codec_bytes(const Plan *plan, const PlanRequest *request)
{
    const Blocking *reading = &request->reading, *writing = &request->writing;
    const int64_t piece_bytes =
        plan->result.rows * plan->result.piece_width * result_pixel_bytes(request->convolution);
    const int64_t pieces = plan->result.slots * divide_up(plan->panel_width, plan->result.piece_width);
    const int64_t packets = min64(packet_count(plan->coders), pieces) * (piece_bytes + piece_bytes / 2);
    const int64_t for_readers =
        size_product(size_sum(reading->worker_bytes, MIB), reading->sequential ? 1 : plan->coders);
    const int64_t for_writers = size_product(writing->worker_bytes, plan->coders);
    return size_sum(size_sum(reading->fixed_bytes, writing->fixed_bytes),
                    size_sum(size_sum(for_readers, for_writers), packets));
}

/* Row tables, surveys, spots, and the schedule. */
static int64_t bookkeeping_bytes(const Plan *plan, const Convolution *convolution)
{
    const Tiling *tiling = &plan->tiling;
    const int64_t band_rows = min64(tiling->band_height, convolution->height) + convolution->stencils->height;
    const int64_t entries =
        convolution->height / tiling->band_height + convolution->source_height / plan->source.rows;
    return plan->bands * band_rows * 24 + plan->workspaces * (tiling->tile[AXIS_Y] * 128 + 256 * KIB) +
           entries * 64;
}

static int64_t engine_bytes(const Plan *plan, const Convolution *convolution, int real_bytes, int terms,
                            int forms)
{
    const Tiling *tiling = &plan->tiling;
    const int64_t workspace = buffer_pool_slab_bytes(block_bytes(tiling, real_bytes)) +
                              terms * buffer_pool_slab_bytes(term_bytes(tiling, real_bytes));
    int64_t filter = filter_bytes(tiling, real_bytes);
    if (real_bytes == sizeof(double) && convolution->precision == PRECISION_AUTO &&
        convolution->result_type != SAMPLE_F64)
        filter += filter_bytes(tiling, sizeof(float));
    return size_sum(size_product(workspace, plan->workspaces),
                    size_product(filter + 128 * KIB, (int64_t)forms * convolution->stencil_count));
}

int64_t plan_buffers(Plan *plan, const PlanRequest *request, const Outlook *outlook)
{
    const Convolution *convolution = request->convolution;
    const int64_t rows = size_sum(plan_source_rows(plan, request), plan_result_rows(plan, request));
    const int64_t engine =
        engine_bytes(plan, convolution, outlook->maybe_double ? sizeof(double) : sizeof(float),
                     outlook->most_terms, outlook->most_forms);
    const int64_t small =
        bookkeeping_bytes(plan, convolution) + request->threads * scratch_bytes(&plan->tiling);
    plan->memory_bytes = size_sum(size_sum(rows, engine), size_sum(codec_bytes(plan, request), small));
    return size_sum(
        rows, engine_bytes(plan, convolution, outlook->likely_double ? sizeof(double) : sizeof(float), 0, 1));
}
