/* From a row's terms to its results: holes, weights, and the last check on single precision. */
#pragma once

#include "cpu/loops/signal.h"
#include "cpu/loops/store.h"

/* Beyond the edge nothing is missing, whatever the boundary rule copies there. */
LOOP void keep_holes(Real *restrict sums, const Finishing *finishing, int64_t row, Scratch scratch)
{
    const Window *window = finishing->window;
    const Convolution *convolution = window->convolution;
    const Window origin = origin_window(convolution, window->band, window->channel, finishing->area);
    const Stretch within = within_image(&origin);
    const int64_t y = convolution->origin_y + finishing->area.y + row, count = within.end - within.start;
    if (y < 0 || y >= convolution->source_height || count == 0)
        return;
    Real *restrict numbers = scratch_line(scratch, SCRATCH_OTHER_LINE);
    load_run(numbers, &origin, row, origin.x + within.start, count, scratch);
    for (int64_t i = 0; i < count; i++)
        sums[within.start + i] = is_hole(numbers[i]) ? (Real)NAN : sums[within.start + i];
}

LOOP void propagate_holes(Real *restrict sums, const Real *restrict reach, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] = reach[i] > (Real)0.5 ? (Real)NAN : sums[i];
}

/* The lines of weighted_sum's arguments. */
typedef struct {
    Real *sum;
    const Real *lack, *absolute_sum, *absolute_lack;
    Real magnitude;
    int64_t count;
} WeightedTerms;

LOOP bool meets_demands(WeightedTerms terms, const Demands *demands)
{
    const Real least_sum = (Real)demands->least_sum;
    const Real most_lack = (Real)(1 - demands->least_cover) * terms.magnitude;
    RealSized failed = 0;
    if (demands->least_sum > 0)
        for (int64_t i = 0; i < terms.count; i++)
            failed |= (fabs(terms.sum[i]) < least_sum) & (fabs(terms.absolute_sum[i]) < least_sum);
    if (demands->least_cover > 0)
        for (int64_t i = 0; i < terms.count; i++)
            failed |= (terms.absolute_lack[i] > most_lack) & !isnan(terms.sum[i]);
    return !failed;
}

LOOP bool has_enough_cover(const Finishing *finishing, int64_t row, const void *absolute_lack,
                           Scratch scratch)
{
    const WeightedTerms terms = {.sum = scratch_line(scratch, SCRATCH_FREE),
                                 .absolute_lack = absolute_lack,
                                 .magnitude = (Real)window_stencil(finishing->window)->magnitude,
                                 .count = finishing->area.width};
    const Demands demands = {.least_cover = finishing->thresholds->demands.least_cover};
    for (int64_t i = 0; i < terms.count; i++)
        terms.sum[i] = 0;
    if (meets_demands(terms, &demands))
        return true;
    if (finishing->keeps_holes)
        keep_holes(terms.sum, finishing, row, scratch);
    return meets_demands(terms, &demands);
}

/* One result by plain sums, which keep their accuracy however little of the kernel meets data. */
LOOP Real sum_directly(const Finishing *finishing, int64_t row, int64_t x, Real nothing, Scratch scratch)
{
    const Window *tile = finishing->window;
    const Rect pixel = {finishing->area.x + x, finishing->area.y + row, 1, 1};
    const Window window = stencil_window(tile->convolution, tile->band, tile->channel, pixel);
    const Stencil *stencil = window_stencil(&window);
    Real *numbers = scratch_line(scratch, SCRATCH_OTHER_LINE);
    Real sum = 0, lack = 0, absolute_sum = 0, cover = 0;
    for (int64_t j = 0; j < window.height; j++) {
        load_numbers(numbers, &window, j, scratch);
        const Real *coverage = load_coverage(&window, j, scratch);
        for (int64_t i = 0; i < window.width; i++) {
            const Real data = data_sample(numbers[i], coverage[i]);
            const Real lacking = lack_sample(numbers[i], coverage[i], window_channel(&window)->missing);
            const Real weight = (Real)stencil_at(stencil, STENCIL_WEIGHTS, i, j);
            const Real magnitude = (Real)stencil_at(stencil, STENCIL_MAGNITUDES, i, j);
            sum += data * weight;
            lack += lacking * weight;
            absolute_sum += data * magnitude;
            cover += (lacking < 1 ? coverage[i] : 0) * magnitude;
        }
    }
    return weighted_sum(sum, lack, absolute_sum, cover, (Real)(LEAST_COVER * stencil->magnitude), nothing);
}

LOOP void apply_weights(WeightedTerms terms, const Finishing *finishing, int64_t row, Scratch scratch)
{
    const Real nothing = window_channel(finishing->window)->role == ROLE_COLOUR ? (Real)NAN : 0;
    const Real empty = (Real)finishing->thresholds->empty_cover * terms.magnitude;
    const Real doubtful = (Real)finishing->thresholds->doubtful_cover * terms.magnitude;
#pragma omp simd
    for (int64_t i = 0; i < terms.count; i++) {
        const Real cover = terms.magnitude - terms.absolute_lack[i];
        const Real weighted =
            weighted_sum(terms.sum[i], terms.lack[i], terms.absolute_sum[i], cover, empty, nothing);
        terms.sum[i] = isnan(terms.sum[i]) ? terms.sum[i] : weighted;
    }
    for (int64_t i = 0; doubtful > empty && i < terms.count; i++) {
        const Real cover = terms.magnitude - terms.absolute_lack[i];
        if (cover >= empty && cover < doubtful && !isnan(terms.sum[i]))
            terms.sum[i] = sum_directly(finishing, row, i, nothing, scratch);
    }
}

LOOP void encode_srgb(Real *line, int64_t count, Real white)
{
    for (int64_t i = 0; i < count; i++)
        line[i] = light_to_srgb(line[i], white);
}

LOOP bool finish_line(const Finishing *finishing, int64_t row, void *const lines[TERM_COUNT], Scratch scratch,
                      Tally *tally)
{
    const Window *window = finishing->window;
    const Recipe recipe = finishing->recipe;
    const WeightedTerms terms = {
        .sum = lines[TERM_SUM],
        .lack = lines[TERM_LACK],
        .absolute_sum = lines[recipe.magnitudes ? TERM_ABSOLUTE_SUM : TERM_SUM],
        .absolute_lack = lines[recipe.magnitudes ? TERM_ABSOLUTE_LACK : TERM_LACK],
        .magnitude = (Real)window_stencil(window)->magnitude,
        .count = finishing->area.width,
    };
    if (finishing->keeps_holes)
        keep_holes(terms.sum, finishing, row, scratch);
    if (recipe.reach)
        propagate_holes(terms.sum, lines[TERM_REACH], terms.count);
    if (!meets_demands(terms, &finishing->thresholds->demands))
        return false;
    if (recipe.weights)
        apply_weights(terms, finishing, row, scratch);
    if (window_channel(window)->linear)
        encode_srgb(terms.sum, terms.count, (Real)sample_full_scale(window->convolution->source_type));
    store_line(finishing, row, terms.sum, tally);
    return true;
}
