#include "io/tiff/description.h"

#include "io/format.h"
#include "io/tiff/imagej.h"
#include "io/tiff/ome.h"
#include "io/tiff/page.h"
#include "io/xml.h"

#include <math.h>
#include <string.h>

static const char one_directory_mark[] = "\"truncated\": true";
static const char withdrawn_mark[sizeof one_directory_mark] = "\"truncated\":false";

/* Where tifffile's list of sides begins, or NULL. */
static const char *find_shape(const char *text)
{
    static const char key[] = "\"shape\": [", old_key[] = "shape=(";
    if (strncmp(text, old_key, strlen(old_key)) == 0)
        return text + strlen(old_key);
    const char *found = text[0] == '{' ? strstr(text, key) : NULL;
    return found ? found + strlen(key) : NULL;
}

/* Its letters for the axes, up to a quote; or "". */
static const char *find_axes(const char *text)
{
    static const char key[] = "\"axes\": \"";
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : "";
}

typedef struct {
    int count;
    Span places[MOST_AXES];
    int64_t sides[MOST_AXES];
} Shape;

static Shape read_shape(const char *text)
{
    Shape shape = {0};
    for (const char *at = find_shape(text); shape.count < MOST_AXES && *at >= '0' && *at <= '9';
         shape.count++) {
        char *end = NULL;
        shape.sides[shape.count] = strtoll(at, &end, 10);
        shape.places[shape.count] = (Span){at, end};
        at = end + strspn(end, ", ");
    }
    return shape;
}

/* The height is followed by the width, then by the channels if they are interleaved. -1 if it is nowhere. */
static int find_height(const Shape *shape, const Raster *raster, bool planar)
{
    const int64_t wanted[] = {raster->height, raster->width, raster->channels};
    const int count = raster->channels > 1 && !planar ? 3 : 2;
    int place = shape->count - count;
    while (place >= 0 && memcmp(&shape->sides[place], wanted, (size_t)count * sizeof *wanted) != 0)
        place--;
    return place;
}

/* The axes before those of a page. The last is z if none is named so and nothing else is known of it. */
static PlaneGrid shape_grid(const char *text, const Raster *raster, bool planar)
{
    const Shape shape = read_shape(text);
    const char *names = find_axes(text);
    const bool is_named = (int)strcspn(names, "\"") == shape.count;
    PlaneGrid grid = {0};
    int unknown = -1;
    for (int i = 0; i < find_height(&shape, raster, planar) - planar; i++) {
        const int name = is_named ? names[i] : 'Q';
        grid.letters[i] = (char)(name == 'Z' ? 'z' : name == 'C' && !strchr(grid.letters, 'c') ? 'c' : 't');
        grid.lengths[i] = shape.sides[i];
        unknown = (name == 'Q' || name == 'I') && shape.sides[i] > 1 ? i : unknown;
    }
    if (unknown >= 0 && !strchr(grid.letters, 'z'))
        grid.letters[unknown] = 'z';
    return grid;
}

