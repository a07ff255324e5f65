#include "io/tiff/geo.h"

#include "io/xml.h"

#include <math.h>
#include <tiff.h>

enum { TAG_GEO_PIXEL_SCALE = 33550, TAG_GEO_TIEPOINTS = 33922, TAG_GEO_MATRIX = 34264, TAG_GEO_RPC = 50844 };
enum { TAG_GEO_KEYS = 34735, TAG_GEO_DOUBLES, TAG_GEO_TEXTS };

typedef struct {
    double column, row, layer, east, north, height;
} Tiepoint;

enum { TIEPOINT_VALUES = 6, MATRIX_SIDE = 4, RPC_ROW_OFFSET = 2, RPC_COLUMN_OFFSET = 3 };

/* NULL unless the tag has at least this many. */
static const ExifField *find_doubles(const Exif *fields, int tag, int64_t least)
{
    const ExifField *field = exif_find(fields, EXIF_IMAGE, tag);
    return field && field->type == TIFF_DOUBLE && field->count >= least ? field : NULL;
}

bool geo_has_tag(int tag)
{
    return tag == TAG_GEO_PIXEL_SCALE || tag == TAG_GEO_TIEPOINTS || tag == TAG_GEO_MATRIX ||
           tag == TAG_GEO_RPC || (tag >= TAG_GEO_KEYS && tag <= TAG_GEO_TEXTS);
}

bool geo_is_placed(const Exif *fields)
{
    return find_doubles(fields, TAG_GEO_TIEPOINTS, 1) || find_doubles(fields, TAG_GEO_MATRIX, 1) ||
           find_doubles(fields, TAG_GEO_RPC, 1);
}

/* The keys are a table of rows: a header, then for each key its number, the tag that holds its value (or 0),
 * a count, and the value or its index. */
enum { KEY_MODEL = 1024, KEY_RASTER_TYPE, KEY_ANGULAR_UNIT = 2054, KEY_PROJECTED_CRS = 3072 };
enum { KEY_LINEAR_UNIT = 3076, KEY_LINEAR_UNIT_SIZE = 3077, KEY_VERTICAL_CRS = 4096 };

/* 0 if there is no such key. */
static double key_value(const Exif *fields, int key)
{
    const ExifField *keys = exif_find(fields, EXIF_IMAGE, TAG_GEO_KEYS);
    for (int64_t i = 1; keys && keys->type == TIFF_SHORT && i < keys->count / 4; i++) {
        const uint16_t *row = (const uint16_t *)keys->values + 4 * i;
        if (row[0] != key)
            continue;
        const ExifField *doubles = find_doubles(fields, TAG_GEO_DOUBLES, row[3] + 1);
        return row[1] == 0 ? row[3] : doubles ? ((const double *)doubles->values)[row[3]] : 0;
    }
    return 0;
}

