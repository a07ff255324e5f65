/* From stored samples to a window's lines of numbers and of coverage. */
#pragma once

#include "cpu/loops/target.h"

/* Nodata is matched before the scale is applied, and the scale in double: it may cancel against the offset.
 */
#define CONVERT(name, Stored, lowest, highest) \
    case name: { \
        const Stored *restrict samples = stored; \
        const Stored mark = marked ? (Stored)nodata : 0; \
        for (int64_t i = 0; i < count; i++) { \
            const Real number = scaled ? (Real)((double)samples[i] * scale + offset) : (Real)samples[i]; \
            numbers[i] = marked && samples[i] == mark ? (Real)NAN : number; \
        } \
        break; \
    }

INLINE_LOOP void convert(Real *restrict numbers, const void *stored, SampleType type, int64_t count,
                         bool marked, double nodata, bool scaled, double scale, double offset)
{
    switch (type) {
        SAMPLE_TYPES(CONVERT)
    default:
        break;
    }
}

LOOP void convert_plainly(Real *numbers, const void *stored, SampleType type, int64_t count)
{
    convert(numbers, stored, type, count, false, 0, false, 1, 0);
}

static const uint8_t *stored_at(const Window *window, int64_t row, int plane, int64_t x)
{
    const Band *band = window->band;
    return window->rows[row] + (plane * band->inputs[INPUT_IMAGE].span + x - band->inputs[INPUT_IMAGE].x) *
                                   sample_bytes(window->convolution->source_type);
}

INLINE_LOOP void prefetch_ahead(const Window *window, int64_t row, int64_t x, int64_t count)
{
    row += PREFETCH_ROWS_AHEAD;
    if (row < window->height && window->rows[row])
        prefetch(stored_at(window, row, window->channel, x),
                 count * sample_bytes(window->convolution->source_type));
}

LOOP void load_colour(Real *numbers, const Window *window, const void *stored, int64_t count)
{
    const Channel *channel = window_channel(window);
    const SampleType type = window->convolution->source_type;
    const Marking *marking = &window->convolution->source_marking;
    if (channel->scale != 1 || channel->offset != 0)
        convert(numbers, stored, type, count, marking->has_nodata, marking->nodata, true, channel->scale,
                channel->offset);
    else if (marking->has_nodata)
        convert(numbers, stored, type, count, true, marking->nodata, false, 1, 0);
    else
        convert_plainly(numbers, stored, type, count);
}

