#include "job/output_page.h"

#include "io/half.h"
#include "plan/samples.h"

#include <math.h>
#include <strings.h>

/* Rounds a float's `value` to the type. */
static bool type_holds(SampleType type, double *value)
{
    if (type == SAMPLE_F16)
        return isnan(*value) || half_holds(*value);
    return (sample_is_float(type) || *value == rint(*value)) && round_to_type(value, type);
}

/* PNM holds floats only as PFM, which is wrong for an output named .pgm or .ppm. */
static bool output_holds_floats(FormatId format, const char *path)
{
    return format == FORMAT_PNM ? strcasecmp(path_suffix(path), "pfm") == 0
                                : format_holds_type(format, SAMPLE_F32);
}

static bool centres_on_zero(const OutputRules *rules)
{
    return rules->sums_to_zero || rules->settings->samples.combine == COMBINE_SUBTRACT;
}

static bool is_signed_or_fractional(const Raster *source, const OutputRules *rules)
{
    const SampleSettings *samples = &rules->settings->samples;
    return rules->sums_to_zero || samples->combine != COMBINE_NONE ||
           source_quantity(source, samples) != QUANTITY_DATA ||
           rules->settings->deconvolution.method != DECONVOLVE_NONE;
}

static SampleType result_type(const Raster *source, const OutputRules *rules)
{
    const SampleSettings *samples = &rules->settings->samples;
    if (source->holds_labels && rules->format == FORMAT_EXR) /* which gives each channel a type of its own */
        return source->type;
    if (samples->has_type)
        return samples->type;
    const bool needs_floats =
        source->scales || rules->input_format == FORMAT_FITS ||
        (is_signed_or_fractional(source, rules) && output_holds_floats(rules->format, rules->path) &&
         !samples->absolute && !samples->has_bias);
    if (!needs_floats || sample_is_float(source->type))
        return source->type;
    return sample_bytes(source->type) <= 2 ? SAMPLE_F32 : SAMPLE_F64;
}

/* Where the format cannot record a scale, floats take the numbers, but integers have room only for counts. */
static bool keeps_scale(const Raster *source, SampleType type, const OutputRules *rules)
{
    const SampleSettings *samples = &rules->settings->samples;
    return samples->has_type && type == source->type && !samples->rescale &&
           (rules->records_meaning || !sample_is_float(type));
}

/* NaN, or a signed type's least value. An unsigned type has none to spare, but a mask page serves. */
static Marking marking_other_than_zero(SampleType type, bool has_mask, FormatId format)
{
    if (sample_is_unsigned(type))
        return (Marking){.has_mask = format_has(format, HOLDS_MASK)};
    return (Marking){true, sample_is_float(type) ? NAN : sample_lowest(type), has_mask};
}

static Marking inherited_marking(const InputPage *input, SampleType type, const OutputRules *rules)
{
    const SampleSettings *samples = &rules->settings->samples;
    Marking marking = source_marking(&input->raster, samples);
    marking.has_mask &= format_has(rules->format, HOLDS_MASK);
    if (marking.has_nodata && marking.nodata == 0 && centres_on_zero(rules) && samples->bias == 0)
        marking = marking_other_than_zero(type, marking.has_mask, rules->format);
    const bool may_add_holes = rules->has_companions || samples->combine == COMBINE_DIVIDE;
    const bool can_record = rules->records_meaning || samples->nodata_source == NODATA_GIVEN;
    if (marking.has_nodata ? !can_record || !type_holds(type, &marking.nodata)
                           : may_add_holes && !marking.has_mask) {
        marking.has_nodata = sample_is_float(type) && (marking.has_nodata || input->metadata.placement);
        marking.nodata = NAN;
    }
    return marking;
}

static bool plan_marking(Raster *result, const InputPage *input, const OutputRules *rules, Error *error)
{
    const SampleSettings *samples = &rules->settings->samples;
    Marking *marking = &result->marking;
    *marking = (Marking){0};
    if (rules->format == FORMAT_FITS && sample_is_float(result->type))
        return true;
    if (!samples->has_output_nodata) {
        *marking = inherited_marking(input, result->type, rules);
        return true;
    }
    *marking = (Marking){.has_nodata = true, .nodata = samples->output_nodata};
    return type_holds(result->type, &marking->nodata) ||
           FAIL_ADVISING(error, REMEDY_OUTPUT_NODATA, "%g is not a value of the output's type, %s",
                         marking->nodata, sample_type_names[result->type]);
}

