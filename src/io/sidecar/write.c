#include "io/outfile.h"
#include "io/sidecar/names.h"
#include "io/sidecar/sidecar.h"
#include "io/xml.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool sidecars_follow(const Reader *origin, FormatId format, const char *path)
{
    const Sidecars *sidecars = origin ? origin->sidecars : NULL;
    return sidecars && (sidecars->aux || sidecars->is_placed || sidecars->world_path[0]) &&
           format_has_sidecars(format) && outfile_would_seek(path);
}

/* FILE.aux.xml is the input's, less what the run has made false. */

static bool is_any(Span name, const char *const *names)
{
    while (*names && !span_is(name, *names))
        names++;
    return *names;
}

static bool is_stale(Span tag, const Writer *writer)
{
    const OutputPage *page = &writer->pages[0];
    const Span name = xml_name(tag), domain = xml_attribute(tag, "domain");
    const bool has_own_tags = writer->format == FORMAT_TIFF;
    if (span_is(name, "NoDataValue"))
        return has_own_tags || !page->raster.marking.has_nodata;
    if (span_is(name, "Scale") || span_is(name, "Offset"))
        return has_own_tags || !page->raster.scales;
    if (span_is(domain, "xml:ESRI")) /* it may hold ArcGIS's own georeference */
        return page->shift_x != 0 || page->shift_y != 0;
    if (span_is(name, "Metadata") || span_is(name, "Description"))
        return span_is(domain, "IMAGE_STRUCTURE") || (writer->options.strips && !span_is(domain, "RPC"));
    return map_item_is_stale(xml_attribute(tag, "key")) || span_is(xml_content(tag), "Palette") ||
           is_any(name,
                  (const char *const[]){"GeoTransform", "Histograms", "GDALRasterAttributeTable",
                                        "CategoryNames", "ColorTable", "Subdataset", "DerivedDataset", NULL});
}

static bool move_number(Rewrite *rewrite, Span text, int64_t shift, Error *error)
{
    double number = 0;
    return shift == 0 || !span_number(text, &number) ||
           rewrite_number(rewrite, text, number - (double)shift, error);
}

static bool restate_element(Rewrite *rewrite, Span tag, const OutputPage *page, Error *error)
{
    if (span_is(xml_name(tag), "NoDataValue"))
        return rewrite_span(rewrite, xml_element(tag), "", error) &&
               buffer_print(rewrite->result, error, "<NoDataValue>%.17g</NoDataValue>",
                            page->raster.marking.nodata);
    bool done = true;
    for (Span name, value = {0};
         done && span_is(xml_name(tag), "GCP") && xml_next_attribute(tag, &name, &value);)
        done = move_number(rewrite, value,
                           span_is(name, "Pixel")  ? page->shift_x
                           : span_is(name, "Line") ? page->shift_y
                                                   : 0,
                           error);
    const Span key = xml_attribute(tag, "key"); /* of rational polynomial coefficients */
    return done && move_number(rewrite, xml_content(tag),
                               span_is(key, "SAMP_OFF")   ? page->shift_x
                               : span_is(key, "LINE_OFF") ? page->shift_y
                                                          : 0,
                               error);
}

static MapGrid output_grid(const Writer *writer)
{
    return grid_moved(writer->origin->sidecars->grid, (double)writer->pages[0].shift_x,
                      (double)writer->pages[0].shift_y);
}

static bool print_georeference(const Writer *writer, Buffer *text, Error *error)
{
    const Sidecars *sidecars = writer->origin->sidecars;
    const MapGrid grid = output_grid(writer);
    const bool is_well_known = sidecars->projection && strchr(sidecars->projection, '[');
    return (!is_well_known || xml_append_element(text, "SRS", sidecars->projection, error)) &&
           (!sidecars->is_placed || !grid_is_placed(&grid) ||
            buffer_print(text, error,
                         "\n  <GeoTransform>%.17g, %.17g, %.17g, %.17g, %.17g, %.17g</GeoTransform>",
                         grid.corner[0], grid.steps[0][0], grid.steps[1][0], grid.corner[1], grid.steps[0][1],
                         grid.steps[1][1]));
}

/* Leaves the text empty if there is nothing to say. */
static bool print_aux(const Writer *writer, Buffer *text, Error *error)
{
    const Sidecars *sidecars = writer->origin->sidecars;
    const char *old = sidecars->aux && strstr(sidecars->aux, "</PAMDataset>")
                          ? sidecars->aux
                          : "<PAMDataset>\n</PAMDataset>\n";
    const Span root = xml_next_tag(old, "PAMDataset");
    Rewrite rewrite = {old, text};
    bool done = rewrite_span(&rewrite, (Span){root.end, root.end}, "", error) &&
                print_georeference(writer, text, error);
    bool says_anything = sidecars->is_placed;
    for (Span tag = xml_next_tag(root.end, NULL); done && tag.start;) {
        const bool goes = is_stale(tag, writer);
        says_anything |=
            !goes && !is_any(xml_name(tag), (const char *const[]){"PAMRasterBand", "Metadata", NULL});
        done = goes ? rewrite_span(&rewrite, xml_element(tag), "", error)
                    : restate_element(&rewrite, tag, &writer->pages[0], error);
        tag = xml_next_tag(rewrite.uncopied > tag.end ? rewrite.uncopied : tag.end, NULL);
    }
    done = done && buffer_print(text, error, "%s", rewrite.uncopied);
    text->length = says_anything ? text->length : 0;
    return done;
}

