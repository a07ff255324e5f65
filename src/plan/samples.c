#include "plan/samples.h"

#include "base/memory.h"

#include <math.h>

bool round_to_type(double *value, SampleType type)
{
    const double rounded = type == SAMPLE_F64   ? *value
                           : type == SAMPLE_F32 ? (double)(float)*value
                                                : rint(*value);
    const bool fits = (rounded >= sample_lowest(type) && rounded <= sample_highest(type)) ||
                      (sample_is_float(type) && !isfinite(*value));
    if (fits)
        *value = rounded;
    return fits;
}

Marking source_marking(const Raster *source, const SampleSettings *settings)
{
    Marking marking = settings->nodata_source == NODATA_NONE ? (Marking){0} : source->marking;
    if (settings->nodata_source == NODATA_GIVEN) {
        marking.has_nodata = true;
        marking.nodata = settings->nodata;
    }
    marking.has_nodata = marking.has_nodata && round_to_type(&marking.nodata, source->type);
    return marking;
}

Quantity source_quantity(const Raster *source, const SampleSettings *settings)
{
    const Quantity quantity = settings->quantity != QUANTITY_AUTO ? settings->quantity : source->quantity;
    return quantity != QUANTITY_AUTO ? quantity : QUANTITY_DATA;
}

/* Scaled samples are floats, whatever they are stored as. */
static double number_white(const Raster *raster)
{
    return raster->scales ? 1 : raster_white(raster);
}

static bool holds_codes(const Raster *raster)
{
    return !raster->scales && sample_is_unsigned(raster->type);
}

/* Where every weight alone is over the share, no hole is tolerated, which takes fewer passes. */
static double effective_share(const Kernel *kernel, int plane, double share)
{
    const int64_t rows = kernel->height * kernel->depth;
    if (kernel->width * rows > 1024)
        return share;
    for (int64_t n = 0; n < kernel->width * rows; n++) {
        const double weight = fabs(kernel_weight(kernel, plane, n % kernel->width, n / kernel->width));
        if (weight > 0 && weight <= (share + 1e-12) * kernel->planes[plane].magnitude)
            return share;
    }
    return 0;
}

/* Gives a channel that is so far copied the settings of one that is convolved. */
static void make_convolved(Channel *channel, const Raster *source, const Kernel *kernel,
                           const SampleSettings *settings)
{
    const int plane = channel->stencil % kernel->plane_count;
    const bool propagates = channel->stencil == plane && kernel_sums_to_zero(&kernel->planes[plane]) &&
                            settings->combine == COMBINE_NONE;
    const bool is_covered = source->transparency == TRANSPARENCY_STRAIGHT && settings->alpha != ALPHA_PLAIN;
    channel->role = is_covered ? ROLE_COVERED : ROLE_COLOUR;
    channel->missing = settings->missing != MISSING_AUTO ? settings->missing
                       : propagates                      ? MISSING_PROPAGATE
                                                         : MISSING_KEEP;
    const double share = settings->missing == MISSING_AUTO ? 0.05 : settings->missing_share;
    if (channel->missing == MISSING_PROPAGATE)
        channel->missing_share = channel->stencil == plane ? effective_share(kernel, plane, share) : share;
    channel->quantity = source_quantity(source, settings);
    channel->combine = settings->combine;
    channel->alpha_is_binary = kernel->planes[plane].has_negative;
    channel->absolute = settings->absolute;

    const double gain = settings->gain * (channel->combine == COMBINE_DIVIDE ? 1 : channel->gain);
    channel->gain = channel->quantity == QUANTITY_VARIANCE ? gain * gain
                    : channel->quantity == QUANTITY_SIGMA  ? fabs(gain)
                                                           : gain;
    channel->gain = fmax(-DBL_MAX, fmin(channel->gain, DBL_MAX));
    if (!channel_is_variance(channel))
        channel->bias =
            settings->bias + channel->gain * kernel->offset * (channel->combine == COMBINE_SUBTRACT ? -1 : 1);
}

