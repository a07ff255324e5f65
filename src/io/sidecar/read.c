#include "io/format.h"
#include "io/sidecar/sidecar.h"
#include "io/xml.h"

#include <math.h>
#include <string.h>

#define UNLIKE_BANDS "its bands have different nodata values; part them with gdal_translate -b"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define LONGEST_TEXT (64 * MIB)

/* Sets `text`, which the caller frees even after a failure, to a file's bytes and a NUL. */
static bool read_text(const char *path, const ReadOptions *options, char **text, Error *error)
{
    Infile *infile = infile_open(path, error);
    const int64_t length = infile ? max64(infile_size(infile), 0) : 0;
    const bool done = infile && reader_check_header_bytes(options, 2 * length, error) &&
                      (length <= LONGEST_TEXT || FAIL(error, "is past the limit of 64 MiB for a sidecar")) &&
                      (*text = ALLOCATE(char, length + 1, error)) &&
                      infile_read(infile, *text, length, error);
    infile_close(infile);
    return done || FAIL_IN(error, path);
}

/* Whether the text starts with so many finite numbers, between any of these separators. */
static bool read_numbers(Span text, const char *separators, int count, double *numbers)
{
    for (int i = 0; i < count; i++) {
        text.start += strspn(text.start, separators);
        const Span word = {text.start, text.start + strcspn(text.start, separators)};
        if (word.start >= text.end ||
            !map_number((Span){word.start, word.end < text.end ? word.end : text.end}, &numbers[i]) ||
            !isfinite(numbers[i]))
            return false;
        text.start = word.end;
    }
    return true;
}

/* FILE.aux.xml */

/* The next element of this name that speaks of the first page. GDAL lists the others last. */
static Span aux_tag(const char *from, const char *name)
{
    Span tag = xml_next_tag(from ? from : "", NULL);
    while (tag.start && !span_is(xml_name(tag), name))
        tag = span_is(xml_name(tag), "Subdataset") ? (Span){0} : xml_next_tag(tag.end, NULL);
    return tag;
}

static bool read_aux_grid(Sidecars *sidecars, Error *error)
{
    const Span tag = aux_tag(sidecars->aux, "GeoTransform");
    double terms[6];
    if (!tag.start)
        return true;
    if (!read_numbers(xml_content(tag), ", \t\r\n", 6, terms))
        return FAIL(error, "its GeoTransform is not six numbers");
    sidecars->grid = (MapGrid){{terms[0], terms[3]}, .steps = {{terms[1], terms[4]}, {terms[2], terms[5]}}};
    sidecars->moves_grid = true;
    return true;
}

static bool read_aux_nodata(Sidecars *sidecars, Error *error)
{
    for (Span tag = aux_tag(sidecars->aux, "NoDataValue"); tag.start; tag = aux_tag(tag.end, "NoDataValue")) {
        double value = 0;
        if (!map_number(xml_content(tag), &value))
            return FAIL(error, "a NoDataValue is not a number");
        if (sidecars->nodata_bands > 0 && value != sidecars->nodata &&
            !(isnan(value) && isnan(sidecars->nodata)))
            return FAIL(error, UNLIKE_BANDS);
        sidecars->nodata_bands++;
        sidecars->nodata = value;
    }
    return true;
}

static bool read_aux(Sidecars *sidecars, const ReadOptions *options, Error *error)
{
    if (!read_text(sidecars->aux_path, options, &sidecars->aux, error))
        return false;
    const Span root = xml_next_tag(sidecars->aux, "PAMDataset");
    if (!root.start || (root.end[-2] != '/' && !strstr(root.end, "</PAMDataset>")))
        return FAIL(error, "is not a whole PAMDataset, as GDAL writes it; mend or remove it");
    sidecars->is_placed = aux_tag(root.end, "SRS").start || aux_tag(root.end, "GCP").start ||
                          aux_tag(root.end, "GeodataXform").start;
    return read_aux_grid(sidecars, error) && read_aux_nodata(sidecars, error);
}

