#include "job/saturation.h"

#include <math.h>

static double colour_samples(const Writer *writer, AlphaMode alpha)
{
    double samples = 0;
    for (const OutputPage *page = writer->pages; page < writer->pages + writer->page_count; page++) {
        const int colours =
            page->raster.channels - (page->raster.transparency != TRANSPARENCY_NONE && alpha != ALPHA_PLAIN);
        samples += (double)page->raster.width * (double)page->raster.height * colours;
    }
    return samples;
}

/* What the user can change, beside the type. NULL for a sharpener's overshoot, which is meant to be cut. */
static const char *cure_for(const OutputPage *page, const Tally *tally, const KernelPlane *kernel,
                            const SampleSettings *settings)
{
    const SampleType from = page->source->raster.type, to = page->raster.type;
    const bool is_scaled = settings->gain != 1 || settings->bias != 0;
    const bool narrows = !settings->rescale && sample_full_scale(from) > sample_highest(to);
    const bool holds_input = !page->source->raster.scales && !sample_is_float(from) && !narrows &&
                             (sample_is_unsigned(from) || !sample_is_unsigned(to));
    const bool sums_to_one = fabs(kernel->sum - 1) < 1e-3;
    if (sums_to_one && kernel->has_negative && holds_input && !is_scaled)
        return NULL;
    const bool are_negative = tally->too_low > tally->too_high && sample_is_unsigned(to);
    if (are_negative && (settings->bias < 0 || settings->gain < 0))
        return "a larger --bias";
    if (are_negative && !settings->absolute && settings->bias == 0)
        return "--abs or --bias for the negative values";
    if (narrows)
        return "--rescale";
    if (kernel_sums_to_zero(kernel) && kernel->magnitude > 1.001)
        return "--normalize=abs";
    if (!sums_to_one && fabs(kernel->sum) > 1)
        return "--normalize";
    return settings->bias != 0 ? "a smaller --gain or --bias" : "a smaller --gain";
}

/* Pages and planes are counted together, so the likeliest culprit of each stands for all. */
static const OutputPage *narrowest_page(const Writer *writer)
{
    const OutputPage *found = writer->pages;
    for (const OutputPage *page = found; page < writer->pages + writer->page_count; page++)
        found = sample_highest(page->raster.type) < sample_highest(found->raster.type) ? page : found;
    return found;
}

static bool has_one_type(const Writer *writer)
{
    for (int64_t page = 1; page < writer->page_count; page++)
        if (writer->pages[page].raster.type != writer->pages[0].raster.type)
            return false;
    return true;
}

static const KernelPlane *least_normal_plane(const Kernel *kernel)
{
    const KernelPlane *found = kernel->planes;
    for (const KernelPlane *plane = found; plane < kernel->planes + kernel->plane_count; plane++)
        found = fabs(plane->sum - 1) > fabs(found->sum - 1) ? plane : found;
    return found;
}

void warn_about_saturation(const Writer *writer, const Tally *tally, const Kernel *kernel,
                           const SampleSettings *settings)
{
    const double share = (double)(tally->too_low + tally->too_high) / colour_samples(writer, settings->alpha);
    if (share <= 0.01)
        return;
    const OutputPage *page = narrowest_page(writer);
    const char *cure = cure_for(page, tally, least_normal_plane(kernel), settings);
    if (!cure)
        return;
    const bool holds_floats = format_holds_any_type(writer->format);
    warn_about(writer->options.warnings, writer->name, "%.3g%% of the samples saturated as %s; try %s%s",
               100 * share, has_one_type(writer) ? sample_type_names[page->raster.type] : "integers", cure,
               holds_floats ? ", or --type f32" : "");
}
