/* From stored samples to numbers and their weights, on the CPU and the GPU alike. Each step is a loop over a
 * run of samples, which the CPU's compiler vectorises; a GPU thread passes a run of one.
 * Include sample_rules.h and define the type Real first. */
#pragma once

typedef struct {
    Real *numbers;  /* NaN or infinite where missing */
    Real *coverage; /* the weight from alpha, the edge and a weight image; NULL if it is not wanted */
    Real *alpha;    /* from 0 to 1; sure to be set only for premultiplied colour */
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
            numbers[i] = marked && IS_NODATA(samples[i], mark, name) ? (Real)NAN : number; \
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

/* Alpha is never missing. Only under the origin may it leave its range, for finish.h to see that. */
LOOP void load_alpha(Real *alpha, const SourceRow *row, int64_t x, int64_t count)
{
    const Convolution *convolution = row->convolution;
    const SampleType type = convolution->source_type;
    const Real opaque = (Real)convolution->source_opaque;
    convert_plainly(alpha, stored_at(row, INPUT_IMAGE, type, convolution->alpha_channel, x), type, count);
    if (!row->is_origin)
        for (int64_t i = 0; i < count; i++)
            alpha[i] = saturated(alpha[i], (Real)0, opaque);
}

/* What a file's mask plane hides is missing. */
LOOP void hide_masked(Real *numbers, Real *mask, const void *stored, SampleType type, int64_t count)
{
    convert_plainly(mask, stored, type, count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = mask[i] == 0 ? (Real)NAN : numbers[i];
}

LOOP void load_companion(Real *to, const SourceRow *row, Input input, const Marking *marking, int64_t x,
                         int64_t count)
{
    const Companion *companion = input == INPUT_WEIGHT ? &row->convolution->weight : &row->convolution->mask;
    decode(to, stored_at(row, input, companion->type, companion->planes > 1 ? row->channel : 0, x),
           companion->type, count, marking, companion->scale, companion->offset);
}

LOOP void load_colour(Samples to, const SourceRow *row, int64_t x, int64_t count)
{
    const Convolution *convolution = row->convolution;
    const Channel *channel = &convolution->channels[row->channel];
    const Marking *marking = &convolution->source_marking, unmarked = {false, 0, false};
    const SampleType type = convolution->source_type;
    decode(to.numbers, stored_at(row, INPUT_IMAGE, type, row->channel, x), type, count, marking,
           channel->scale, channel->offset);

    /* Nodata under an alpha of 0 is only transparent. */
    const bool excuses_nodata =
        marking->has_nodata && convolution->alpha_channel >= 0 && channel->role != ROLE_COPIED;
    if (excuses_nodata || channel->premultiplied || (channel->role == ROLE_COVERED && to.coverage)) {
        const Real opaque = (Real)convolution->source_opaque;
        convert_plainly(to.alpha, stored_at(row, INPUT_IMAGE, type, convolution->alpha_channel, x), type,
                        count);
        for (int64_t i = 0; i < count; i++)
            to.alpha[i] = to.alpha[i] >= opaque ? 1 : to.alpha[i] > 0 ? to.alpha[i] * (1 / opaque) : 0;
    }
    if (excuses_nodata)
        for (int64_t i = 0; i < count; i++)
            to.numbers[i] = ((to.alpha[i] == 0) & is_hole(to.numbers[i])) ? 0 : to.numbers[i];
    if (marking->has_mask)
        hide_masked(to.numbers, to.spare, stored_at(row, INPUT_IMAGE, type, convolution->channel_count, x),
                    type, count);
    if (channel_takes(channel, &convolution->mask)) {
        load_companion(to.spare, row, INPUT_MASK, &unmarked, x, count);
        for (int64_t i = 0; i < count; i++)
            to.numbers[i] = to.spare[i] != 0 ? (Real)NAN : to.numbers[i];
    }
}

/* Under the origin, there is no sample beyond a renormalised edge. */
LOOP void load_edge(Samples to, const SourceRow *row, const Boundary *edge, int64_t count)
{
    const ChannelRole role = row->convolution->channels[row->channel].role;
    const bool is_opaque = edge->rule == BOUNDARY_CONSTANT;
    const bool is_missing = row->is_origin && edge->rule == BOUNDARY_RENORMALIZE && role <= ROLE_COVERED;
    fill_run(to.numbers, count,
             (Real)(is_missing                         ? NAN
                    : role_is_alpha(role) && is_opaque ? row->convolution->source_opaque
                                                       : edge->value));
    fill_run(to.alpha, count, is_opaque);
}

/* A sample whose weight is not above 0 is missing, and a missing sample has no weight. */
LOOP void apply_weights(Samples to, const SourceRow *row, int64_t x, int64_t count, bool is_edge)
{
    const Companion *weight = &row->convolution->weight;
    const Real scale = (Real)row->weight_scale, if_weightless = is_edge ? 0 : (Real)NAN;
    const Real most =
        row->weight_scale == 1 ? (Real)INFINITY : 1; /* the bounds allow no round-off beyond 1 */
    load_companion(to.spare, row, INPUT_WEIGHT, &weight->marking, x, count);
    if (weight->marking.has_mask) { /* a plane of 0 and 1 */
        const void *shown = stored_at(row, INPUT_WEIGHT, weight->type, weight->planes, x);
        for (int64_t i = 0; i < count; i++)
            to.spare[i] *= (Real)sample_get(shown, weight->type, i);
    }
    for (int64_t i = 0; i < count; i++) {
        const bool counts = (to.spare[i] > 0) & (to.spare[i] < (Real)INFINITY) & !is_hole(to.numbers[i]);
        to.numbers[i] += counts ? 0 : if_weightless; /* a sum, as gcc makes a slow masked store of a choice */
        to.spare[i] = counts ? to.spare[i] * scale : 0;
    }
    if (to.coverage)
        for (int64_t i = 0; i < count; i++)
            to.coverage[i] = saturated(to.coverage[i] * to.spare[i], (Real)0, most);
}

LOOP void apply_curve(Samples to, const Channel *channel, Real white, int64_t count)
{
    if (channel->quantity == QUANTITY_SIGMA)
        for (int64_t i = 0; i < count; i++)
            to.numbers[i] *= to.numbers[i];
    else if (channel->decodes && channel->premultiplied)
        for (int64_t i = 0; i < count; i++) {
            const Real divisor = alpha_divisor(to.numbers[i], to.alpha[i], white);
            to.numbers[i] = srgb_to_light(to.numbers[i] / divisor, white) * divisor;
        }
    else if (channel->decodes)
        for (int64_t i = 0; i < count; i++)
            to.numbers[i] = srgb_to_light(to.numbers[i], white);
}

/* `count` samples from column `x` rightward, or, if `is_outside`, what the rule for x puts beyond that
 * column. */
LOOP void load_run(Samples to, const SourceRow *row, int64_t x, bool is_outside, int64_t count)
{
    const Convolution *convolution = row->convolution;
    const Channel *channel = &convolution->channels[row->channel];
    const Boundary *edge = !source_samples(row, INPUT_IMAGE) ? edge_of_row(row)
                           : is_outside                      ? &convolution->boundary[AXIS_X]
                                                             : NULL;
    const bool is_weightless = edge && edge_is_weightless(edge, channel->role),
               is_binary = channel->alpha_is_binary;
    if (edge)
        load_edge(to, row, edge, count);
    else if (role_is_alpha(channel->role))
        load_alpha(to.numbers, row, x, count);
    else
        load_colour(to, row, x, count);

    if (to.coverage && channel->role == ROLE_COVERED)
        for (int64_t i = 0; i < count; i++)
            to.coverage[i] = to.alpha[i] > 0 && is_binary ? 1 : to.alpha[i];
    else if (to.coverage)
        fill_run(to.coverage, count, !is_weightless);
    if (channel_takes(channel, &convolution->weight) && !is_weightless)
        apply_weights(to, row, x, count, edge);
    apply_curve(to, channel, (Real)convolution->white, count);
}
