#include "job/saturation.h"

#include <math.h>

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

void saturation_add(Saturation *saturation, const OutputPage *page, const Tally *tally, const Kernel *kernel,
                    const SampleSettings *settings)
{
    const Raster *raster = &page->raster;
    const int colours =
        raster->channels - (raster->transparency != TRANSPARENCY_NONE && settings->alpha != ALPHA_PLAIN);
    saturation->samples += (double)raster->width * (double)raster->height * colours;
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
    const Advice advice = {saturation->remedy, .alternative = format_holds_type(writer->format, SAMPLE_F32)
                                                                  ? REMEDY_F32
                                                                  : REMEDY_NONE};
    if (share > 0.01)
        warn_advising(writer->options.warnings, writer->name, advice, "%.3g%% of the samples saturated as %s",
                      100 * share, sample_type_names[saturation->type]);
}
