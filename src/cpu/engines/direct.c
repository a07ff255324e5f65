/* Direct sums, for small or sparse stencils, and separable ones, which sum down and then across. Source rows
 * pass through a ring that holds just those that the next few results need. */
#include "cpu/engines/engine.h"
#include "cpu/engines/factors.h"
#include "cpu/engines/taps.h"

typedef struct {
    const Stencil *stencil;
    Taps down, across; /* either may have no runs */
    RoundOff round_off;
} Sums;

typedef struct {
    const Stencil *stencil;
    StencilForm form;
} Weights;

typedef struct {
    Factor factor;
    int64_t width, lanes;
} RowWeights;

static double grid_weight(const void *source, int64_t column, int64_t row)
{
    const Weights *weights = source;
    return stencil_at(weights->stencil, weights->form, column, row);
}

/* Taps a whole vector apart share their loads, as taps above one another do. */
static double across_weight(const void *source, int64_t column, int64_t row)
{
    const RowWeights *weights = source;
    const int64_t place = row * weights->lanes + column;
    return place < weights->width ? factor_at(&weights->factor, place) : 0;
}

static void release_sums(void *prepared)
{
    Sums *sums = prepared;
    free(sums->down.runs);
    free(sums->across.runs);
    free(sums);
}

static Sums *arrange(const Stencil *stencil, const TapGrid *down, const TapGrid *across, int real_bytes,
                     Error *error)
{
    Sums *sums = ALLOCATE(Sums, 1, error);
    if (!sums)
        return NULL;
    if ((down && !taps_arrange(&sums->down, down, real_bytes, error)) ||
        (across && !taps_arrange(&sums->across, across, real_bytes, error))) {
        release_sums(sums);
        return NULL;
    }
    const double for_the_samples = 1;
    sums->stencil = stencil;
    sums->round_off = (RoundOff){for_the_samples + (down ? taps_round_off(&sums->down, real_bytes) : 0) +
                                     (across ? taps_round_off(&sums->across, real_bytes) : 0),
                                 true};
    return sums;
}

static void *prepare_direct(const EngineSetup *setup, const Stencil *stencil, StencilForm form, Error *error)
{
    const TapGrid grid = {grid_weight, &(Weights){stencil, form}, stencil->width, stencil->height};
    return arrange(stencil, &grid, NULL, setup->loops->real_bytes, error);
}

static void *prepare_separable(const EngineSetup *setup, const Stencil *stencil, StencilForm form,
                               Error *error)
{
    const int64_t lanes = setup->loops->lanes;
    const bool down = stencil_extends(stencil, AXIS_Y), across = stencil_extends(stencil, AXIS_X);
    const Factor downward = stencil_factor(stencil, form, AXIS_Y);
    const RowWeights sideways = {stencil_factor(stencil, form, AXIS_X), stencil->width, lanes};
    const TapGrid column = {factor_as_column, &downward, 1, stencil->height};
    const TapGrid row = {across_weight, &sideways, min64(lanes, stencil->width),
                         divide_up(stencil->width, lanes)};
    const int real_bytes = setup->loops->real_bytes;
    Sums *sums = arrange(stencil, down ? &column : NULL, across ? &row : NULL, real_bytes, error);
    if (sums && real_bytes == sizeof(float))
        sums->round_off.units += stencil->misfit / SINGLE_ROUND_OFF;
    return sums;
}

typedef struct {
    uint8_t *lines;
    int64_t count, pitch;
    void **table; /* twice round the ring, so that any `count` lines in a row can be read from it */
} Ring;

static int64_t line_pitch(const EngineSetup *setup, int64_t samples)
{
    const int64_t bytes = (samples + TAP_RUN + setup->loops->lanes) * setup->loops->real_bytes;
    return (divide_up(bytes, LINE_ALIGNMENT) | 1) * LINE_ALIGNMENT;
}

static Ring ring_for(const EngineSetup *setup, int64_t count, int64_t width)
{
    Ring ring = {setup->block, count, line_pitch(setup, width), NULL};
    ring.table = (void **)(ring.lines + count * ring.pitch);
    for (int64_t n = 0; n < count; n++)
        ring.table[n] = ring.table[count + n] = ring.lines + n * ring.pitch;
    return ring;
}

static void run_sums(const void *prepared, const EngineSetup *setup, const Pass *pass)
{
    const Sums *sums = prepared;
    const Loops *loops = setup->loops;
    const Scratch scratch = scratch_of(setup->worker, setup->tiling);
    const int64_t width = pass->width, height = pass->height;
    const int64_t padded_width = width + sums->stencil->width - 1, margin = sums->stencil->height - 1;
    const int64_t batch = sums->down.runs ? TAP_ROWS : 1;
    const Ring ring = ring_for(setup, batch + margin, padded_width);

    uint8_t *result = scratch_line(scratch, SCRATCH_LINES);
    void *summed[TAP_ROWS];
    for (int n = 0; n < TAP_ROWS; n++)
        summed[n] = sums->down.runs ? result + (n + 1) * ring.pitch : ring.lines;

    const int64_t line_bytes = padded_width * loops->real_bytes;
    for (int64_t row = 0; row < min64(ring.count, height + margin); row++)
        fill_line(pass, scratch, row, ring.table[row], line_bytes);
    for (int64_t row = 0; row < height; row++) {
        const int64_t oldest = row % ring.count, in_batch = row % batch;
        if (sums->down.runs && in_batch == 0)
            loops->sum_down(&sums->down, ring.table + oldest, summed,
                            sums->across.runs ? padded_width : width);
        if (sums->across.runs)
            loops->sum_across(&sums->across, summed[in_batch], result, width);
        pass->emit(pass->context, scratch, row, sums->across.runs ? result : summed[in_batch]);
        /* Filled in turn with the results, a row has time to arrive from memory. */
        if (row + batch < height)
            fill_line(pass, scratch, row + ring.count, ring.table[oldest], line_bytes);
    }
}

RoundOff sums_round_off(const void *prepared)
{
    return ((const Sums *)prepared)->round_off;
}

const Engine direct_engine = {prepare_direct, run_sums, release_sums, NULL};
const Engine separable_engine = {prepare_separable, run_sums, release_sums, NULL};