/* Without whatever else the user had tifffile record. */
static bool print_bare_shape(const char *text, Shape shape, int height, const PageChange *change,
                             Buffer *result, Error *error)
{
    shape.sides[height] = change->page->raster.height;
    shape.sides[height + 1] = change->page->raster.width;
    bool done = true;
    for (int i = 0; done && i < shape.count; i++)
        done =
            buffer_print(result, error, "%s%lld", i == 0 ? "{\"shape\": [" : ", ", (long long)shape.sides[i]);
    const char *axes = find_axes(text);
    const bool is_named = (int)strspn(axes, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == shape.count;
    return done && buffer_print(result, error, is_named ? "], \"axes\": \"%.*s\"" : "]", shape.count, axes) &&
           (!change->one_directory || buffer_print(result, error, ", %s", one_directory_mark)) &&
           buffer_append(result, "}", sizeof "}", error);
}

static bool restate_shape(const char *text, const PageChange *change, Buffer *result, Error *error)
{
    const OutputPage *page = change->page;
    const Shape shape = read_shape(text);
    const int height = find_height(&shape, &page->source->raster, change->planar);
    if (height < 0)
        return true;
    if (change->writer->options.strips)
        return print_bare_shape(text, shape, height, change, result, error);
    Rewrite rewrite = {text, result};
    if (!rewrite_number(&rewrite, shape.places[height], (double)page->raster.height, error) ||
        !rewrite_number(&rewrite, shape.places[height + 1], (double)page->raster.width, error) ||
        !rewrite_finish(&rewrite, error))
        return false;
    uint8_t *mark = (uint8_t *)strstr((char *)result->data, one_directory_mark);
    if (mark && !change->one_directory)
        memcpy(mark, withdrawn_mark, sizeof withdrawn_mark - 1);
    return true;
}

TiffDialect description_dialect(const char *text)
{
    if (!text)
        return DIALECT_PLAIN;
    if (imagej_is_description(text))
        return DIALECT_IMAGEJ;
    if (ome_is_description(text))
        return DIALECT_OME;
    return find_shape(text) ? DIALECT_SHAPED : DIALECT_PLAIN;
}

int64_t description_planes(const char *text, const Raster *plane)
{
    const TiffDialect dialect = description_dialect(text);
    if (dialect == DIALECT_IMAGEJ)
        return imagej_planes(text);
    if (dialect != DIALECT_SHAPED || !strstr(text, one_directory_mark))
        return 1;
    const Shape shape = read_shape(text);
    int64_t samples = 1;
    for (int i = 0; i < shape.count; i++)
        samples = size_product(samples, shape.sides[i]);
    return samples / plane->width / plane->height / plane->channels;
}

static int64_t grid_planes(const PlaneGrid *grid)
{
    int64_t planes = 1;
    for (int i = 0; grid->letters[i]; i++)
        planes = size_product(planes, grid->lengths[i]);
    return planes;
}

/* The series that begins at this page. It has no axes if the page says nothing that the file bears out. */
static PlaneGrid series_at(const Reader *reader, int64_t first)
{
    const TiffPage *page = page_at(reader, first);
    const char *text = page_description(page);
    const TiffDialect dialect = description_dialect(text);
    const Raster *raster = &reader->pages[first].raster;
    const PlaneGrid grid = dialect == DIALECT_IMAGEJ   ? imagej_grid(text)
                           : dialect == DIALECT_OME    ? ome_grid(text, raster->channels)
                           : dialect == DIALECT_SHAPED ? shape_grid(text, raster, page->image.planar)
                                                       : (PlaneGrid){0};
    const int64_t planes = grid_planes(&grid);
    return planes > 1 && planes <= reader->page_count - first ? grid : (PlaneGrid){0};
}

/* Pages that belong to no series lie along z. */
static bool place_series(Reader *reader, Error *error)
{
    for (int64_t first = 0; first < reader->page_count;) {
        PlaneGrid grid = series_at(reader, first);
        if (!grid.letters[0]) {
            int64_t end = first + 1;
            while (end < reader->page_count && !series_at(reader, end).letters[0])
                end++;
            grid = (PlaneGrid){"z", {end - first}};
        }
        if (!reader_place_pages(reader, first, grid.letters, grid.lengths, error))
            return false;
        first += grid_planes(&grid);
    }
    return true;
}

bool description_interpret(Reader *reader, Error *error)
{
    const TiffPage *first = page_at(reader, 0);
    if (first->dialect == DIALECT_IMAGEJ && reader->pages[0].calibration.unit == UNIT_NONE) {
        imagej_calibrate(page_description(first), &reader->pages[0]);
        for (int64_t i = 1; i < reader->page_count; i++)
            reader->pages[i].calibration = reader->pages[0].calibration;
    }
    if (first->dialect == DIALECT_OME && !ome_interpret(reader, error))
        return false;
    return (reader->has_places && !reader->options.axes) || place_series(reader, error);
}

double unit_metres(Span name)
{
    static const struct {
        double metres;
        const char *names[12];
    } units[] = {
        {1e-12, {"pm"}},
        {1e-10, {"\u00C5", "\u212B", "\\u00C5", "&#197;", "&#xC5;", "angstrom"}},
        {1e-9, {"nm", "nanometer"}},
        {1e-6,
         {"um", "micron", "microns", "micrometer", "\u00B5m", "\u03BCm", "\xB5m", "\\u00B5m", "\\u03BCm",
          "&#181;m", "&#xB5;m"}},
        {1e-3, {"mm"}},
        {1e-2, {"cm"}},
        {1, {"m", "meter"}},
        {1e3, {"km"}},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (const char *const *known = units[i].names; *known; known++)
            if (name.start && spans_match_in_any_case(span_trim(name), span_of(*known)))
                return units[i].metres;
    return 0;
}

void calibrate_in_metres(Calibration *calibration, double width, double height, double depth)
{
    const double sizes[] = {width, height, depth};
    for (size_t axis = 0; axis < COUNT_OF(sizes); axis++)
        if (sizes[axis] > 0 && isfinite(sizes[axis])) {
            calibration->unit = UNIT_METRE;
            calibration->pixel_size[axis] = sizes[axis];
        }
}

bool description_restate(const char *text, const PageChange *change, Buffer *result, Error *error)
{
    const Writer *writer = change->writer;
    const TiffDialect dialect = description_dialect(text);
    const bool is_first = change->page == writer->pages;
    if (is_first && ome_is_written(writer))
        return ome_write(text, writer, result, error);
    if (dialect == DIALECT_PLAIN)
        return !text || writer->options.strips || rewrite_finish(&(Rewrite){text, result}, error);
    /* OME-XML leaves no room for another account of the file's structure. */
    if (dialect == DIALECT_OME || !change->source || ome_is_written(writer))
        return true;
    return dialect == DIALECT_IMAGEJ ? imagej_restate(text, change, result, error)
                                     : restate_shape(text, change, result, error);
}
