/* What a window's lines hold, and the signals that are made from them. */
#pragma once

#include "cpu/loops/target.h"

#include "base/load.h"

/* Makes a run that was loaded rightward into one of the given step. */
LOOP void arrange_run(Real *run, int64_t count, int step)
{
    if (step == 0)
        fill_run(run, count, run[0]);
    for (int64_t i = 0; step < 0 && i < count / 2; i++) {
        const Real kept = run[i];
        run[i] = run[count - 1 - i];
        run[count - 1 - i] = kept;
    }
}

static bool lies_inside(const Window *window, const SourceRow *source)
{
    return source_samples(source, INPUT_IMAGE) && window->x >= 0 &&
           window->x + window->width <= source->convolution->source_width;
}

static bool stores_own_numbers(const Convolution *convolution, const Channel *channel)
{
    const Marking *marking = &convolution->source_marking;
    return convolution->source_type == real_sample_type(sizeof(Real)) &&
           channel_loads_plainly(convolution, channel) &&
           (!marking->has_nodata || (isnan(marking->nodata) && convolution->alpha_channel < 0));
}

/* Best done once a row has been read, as its loads would wait behind those of the next. */
INLINE_LOOP void prefetch_ahead(const Window *window, int64_t row, int64_t x, int64_t count)
{
    const SourceRow ahead = window_row(window, min64(row + PREFETCH_ROWS_AHEAD, window->height - 1));
    if (!source_samples(&ahead, INPUT_IMAGE))
        return;

#pragma GCC unroll 3
    for (Input input = 0; input < INPUTS; input++) {
        const Companion layout = input_samples(ahead.convolution, input);
        if (layout.planes > 0)
            prefetch(stored_at(&ahead, input, layout.type, layout.planes > 1 ? ahead.channel : 0, x),
                     count * sample_bytes(layout.type));
    }
}

/* Repeats the first and the last of the samples from `start` to `end`. */
INLINE_LOOP void extend_run(Real *line, int64_t start, int64_t end, int64_t width)
{
    fill_run(line, start, line[start]);
    fill_run(line + end, width - end, line[end - 1]);
}

/* The part that a replicated edge repeats the ends of. It is empty if another rule extends the window. */
static Window unreplicated_part(const Window *window)
{
    const Convolution *convolution = window->first.convolution;
    const int64_t start = max64(window->x, 0),
                  end = min64(window->x + window->width, convolution->source_width);
    const bool is_all =
        convolution->boundary[AXIS_X].rule == BOUNDARY_REPLICATE || end - start == window->width;
    return (Window){window->first, start, is_all ? max64(end - start, 0) : 0, window->height};
}

