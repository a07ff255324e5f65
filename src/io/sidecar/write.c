#include "io/outfile.h"
#include "io/sidecar/sidecar.h"
#include "io/xml.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool sidecars_follow(const Reader *origin, FormatId format, const char *path)
{
    const Sidecars *sidecars = origin ? origin->sidecars : NULL;
    return sidecars && (sidecars->aux || sidecars->world_path[0] || sidecars_hold_georeference(sidecars)) &&
           format_has_sidecars(format) && outfile_would_seek(path);
}

/* FILE.aux.xml is the input's, less what the run has made false. */

static bool is_stale(Span tag, const Writer *writer)
{
    const OutputPage *page = &writer->pages[0];
    const Span name = xml_name(tag), domain = xml_attribute(tag, "domain");
    const bool has_own_tags = writer->format == FORMAT_TIFF;
    if (span_is(name, "NoDataValue"))
        return has_own_tags || !page->raster.marking.has_nodata;
    if (span_is_among(name, "Scale Offset"))
        return has_own_tags || !page->raster.scales;
    if (span_is(domain, "xml:ESRI") || span_is(name, "GeodataXform")) /* ArcGIS's own georeference */
        return page->shift_x != 0 || page->shift_y != 0;
    if (span_is_among(name, "Metadata Description"))
        return span_is(domain, "IMAGE_STRUCTURE") || (writer->options.strips && !span_is(domain, "RPC"));
    return map_item_is_stale(xml_attribute(tag, "key")) || span_is(xml_content(tag), "Palette") ||
           span_is_among(name, "GeoTransform Histograms GDALRasterAttributeTable CategoryNames ColorTable "
                               "Subdataset DerivedDataset");
}

static void restate_element(Rewrite *rewrite, Span tag, const OutputPage *page)
{
    if (span_is(xml_name(tag), "NoDataValue")) {
        rewrite_span(rewrite, xml_element(tag), "");
        rewrite_print(rewrite, "<NoDataValue>%.17g</NoDataValue>", page->raster.marking.nodata);
        return;
    }
    for (Span name, value = {0}; span_is(xml_name(tag), "GCP") && xml_next_attribute(tag, &name, &value);)
        if (span_is_among(name, "Pixel Line"))
            rewrite_subtract(rewrite, value, span_is(name, "Pixel") ? page->shift_x : page->shift_y);
    const Span key = xml_attribute(tag, "key");
    if (span_is_among(key, "SAMP_OFF LINE_OFF")) /* of rational polynomial coefficients */
        rewrite_subtract(rewrite, xml_content(tag), span_is(key, "SAMP_OFF") ? page->shift_x : page->shift_y);
}

/* Leaves the text empty if there is nothing to say. */
static bool print_aux(const Writer *writer, const MapGrid *grid, Buffer *text, Error *error)
{
    const Sidecars *sidecars = writer->origin->sidecars;
    const char *old = sidecars->aux && strstr(sidecars->aux, "</PAMDataset>")
                          ? sidecars->aux
                          : "<PAMDataset>\n</PAMDataset>\n";
    const Span root = xml_next_tag(old, "PAMDataset");
    Rewrite rewrite = {old, text, .error = error};
    rewrite_span(&rewrite, (Span){root.end, root.end}, "");
    if (sidecars->projection && strchr(sidecars->projection, '[')) /* as well-known text does */
        rewrite_print_element(&rewrite, "SRS", sidecars->projection);
    if (sidecars->is_placed && grid_is_placed(grid))
        rewrite_print(&rewrite, "\n  <GeoTransform>%.17g, %.17g, %.17g, %.17g, %.17g, %.17g</GeoTransform>",
                      grid->corner[0], grid->steps[0][0], grid->steps[1][0], grid->corner[1],
                      grid->steps[0][1], grid->steps[1][1]);
    bool says_anything = sidecars->is_placed;
    for (Span tag = xml_next_tag(root.end, NULL); tag.start; tag = rewrite_next_tag(&rewrite, tag, NULL))
        if (is_stale(tag, writer)) {
            rewrite_span(&rewrite, xml_element(tag), "");
        } else {
            restate_element(&rewrite, tag, &writer->pages[0]);
            says_anything |= !span_is_among(xml_name(tag), "PAMRasterBand Metadata");
        }
    if (!rewrite_finish(&rewrite))
        return false;
    if (strstr(old, "<GeodataXform") && !strstr((char *)text->data, "<GeodataXform"))
        warn_about(writer->options.warnings, writer->name,
                   "loses ArcGIS's georeference, which cannot be moved; make a GeoTIFF of the input with "
                   "gdal_translate first");
    text->length = says_anything ? text->length : 0;
    return true;
}

static void subtract_after_key(Rewrite *rewrite, const char *key, int64_t amount)
{
    const char *value = strcasestr(rewrite->uncopied, key);
    if (!value)
        return;
    value += strlen(key);
    value += strspn(value, " \t=:");
    rewrite_subtract(rewrite, (Span){value, value + strcspn(value, " \t;\r\n")}, amount);
}

