/* From a row's terms to its results. Those that double precision leaves in doubt are summed directly. */
#pragma once

#include "cpu/loops/signal.h"

#include "base/finish.h"

static Sums row_sums(const Finishing *finishing, int64_t row)
{
    const SourceRow *source = &finishing->window->first;
    return (Sums){
        source->convolution, source->band,      source->channel,         window_stencil(finishing->window),
        finishing->limits,   finishing->area.x, finishing->area.y + row, .count = finishing->area.width};
}

LOOP void load_origin(Sums *sums, const Finishing *finishing, int64_t row, Scratch scratch)
{
    if (!finishing->reads_origin)
        return;
    const Window window = window_of(sums->convolution, sums->band, sums->channel, finishing->area, true);
    const Samples origin =
        load_samples(&window, row, scratch, scratch_line(scratch, SCRATCH_OTHER_LINE), false);
    sums->origin = origin.numbers;
    sums->origin_alpha = origin.alpha;
}

LOOP bool has_enough_cover(const Finishing *finishing, int64_t row, void *cover, Scratch scratch)
{
    Sums sums = row_sums(finishing, row);
    sums.terms[TERM_COVER] = cover;
    sums.terms[TERM_SUM] = scratch_line(scratch, SCRATCH_FREE);
    fill_run(sums.terms[TERM_SUM], sums.count, INFINITY);
    if (meets_limits(&sums))
        return true;
    load_origin(&sums, finishing, row, scratch);
    discard_sums(&sums);
    return meets_limits(&sums);
}

/* Of a tile's columns. */
typedef struct {
    int64_t start, end;
} Stretch;

/* As much of `wanted` as holds all its samples that have weight. */
static Stretch occupied_stretch(const Survey *line, int64_t width, Stretch wanted)
{
    const int64_t each = divide_up(width, 64);
    const uint64_t parts =
        line->occupied & UINT64_MAX << wanted.start / each & UINT64_MAX >> (63 - (wanted.end - 1) / each);
    if (!parts)
        return (Stretch){0, 0};
    return (Stretch){max64(wanted.start, __builtin_ctzll(parts) * each),
                     min64(wanted.end, (64 - __builtin_clzll(parts)) * each)};
}

/* sums[x] += the sum of samples[x + i] times weight i, over the samples that are `held`. */
LOOP void add_products(Real *sums, Stretch results, const Real *samples, Stretch held, StencilRow row,
                       int64_t width)
{
    for (int64_t x = results.start; x < results.end; x++) {
        const int64_t start = max64(held.start, x), end = min64(held.end, x + width);
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = start; i < end; i++)
            sum += samples[i] * row.weights[i - x];
        sums[x] += (Real)(sum * row.factor);
    }
}

/* Makes some results' terms again by plain sums, which stay accurate however little of the kernel meets data.
 * That little is all that they visit. Exact factors sum the columns first. */
LOOP void sum_directly(const Sums *sums, const Finishing *finishing, int64_t row, Stretch results,
                       Scratch scratch)
{
    const Channel *channel = window_channel(finishing->window);
    Stencil stencil = *sums->stencil;
    const bool is_factored = stencil.across[STENCIL_WEIGHTS] && stencil.misfit <= EXACT_ENOUGH;
    if (is_factored)
        stencil.grid[STENCIL_WEIGHTS] = stencil.grid[STENCIL_MAGNITUDES] = NULL;
    const Stretch reach = {results.start, results.end + stencil.width - 1};
    for (Term term = 0; term < TERM_REACH; term++)
        if (sums->terms[term]) {
            fill_run(sums->terms[term] + results.start, results.end - results.start, 0);
            fill_run((Real *)scratch_line(scratch, SCRATCH_COLUMNS + (int)term) + reach.start,
                     reach.end - reach.start, 0);
        }
    for (int64_t j = 0; j < stencil.height * stencil.depth; j++) {
        const int64_t source = first_source_row(&stencil, finishing->area, row) + j +
                               j / stencil.height * (finishing->area.height - 1);
        const Stretch held = occupied_stretch(&finishing->lines[source], finishing->window->width, reach);
        const Window part = {finishing->window->first, finishing->window->x + held.start,
                             held.end - held.start, finishing->window->height};
        if (part.width == 0)
            continue;
        const Samples samples =
            load_samples(&part, source, scratch, scratch_line(scratch, SCRATCH_LINE), true);
        for (Term term = 0; term < TERM_REACH; term++) {
            if (!sums->terms[term])
                continue;
            const StencilRow weights = stencil_row_in_depth(&stencil, term_form(term, channel, &stencil), j);
            Real *columns = scratch_line(scratch, SCRATCH_COLUMNS + (int)term), *signal = samples.spare;
            make_signal(signal + held.start, samples, part.width, term_signal(term), channel, 0);
            if (is_factored)
                for (int64_t i = held.start; i < held.end; i++)
                    columns[i] += signal[i] * (Real)weights.factor;
            else
                add_products(sums->terms[term], results, signal, held, weights, stencil.width);
        }
    }
    for (Term term = 0; is_factored && term < TERM_REACH; term++)
        if (sums->terms[term])
            add_products(
                sums->terms[term], results, scratch_line(scratch, SCRATCH_COLUMNS + (int)term), reach,
                (StencilRow){stencil_row(&stencil, term_form(term, channel, &stencil), 0).weights, 1},
                stencil.width);
}

LOOP void settle_doubts(const Sums *sums, const Finishing *finishing, int64_t row, Scratch scratch)
{
    const Real *sum = sums->terms[TERM_SUM], *cover = sums->terms[TERM_COVER];
    for (int64_t start = 0, end = 0; start < sums->count; start = ++end) {
        while (end < sums->count && is_in_doubt(sum[end], cover[end], sums->limits, sums->stencil->magnitude))
            end++;
        if (end > start)
            sum_directly(sums, finishing, row, (Stretch){start, end}, scratch);
    }
}

LOOP bool finish_line(const Finishing *finishing, int64_t row, void *const terms[TERM_COUNT], Scratch scratch,
                      Tally *tally)
{
    Sums sums = row_sums(finishing, row);
    memcpy(sums.terms, terms, sizeof sums.terms);
    load_origin(&sums, finishing, row, scratch);
    const SampleType type = sums.convolution->result_type;
    if (row + PREFETCH_ROWS_AHEAD < finishing->area.height)
        prefetch(result_at_pixel(sums.band, type, sums.channel, sums.x, sums.y + PREFETCH_ROWS_AHEAD),
                 sums.count * sample_bytes(type));
    if (finish_run(&sums, tally))
        return true;
    if (sizeof(Real) == sizeof(float))
        return false;
    settle_doubts(&sums, finishing, row, scratch);
    load_origin(&sums, finishing, row, scratch);
    sums.limits = &(Limits){.empty_cover = finishing->limits->empty_cover};
    return finish_run(&sums, tally);
}
