#include "job/output_page.h"

#include "plan/samples.h"

#include <math.h>

static bool type_holds(SampleType type, double *value)
{
    return (sample_is_float(type) || *value == rint(*value)) && round_to_type(value, type);
}

static SampleType float_type_for(SampleType type)
{
    return type == SAMPLE_F32 || sample_bytes(type) <= 2 ? SAMPLE_F32 : SAMPLE_F64;
}

static SampleType result_type(const InputPage *input, const SampleSettings *settings, FormatId format)
{
    if (settings->has_type)
        return settings->type;
    return input->raster.scales || format == FORMAT_FITS ? float_type_for(input->raster.type)
                                                         : input->raster.type;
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
    output->raster.scales = output->raster.offsets = NULL;
    output->raster.width = x->result_size;
    output->raster.height = y->result_size;
    output->raster.type = result_type(input, settings, formats.input);
    output->raster.opaque = result_opaque(input, output->raster.type, formats);
    const Marking marking = source_marking(&input->raster, settings);
    return plan_marking(&output->raster, &marking, settings, formats, error);
}