static bool read_band_term(Span band, const char *name, bool is_scale, InputPage *page, Error *error)
{
    const Span tag = aux_tag(band.end, name);
    const double number = xml_number(band, "band", 0);
    double value = 0;
    if (!tag.start || tag.start >= xml_element(band).end || !(number >= 1 && number <= page->raster.channels))
        return true;
    if (!map_number(xml_content(tag), &value) || !isfinite(value))
        return FAIL(error, "the %s of band %d is not a finite number", name, (int)number);
    if (!page->raster.scales && value != is_scale && !page_set_scale(page, 1, 0, error))
        return false;
    if (page->raster.scales)
        (is_scale ? page->raster.scales : page->raster.offsets)[(int)number - 1] = value;
    return true;
}

bool sidecars_read_scales(const Sidecars *sidecars, InputPage *page, Error *error)
{
    for (Span band = aux_tag(sidecars->aux, "PAMRasterBand"); band.start;
         band = aux_tag(band.end, "PAMRasterBand"))
        if (!read_band_term(band, "Scale", true, page, error) ||
            !read_band_term(band, "Offset", false, page, error))
            return FAIL_IN(error, sidecars->aux_path);
    return true;
}

/* Georeference */

/* Its six lines are the two steps, and then the middle of the first pixel. */
static bool read_world(Sidecars *sidecars, const ReadOptions *options, Error *error)
{
    char *text = NULL;
    double terms[6] = {0};
    const bool is_read = read_text(sidecars->world_path, options, &text, error);
    const bool is_whole = is_read && read_numbers(span_of(text), " \t\r\n" BYTE_ORDER_MARK, 6, terms);
    free(text);
    memcpy(sidecars->grid.steps, terms, sizeof sidecars->grid.steps);
    memcpy(sidecars->grid.corner, terms + 4, sizeof sidecars->grid.corner);
    sidecars->grid = grid_moved(sidecars->grid, -0.5, -0.5);
    sidecars->moves_grid = true;
    return is_read && ((is_whole && grid_is_placed(&sidecars->grid)) ||
                       FAIL(error, "is not the six numbers of a world file; mend or remove it"));
}

/* In well-known text, the unit of the axes is the last before any vertical part: UNIT["name",size. */
static void read_unit(Span text, MapGrid *grid)
{
    const char *vertical = memmem(text.start, span_length(text), ",VERT", strlen(",VERT")), *unit = NULL;
    text.end = vertical ? vertical : text.end;
    for (const char *at = text.start; (at = strstr(at, "UNIT[")) && at < text.end; at++)
        unit = strchr(at, ',');
    grid->is_in_degrees = memmem(text.start, span_length(text), "GEOGC", strlen("GEOGC")) &&
                          !memmem(text.start, span_length(text), "PROJC", strlen("PROJC"));
    grid->unit = unit ? strtod(unit + 1, NULL) * (grid->is_in_degrees ? 180 / M_PI : 1) : 0;
}

/* GDAL takes the first that it finds: FILE.aux.xml, the image's own tags, a world file. */
static bool complete_georeference(Reader *reader, Error *error)
{
    Sidecars *sidecars = reader->sidecars;
    InputPage *page = &reader->pages[0];
    if (sidecars->world_path[0] && !grid_is_placed(&sidecars->grid) &&
        !read_world(sidecars, &reader->options, error))
        return FAIL_IN(error, sidecars->world_path);
    const Span system = aux_tag(sidecars->aux, "SRS");
    char path[PATH_MAX];
    if (system.start) {
        read_unit(xml_content(system), &sidecars->grid);
    } else if (grid_is_placed(&sidecars->grid) && sidecars->grid.unit == 0 && reader->path &&
               sidecar_exists(reader->path, SIDECAR_PROJECTION, path)) {
        if (!read_text(path, &reader->options, &sidecars->projection, error))
            return false;
        read_unit(span_of(sidecars->projection), &sidecars->grid);
    }
    sidecars->is_placed |= sidecars->moves_grid || sidecars->projection;
    if (sidecars->is_placed && grid_is_placed(&sidecars->grid)) {
        page->calibration = (Calibration){0};
        grid_calibrate(&sidecars->grid, &page->raster, &page->calibration);
    }
    return true;
}

