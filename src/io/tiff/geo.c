#include "io/tiff/geo.h"

#include <math.h>
#include <tiff.h>

enum { TAG_GEO_PIXEL_SCALE = 33550, TAG_GEO_TIEPOINTS = 33922, TAG_GEO_MATRIX = 34264, TAG_GEO_RPC = 50844 };
enum { TAG_GEO_KEYS = 34735, TAG_GEO_DOUBLES, TAG_GEO_TEXTS };

typedef struct {
    double column, row, layer, east, north, height;
} Tiepoint;

enum { TIEPOINT_VALUES = 6, MATRIX_SIDE = 4, MATRIX_VALUES = 16, RPC_ROW_OFFSET = 2, RPC_COLUMN_OFFSET = 3 };

/* NULL unless the tag has at least this many. */
static double *find_doubles(const Exif *fields, int tag, int64_t least)
{
    const ExifField *field = exif_find(fields, EXIF_IMAGE, tag);
    return field && field->type == TIFF_DOUBLE && field->count >= least ? field->values : NULL;
}

static Tiepoint *find_tiepoints(const Exif *fields)
{
    return (Tiepoint *)find_doubles(fields, TAG_GEO_TIEPOINTS, TIEPOINT_VALUES);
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
        const double *doubles = find_doubles(fields, TAG_GEO_DOUBLES, row[3] + 1);
        return row[1] == 0 ? row[3] : doubles ? doubles[row[3]] : 0;
    }
    return 0;
}

/* A file may give only the EPSG code of its projection. Outside these ranges all of them count metres. */
static bool counts_metres(double code)
{
    static const int others[][2] = {{0, 0},         {2066, 2160},   {2194, 2314},   {2867, 2994},
                                    {3080, 3167},   {3359, 3760},   {3991, 4457},   {5472, 5655},
                                    {6128, 6202},   {6391, 6633},   {6785, 7645},   {8035, 8540},
                                    {9748, 20050},  {22300, 24571}, {26729, 26870}, {27291, 27292},
                                    {29371, 30200}, {32001, 32167}, {32664, 32667}, {32767, 65535}};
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
    const Tiepoint *point = find_tiepoints(fields);
    const double *scale = find_doubles(fields, TAG_GEO_PIXEL_SCALE, 2);
    const double *matrix = find_doubles(fields, TAG_GEO_MATRIX, MATRIX_VALUES);
    MapGrid grid = {0};
    if (point && scale) {
        /* GDAL takes a negative ScaleY for north-up too. */
        grid = (MapGrid){{point->east, point->north}, .steps = {{scale[0], 0}, {0, -fabs(scale[1])}}};
        grid = grid_moved(grid, -point->column, -point->row);
    } else if (matrix) {
        const double *east = matrix, *north = east + MATRIX_SIDE;
        grid = (MapGrid){{east[3], north[3]}, .steps = {{east[0], north[0]}, {east[1], north[1]}}};
    }
    read_unit(fields, &grid);
    return key_value(fields, KEY_RASTER_TYPE) == PIXEL_IS_POINT ? grid_moved(grid, -0.5, -0.5) : grid;
}

/* NULL unless samples are heights, whose scale this is. GDAL heeds a vertical CRS from GeoTIFF 1.1 on. */
static double *find_height_scale(const Exif *fields)
{
    double *scale = find_doubles(fields, TAG_GEO_PIXEL_SCALE, 3);
    const bool is_heeded = scale && isnormal(scale[2]) && find_tiepoints(fields) &&
                           key_value(fields, KEY_VERTICAL_CRS) != 0 &&
                           ((const uint16_t *)exif_find(fields, EXIF_IMAGE, TAG_GEO_KEYS)->values)[2] > 0;
    return is_heeded ? &scale[2] : NULL;
}

bool geo_read_height_scale(const Exif *fields, double *scale, double *offset)
{
    const double *own = find_height_scale(fields);
    if (!own)
        return false;
    *scale = *own;
    *offset = find_tiepoints(fields)->height - find_tiepoints(fields)->layer * *own;
    return true;
}