/* One line, extended along x. Its numbers are put in `room`, unless the band holds them as they are. */
LOOP Samples load_samples(const Window *window, int64_t row, Scratch scratch, Real *room, bool with_coverage)
{
    const SourceRow source = window_row(window, row);
    const Convolution *convolution = source.convolution;
    Samples line = {room, with_coverage ? scratch_line(scratch, SCRATCH_COVERAGE) : NULL,
                    scratch_line(scratch, SCRATCH_ALPHA), scratch_line(scratch, SCRATCH_SPARE)};
    if (!with_coverage && lies_inside(window, &source) &&
        stores_own_numbers(convolution, window_channel(window))) {
        prefetch_ahead(window, row, window->x, window->width);
        line.numbers =
            (Real *)stored_at(&source, INPUT_IMAGE, convolution->source_type, source.channel, window->x);
        return line;
    }
    /* Plain samples and the usual edge take one step, which is much of the time for a short line. */
    const Window inner = unreplicated_part(window);
    if (!with_coverage && inner.width > 0 && source_samples(&source, INPUT_IMAGE) &&
        convolution->alpha_channel < 0 && channel_loads_plainly(convolution, window_channel(window))) {
        const SampleType type = convolution->source_type;
        const int64_t start = inner.x - window->x;
        decode(room + start, stored_at(&source, INPUT_IMAGE, type, source.channel, inner.x), type,
               inner.width, &convolution->source_marking, 1, 0);
        prefetch_ahead(window, row, inner.x, inner.width);
        extend_run(room, start, start + inner.width, window->width);
        return line;
    }
    for (int64_t done = 0, count; done < window->width; done += count) {
        const int64_t position = window->x + done, size = convolution->source_width;
        const BoundaryRun run = boundary_run(convolution->boundary[AXIS_X].rule, position, size);
        count = min64(run.length, window->width - done);
        const int64_t x =
            run.step == 0 ? clamp64(position, 0, size - 1) : run.index - (run.step < 0) * (count - 1);
        const Samples part = {room + done, with_coverage ? line.coverage + done : NULL, line.alpha + done,
                              line.spare};
        if (run.step != 0)
            prefetch_ahead(window, row, x, count);
        load_run(part, &source, x, run.index == OUTSIDE, run.step == 0 ? 1 : count);
        arrange_run(part.numbers, count, run.step);
        if (with_coverage)
            arrange_run(part.coverage, count, run.step);
        if (window_channel(window)->premultiplied)
            arrange_run(part.alpha, count, run.step);
    }
    return line;
}