/* Files */

/* What the sidecar of this kind will hold; nothing if the output gets none. */
static bool print_sidecar(const Writer *writer, SidecarKind kind, Buffer *text, Error *error)
{
    const Sidecars *sidecars = writer->origin->sidecars;
    const MapGrid middle = grid_moved(output_grid(writer), 0.5, 0.5);
    if (kind == SIDECAR_AUX)
        return print_aux(writer, text, error);
    if (kind == SIDECAR_PROJECTION && sidecars->projection)
        return buffer_print(text, error, "%s", sidecars->projection);
    return kind != SIDECAR_WORLD || !sidecars->world_path[0] || !grid_is_placed(&middle) ||
           buffer_print(text, error, "%.17g\n%.17g\n%.17g\n%.17g\n%.17g\n%.17g\n", middle.steps[0][0],
                        middle.steps[0][1], middle.steps[1][0], middle.steps[1][1], middle.corner[0],
                        middle.corner[1]);
}

typedef struct {
    char path[PATH_MAX];
    bool is_stale;
    Outfile *outfile; /* its new contents, or NULL */
} Change;

/* Sidecars that are named after the stem may belong to another image, the input above all. */
static bool is_anothers(const Writer *writer, SidecarKind kind, const char *path)
{
    const Reader *origin = writer->origin;
    struct stat output, own, other;
    const bool replaces = stat(writer->path, &output) == 0;
    if (stat(path, &own) != 0 || (origin && infile_is(origin->infile, &own)))
        return true;
    if (origin && replaces && infile_is(origin->infile, &output))
        return false;
    char inputs[PATH_MAX];
    if (origin && origin->path && sidecar_exists(origin->path, kind, inputs) && stat(inputs, &other) == 0 &&
        other.st_dev == own.st_dev && other.st_ino == own.st_ino)
        return true;
    return kind >= SIDECAR_PROJECTION && (!replaces || !format_has_sidecars(writer->format));
}

static bool prepare_change(const Writer *writer, SidecarKind kind, bool follow, Change *change, Error *error)
{
    const bool exists = sidecar_exists(writer->path, kind, change->path);
    if (!change->path[0] || (exists && is_anothers(writer, kind, change->path)))
        return true;
    Buffer text = {0};
    bool done = !follow || print_sidecar(writer, kind, &text, error);
    if (done && text.length > 0)
        done = (change->outfile = outfile_open(change->path, error)) &&
               outfile_write(change->outfile, text.data, text.length, error) &&
               outfile_flush(change->outfile, error);
    /* GDAL reads no .prj beside these formats, and a shapefile may share it. */
    change->is_stale = exists && text.length == 0 && kind != SIDECAR_PROJECTION;
    buffer_free(&text);
    return done || FAIL_IN(error, change->path);
}

static bool make_change(const Change *change, Error *error)
{
    if (change->outfile && !outfile_commit(change->outfile, NULL, error))
        return FAIL_IN(error, change->path);
    if (!change->is_stale || unlink(change->path) == 0 || errno == ENOENT)
        return true;
    error_set_errno(error, "speaks of the old output, and cannot be removed");
    return FAIL_IN(error, change->path);
}

bool sidecars_commit(const Writer *writer, Error *error)
{
    const Infile *input = writer->origin ? writer->origin->infile : NULL;
    const bool follow = sidecars_follow(writer->origin, writer->format, writer->path);
    if (!follow && !(sidecars_may_exist(writer->path, true) && outfile_would_seek(writer->path)))
        return outfile_commit(writer->outfile, input, error);
    /* All are written before any takes its name, so that a full disk changes nothing. */
    Change *changes = ALLOCATE(Change, SIDECAR_KINDS, error);
    bool done = changes;
    for (SidecarKind kind = 0; done && kind < SIDECAR_KINDS; kind++)
        done = prepare_change(writer, kind, follow, &changes[kind], error);
    done = done && outfile_commit(writer->outfile, input, error);
    for (SidecarKind kind = 0; changes && kind < SIDECAR_KINDS; kind++) {
        done = done && make_change(&changes[kind], error);
        outfile_close(changes[kind].outfile);
    }
    free(changes);
    return done;
}