LOOP void hide_masked(Real *restrict numbers, const Window *window, int64_t row, int64_t x, int64_t count,
                      Real *restrict mask)
{
    const Convolution *convolution = window->convolution;
    convert_plainly(mask, stored_at(window, row, convolution->channel_count, x), convolution->source_type,
                    count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = mask[i] == 0 ? (Real)NAN : numbers[i];
}

/* `count` samples of a source row, from column `x` rightward. */
LOOP void load_run(Real *numbers, const Window *window, int64_t row, int64_t x, int64_t count,
                   Scratch scratch)
{
    const Convolution *convolution = window->convolution;
    const uint8_t *stored = stored_at(window, row, window->channel, x);
    prefetch_ahead(window, row, x, count);
    if (role_is_alpha(window_channel(window)->role)) {
        const Real opaque = (Real)convolution->source_opaque;
        convert_plainly(numbers, stored, convolution->source_type, count);
        for (int64_t i = 0; i < count; i++)
            numbers[i] = alpha_in_range(numbers[i], opaque);
        return;
    }
    load_colour(numbers, window, stored, count);
    if (convolution->source_marking.has_mask)
        hide_masked(numbers, window, row, x, count, scratch_line(scratch, SCRATCH_MASK));
}

LOOP void reverse(Real *line, int64_t count)
{
    for (int64_t i = 0; i < count / 2; i++) {
        const Real kept = line[i];
        line[i] = line[count - 1 - i];
        line[count - 1 - i] = kept;
    }
}

LOOP void load_extended(Real *numbers, const Window *window, int64_t row, Scratch scratch)
{
    const Convolution *convolution = window->convolution;
    const Boundary *edge = &convolution->boundary[window->rows[row] ? AXIS_X : AXIS_Y];
    for (int64_t done = 0; done < window->width;) {
        const BoundaryRun run = window->rows[row]
                                    ? boundary_run(edge->rule, window->x + done, convolution->source_width)
                                    : (BoundaryRun){OUTSIDE, window->width, 0};
        const int64_t count = min64(run.length, window->width - done);
        if (run.index == OUTSIDE) {
            fill(numbers + done, count,
                 edge_value(edge, window_channel(window)->role, convolution->source_opaque));
        } else if (run.step == 0) {
            load_run(numbers + done, window, row, run.index, 1, scratch);
            fill(numbers + done, count, numbers[done]);
        } else {
            load_run(numbers + done, window, row, run.step > 0 ? run.index : run.index - count + 1, count,
                     scratch);
            if (run.step < 0)
                reverse(numbers + done, count);
        }
        done += count;
    }
}

/* Missing samples come out as holes. */
LOOP void load_numbers(Real *numbers, const Window *window, int64_t row, Scratch scratch)
{
    load_extended(numbers, window, row, scratch);
    if (!window_channel(window)->linear)
        return;
    const Real white = (Real)sample_full_scale(window->convolution->source_type);
    const int64_t count = window->width;
    for (int64_t i = 0; i < count; i++)
        numbers[i] = srgb_to_light(numbers[i], white);
}

/* Like load_numbers, but samples that are their own numbers are not copied. */
LOOP const Real *numbers_of(const Window *window, int64_t row, Scratch scratch, Real *spare)
{
    const Convolution *convolution = window->convolution;
    const Channel *channel = window_channel(window);
    const Marking *marking = &convolution->source_marking;
    const bool are_numbers =
        convolution->source_type == (sizeof(Real) == sizeof(float) ? SAMPLE_F32 : SAMPLE_F64) &&
        channel->scale == 1 && channel->offset == 0 && !role_is_alpha(channel->role) && !marking->has_mask &&
        (!marking->has_nodata || isnan(marking->nodata));
    if (are_numbers && window->rows[row] && window->x >= 0 &&
        window->x + window->width <= convolution->source_width) {
        prefetch_ahead(window, row, window->x, window->width);
        return (const Real *)stored_at(window, row, window->channel, window->x);
    }
    load_numbers(spare, window, row, scratch);
    return spare;
}

typedef struct {
    int64_t start, end;
} Stretch;

/* The part of a window's lines that is not beyond the left or the right edge. */
static Stretch within_image(const Window *window)
{
    return (Stretch){clamp64(-window->x, 0, window->width),
                     clamp64(window->convolution->source_width - window->x, 0, window->width)};
}

/* The part of a line to which no edge gives the weight 0. */
static Stretch weighty_stretch(const Window *window, int64_t row)
{
    const Boundary *edge = &window->convolution->boundary[window->rows[row] ? AXIS_X : AXIS_Y];
    if (!edge_is_weightless(edge, window_channel(window)->role))
        return (Stretch){0, window->width};
    return window->rows[row] ? within_image(window) : (Stretch){0, 0};
}

/* Each sample's weight from alpha and the edge. */
LOOP const Real *load_coverage(const Window *window, int64_t row, Scratch scratch)
{
    Real *coverage = scratch_line(scratch, SCRATCH_COVERAGE);
    const Stretch weighty = weighty_stretch(window, row);
    if (window_channel(window)->role == ROLE_COVERED) {
        Window alpha = *window;
        alpha.channel = window->convolution->alpha_channel;
        load_extended(coverage, &alpha, row, scratch);
        const Real opaque = (Real)window->convolution->source_opaque;
        const bool all_or_nothing = window_stencil(window)->has_negative;
        for (int64_t i = weighty.start; i < weighty.end; i++)
            coverage[i] = alpha_weight(coverage[i], opaque, all_or_nothing);
    } else {
        fill(coverage + weighty.start, weighty.end - weighty.start, 1);
    }
    fill(coverage, weighty.start, 0);
    fill(coverage + weighty.end, window->width - weighty.end, 0);
    return coverage;
}