static Real real_of(RealBits bits)
{
    Real real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

/* Magnitudes sort like their bits, with holes above all others; integer minima vectorise. A `copy` costs
 * nothing while the numbers come from memory. */
INLINE_LOOP Survey survey_and_copy(const Real *numbers, int64_t count, bool with_holes,
                                   RealBits *restrict copy)
{
    const RealBits *bits = (const RealBits *)numbers, infinity = *(const RealBits *)&(Real){INFINITY};
    RealBits largest = 0, least = infinity, under_least_nonzero = infinity - 1, any_bits = 0, holes = 0;
    for (int64_t i = 0; i < count; i++) {
        const RealBits magnitude = bits[i] & ~SIGN_BIT;
        const RealBits is_missing = with_holes ? (magnitude + (SIGN_BIT - infinity)) / SIGN_BIT : 0;
        const RealBits counted = bits[i] & (is_missing - 1);
        if (copy)
            copy[i] = bits[i];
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

INLINE_LOOP Survey survey_numbers(const Real *numbers, int64_t count, bool with_holes)
{
    return survey_and_copy(numbers, count, with_holes, NULL);
}

/* The numbers of samples without weight do not count. */
LOOP Survey survey_with_coverage(Samples line, int64_t count)
{
    RealSized holes = 0, uncovered = 0;
    for (int64_t i = 0; i < count; i++) {
        holes += is_hole(line.numbers[i]);
        uncovered += line.coverage[i] < 1;
        line.numbers[i] = line.coverage[i] > 0 ? line.numbers[i] : (Real)NAN;
    }
    Survey survey = survey_numbers(line.numbers, count, true);
    survey.holes = holes;
    survey.uncovered = uncovered;
    return survey;
}

LOOP uint64_t occupied_parts(const Real *numbers, int64_t count)
{
    const int64_t each = divide_up(count, 64);
    uint64_t parts = 0;
    for (int64_t part = 0; part * each < count; part++) {
        RealSized any = 0;
        for (int64_t i = part * each; i < min64((part + 1) * each, count); i++)
            any |= !is_hole(numbers[i]);
        parts |= (uint64_t)any << part;
    }
    return parts;
}

LOOP bool survey_line(Survey *survey, const Window *window, int64_t row, Scratch scratch, void *room)
{
    const Channel *channel = window_channel(window);
    const SourceRow source = window_row(window, row);
    const bool with_coverage =
        channel_may_be_uncovered(source.convolution, channel, !lies_inside(window, &source));
    /* Copies add nothing to the range, so only holes make it necessary to extend a line. */
    const Window inner = unreplicated_part(window);
    if (!with_coverage && inner.width > 0 && source_samples(&source, INPUT_IMAGE) &&
        stores_own_numbers(source.convolution, channel)) {
        const void *stored =
            stored_at(&source, INPUT_IMAGE, source.convolution->source_type, source.channel, inner.x);
        *survey = survey_and_copy(stored, inner.width, false, room);
        prefetch_ahead(window, row, inner.x, inner.width);
        survey->occupied = UINT64_MAX;
        if (!is_hole((Real)survey->largest))
            return inner.width == window->width;
    }
    const Samples line = load_samples(window, row, scratch, room, with_coverage);
    *survey = with_coverage ? survey_with_coverage(line, window->width)
                            : survey_numbers(line.numbers, window->width, false);
    if (is_hole((Real)survey->largest))
        *survey = survey_numbers(line.numbers, window->width, true);
    if (holes_are_zeros(channel) && survey->holes > 0)
        survey->least = 0;
    const bool fills_holes = channel->missing == MISSING_INTERPOLATE || channel->missing == MISSING_FILL;
    if (survey_has_weight(survey))
        survey->occupied =
            fills_holes && survey->holes > 0 ? occupied_parts(line.numbers, window->width) : UINT64_MAX;
    if (channel_takes(channel, &source.convolution->weight)) {
        const Survey weights = survey_numbers(line.coverage, window->width, false);
        survey->heaviest = weights.largest;
        survey->lightest = weights.least_nonzero;
        survey->uncovered = window->width;
    }
    return !with_coverage && survey->holes == 0;
}

LOOP void keep_layer(Real *line, const Real *samples, int64_t count, const Layer *layer)
{
    const Real low = (Real)layer->low, high = (Real)layer->high, scale = (Real)layer->scale;
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        line[i] = fabs(samples[i]) > low && fabs(samples[i]) <= high ? samples[i] * scale : 0;
}

INLINE_LOOP void weigh(Real *line, Samples samples, int64_t count, SignalKind kind, bool counts_holes,
                       bool is_variance, Real level)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        line[i] = signal_sample(kind, samples.numbers[i] - level, samples.coverage ? samples.coverage[i] : 1,
                                kind == SIGNAL_ALPHA ? samples.alpha[i] : 1, counts_holes, is_variance);
}

LOOP void make_signal(Real *line, Samples samples, int64_t count, SignalKind kind, const Channel *channel,
                      Real level)
{
    if (kind == SIGNAL_DATA)
        weigh(line, samples, count, SIGNAL_DATA, false, channel_is_variance(channel), level);
    else if (kind == SIGNAL_WEIGHT)
        weigh(line, samples, count, SIGNAL_WEIGHT, holes_are_zeros(channel), false, 0);
    else if (kind == SIGNAL_ALPHA)
        weigh(line, samples, count, SIGNAL_ALPHA, holes_are_zeros(channel), false, 0);
    else
        weigh(line, samples, count, SIGNAL_HOLES, false, false, 0);
}

LOOP void load_line(const Window *window, int64_t row, Scratch scratch, void *numbers, void *weights)
{
    make_signal(weights, load_samples(window, row, scratch, numbers, true), window->width, SIGNAL_WEIGHT,
                window_channel(window), 0);
}

LOOP const void *signal_line(const Window *window, const Signal *signal, int64_t row, Scratch scratch,
                             void *line)
{
    const Samples samples = load_samples(window, row, scratch, line, signal->has_uncovered);
    const bool is_ready = signal->kind == SIGNAL_DATA && !signal->has_uncovered && !signal->has_holes;
    if (!is_ready)
        make_signal(line, samples, window->width, signal->kind, window_channel(window), (Real)signal->level);
    if (signal->layer)
        keep_layer(line, is_ready ? samples.numbers : line, window->width, signal->layer);
    return is_ready && !signal->layer ? samples.numbers : line;
}
