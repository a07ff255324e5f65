#include "plan/passes.h"

#include "plan/samples.h"

/* Floats are taken to be of order 1. */
static Survey survey_of_type(const Convolution *convolution, const Channel *channel)
{
    const SampleType type = convolution->source_type;
    const double stored = sample_is_float(type) ? 1 : fmax(sample_highest(type), -sample_lowest(type));
    Survey survey = {.largest = stored * fabs(channel->scale) + fabs(channel->offset),
                     .least_nonzero = 1,
                     .has_negative = true};
    for (int axis = AXIS_X; axis < AXES; axis++)
        survey.largest = fmax(survey.largest, fabs(convolution->boundary[axis].value));
    return survey;
}

bool survey_from_type(const Convolution *convolution, const Channel *channel, Survey *survey)
{
    *survey = survey_of_type(convolution, channel);
    const bool outgrows =
        channel_is_variance(channel) || (channel->decodes && survey->largest > convolution->white);
    return !convolution_may_have_holes(convolution) &&
           !channel_may_be_uncovered(convolution, channel, true) && channel->role == ROLE_COLOUR && !outgrows;
}

/* An estimate for planning. The engines work out their bound from the actual taps. */
double tap_round_off(int64_t taps)
{
    return (double)min64(taps, TAPS_PER_SUBTOTAL) / 2 + (double)taps / (2 * TAPS_PER_SUBTOTAL) + 1;
}

static RoundOff likely_round_off(const Stencil *stencil, Method method)
{
    if (method == METHOD_FFT)
        return fft_round_off(stencil);
    const double units = method == METHOD_DIRECT
                             ? tap_round_off(stencil->nonzero)
                             : tap_round_off(stencil->width) + tap_round_off(stencil->height);
    return (RoundOff){units + 1, true};
}

ExpectedPasses expected_passes(const Convolution *convolution, Method method)
{
    ExpectedPasses expected = {.most_forms = 1};
    const bool holes = convolution_may_have_holes(convolution);
    for (int c = 0; c < convolution->channel_count; c++) {
        const Channel *channel = &convolution->channels[c];
        const Stencil *stencil = &convolution->stencils[channel->stencil];
        if (role_is_copied(channel->role))
            continue;
        Survey survey;
        const bool known = survey_from_type(convolution, channel, &survey);
        RoundOff round_off = likely_round_off(stencil, method);
        expected.likely_double |=
            !limits_in_single(convolution, channel, stencil, &survey, round_off).is_possible;
        round_off.units *= ROUGH_LENGTH_PENALTY; /* the most that any back end can have */
        const Limits worst = limits_in_single(convolution, channel, stencil, &survey, round_off);
        expected.maybe_double |= !known || !worst.is_possible || worst.least_sum > 0 || method != METHOD_FFT;

        survey.holes = holes;
        survey.uncovered = channel_may_be_uncovered(convolution, channel, true);
        int terms = expected.maybe_double, forms = 1 << STENCIL_WEIGHTS;
        for (Term term = TERM_SUM + 1; term < TERM_COUNT; term++)
            if (needs_term(term, channel, stencil, &survey)) {
                terms++;
                forms |= 1 << term_form(term, channel, stencil);
            }
        expected.most_terms = (int)max64(expected.most_terms, terms);
        expected.most_forms = (int)max64(expected.most_forms, __builtin_popcount(forms));
    }
    expected.maybe_double &= convolution->precision != PRECISION_SINGLE;
    return expected;
}

bool factors_are_accurate(const Convolution *convolution)
{
    for (int c = 0; c < convolution->channel_count; c++) {
        const Channel *channel = &convolution->channels[c];
        const Stencil *stencil = &convolution->stencils[channel->stencil];
        if (role_is_copied(channel->role))
            continue;
        const Survey survey = survey_of_type(convolution, channel);
        const double error = stencil->misfit * stencil->magnitude * survey.largest *
                             error_gain(convolution, channel, stencil, &survey);
        const bool bounded_integers = !sample_is_float(convolution->source_type) &&
                                      !sample_is_float(convolution->result_type) && !stencil->is_squared &&
                                      channel->combine != COMBINE_DIVIDE && error < INTEGER_TOLERANCE / 4;
        const bool tolerable = convolution->result_type == SAMPLE_F32 || bounded_integers ||
                               convolution->precision == PRECISION_SINGLE;
        if (!stencil->across[STENCIL_WEIGHTS] || (stencil->misfit > EXACT_ENOUGH && !tolerable))
            return false;
    }
    return true;
}

bool stencils_are_factored(const Convolution *convolution)
{
    const Stencil *stencils = convolution->stencils;
    for (int n = 0; n < convolution->stencil_count && stencils->width > 1 && stencils->height > 1; n++)
        if (stencils[n].across[STENCIL_WEIGHTS] ? stencils[n].misfit > EXACT_ENOUGH
                                                : !stencil_has_two_products(&stencils[n]))
            return false;
    return true;
}

bool stencils_have_two_products(const Convolution *convolution)
{
    for (int n = 0; n < convolution->stencil_count; n++)
        if (stencil_has_two_products(&convolution->stencils[n]))
            return true;
    return false;
}