/* Holes */

static bool read_hidden_colour(Reader *reader, Span text, Error *error)
{
    const Raster *raster = &reader->pages[0].raster;
    double values[MAX_CHANNELS + 1];
    /* GDAL ignores a list of another length. */
    if (!read_numbers(text, " ", raster->channels, values) ||
        read_numbers(text, " ", raster->channels + 1, values))
        return true;
    for (int i = 0; i < raster->channels; i++) {
        const Marking marking = map_nodata(values[i], raster->type, 8 * sample_bytes(raster->type));
        values[i] = marking.has_nodata ? marking.nodata : NAN;
    }
    free(reader->sidecars->hidden_colour);
    reader->sidecars->hidden_colour = duplicate(values, raster->channels * (int64_t)sizeof *values, error);
    return reader->sidecars->hidden_colour;
}

static bool open_mask(Reader *reader, const char *path, Error *error)
{
    const ReadOptions options = {
        .workers = reader->options.workers, .memory_bytes = reader->options.memory_bytes, .is_mask = true};
    Reader *mask = reader->sidecars->mask = reader_open(path, &options, error);
    if (!mask)
        return false;
    InputPage *page = &reader->pages[0];
    const InputPage *own = &mask->pages[0];
    if (mask->format != FORMAT_TIFF || own->raster.width != page->raster.width ||
        own->raster.height != page->raster.height || own->raster.channels != 1 ||
        own->raster.type != SAMPLE_U8 || own->raster.marking.has_mask)
        return FAIL(error, "is not a TIFF mask of one band and of the image's size; mend or remove it");
    /* TIFF gives any rectangle, if more slowly, so the image's own blocks come first. */
    Blocking *blocking = &page->blocking;
    blocking->sequential |= own->blocking.sequential;
    blocking->width = blocking->sequential  ? page->raster.width
                      : blocking->width > 1 ? blocking->width
                                            : own->blocking.width;
    blocking->height = blocking->height > 1 || blocking->sequential ? blocking->height : own->blocking.height;
    blocking->coded = true;
    blocking->fixed_bytes = size_sum(blocking->fixed_bytes, own->blocking.fixed_bytes);
    blocking->worker_bytes = size_sum(blocking->worker_bytes, own->blocking.worker_bytes);
    return reader_select_page(mask, 0, error);
}

/* GDAL takes the first that it finds: the image's own mask, FILE.msk, NODATA_VALUES. */
static bool complete_holes(Reader *reader, Error *error)
{
    Sidecars *sidecars = reader->sidecars;
    Marking *marking = &reader->pages[0].raster.marking;
    for (Span item = aux_tag(sidecars->aux, "MDI"); item.start; item = aux_tag(item.end, "MDI"))
        if (span_is(xml_attribute(item, "key"), "NODATA_VALUES") &&
            !read_hidden_colour(reader, xml_content(item), error))
            return false;
    if (!marking->has_mask && sidecars->mask_path[0] && !open_mask(reader, sidecars->mask_path, error))
        return FAIL_IN(error, sidecars->mask_path);
    if (marking->has_mask || sidecars->mask) {
        free(sidecars->hidden_colour);
        sidecars->hidden_colour = NULL;
    }
    if (sidecars->hidden_colour) /* a sample that is nodata alone is then data */
        *marking = (Marking){0};
    marking->has_mask |= sidecars->mask || sidecars->hidden_colour;
    return true;
}

bool sidecars_make_mask(const Reader *reader)
{
    return reader->sidecars && reader->current_page == 0 &&
           (reader->sidecars->mask || reader->sidecars->hidden_colour);
}

