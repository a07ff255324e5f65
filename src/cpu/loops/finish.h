/* From a row's terms to its results. Those that a small cover leaves in doubt are summed directly. */
#pragma once

#include "cpu/loops/signal.h"

#include "base/finish.h"

INLINE_LOOP Sums row_sums(const Finishing *finishing, int64_t row, void *const terms[TERM_COUNT])
{
    const SourceRow *source = &finishing->window->first;
    const Rect *area = finishing->area;
    return (Sums){source->convolution,
                  source->band,
                  source->channel,
                  window_stencil(finishing->window),
                  finishing->limits,
                  area->x,
                  area->y + row,
                  area->width,
                  .terms = (Real *const *)terms};
}

LOOP void load_origin(Sums *sums, const Finishing *finishing, int64_t row, Scratch scratch)
{
    if (!finishing->reads_origin)
        return;
    const Window window = window_of(sums->convolution, sums->band, sums->channel, *finishing->area, true);
    const Samples origin =
        load_samples(&window, row, scratch, scratch_line(scratch, SCRATCH_OTHER_LINE), false);
    sums->origin = origin.numbers;
    sums->origin_alpha = origin.alpha;
}

LOOP int64_t doubtful_sums(const Sums *sums)
{
    const Limits limits = *sums->limits;
    RealSized count = 0;
    for (int64_t i = 0; i < sums->count; i++)
        count += is_in_doubt(sums->terms[TERM_SUM][i], sums->terms[TERM_COVER][i], &limits,
                             sums->stencil->magnitude);
    return count;
}

LOOP int64_t count_doubts(const Finishing *finishing, int64_t row, void *const terms[TERM_COUNT],
                          Scratch scratch)
{
    Sums sums = row_sums(finishing, row, terms);
    fill_run(sums.terms[TERM_SUM], sums.count, 0);
    if (doubtful_sums(&sums) == 0)
        return 0;
    load_origin(&sums, finishing, row, scratch);
    discard_sums(&sums);
    return doubtful_sums(&sums);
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

/* What the samples that are `held` give to result x. */
INLINE_LOOP double dot_product(const Real *samples, Stretch held, int64_t x, StencilRow weights,
                               int64_t width)
{
    const int64_t start = max64(held.start, x), end = min64(held.end, x + width);
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = start; i < end; i++)
        sum += samples[i] * row_weight(&weights, i - x);
    return sum;
}

/* Some results whose terms are made again by plain sums, which stay accurate however little of the kernel
 * meets data. That little is all that they visit. */
typedef struct {
    const Sums *sums;
    const Finishing *finishing;
    Stretch results, reach;
    Stencil stencil;
    bool is_factored; /* then the totals are of columns, and else of results */
    Scratch scratch;
} DirectSums;

static double *totals_of(const DirectSums *direct, Term term)
{
    return scratch_line(direct->scratch, SCRATCH_TOTALS + (int)term);
}

static StencilRow weights_of(const DirectSums *direct, Term term, int64_t j)
{
    return stencil_row_in_depth(
        &direct->stencil, term_form(term, window_channel(direct->finishing->window), &direct->stencil), j);
}

LOOP void add_stencil_row(const DirectSums *direct, int64_t row, int64_t j)
{
    const Window *tile = direct->finishing->window;
    const Rect area = *direct->finishing->area;
    const int64_t source =
        first_source_row(&direct->stencil, area, row) + j + j / direct->stencil.height * (area.height - 1);
    const Stretch held = occupied_stretch(&direct->finishing->lines[source], tile->width, direct->reach);
    const Window part = {tile->first, tile->x + held.start, held.end - held.start, tile->height};
    if (part.width == 0)
        return;
    const Samples samples =
        load_samples(&part, source, direct->scratch, scratch_line(direct->scratch, SCRATCH_LINE), true);
    for (Term term = 0; term < TERM_REACH; term++) {
        if (!direct->sums->terms[term])
            continue;
        const StencilRow weights = weights_of(direct, term, j);
        double *totals = totals_of(direct, term);
        make_signal(samples.spare + held.start, samples, part.width, term_signal(term), window_channel(tile),
                    (Real)direct->sums->limits->level);
        if (direct->is_factored)
            for (int64_t i = held.start; i < held.end; i++)
                totals[i] += samples.spare[i] * weights.factor;
        else
            for (int64_t x = direct->results.start; x < direct->results.end; x++)
                totals[x] += dot_product(samples.spare, held, x, weights, direct->stencil.width);
    }
}