/* Codes become light to be convolved, or for a format that holds nothing else. */
static void follow_srgb(Channel *channel, const Raster *source, const Raster *result)
{
    const bool is_light = source->scales || sample_is_float(source->type);
    channel->decodes = holds_codes(source) && (channel->role != ROLE_COPIED || result->holds_light);
    channel->encodes = (is_light ? holds_codes(result) : channel->decodes && !result->holds_light) &&
                       channel->combine != COMBINE_DIVIDE;
}

/* Labels are copied as they are. A channel without a kernel still follows a change of range or of coding. */
static Channel colour_channel(const Raster *source, const Raster *result, int index, const Kernel *kernel,
                              int plane, const SampleSettings *settings)
{
    const bool holds_labels = source->holds_labels && source->holds_labels[index];
    Channel channel = {
        .role = ROLE_COPIED,
        .stencil = plane,
        .missing = MISSING_ZERO,
        .scale = source->scales ? source->scales[index] : 1,
        .offset = source->offsets ? source->offsets[index] : 0,
        .gain = !holds_labels && settings->rescale ? number_white(result) / number_white(source) : 1,
    };
    if (!holds_labels && !(plane < kernel->plane_count && kernel->planes[plane].is_absent))
        make_convolved(&channel, source, kernel, settings);
    if (settings->linear && !holds_labels && !channel_is_variance(&channel))
        follow_srgb(&channel, source, result);
    channel.premultiplied = source->transparency == TRANSPARENCY_PREMULTIPLIED &&
                            settings->alpha != ALPHA_PLAIN && (channel.decodes || channel.encodes);
    if (result->scales) {
        channel.gain /= result->scales[index];
        channel.bias = (channel.bias - result->offsets[index]) / result->scales[index];
    }
    return channel;
}

/* Alpha is convolved only where the whole picture is blurred. */
static Channel alpha_channel(const Raster *source, const Raster *result, const Kernel *kernel, int plane,
                             const SampleSettings *settings)
{
    double sum = 0;
    bool copied = settings->alpha == ALPHA_KEEP || settings->combine != COMBINE_NONE ||
                  settings->missing == MISSING_FILL || source_quantity(source, settings) != QUANTITY_DATA;
    for (int n = 0; n < kernel->plane_count; n++) {
        sum += kernel->planes[n].sum / kernel->plane_count;
        copied |= kernel->planes[n].has_negative || kernel->planes[n].is_absent;
    }
    copied |= sum < DBL_MIN;
    return (Channel){
        .role = copied ? ROLE_ALPHA_COPIED : ROLE_ALPHA,
        .stencil = plane,
        .missing = MISSING_ZERO,
        .scale = 1,
        .gain = raster_opaque(result) / raster_opaque(source) / (copied ? 1 : sum),
    };
}

static bool plan_channels(Convolution *convolution, const Raster *source, const Raster *result,
                          const Kernel *kernel, const SampleSettings *settings, Error *error)
{
    const int alpha = source->transparency == TRANSPARENCY_NONE ? -1 : source->alpha_channel;
    const int colours = source->channels - (alpha >= 0), planes = kernel->plane_count;
    const bool alpha_has_a_plane = settings->alpha == ALPHA_PLAIN && planes == source->channels;
    if (planes != 1 && planes != colours && !alpha_has_a_plane)
        return FAIL(error, "the kernel has %d different channels, but the image has %d colour channel%s",
                    planes, colours, colours == 1 ? "" : "s");

    convolution->channels = ALLOCATE(Channel, source->channels, error);
    if (!convolution->channels)
        return false;
    convolution->alpha_channel = settings->alpha == ALPHA_PLAIN ? -1 : alpha;
    convolution->stencil_count = planes + (planes > 1 && alpha >= 0 && !alpha_has_a_plane);
    for (int c = 0, next_plane = 0; c < source->channels; c++) {
        const int plane = planes == 1 ? 0 : c == alpha && !alpha_has_a_plane ? planes : next_plane++;
        convolution->channels[c] = c == convolution->alpha_channel
                                       ? alpha_channel(source, result, kernel, plane, settings)
                                       : colour_channel(source, result, c, kernel, plane, settings);
    }
    for (Channel *channel = convolution->channels; channel < convolution->channels + source->channels;
         channel++)
        channel->sums_alpha = channel->premultiplied && convolution->channels[alpha].role == ROLE_ALPHA;
    return true;
}