bool sidecars_read_mask(const Reader *reader, int worker, int64_t x, int64_t y, const View *into,
                        Error *error)
{
    const int channels = into->planes - 1;
    const View mask = view_planes(*into, channels, 1);
    if (reader->sidecars->mask)
        return reader_read(reader->sidecars->mask, worker, x, y, &mask, error);
    for (int64_t row = 0; row < into->height; row++)
        for (int64_t at = 0; at < into->width * into->x_stride; at += into->x_stride) {
            int same = 0;
            while (same < channels && sample_get(view_line(into, row, same) + at, into->type, 0) ==
                                          reader->sidecars->hidden_colour[same])
                same++;
            sample_put(view_line(&mask, row, 0) + at, mask.type, 0, same < channels);
        }
    return true;
}

/* Opening */

static bool find_path(const char *image, SidecarKind first, SidecarKind last, char path[PATH_MAX])
{
    for (SidecarKind kind = first; kind <= last; kind++)
        if (sidecar_exists(image, kind, path))
            return true;
    path[0] = '\0';
    return false;
}

bool sidecars_find(Reader *reader, Error *error)
{
    const char *path = reader->path;
    if (!path || !format_has_sidecars(reader->format) || reader->options.is_mask ||
        reader->options.is_kernel || !sidecars_may_exist(path, false))
        return true;
    Sidecars *sidecars = reader->sidecars = ALLOCATE(Sidecars, 1, error);
    if (!sidecars)
        return false;
    find_path(path, SIDECAR_MASK, SIDECAR_MASK, sidecars->mask_path);
    find_path(path, SIDECAR_WORLD, SIDECAR_COMMON_WORLD, sidecars->world_path);
    char found[PATH_MAX];
    if ((sidecar_exists(path, SIDECAR_RPB, found) &&
         !read_text(found, &reader->options, &sidecars->rpb, error)) ||
        (sidecar_exists(path, SIDECAR_RPC, found) &&
         !read_text(found, &reader->options, &sidecars->rpc, error)))
        return false;
    return !find_path(path, SIDECAR_AUX, SIDECAR_AUX, sidecars->aux_path) ||
           read_aux(sidecars, &reader->options, error) || FAIL_IN(error, sidecars->aux_path);
}

bool sidecars_add_to_tags(Reader *reader, const MapGrid *grid, Span nodata_values, Error *error)
{
    if (!reader->sidecars && nodata_values.start && !(reader->sidecars = ALLOCATE(Sidecars, 1, error)))
        return false;
    Sidecars *sidecars = reader->sidecars;
    if (!sidecars)
        return true;
    if (!sidecars->moves_grid)
        sidecars->grid = *grid;
    sidecars->grid.unit = grid->unit;
    sidecars->grid.is_in_degrees = grid->is_in_degrees;
    return !nodata_values.start || read_hidden_colour(reader, nodata_values, error);
}

bool sidecars_apply(Reader *reader, Error *error)
{
    const Sidecars *sidecars = reader->sidecars;
    InputPage *page = &reader->pages[0];
    if (!sidecars)
        return true;
    if (reader->format != FORMAT_TIFF && sidecars->nodata_bands > 0)
        page->raster.marking =
            map_nodata(sidecars->nodata, page->raster.type, 8 * sample_bytes(page->raster.type));
    const int bands = page->raster.channels - (page->raster.transparency != TRANSPARENCY_NONE);
    if (page->raster.marking.has_nodata && sidecars->nodata_bands > 0 && sidecars->nodata_bands < bands) {
        error_set(error, UNLIKE_BANDS);
        return FAIL_IN(error, sidecars->aux_path);
    }
    page->blocking.fixed_bytes =
        size_sum(page->blocking.fixed_bytes, sidecars->aux ? 2 * (int64_t)strlen(sidecars->aux) : 0);
    return (reader->format == FORMAT_TIFF || sidecars_read_scales(sidecars, page, error)) &&
           complete_georeference(reader, error) && complete_holes(reader, error);
}

void sidecars_free(Sidecars *sidecars)
{
    if (!sidecars)
        return;
    free(sidecars->aux);
    free(sidecars->projection);
    free(sidecars->rpb);
    free(sidecars->rpc);
    free(sidecars->hidden_colour);
    reader_close(sidecars->mask);
    free(sidecars);
}