LOOP void sum_directly(const Sums *sums, const Finishing *finishing, int64_t row, Stretch results,
                       Scratch scratch)
{
    const Stencil *stencil = sums->stencil;
    const Stretch reach = {results.start, results.end + stencil->width - 1};
    const bool is_factored =
        sizeof(Real) == sizeof(double) && stencil->across[STENCIL_WEIGHTS] && stencil->misfit <= EXACT_ENOUGH;
    DirectSums direct = {sums, finishing, results, reach, *stencil, is_factored, scratch};
    if (is_factored)
        direct.stencil.grid[STENCIL_WEIGHTS] = direct.stencil.grid[STENCIL_MAGNITUDES] = NULL;
    for (Term term = 0; term < TERM_REACH; term++)
        memset(totals_of(&direct, term) + reach.start, 0, (size_t)(reach.end - reach.start) * sizeof(double));
    for (int64_t j = 0; j < stencil->height * stencil->depth; j++)
        add_stencil_row(&direct, row, j);
    for (Term term = 0; term < TERM_REACH; term++) {
        const void *totals = totals_of(&direct, term);
        for (int64_t x = results.start; sums->terms[term] && x < results.end; x++)
            sums->terms[term][x] =
                (Real)(is_factored ? dot_product(totals, reach, x,
                                                 (StencilRow){.weights = weights_of(&direct, term, 0).weights,
                                                              .factor = 1},
                                                 stencil->width)
                                   : ((const double *)totals)[x]);
    }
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

/* For a band that will have left the cache before it is written out. The pool's lock, which a worker takes
 * when its task ends, makes these stores visible to the others. */
LOOP bool finish_past_cache(Sums sums, Scratch scratch, Tally *tally)
{
    const SampleType type = sums.convolution->result_type;
    uint8_t *to = result_at_pixel(sums.band, type, sums.channel, sums.x, sums.y);
    const int64_t bytes = sums.count * sample_bytes(type), lead = (int64_t)((uintptr_t)to % LINE_ALIGNMENT);
    const int64_t start = min64(LINE_ALIGNMENT - lead, bytes), end = bytes - (bytes - start) % LINE_ALIGNMENT;
    prefetch(to, 1);
    prefetch(to + end, 1);
    sums.staged = (uint8_t *)scratch_line(scratch, SCRATCH_LINE) + lead;
    if (!finish_run(&sums, tally))
        return false;
    for (int64_t at = start; at < end; at += VECTOR_BYTES)
        store_past_cache((Real *)(to + at), *(const Vector *)(sums.staged + at));
    memcpy(to, sums.staged, (size_t)start);
    memcpy(to + end, sums.staged + end, (size_t)(bytes - end));
    return true;
}

LOOP bool finish_line(const Finishing *finishing, int64_t row, void *const terms[TERM_COUNT], Scratch scratch,
                      Tally *tally)
{
    Sums sums = row_sums(finishing, row, terms);
    load_origin(&sums, finishing, row, scratch);
    const SampleType type = sums.convolution->result_type;
    const bool is_huge =
        sums.band->area.width * sums.band->area.height * sample_bytes(type) > 2 * SHARED_CACHE_BYTES;
    if (!is_huge && row + PREFETCH_ROWS_AHEAD < finishing->area->height)
        prefetch(result_at_pixel(sums.band, type, sums.channel, sums.x, sums.y + PREFETCH_ROWS_AHEAD),
                 sums.count * sample_bytes(type));
    if (is_huge ? finish_past_cache(sums, scratch, tally) : finish_run(&sums, tally))
        return true;
    if (!sums.terms[TERM_COVER])
        return false;
    settle_doubts(&sums, finishing, row, scratch);
    load_origin(&sums, finishing, row, scratch);
    Limits settled = *finishing->limits;
    settled.least_cover = 0;
    sums.limits = &settled;
    return finish_run(&sums, tally);
}
