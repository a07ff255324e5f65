#include "plan/samples.h"

#include <math.h>

/* Rounds `*value` to the type, if the type comes near it. */
static bool round_to_type(double *value, SampleType type)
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

static bool type_holds(SampleType type, double *value)
{
    return (sample_is_float(type) || *value == rint(*value)) && round_to_type(value, type);
}

static Marking source_marking(const Raster *source, const SampleSettings *settings)
{
    Marking marking = settings->nodata_source == NODATA_NONE ? (Marking){0} : source->marking;
    if (settings->nodata_source == NODATA_GIVEN) {
        marking.has_nodata = true;
        marking.nodata = settings->nodata;
    }
    marking.has_nodata = marking.has_nodata && round_to_type(&marking.nodata, source->type);
    return marking;
}

static SampleType float_type_for(SampleType type)
{
    return type == SAMPLE_F32 || sample_bytes(type) <= 2 ? SAMPLE_F32 : SAMPLE_F64;
}

static SampleType result_type(const InputPage *input, const SampleSettings *settings, FormatId format)
{
    if (settings->has_type)
        return settings->type;
    return input->scales || format == FORMAT_FITS ? float_type_for(input->raster.type) : input->raster.type;
}

static bool plan_marking(Raster *result, const Marking *source, const SampleSettings *settings,
                         Formats formats, Error *error)
{
    Marking *marking = &result->marking;
    *marking = (Marking){0};
    if (formats.output == FORMAT_FITS && sample_is_float(result->type))
        return true;
    if (settings->has_output_nodata) {
        *marking = (Marking){.has_nodata = true, .nodata = settings->output_nodata};
        return type_holds(result->type, &marking->nodata) ||
               FAIL(error, "--output-nodata %g is not a value of the output's type, %s", marking->nodata,
                    sample_type_names[result->type]);
    }
    *marking = *source;
    marking->has_mask &= formats.output_holds_mask;
    if (marking->has_nodata && !type_holds(result->type, &marking->nodata)) {
        marking->has_nodata = sample_is_float(result->type);
        marking->nodata = NAN;
    }
    return true;
}

static double result_opaque(const InputPage *input, SampleType type, Formats formats)
{
    if (formats.output == FORMAT_TIFF && formats.input == FORMAT_TIFF && input->metadata.placement)
        return geotiff_opaque(type);
    const bool keeps_maxval =
        formats.output == FORMAT_PNM && formats.input == FORMAT_PNM && type == input->raster.type;
    return keeps_maxval ? input->raster.opaque : 0;
}

bool plan_output_page(OutputPage *output, const InputPage *input, const Geometry *geometry,
                      const SampleSettings *settings, Formats formats, Error *error)
{
    const Axis *x = &geometry->axes[AXIS_X], *y = &geometry->axes[AXIS_Y];
    *output =
        (OutputPage){.raster = input->raster, .source = input, .shift_x = x->origin, .shift_y = y->origin};
    output->raster.width = x->result_size;
    output->raster.height = y->result_size;
    output->raster.type = result_type(input, settings, formats.input);
    output->raster.opaque = result_opaque(input, output->raster.type, formats);
    const Marking marking = source_marking(&input->raster, settings);
    return plan_marking(&output->raster, &marking, settings, formats, error);
}

static Channel colour_channel(const OutputPage *output, int index, const Kernel *kernel, int plane,
                              const SampleSettings *settings)
{
    const InputPage *input = output->source;
    const SampleType number_type = input->scales ? SAMPLE_F64 : input->raster.type;
    const bool sums_to_zero = plane < kernel->plane_count && kernel_sums_to_zero(&kernel->planes[plane]);
    const double range_ratio = sample_full_scale(output->raster.type) / sample_full_scale(number_type);
    const double gain = fmax(-DBL_MAX, fmin(settings->gain * (settings->rescale ? range_ratio : 1), DBL_MAX));
    return (Channel){
        .role = input->raster.transparency == TRANSPARENCY_STRAIGHT && settings->alpha != ALPHA_PLAIN
                    ? ROLE_COVERED
                    : ROLE_COLOUR,
        .stencil = plane,
        .missing = settings->missing != MISSING_AUTO ? settings->missing
                   : sums_to_zero                    ? MISSING_PROPAGATE
                                                     : MISSING_KEEP,
        .scale = input->scales ? input->scales[index] : 1,
        .offset = input->offsets ? input->offsets[index] : 0,
        .linear = settings->linear && sample_is_unsigned(number_type),
        .absolute = settings->absolute,
        .gain = gain,
        .bias = settings->bias + gain * kernel->offset,
    };
}

static Channel alpha_channel(const OutputPage *output, const Kernel *kernel, int plane, AlphaMode mode)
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
        .gain = raster_opaque(&output->raster) / raster_opaque(&output->source->raster) / (copied ? 1 : sum),
    };
}

static bool plan_channels(Convolution *convolution, const OutputPage *output, const Kernel *kernel,
                          const SampleSettings *settings, Error *error)
{
    const Raster *source = &output->source->raster;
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
                                       ? alpha_channel(output, kernel, plane, settings->alpha)
                                       : colour_channel(output, c, kernel, plane, settings);
    }
    return true;
}

bool plan_convolution(Convolution *convolution, const OutputPage *output, const Geometry *geometry,
                      const Kernel *kernel, const Settings *settings, Error *error)
{
    const Axis *x = &geometry->axes[AXIS_X], *y = &geometry->axes[AXIS_Y];
    const Raster *source = &output->source->raster;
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
        .result_type = output->raster.type,
        .source_marking = source_marking(source, &settings->samples),
        .result_marking = output->raster.marking,
        .precision = settings->engine.precision,
        .source_opaque = raster_opaque(source),
        .result_opaque = raster_opaque(&output->raster),
        .channel_count = source->channels,
    };
    return plan_channels(convolution, output, kernel, &settings->samples, error);
}

bool convolution_may_have_holes(const Convolution *convolution)
{
    return sample_is_float(convolution->source_type) || convolution->source_marking.has_nodata ||
           convolution->source_marking.has_mask;
}

bool convolution_reads_origin(const Convolution *convolution)
{
    for (int c = 0; c < convolution->channel_count; c++) {
        const Channel *channel = &convolution->channels[c];
        if (channel->role == ROLE_ALPHA_COPIED ||
            (channel->missing == MISSING_KEEP && convolution_may_have_holes(convolution)))
            return true;
    }
    return false;
}