static void move_tiepoints(const Exif *fields, double x, double y)
{
    Tiepoint *points = find_tiepoints(fields);
    const int64_t count =
        points ? exif_find(fields, EXIF_IMAGE, TAG_GEO_TIEPOINTS)->count / TIEPOINT_VALUES : 0;
    const double *scale = find_doubles(fields, TAG_GEO_PIXEL_SCALE, 2);
    /* Many readers take it that a grid's tiepoint is at the corner, so it stays on its pixel. But they
     * disagree on which way a negative ScaleY goes. */
    if (scale && scale[1] > 0 && count == 1) {
        points->east += x * scale[0];
        points->north -= y * scale[1];
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        points[i].column -= x;
        points[i].row -= y;
    }
}

void geo_restate(Exif *fields, const OutputPage *page)
{
    const double x = (double)page->shift_x, y = (double)page->shift_y;
    double *height_scale = find_height_scale(fields);
    if (height_scale) {
        find_tiepoints(fields)->layer = 0;
        find_tiepoints(fields)->height = page->raster.scales ? page->raster.offsets[0] : 0;
        *height_scale = page->raster.scales ? page->raster.scales[0] : 1;
    }
    move_tiepoints(fields, x, y);
    double *matrix = find_doubles(fields, TAG_GEO_MATRIX, MATRIX_VALUES);
    for (int row = 0; matrix && row < 3 * MATRIX_SIDE; row += MATRIX_SIDE)
        matrix[row + 3] += matrix[row] * x + matrix[row + 1] * y;
    double *rpc = find_doubles(fields, TAG_GEO_RPC, RPC_COLUMN_OFFSET + 1);
    if (rpc) {
        rpc[RPC_ROW_OFFSET] -= y;
        rpc[RPC_COLUMN_OFFSET] -= x;
    }
}

/* GDAL's items */

bool gdal_read_scales(const char *items, const Raster *raster, Error *error)
{
    for (Span item = xml_next_tag(items, "Item"); item.start; item = xml_next_tag(item.end, "Item")) {
        const Span role = xml_attribute(item, "role");
        double band = 0, value = 0;
        if (!span_is_among(role, "scale offset") || !span_number(xml_attribute(item, "sample"), &band) ||
            !(band >= 0 && band < raster->channels))
            continue;
        if (!span_number(xml_content(item), &value) || !isfinite(value))
            return FAIL(error, "GDAL's scale or offset of band %d is not a finite number", (int)band + 1);
        (span_is_among(role, "scale") ? raster->scales : raster->offsets)[(int)band] = value;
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
    return span_is_among(role, "scale offset") || is_palette || map_item_is_stale(name) ||
           span_is(xml_attribute(item, "domain"), "IMAGE_STRUCTURE") ||
           (strips && (!role.start || span_is(role, "description")));
}

void gdal_restate(Rewrite *rewrite, const Raster *result, bool strips)
{
    const char *opening = "<GDALMetadata>\n";
    for (Span item = xml_next_tag(rewrite->uncopied, "Item"); item.start;
         item = xml_next_tag(xml_element(item).end, "Item"))
        if (!is_stale(item, strips)) {
            rewrite_print(rewrite, "%s  %.*s\n", opening, (int)span_length(xml_element(item)), item.start);
            opening = "";
        }
    for (int band = 0; result->scales && band < result->channels; band++, opening = "")
        rewrite_print(rewrite,
                      "%s  <Item name=\"OFFSET\" sample=\"%d\" role=\"offset\">%.17g</Item>\n"
                      "  <Item name=\"SCALE\" sample=\"%d\" role=\"scale\">%.17g</Item>\n",
                      opening, band, result->offsets[band], band, result->scales[band]);
    rewrite->uncopied = *opening ? "" : "</GDALMetadata>\n";
}
