/* From stored samples to numbers and their weights, on the CPU and the GPU alike. Each step is a loop over a
 * run of samples, which the CPU's compiler vectorises; a GPU thread passes a run of one.
 * Include sample_rules.h and define the type Real first. */
#pragma once

typedef struct {
    Real *numbers;  /* NaN or infinite where missing */
    Real *coverage; /* the weight from alpha and the edge; NULL if it is not wanted */
    Real *spare;
} Samples;

INLINE_LOOP void fill_run(Real *run, int64_t count, Real value)
{
    for (int64_t i = 0; i < count; i++)
        run[i] = value;
}

/* Nodata is matched before the scale is applied, and the scale in double: it may cancel against the offset.
 */
#define CONVERT(name, Stored, lowest, highest) \
    case name: { \
        const Stored *__restrict__ samples = (const Stored *)stored; \
        const Stored mark = marked ? (Stored)nodata : 0; \
        for (int64_t i = 0; i < count; i++) { \
            const Real number = scaled ? (Real)((double)samples[i] * scale + offset) : (Real)samples[i]; \
            numbers[i] = marked && samples[i] == mark ? (Real)NAN : number; \
        } \
        break; \
    }

INLINE_LOOP void convert(Real *__restrict__ numbers, const void *stored, SampleType type, int64_t count,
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

LOOP void decode(Real *numbers, const void *stored, SampleType type, int64_t count, const Marking *marking,
                 double scale, double offset)
{
    if (scale != 1 || offset != 0)
        convert(numbers, stored, type, count, marking->has_nodata, marking->nodata, true, scale, offset);
    else if (marking->has_nodata)
        convert(numbers, stored, type, count, true, marking->nodata, false, 1, 0);
    else
        convert_plainly(numbers, stored, type, count);
}

INLINE_LOOP const uint8_t *stored_at(const SourceRow *row, Input input, SampleType type, int plane, int64_t x)
{
    const InputRows *rows = &row->band->inputs[input];
    return source_samples(row, input) + (plane * rows->span + x - rows->x) * sample_bytes(type);
}

/* Alpha is never missing, and never beyond its range. */
LOOP void load_alpha(Real *alpha, const SourceRow *row, int64_t x, int64_t count)
{
    const Convolution *convolution = row->convolution;
    const SampleType type = convolution->source_type;
    const Real opaque = (Real)convolution->source_opaque;
    convert_plainly(alpha, stored_at(row, INPUT_IMAGE, type, convolution->alpha_channel, x), type, count);
    for (int64_t i = 0; i < count; i++)
        alpha[i] = saturated(alpha[i], (Real)0, opaque);
}

LOOP void load_colour(Samples to, const SourceRow *row, int64_t x, int64_t count)
{
    const Convolution *convolution = row->convolution;
    const Channel *channel = &convolution->channels[row->channel];
    const SampleType type = convolution->source_type;
    decode(to.numbers, stored_at(row, INPUT_IMAGE, type, row->channel, x), type, count,
           &convolution->source_marking, channel->scale, channel->offset);
    if (!convolution->source_marking.has_mask)
        return;
    convert_plainly(to.spare, stored_at(row, INPUT_IMAGE, type, convolution->channel_count, x), type, count);
    for (int64_t i = 0; i < count; i++)
        to.numbers[i] = to.spare[i] == 0 ? (Real)NAN : to.numbers[i];
}

LOOP void cover_by_alpha(Real *coverage, const SourceRow *row, int64_t x, int64_t count)
{
    const Real opaque = (Real)row->convolution->source_opaque;
    const bool is_binary = row->convolution->channels[row->channel].alpha_is_binary;
    load_alpha(coverage, row, x, count);
    for (int64_t i = 0; i < count; i++)
        coverage[i] =
            coverage[i] > 0 && (is_binary || coverage[i] >= opaque) ? 1 : coverage[i] * (1 / opaque);
}

/* `count` samples from column `x` rightward, or, if `is_outside`, what the rule for x puts beyond it. */
LOOP void load_run(Samples to, const SourceRow *row, int64_t x, bool is_outside, int64_t count)
{
    const Convolution *convolution = row->convolution;
    const Channel *channel = &convolution->channels[row->channel];
    const Boundary *edge = !source_samples(row, INPUT_IMAGE) ? &convolution->boundary[AXIS_Y]
                           : is_outside                      ? &convolution->boundary[AXIS_X]
                                                             : NULL;
    const bool is_alpha = role_is_alpha(channel->role);
    if (edge)
        fill_run(
            to.numbers, count,
            (Real)(is_alpha && edge->rule == BOUNDARY_CONSTANT ? convolution->source_opaque : edge->value));
    else if (is_alpha)
        load_alpha(to.numbers, row, x, count);
    else
        load_colour(to, row, x, count);

    if (to.coverage && !edge && channel->role == ROLE_COVERED)
        cover_by_alpha(to.coverage, row, x, count);
    else if (to.coverage)
        fill_run(to.coverage, count, edge && edge_is_weightless(edge, channel->role) ? 0 : 1);

    const Real white = (Real)sample_full_scale(convolution->source_type);
    if (channel->linear)
        for (int64_t i = 0; i < count; i++)
            to.numbers[i] = srgb_to_light(to.numbers[i], white);
}
