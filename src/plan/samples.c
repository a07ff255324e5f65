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

static Channel colour_channel(const Raster *source, const Raster *result, int index, const Kernel *kernel,
                              int plane, const SampleSettings *settings)
{
    const SampleType number_type = source->scales ? SAMPLE_F64 : source->type;
    const KernelPlane *weights = &kernel->planes[plane % kernel->plane_count];
    const bool sums_to_zero = plane < kernel->plane_count && kernel_sums_to_zero(weights);
    const double range_ratio = sample_full_scale(result->type) / sample_full_scale(number_type);
    const double gain = fmax(-DBL_MAX, fmin(settings->gain * (settings->rescale ? range_ratio : 1), DBL_MAX));
    return (Channel){
        .role = source->transparency == TRANSPARENCY_STRAIGHT && settings->alpha != ALPHA_PLAIN ? ROLE_COVERED
                                                                                                : ROLE_COLOUR,
        .stencil = plane,
        .missing = settings->missing != MISSING_AUTO ? settings->missing
                   : sums_to_zero                    ? MISSING_PROPAGATE
                                                     : MISSING_KEEP,
        .scale = source->scales ? source->scales[index] : 1,
        .offset = source->offsets ? source->offsets[index] : 0,
        .linear = settings->linear && sample_is_unsigned(number_type),
        .alpha_is_binary = weights->has_negative,
        .absolute = settings->absolute,
        .gain = gain,
        .bias = settings->bias + gain * kernel->offset,
    };
}

static Channel alpha_channel(const Raster *source, const Raster *result, const Kernel *kernel, int plane,
                             AlphaMode mode)
{
    double sum = 0;
    bool has_negative = false;
    for (int n = 0; n < kernel->plane_count; n++) {
        sum += kernel->planes[n].sum / kernel->plane_count;
        has_negative |= kernel->planes[n].has_negative;
    }
    const bool copied = mode == ALPHA_KEEP || has_negative || sum < DBL_MIN;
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
                                       ? alpha_channel(source, result, kernel, plane, settings->alpha)
                                       : colour_channel(source, result, c, kernel, plane, settings);
    }
    return true;
}

bool plan_convolution(Convolution *convolution, const Raster *source, const Raster *result,
                      const Geometry *geometry, const Kernel *kernel, const Settings *settings, Error *error)
{
    const Axis *x = &geometry->axes[AXIS_X], *y = &geometry->axes[AXIS_Y];
    *convolution = (Convolution){
        .source_width = x->source_size,
        .source_height = y->source_size,
        .width = x->result_size,
        .height = y->result_size,
        .left = x->first,
        .top = y->first,
        .origin_x = x->origin,
        .origin_y = y->origin,
        .boundary = {x->boundary, y->boundary},
        .source_type = source->type,
        .result_type = result->type,
        .source_marking = source_marking(source, &settings->samples),
        .result_marking = result->marking,
        .precision = settings->engine.precision,
        .source_opaque = raster_opaque(source),
        .result_opaque = raster_opaque(result),
        .channel_count = source->channels,
    };
    return plan_channels(convolution, source, result, kernel, &settings->samples, error);
}

bool convolution_may_have_holes(const Convolution *convolution)
{
    return sample_is_float(convolution->source_type) || convolution->source_marking.has_nodata ||
           convolution->source_marking.has_mask;
}

bool channel_reads_origin(const Convolution *convolution, const Channel *channel)
{
    return channel->role == ROLE_ALPHA_COPIED ||
           (channel->missing == MISSING_KEEP && convolution_may_have_holes(convolution));
}

bool convolution_reads_origin(const Convolution *convolution)
{
    for (int c = 0; c < convolution->channel_count; c++)
        if (channel_reads_origin(convolution, &convolution->channels[c]))
            return true;
    return false;
}