/* Only PNM records a white of its own, which must leave room for the nodata value. */
static void plan_ranges(Raster *result, const InputPage *input, const OutputRules *rules)
{
    const bool keeps_range = rules->format == FORMAT_PNM && result->type == input->raster.type &&
                             !rules->settings->samples.rescale &&
                             result->marking.nodata < input->raster.white;
    const bool stays_tiff = rules->input_format == FORMAT_TIFF && rules->format == FORMAT_TIFF;
    result->white = keeps_range ? input->raster.white : 0;
    result->opaque = stays_tiff && input->metadata.placement ? geotiff_opaque(result->type) : result->white;
}

bool plan_output_page(OutputPage *output, const InputPage *input, const Geometry *geometry,
                      const OutputRules *rules, Error *error)
{
    const Axis *x = &geometry->axes[AXIS_X], *y = &geometry->axes[AXIS_Y];
    *output =
        (OutputPage){.raster = input->raster, .source = input, .shift_x = x->origin, .shift_y = y->origin};
    Raster *result = &output->raster;
    result->width = x->result_size;
    result->height = y->result_size;
    result->type = result_type(&input->raster, rules);
    result->holds_light = rules->format == FORMAT_EXR;
    if (!keeps_scale(&input->raster, result->type, rules))
        result->scales = result->offsets = NULL;
    if (!plan_marking(result, input, rules, error))
        return false;
    plan_ranges(result, input, rules);
    return true;
}

/* What the user can change, beside the type. None for the overshoot of a sharpener or a deconvolution,
 * which is meant to be cut. */
static Remedy remedy_for(const OutputPage *page, const Tally *tally, const KernelPlane *kernel,
                         const SampleSettings *settings)
{
    const SampleType from = page->source->raster.type, to = page->raster.type;
    const bool is_scaled = settings->gain != 1 || settings->bias != 0;
    const bool narrows = !settings->rescale && sample_full_scale(from) > sample_highest(to);
    const bool holds_input = (!page->source->raster.scales || page->raster.scales) &&
                             !sample_is_float(from) && !narrows &&
                             (sample_is_unsigned(from) || !sample_is_unsigned(to));
    const bool sums_to_one = fabs(kernel->sum - 1) < 1e-3;
    if (sums_to_one && holds_input && !is_scaled && settings->combine == COMBINE_NONE)
        return REMEDY_NONE;
    const bool are_negative = tally->too_low > tally->too_high && sample_is_unsigned(to);
    if (are_negative && (settings->bias < 0 || settings->gain < 0))
        return REMEDY_LARGER_BIAS;
    if (are_negative && !settings->absolute && settings->bias == 0)
        return REMEDY_ABSOLUTE;
    if (narrows)
        return REMEDY_RESCALE;
    if (kernel_sums_to_zero(kernel) && kernel->magnitude > 1.001)
        return REMEDY_NORMALIZE_ABS;
    if (!sums_to_one && fabs(kernel->sum) > 1)
        return REMEDY_NORMALIZE;
    return REMEDY_SMALLER_GAIN;
}

static const KernelPlane *least_normal_plane(const Kernel *kernel)
{
    const KernelPlane *found = kernel->planes;
    for (const KernelPlane *plane = found; plane < kernel->planes + kernel->plane_count; plane++)
        found = fabs(plane->sum - 1) > fabs(found->sum - 1) ? plane : found;
    return found;
}

void saturation_add(Saturation *saturation, const OutputPage *page, int64_t like_pages, const Tally *tally,
                    const Kernel *kernel, const SampleSettings *settings)
{
    const Raster *raster = &page->raster;
    const int colours =
        raster->channels - (raster->transparency != TRANSPARENCY_NONE && settings->alpha != ALPHA_PLAIN);
    saturation->samples += (double)raster->width * (double)raster->height * colours * (double)like_pages;
    const int64_t count = tally->too_low + tally->too_high;
    const Remedy remedy =
        count > 0 ? remedy_for(page, tally, least_normal_plane(kernel), settings) : REMEDY_NONE;
    if (remedy == REMEDY_NONE)
        return;
    saturation->saturated += (double)count;
    if (count > saturation->most)
        *saturation = (Saturation){saturation->samples, saturation->saturated, count, raster->type, remedy};
}

void saturation_warn(const Saturation *saturation, const Writer *writer)
{
    const double share = saturation->saturated / saturation->samples;
    const Advice advice = {saturation->remedy,
                           .alternative =
                               output_holds_floats(writer->format, writer->path) ? REMEDY_F32 : REMEDY_NONE};
    if (share > 0.01)
        warn_advising(writer->options.warnings, writer->name, advice, "%.3g%% of the samples saturated as %s",
                      100 * share, sample_type_names[saturation->type]);
}
