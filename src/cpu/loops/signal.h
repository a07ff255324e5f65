/* What a window's lines hold, and the signals that are made from them. */
#pragma once

#include "cpu/loops/load.h"

#define SIGN_BIT ((RealBits)1 << (8 * sizeof(Real) - 1))

static Real real_of(RealBits bits)
{
    Real real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

/* Magnitudes sort like their bits, with holes above all others; integer minima vectorise. */
INLINE_LOOP Survey survey_numbers(const Real *numbers, int64_t count, bool with_holes)
{
    const RealBits *bits = (const RealBits *)numbers, infinity = *(const RealBits *)&(Real){INFINITY};
    RealBits largest = 0, least = infinity, under_least_nonzero = infinity - 1, any_bits = 0, holes = 0;
    for (int64_t i = 0; i < count; i++) {
        const RealBits magnitude = bits[i] & ~SIGN_BIT;
        const RealBits is_missing = with_holes ? (magnitude + (SIGN_BIT - infinity)) / SIGN_BIT : 0;
        const RealBits counted = bits[i] & (is_missing - 1);
        holes += is_missing;
        any_bits |= counted;
        largest = (counted & ~SIGN_BIT) > largest ? counted & ~SIGN_BIT : largest;
        least = magnitude < least ? magnitude : least;
        under_least_nonzero = magnitude - 1 < under_least_nonzero ? magnitude - 1 : under_least_nonzero;
    }
    return (Survey){.largest = real_of(largest),
                    .least = real_of(least),
                    .least_nonzero = real_of(under_least_nonzero + 1),
                    .has_negative = any_bits & SIGN_BIT,
                    .holes = (int64_t)holes};
}

LOOP void survey_coverage(const Window *window, int64_t row, Scratch scratch, LineSurvey *found)
{
    const Real *coverage = load_coverage(window, row, scratch);
    const int64_t count = window->width;
    RealSized uncovered = 0, covered = 0;
    for (int64_t i = 0; i < count; i++) {
        uncovered += coverage[i] < 1;
        covered += coverage[i] > 0;
    }
    found->survey.uncovered = uncovered;
    found->has_weight &= covered > 0;
}

LOOP void survey_line(const Window *window, int64_t row, Scratch scratch, LineSurvey *found)
{
    const Channel *channel = window_channel(window);
    const Stretch weighty = weighty_stretch(window, row);
    const int64_t count = weighty.end - weighty.start;
    const Real *numbers = numbers_of(window, row, scratch, scratch_line(scratch, SCRATCH_LINE));

    found->survey = survey_numbers(numbers + weighty.start, count, false);
    if (is_hole((Real)found->survey.largest))
        found->survey = survey_numbers(numbers + weighty.start, count, true);
    const bool holes_are_zeros = channel->missing == MISSING_ZERO && found->survey.holes > 0;
    if (holes_are_zeros)
        found->survey.least = 0;
    found->has_weight = holes_are_zeros || found->survey.holes < count;
    found->survey.uncovered = window->width - count;
    if (channel->role == ROLE_COVERED)
        survey_coverage(window, row, scratch, found);
}

LOOP void keep_layer(Real *line, const Real *samples, int64_t count, const Layer *layer)
{
    const Real low = (Real)layer->low, high = (Real)layer->high, scale = (Real)layer->scale;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        line[i] = fabs(samples[i]) > low && fabs(samples[i]) <= high ? samples[i] * scale : 0;
}

INLINE_LOOP void weigh(Real *line, const Real *numbers, const Real *coverage, int64_t count, SignalKind kind,
                       Missing missing)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        const Real weight = coverage ? coverage[i] : 1;
        line[i] =
            kind == SIGNAL_DATA ? data_sample(numbers[i], weight) : lack_sample(numbers[i], weight, missing);
    }
}

LOOP void signal_line(const Window *window, const Signal *signal, int64_t row, Scratch scratch, void *line)
{
    const int64_t count = window->width;
    const Missing missing = window_channel(window)->missing;
    const Real *samples = numbers_of(window, row, scratch, line);
    const Real *coverage =
        signal->has_uncovered && signal->kind != SIGNAL_HOLES ? load_coverage(window, row, scratch) : NULL;
    if (signal->kind != SIGNAL_DATA) {
        weigh(line, samples, coverage, count, SIGNAL_LACK, missing);
        return;
    }
    if (coverage || signal->has_holes || (samples != line && !signal->layer)) {
        weigh(line, samples, coverage, count, SIGNAL_DATA, missing);
        samples = line;
    }
    if (signal->layer)
        keep_layer(line, samples, count, signal->layer);
}