/* A file may give only the EPSG code of its projection. Outside these ranges all of them count metres. */
static bool counts_metres(double code)
{
    static const int others[][2] = {{0, 0},         {2066, 2314},   {2867, 2994},   {3080, 3167},
                                    {3359, 3760},   {3991, 4457},   {5472, 5655},   {6128, 20050},
                                    {22300, 24571}, {26729, 26870}, {27291, 27292}, {29371, 30200},
                                    {32001, 32167}, {32664, 32667}, {32767, 65535}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (code >= others[i][0] && code <= others[i][1])
            return false;
    return true;
}

static void read_unit(const Exif *fields, MapGrid *grid)
{
    enum { MODEL_GEOGRAPHIC = 2, METRE = 9001, FOOT = 9002, US_FOOT = 9003, KILOMETRE = 9036 };
    enum { DEGREE = 9102, DEGREE_IN_ANY_FORM = 9122 };
    const double linear = key_value(fields, KEY_LINEAR_UNIT), angular = key_value(fields, KEY_ANGULAR_UNIT);
    grid->is_in_degrees = key_value(fields, KEY_MODEL) == MODEL_GEOGRAPHIC;
    if (grid->is_in_degrees)
        grid->unit = angular == 0 || angular == DEGREE || angular == DEGREE_IN_ANY_FORM;
    else if (linear == 0)
        grid->unit = counts_metres(key_value(fields, KEY_PROJECTED_CRS));
    else
        grid->unit = linear == METRE       ? 1
                     : linear == FOOT      ? 0.3048
                     : linear == US_FOOT   ? 1200.0 / 3937
                     : linear == KILOMETRE ? 1000
                                           : key_value(fields, KEY_LINEAR_UNIT_SIZE);
}

MapGrid geo_grid(const Exif *fields)
{
    enum { PIXEL_IS_POINT = 2 };
    const ExifField *points = find_doubles(fields, TAG_GEO_TIEPOINTS, TIEPOINT_VALUES);
    const ExifField *pixel_scale = find_doubles(fields, TAG_GEO_PIXEL_SCALE, 2);
    const ExifField *matrix = find_doubles(fields, TAG_GEO_MATRIX, (int64_t)MATRIX_SIDE * MATRIX_SIDE);
    MapGrid grid = {0};
    if (points && pixel_scale) {
        const Tiepoint *point = points->values;
        const double *scale = pixel_scale->values;
        /* GDAL takes a negative ScaleY for north-up too. */
        grid = (MapGrid){{point->east, point->north}, .steps = {{scale[0], 0}, {0, -fabs(scale[1])}}};
        grid = grid_moved(grid, -point->column, -point->row);
    } else if (matrix) {
        const double *east = matrix->values, *north = east + MATRIX_SIDE;
        grid = (MapGrid){{east[3], north[3]}, .steps = {{east[0], north[0]}, {east[1], north[1]}}};
    }
    read_unit(fields, &grid);
    return key_value(fields, KEY_RASTER_TYPE) == PIXEL_IS_POINT ? grid_moved(grid, -0.5, -0.5) : grid;
}

/* GDAL heeds a vertical CRS from revision 1.1 of GeoTIFF on. */
static bool scales_heights(const Exif *fields)
{
    const ExifField *pixel_scale = find_doubles(fields, TAG_GEO_PIXEL_SCALE, 3);
    return pixel_scale && isnormal(((const double *)pixel_scale->values)[2]) &&
           find_doubles(fields, TAG_GEO_TIEPOINTS, TIEPOINT_VALUES) &&
           key_value(fields, KEY_VERTICAL_CRS) != 0 &&
           ((const uint16_t *)exif_find(fields, EXIF_IMAGE, TAG_GEO_KEYS)->values)[2] > 0;
}

bool geo_read_height_scale(const Exif *fields, double *scale, double *offset)
{
    if (!scales_heights(fields))
        return false;
    const Tiepoint *point = find_doubles(fields, TAG_GEO_TIEPOINTS, TIEPOINT_VALUES)->values;
    *scale = ((const double *)find_doubles(fields, TAG_GEO_PIXEL_SCALE, 3)->values)[2];
    *offset = point->height - point->layer * *scale;
    return true;
}

static void move_tiepoints(const ExifField *points, const ExifField *pixel_scale, double x, double y)
{
    Tiepoint *point = points->values;
    const double *scale = pixel_scale ? pixel_scale->values : NULL;
    /* Many readers take it that a grid's tiepoint is at the corner, so it stays on its pixel. But they
     * disagree on which way a negative ScaleY goes. */
    if (scale && scale[1] > 0 && points->count == TIEPOINT_VALUES) {
        point->east += x * scale[0];
        point->north -= y * scale[1];
        return;
    }
    for (int64_t i = 0; i < points->count / TIEPOINT_VALUES; i++) {
        point[i].column -= x;
        point[i].row -= y;
    }
}

void geo_restate(Exif *fields, const OutputPage *page)
{
    const double x = (double)page->shift_x, y = (double)page->shift_y;
    const ExifField *points = find_doubles(fields, TAG_GEO_TIEPOINTS, TIEPOINT_VALUES);
    if (points && scales_heights(fields)) {
        Tiepoint *point = points->values;
        point->layer = 0;
        point->height = page->raster.scales ? page->raster.offsets[0] : 0;
        ((double *)find_doubles(fields, TAG_GEO_PIXEL_SCALE, 3)->values)[2] =
            page->raster.scales ? page->raster.scales[0] : 1;
    }
    if (points)
        move_tiepoints(points, find_doubles(fields, TAG_GEO_PIXEL_SCALE, 2), x, y);

    const ExifField *matrix = find_doubles(fields, TAG_GEO_MATRIX, (int64_t)MATRIX_SIDE * MATRIX_SIDE);
    for (int axis = 0; matrix && axis < 3; axis++) {
        double *row = ((double(*)[MATRIX_SIDE])matrix->values)[axis];
        row[3] += row[0] * x + row[1] * y;
    }

    const ExifField *rpc = find_doubles(fields, TAG_GEO_RPC, RPC_COLUMN_OFFSET + 1);
    if (rpc) {
        ((double *)rpc->values)[RPC_ROW_OFFSET] -= y;
        ((double *)rpc->values)[RPC_COLUMN_OFFSET] -= x;
    }
}

/* GDAL's items */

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
