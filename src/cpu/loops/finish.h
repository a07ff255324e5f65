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
    const Window origin = window_of(sums->convolution, sums->band, sums->channel, finishing->area, true);
    if (finishing->reads_origin)
        sums->origin =
            load_samples(&origin, row, scratch, scratch_line(scratch, SCRATCH_OTHER_LINE), false).numbers;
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
    mark_missing(&sums);
    return meets_limits(&sums);
}

/* sums[x] += the sum of samples[x + i] * weights[i] */
LOOP void add_products(Real *sums, int64_t count, const Real *samples, const double *weights, int64_t width,
                       double factor)
{
    for (int64_t x = 0; x < count; x++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < width; i++)
            sum += samples[x + i] * weights[i];
        sums[x] += (Real)(sum * factor);
    }
}

/* Makes some results' terms again by plain sums, which stay accurate however little of the kernel meets data.
 */
LOOP void sum_directly(const Sums *sums, int64_t first, int64_t count, Scratch scratch)
{
    const Rect area = {sums->x + first, sums->y, count, 1};
    const Window window = window_of(sums->convolution, sums->band, sums->channel, area, false);
    const Stencil *stencil = sums->stencil;
    for (int64_t j = 0; j < window.height; j++) {
        const Samples samples = load_samples(&window, j, scratch, scratch_line(scratch, SCRATCH_LINE), true);
        for (Term term = 0; term < TERM_REACH; term++) {
            if (!sums->terms[term])
                continue;
            if (j == 0)
                fill_run(sums->terms[term] + first, count, 0);
            make_signal(samples.spare, samples, window.width, term_signal(term), window_channel(&window));
            const StencilRow row = stencil_row(stencil, term_form(term, stencil), j);
            add_products(sums->terms[term] + first, count, samples.spare, row.weights, stencil->width,
                         row.factor);
        }
    }
}

LOOP void settle_doubts(const Sums *sums, Scratch scratch)
{
    const Real *sum = sums->terms[TERM_SUM], *cover = sums->terms[TERM_COVER];
    for (int64_t first = 0, end = 0; first < sums->count; first = ++end) {
        while (end < sums->count && is_in_doubt(sum[end], cover[end], sums->limits, sums->stencil->magnitude))
            end++;
        if (end > first)
            sum_directly(sums, first, end - first, scratch);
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
    settle_doubts(&sums, scratch);
    sums.limits = &(Limits){.empty_cover = finishing->limits->empty_cover};
    return finish_run(&sums, tally);
}
