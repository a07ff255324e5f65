#include "io/tiff/gdal.h"

#include "io/map.h"
#include "io/xml.h"

#include <math.h>

static bool is_scale_or_offset(Span item)
{
    const Span role = xml_attribute(item, "role");
    return span_is(role, "scale") || span_is(role, "offset");
}

bool gdal_read_scales(const char *items, const Raster *raster, Error *error)
{
    for (Span item = xml_next_tag(items, "Item"); item.start; item = xml_next_tag(item.end, "Item")) {
        double band = 0, value = 0;
        if (!is_scale_or_offset(item) || !span_number(xml_attribute(item, "sample"), &band) ||
            !(band >= 0 && band < raster->channels))
            continue;
        if (!span_number(xml_content(item), &value) || !isfinite(value))
            return FAIL(error, "GDAL's scale or offset of band %d is not a finite number", (int)band + 1);
        (span_is(xml_attribute(item, "role"), "scale") ? raster->scales : raster->offsets)[(int)band] = value;
    }
    return true;
}

Span gdal_item(const char *items, const char *name)
{
    for (Span item = xml_next_tag(items ? items : "", "Item"); item.start;
         item = xml_next_tag(item.end, "Item"))
        if (span_is(xml_attribute(item, "name"), name) && !xml_attribute(item, "sample").start)
            return xml_content(item);
    return (Span){0};
}

static bool is_stale(Span item, bool strips)
{
    const Span name = xml_attribute(item, "name"), role = xml_attribute(item, "role");
    const bool is_palette = span_is(name, "COLORINTERP") && span_is(xml_content(item), "Palette");
    return is_scale_or_offset(item) || is_palette || map_item_is_stale(name) ||
           span_is(xml_attribute(item, "domain"), "IMAGE_STRUCTURE") ||
           (strips && (!role.start || span_is(role, "description")));
}

bool gdal_restate(const char *items, const Raster *result, bool strips, Buffer *text, Error *error)
{
    bool done = true;
    for (Span item = xml_next_tag(items ? items : "", "Item"); done && item.start;
         item = xml_next_tag(xml_element(item).end, "Item"))
        done = is_stale(item, strips) ||
               buffer_print(text, error, "%s  %.*s\n", text->length ? "" : "<GDALMetadata>\n",
                            (int)span_length(xml_element(item)), item.start);
    for (int band = 0; done && result->scales && band < result->channels; band++)
        done = buffer_print(text, error,
                            "%s  <Item name=\"OFFSET\" sample=\"%d\" role=\"offset\">%.17g</Item>\n"
                            "  <Item name=\"SCALE\" sample=\"%d\" role=\"scale\">%.17g</Item>\n",
                            text->length ? "" : "<GDALMetadata>\n", band, result->offsets[band], band,
                            result->scales[band]);
    return done &&
           (text->length == 0 || buffer_append(text, "</GDALMetadata>\n", sizeof "</GDALMetadata>\n", error));
}
