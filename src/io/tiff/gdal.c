#include "io/tiff/gdal.h"

#include "io/xml.h"

#include <math.h>
#include <string.h>

static double round_to_float(double value, int bits)
{
    if (bits == 64 || !isfinite(value))
        return value;
    const int digits = bits == 16 ? 11 : bits == 24 ? 17 : FLT_MANT_DIG;
    int exponent = 0;
    const double fraction = frexp(value, &exponent);
    /* FLT_MAX in few digits rounds to more than itself. */
    return (float)fmax(-FLT_MAX, fmin(ldexp(rint(ldexp(fraction, digits)), exponent - digits), FLT_MAX));
}

bool gdal_read_nodata(const char *text, SampleType type, int bits, Marking *marking, Error *error)
{
    double value = NAN; /* which Windows spells 1.#QNAN */
    if (span_is_empty(span_trim(span_of(text))))
        return true;
    if (!strchr(text, '#') && !span_number(span_of(text), &value))
        return FAIL(error, "the GDAL_NODATA tag is not a number; correct it with gdal_edit.py -a_nodata");
    value = sample_is_float(type) ? round_to_float(value, bits) : rint(value) + 0.0;
    marking->has_nodata =
        sample_is_float(type) || (value >= sample_lowest(type) && value <= sample_highest(type));
    marking->nodata = marking->has_nodata ? value : 0;
    return true;
}

static bool is_scale_or_offset(Span item)
{
    const Span role = xml_attribute(item, "role");
    return span_is(role, "scale") || span_is(role, "offset");
}

bool gdal_read_scales(const char *items, int channels, double *scales, double *offsets, Error *error)
{
    for (Span item = xml_next_tag(items, "Item"); item.start; item = xml_next_tag(item.end, "Item")) {
        double band = 0, value = 0;
        if (!is_scale_or_offset(item) || !span_number(xml_attribute(item, "sample"), &band) ||
            !(band >= 0 && band < channels))
            continue;
        if (!span_number(xml_content(item), &value) || !isfinite(value))
            return FAIL(error, "GDAL's scale or offset of band %d is not a finite number", (int)band + 1);
        (span_is(xml_attribute(item, "role"), "scale") ? scales : offsets)[(int)band] = value;
    }
    return true;
}

static bool is_stale(Span item)
{
    const Span name = xml_attribute(item, "name");
    const bool is_palette = span_is(name, "COLORINTERP") && span_is(xml_content(item), "Palette");
    return is_scale_or_offset(item) || is_palette || span_starts_with(name, "STATISTICS_") ||
           span_is(name, "OVR_RESAMPLING_ALG") || span_is(xml_attribute(item, "domain"), "IMAGE_STRUCTURE");
}

bool gdal_restate(const char *items, Buffer *result, Error *error)
{
    Rewrite rewrite = {items, result};
    bool keeps_any = false;
    for (Span item = xml_next_tag(items, "Item"); item.start;
         item = xml_next_tag(xml_element(item).end, "Item")) {
        keeps_any |= !is_stale(item);
        if (is_stale(item) && !rewrite_span(&rewrite, xml_element(item), "", error))
            return false;
    }
    if (!keeps_any)
        result->length = 0;
    return !keeps_any || rewrite_finish(&rewrite, error);
}
