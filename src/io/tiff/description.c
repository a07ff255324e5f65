#include "io/tiff/description.h"

#include <math.h>
#include <string.h>

static const char one_directory_mark[] = "\"truncated\": true", withdrawn_mark[] = "\"truncated\": false";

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

/* The axes before those of a page. If none is named z, it is the only one of which nothing is known. */
static PlaneGrid shape_grid(const char *text, const Raster *raster, bool planar)
{
    const Shape shape = read_shape(text);
    const char *names = find_axes(text);
    const bool is_named = (int)strcspn(names, "\"") == shape.count;
    PlaneGrid grid = {0};
    int unknown = 0, unknown_count = 0;
    for (int i = 0; i < find_height(&shape, raster, planar) - planar; i++) {
        const int name = is_named ? names[i] : 'Q';
        grid.letters[i] = (char)(name == 'Z' ? 'z' : name == 'C' && !strchr(grid.letters, 'c') ? 'c' : 't');
        grid.lengths[i] = shape.sides[i];
        if ((name == 'Q' || name == 'I') && shape.sides[i] > 1) {
            unknown = i;
            unknown_count++;
        }
    }
    if (unknown_count == 1 && !strchr(grid.letters, 'z'))
        grid.letters[unknown] = 'z';
    return grid;
}

/* Stripping leaves out whatever else the user had tifffile record. */
static void restate_shape(Rewrite *rewrite, const PagePlan *plan)
{
    const char *text = rewrite->uncopied, *axes = find_axes(text), *mark = strstr(text, one_directory_mark);
    const Shape shape = read_shape(text);
    const int height = find_height(&shape, &plan->page->source->raster, plan->image.planar);
    const bool is_bare = plan->writer->options.strips, loses_mark = mark && !plan->one_directory && !is_bare;
    if (height < 0) {
        rewrite->uncopied = "";
        return;
    }
    if (is_bare)
        rewrite_span(rewrite, (Span){text, shape.places[0].start}, "{\"shape\": [");
    if (loses_mark && mark < shape.places[0].start)
        rewrite_span(rewrite, (Span){mark, mark + strlen(one_directory_mark)}, withdrawn_mark);
    rewrite_number(rewrite, shape.places[height], (double)plan->page->raster.height);
    rewrite_number(rewrite, shape.places[height + 1], (double)plan->page->raster.width);
    if (loses_mark && mark > shape.places[0].start)
        rewrite_span(rewrite, (Span){mark, mark + strlen(one_directory_mark)}, withdrawn_mark);
    if (!is_bare)
        return;
    rewrite_span(rewrite, (Span){shape.places[shape.count - 1].end, strchr(text, '\0')}, "]");
    if ((int)strspn(axes, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == shape.count)
        rewrite_print(rewrite, ", \"axes\": \"%.*s\"", shape.count, axes);
    rewrite_print(rewrite, plan->one_directory ? ", %s}" : "}", one_directory_mark);
}

TiffDialect description_dialect(const char *text)
{
    if (!text)
        return DIALECT_PLAIN;
    if (strncmp(text, "ImageJ=", strlen("ImageJ=")) == 0 || strncmp(text, "SCIFIO=", strlen("SCIFIO=")) == 0)
        return DIALECT_IMAGEJ;
    if (text[0] == '<' && xml_next_tag(text, "OME").start)
        return DIALECT_OME;
    return find_shape(text) ? DIALECT_SHAPED : DIALECT_PLAIN;
}

int64_t description_planes(const char *text, const Raster *plane)
{
    const TiffDialect dialect = description_dialect(text);
    if (dialect == DIALECT_IMAGEJ)
        return imagej_count(text, "images");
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
    if (dialect == DIALECT_PLAIN)
        return (PlaneGrid){0};
    const PlaneGrid grid = dialect == DIALECT_OME ? ome_grid(text, raster->channels)
                           : dialect == DIALECT_SHAPED
                               ? shape_grid(text, raster, page->image.planar)
                               : (PlaneGrid){"tzc",
                                             {imagej_count(text, "frames"), imagej_count(text, "slices"),
                                              imagej_count(text, "channels")}};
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

/* The inch is not among the units, since it is a scanner's. */
void calibrate_axis(Calibration *calibration, int axis, double size, Span unit)
{
    static const struct {
        double metres;
        const char *names;
    } units[] = {
        {1e-12, "pm"},
        {1e-10, "\u00C5 \u212B \\u00C5 &#197; &#xC5; angstrom"},
        {1e-9, "nm nanometer"},
        {1e-6, "um micron microns micrometer \u00B5m \u03BCm \xB5m \\u00B5m \\u03BCm &#181;m &#xB5;m"},
        {1e-3, "mm"},
        {1e-2, "cm"},
        {1, "m meter"},
        {1e3, "km"},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (size > 0 && isfinite(size) && span_is_among(span_trim(unit), units[i].names)) {
            calibration->unit = UNIT_METRE;
            calibration->pixel_size[axis] = size * units[i].metres;
        }
}

void description_restate(Rewrite *rewrite, const PagePlan *plan)
{
    const TiffDialect dialect = description_dialect(rewrite->uncopied);
    /* OME-XML leaves no room for another account of the file's structure. */
    const bool is_ome = ome_is_written(plan->writer), keeps_structure = plan->source && !is_ome;
    if (is_ome && plan->page == plan->writer->pages)
        ome_restate(rewrite, plan->writer);
    else if (dialect == DIALECT_IMAGEJ && keeps_structure)
        imagej_restate(rewrite, plan);
    else if (dialect == DIALECT_SHAPED && keeps_structure)
        restate_shape(rewrite, plan);
    else if (dialect != DIALECT_PLAIN || plan->writer->options.strips)
        rewrite->uncopied = "";
}