bool plan_convolution(Convolution *convolution, const Raster *source, const Raster *result,
                      const Geometry *geometry, const Kernel *kernel, const Settings *settings, Error *error)
{
    const Axis *x = &geometry->axes[AXIS_X], *y = &geometry->axes[AXIS_Y], *z = &geometry->axes[AXIS_Z];
    *convolution = (Convolution){
        .source_width = x->source_size,
        .source_height = y->source_size,
        .source_depth = z->source_size,
        .width = x->result_size,
        .height = y->result_size,
        .left = x->first,
        .top = y->first,
        .front = z->first,
        .origin_x = x->origin,
        .origin_y = y->origin,
        .origin_z = z->origin,
        .boundary = {x->boundary, y->boundary, z->boundary},
        .source_type = source->type,
        .result_type = result->type,
        .source_marking = source_marking(source, &settings->samples),
        .result_marking = result->marking,
        .precision = settings->engine.precision,
        .is_variance = source_quantity(source, &settings->samples) != QUANTITY_DATA,
        .source_opaque = raster_opaque(source),
        .result_opaque = raster_opaque(result),
        .white = number_white(source),
        .result_white = result->white,
        .channel_count = source->channels,
    };
    if (convolution->is_variance && settings->samples.combine != COMBINE_NONE)
        return FAIL_ADVISING(error, REMEDY_NO_COMBINING, "uncertainties cannot be combined with their sum");
    return plan_channels(convolution, source, result, kernel, &settings->samples, error);
}

bool convolution_may_have_holes(const Convolution *convolution)
{
    return sample_is_float(convolution->source_type) || convolution->source_marking.has_nodata ||
           convolution->source_marking.has_mask || convolution->weight.planes || convolution->mask.planes;
}

bool channel_reads_origin(const Convolution *convolution, const Channel *channel)
{
    const bool keeps_holes = channel->missing == MISSING_KEEP || channel->missing == MISSING_SKIP;
    return channel_uses_origin(convolution, channel) ||
           (keeps_holes && convolution_may_have_holes(convolution));
}

bool convolution_reads_origin(const Convolution *convolution)
{
    for (int c = 0; c < convolution->channel_count; c++)
        if (channel_reads_origin(convolution, &convolution->channels[c]))
            return true;
    return false;
}

bool convolution_needs_largest_weight(const Convolution *convolution)
{
    bool has_negative = false;
    for (int n = 0; n < convolution->stencil_count; n++)
        has_negative |= convolution->stencils[n].has_negative;
    return has_negative && convolution->weight.planes > 0;
}

double largest_weight(const Companion *weight, const View *view)
{
    double largest = 0;
    for (int64_t line = 0; line < view->height * weight->planes; line++)
        for (int64_t x = 0; x < view->width; x++) {
            const int64_t y = line / weight->planes, place = x * view->x_stride;
            const double stored =
                sample_get(view_line(view, y, (int)(line % weight->planes)) + place, view->type, 0);
            const double number = stored * weight->scale + weight->offset;
            if (number > largest && isfinite(number) &&
                !(weight->marking.has_nodata && IS_NODATA(stored, weight->marking.nodata, view->type)) &&
                !(weight->marking.has_mask &&
                  sample_get(view_line(view, y, weight->planes) + place, view->type, 0) == 0))
                largest = number;
        }
    return largest;
}