/* Both kinds of RPC file give the origin's row before its column. */
static bool print_rpc(const Writer *writer, bool is_rpb, Buffer *text, Error *error)
{
    const Sidecars *sidecars = writer->origin->sidecars;
    Rewrite rewrite = {is_rpb ? sidecars->rpb : sidecars->rpc, text, .error = error};
    if (!rewrite.uncopied)
        return true;
    subtract_after_key(&rewrite, is_rpb ? "lineOffset" : "LINE_OFF", writer->pages->shift_y);
    subtract_after_key(&rewrite, is_rpb ? "sampOffset" : "SAMP_OFF", writer->pages->shift_x);
    return rewrite_finish(&rewrite);
}

/* Files */

static bool is_rpc(SidecarKind kind)
{
    return kind == SIDECAR_RPB || kind == SIDECAR_RPC;
}

/* What the sidecar of this kind will hold; nothing if the output gets none. */
static bool print_sidecar(const Writer *writer, SidecarKind kind, Buffer *text, Error *error)
{
    const Sidecars *sidecars = writer->origin->sidecars;
    const MapGrid grid =
        grid_moved(sidecars->grid, (double)writer->pages[0].shift_x, (double)writer->pages[0].shift_y);
    const MapGrid middle = grid_moved(grid, 0.5, 0.5);
    if (kind == SIDECAR_AUX)
        return print_aux(writer, &grid, text, error);
    if (is_rpc(kind))
        return print_rpc(writer, kind == SIDECAR_RPB, text, error);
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

static bool is_inputs_too(const Writer *writer, SidecarKind kind, const char *path)
{
    char inputs[PATH_MAX];
    struct stat own, other;
    return writer->origin && writer->origin->path && sidecar_exists(writer->origin->path, kind, inputs) &&
           stat(path, &own) == 0 && stat(inputs, &other) == 0 && other.st_dev == own.st_dev &&
           other.st_ino == own.st_ino;
}

/* Sidecars that are named after the stem may belong to another image, the input above all. The input's Erdas
 * file is never carried over, so it stays even when the input is replaced. */
static bool must_stay(const Writer *writer, SidecarKind kind, const char *path)
{
    const Reader *origin = writer->origin;
    struct stat output, own;
    const bool replaces = stat(writer->path, &output) == 0;
    if (stat(path, &own) != 0 || (origin && infile_is(origin->infile, &own)))
        return true;
    const bool is_in_place = origin && replaces && infile_is(origin->infile, &output);
    if (kind == SIDECAR_ERDAS || kind == SIDECAR_LONG_ERDAS) {
        const bool is_own = erdas_file_is_of(path, writer->path);
        if (is_own && is_in_place)
            warn_about(writer->options.warnings, path,
                       "may show the old pixels as overviews; remove it, unless it holds the georeference");
        return !is_own || is_in_place;
    }
    return !is_in_place &&
           (is_inputs_too(writer, kind, path) ||
            (kind >= SIDECAR_PROJECTION && (!replaces || !format_has_sidecars(writer->format))));
}

static bool prepare_change(const Writer *writer, SidecarKind kind, bool follow, Change *change, Error *error)
{
    const bool exists = sidecar_exists(writer->path, kind, change->path);
    const bool stays = !change->path[0] || (exists && must_stay(writer, kind, change->path));
    Buffer text = {0};
    bool done = stays || !follow || print_sidecar(writer, kind, &text, error);
    if (done && text.length > 0)
        done = (change->outfile = outfile_open(change->path, error)) &&
               outfile_write(change->outfile, text.data, text.length, error) &&
               outfile_flush(change->outfile, error);
    /* A shapefile may share a .prj, which GDAL does not read beside these formats. RPCs may be the only
     * georeference of a scene with the same stem. */
    const bool is_left = exists && text.length == 0,
               is_moved = writer->pages->shift_x || writer->pages->shift_y;
    change->is_stale = is_left && !stays && kind != SIDECAR_PROJECTION && !is_rpc(kind);
    if (is_left && is_rpc(kind) && (is_moved || !is_inputs_too(writer, kind, change->path)))
        warn_about(writer->options.warnings, change->path,
                   "is not true of %s, but may be taken for its georeference", writer->name);
    buffer_free(&text);
    return done || FAIL_IN(error, change->path);
}

static bool make_change(const Change *change, Error *error)
{
    if (change->outfile && !outfile_commit(change->outfile, NULL, NULL, error))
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
    bool gave_way = false, *may_give_way = writer->options.never_replaces ? &gave_way : NULL;
    if (!follow && !(sidecars_may_exist(writer->path, true) && outfile_would_seek(writer->path)))
        return outfile_commit(writer->outfile, input, may_give_way, error);
    /* All are written before any takes its name, so that a full disk changes nothing. */
    Change *changes = ALLOCATE(Change, SIDECAR_KINDS, error);
    bool done = changes;
    for (SidecarKind kind = 0; done && kind < SIDECAR_KINDS; kind++)
        done = prepare_change(writer, kind, follow, &changes[kind], error);
    done = done && outfile_commit(writer->outfile, input, may_give_way, error);
    for (SidecarKind kind = 0; changes && kind < SIDECAR_KINDS; kind++) {
        done = done && (gave_way || make_change(&changes[kind], error));
        outfile_close(changes[kind].outfile);
    }
    free(changes);
    return done;
}
