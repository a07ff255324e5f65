/* The OME-XML of an output: the input's with corrections, or else one made from the pages' places. */
#include "base/settings.h"
#include "io/raw.h"
#include "io/tiff/description.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* An output of f16 is refused before it gets here. */
static const char *const type_names[SAMPLE_F16 + 1] = {"uint8",  "int8",  "uint16", "int16",
                                                       "uint32", "int32", "float",  "double"};

/* The part of an image that this file holds: its pages, and the box around their planes. */
typedef struct {
    int64_t first_page, end_page;
    int64_t low[OME_AXES], lengths[OME_AXES];
} Extent;

typedef struct {
    const Writer *writer;
    OmePlane *planes;     /* by page */
    int64_t *directories; /* by page: the number of its directory */
    Extent *extents;      /* by image; all zero if the file holds none of it */
    int64_t last_image;
    Rewrite *rewrite;
} Output;

bool ome_is_written(const Writer *writer)
{
    const TiffPage *source = page_source(writer, 0);
    return (source && source->dialect == DIALECT_OME) ||
           strncasecmp(path_whole_suffix(writer->path), "ome.", 4) == 0;
}

/* Planes */

/* Like pages in a row are one image, and the volumes of one channel are its time points. */
static OmePlane plane_by_place(const Output *output, int64_t page)
{
    const OutputPage *pages = output->writer->pages;
    const StackPlace place = pages[page].source->place;
    const bool goes_on = page > 0 && rasters_are_alike(&pages[page - 1].raster, &pages[page].raster);
    OmePlane plane = {.image = page == 0 ? 1 : output->planes[page - 1].image + !goes_on,
                      .at = {[OME_Z] = place.z, [OME_C] = place.channel / pages[page].raster.channels}};
    if (place.volume < page && output->planes[place.volume].image == plane.image) {
        plane.at[OME_T] = output->planes[place.volume].at[OME_T];
        return plane;
    }
    for (int64_t i = page - 1; i >= 0 && output->planes[i].image == plane.image && plane.at[OME_T] == 0; i--)
        if (output->planes[i].at[OME_C] == plane.at[OME_C])
            plane.at[OME_T] = output->planes[i].at[OME_T] + 1;
    return plane;
}

static void widen(Extent *extent, const OmePlane *plane, int64_t page)
{
    if (extent->end_page == 0) {
        extent->first_page = page;
        memcpy(extent->low, plane->at, sizeof plane->at);
    }
    extent->end_page = page + 1;
    for (int axis = 0; axis < OME_AXES; axis++) {
        const int64_t end = max64(extent->low[axis] + extent->lengths[axis], plane->at[axis] + 1);
        extent->low[axis] = min64(extent->low[axis], plane->at[axis]);
        extent->lengths[axis] = end - extent->low[axis];
    }
}

static bool find_planes(Output *output, bool are_known)
{
    const Writer *writer = output->writer;
    output->planes = ALLOCATE(OmePlane, writer->page_count, output->rewrite->error);
    output->directories = ALLOCATE(int64_t, writer->page_count, output->rewrite->error);
    if (!output->planes || !output->directories)
        return false;
    for (int64_t i = 0, masks = 0; i < writer->page_count;
         masks += writer->pages[i++].raster.marking.has_mask) {
        output->planes[i] = are_known ? page_source(writer, i)->plane : plane_by_place(output, i);
        output->directories[i] = i + masks;
        output->last_image = max64(output->last_image, output->planes[i].image);
    }
    output->extents = ALLOCATE(Extent, output->last_image + 1, output->rewrite->error);
    for (int64_t i = 0; output->extents && i < writer->page_count; i++)
        widen(&output->extents[output->planes[i].image], &output->planes[i], i);
    return output->extents;
}

static bool holds_image(const Output *output, int64_t image)
{
    return image <= output->last_image && output->extents[image].end_page > 0;
}

/* `name` is that of the element, with any namespace. Planes are counted from `origin`. */
static void print_tiff_data(const Output *output, int64_t image, Span name, const int64_t origin[OME_AXES])
{
    for (int64_t i = output->extents[image].first_page; i < output->extents[image].end_page; i++) {
        const int64_t *at = output->planes[i].at;
        if (output->planes[i].image == image)
            rewrite_print(output->rewrite,
                          "<%.*s IFD=\"%" PRId64 "\" FirstZ=\"%" PRId64 "\" FirstC=\"%" PRId64
                          "\" FirstT=\"%" PRId64 "\" PlaneCount=\"1\"/>",
                          (int)(name.end - name.start), name.start, output->directories[i],
                          at[OME_Z] - origin[OME_Z], at[OME_C] - origin[OME_C], at[OME_T] - origin[OME_T]);
    }
}

/* A new description */

/* The axes in the order in which they first change from page to page. */
static void find_order(const Output *output, const Extent *extent, char order[OME_AXES + 1])
{
    int count = 0;
    for (int64_t i = extent->first_page; i <= extent->end_page; i++)
        for (int axis = 0; axis < OME_AXES; axis++)
            if (!strchr(order, "ZCT"[axis]) &&
                (i == extent->end_page ||
                 output->planes[i].at[axis] != output->planes[extent->first_page].at[axis]))
                order[count++] = "ZCT"[axis];
}

static void print_image(const Output *output, int64_t image, const char *note)
{
    const Extent *extent = &output->extents[image];
    const OutputPage *page = &output->writer->pages[extent->first_page];
    const Raster *raster = &page->raster;
    const Calibration calibration = page->source->calibration;
    Rewrite *xml = output->rewrite;
    char order[OME_AXES + 1] = "";
    find_order(output, extent, order);
    rewrite_print(xml, "<Image ID=\"Image:%" PRId64 "\">", image - 1);
    if (*note)
        rewrite_print_element(xml, "Description", note);
    rewrite_print(xml, "<Pixels ID=\"Pixels:%" PRId64 "\" DimensionOrder=\"XY%s\" Type=\"%s\"", image - 1,
                  order, type_names[raster->type]);
    rewrite_print(xml, " SizeX=\"%" PRId64 "\" SizeY=\"%" PRId64 "\"", raster->width, raster->height);
    for (int axis = 0; axis < OME_AXES; axis++)
        rewrite_print(xml, " %s=\"%" PRId64 "\"", ome_size_names[axis],
                      extent->lengths[axis] * (axis == OME_C ? raster->channels : 1));
    for (int axis = AXIS_X; calibration.unit == UNIT_METRE && axis <= AXIS_Z; axis++)
        if (calibration.pixel_size[axis] > 0) /* micrometres are the default */
            rewrite_print(xml, " PhysicalSize%c=\"%.14g\"", "XYZ"[axis], calibration.pixel_size[axis] * 1e6);
    rewrite_print(xml, ">");
    for (int64_t channel = 0; channel < min64(extent->lengths[OME_C], MAX_PAGES); channel++)
        rewrite_print(xml, "<Channel ID=\"Channel:%" PRId64 ":%" PRId64 "\" SamplesPerPixel=\"%d\"/>",
                      image - 1, channel, raster->channels);
    print_tiff_data(output, image, span_of("TiffData"), extent->low);
    rewrite_print(xml, "</Pixels></Image>");
}

/* In place of the old one. `note` is a description in plain words, or "". */
static void print_description(const Output *output, const char *note)
{
    rewrite_print(output->rewrite, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>"
                                   "<OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\">");
    for (int64_t image = 1; image <= output->last_image; image++)
        if (holds_image(output, image))
            print_image(output, image, image == 1 ? note : "");
    output->rewrite->uncopied = "</OME>";
}

/* The input's description */

typedef enum {
    PLANES_IN_SET,     /* references to files stay, since they lead to the other outputs */
    PLANES_KEPT,       /* there is only this file, whose old name goes */
    PLANES_RENUMBERED, /* the same, but directories have moved */
    PLANES_PARTED,     /* the file leaves its set, and its images shrink to what it holds */
} PlaneFate;

static bool stat_directory(const char *path, struct stat *status)
{
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s.", (int)(basename(path) - path), path);
    return stat(directory, status) == 0;
}

static bool keeps_name_elsewhere(const Writer *writer)
{
    struct stat from, to;
    return strcmp(basename(writer->path), basename(writer->origin->name)) == 0 &&
           stat_directory(writer->origin->name, &from) && stat_directory(writer->path, &to) &&
           (from.st_dev != to.st_dev || from.st_ino != to.st_ino);
}

static PlaneFate choose_fate(const Output *output, const char *text)
{
    const Writer *writer = output->writer;
    const Span own = ome_own_uuid(text, writer->origin->name);
    bool is_set = false, names_paths = false, has_moved = false;
    for (Span tag = xml_next_tag(text, "TiffData"); tag.start; tag = xml_next_tag(tag.end, "TiffData")) {
        const Span name = xml_attribute(xml_next_tag(tag.end, NULL), "FileName");
        is_set |= ome_lies_elsewhere(tag, own);
        names_paths |= name.start && span_has(name, '/');
    }
    for (int64_t i = 0; i < writer->page_count; i++)
        has_moved |= page_source(writer, i)->number != output->directories[i];
    if (is_set)
        return !names_paths && !has_moved && keeps_name_elsewhere(writer) ? PLANES_IN_SET : PLANES_PARTED;
    return has_moved ? PLANES_RENUMBERED : PLANES_KEPT;
}

/* An image that lies in other files of the set is taken to change as a page of its size does. */
static const OutputPage *page_of_image(const Output *output, int64_t image, Span pixels)
{
    const OutputPage *pages = output->writer->pages;
    if (holds_image(output, image))
        return &pages[output->extents[image].first_page];
    const Raster *first = &pages[0].source->raster;
    return xml_number(pixels, "SizeX", 0) == (double)first->width &&
                   xml_number(pixels, "SizeY", 0) == (double)first->height
               ? pages
               : NULL;
}

/* `extent` is NULL unless the image shrinks to it. */
static void restate_pixels(Rewrite *rewrite, Span pixels, const Raster *raster, const Extent *extent)
{
    for (Span name, value = {0}; xml_next_attribute(pixels, &name, &value);) {
        int64_t number = span_is(name, "SizeX") ? raster->width : span_is(name, "SizeY") ? raster->height : 0;
        if (span_is(name, "SignificantBits")) /* a result may use bits that the camera did not */
            number = INT64_C(8) * sample_bytes(raster->type);
        for (int axis = 0; extent && axis < OME_AXES; axis++)
            if (span_is(name, ome_size_names[axis]))
                number = extent->lengths[axis] * (axis == OME_C ? raster->channels : 1);
        if (number > 0)
            rewrite_number(rewrite, value, (double)number);
        else if (span_is(name, "Type"))
            rewrite_span(rewrite, value, type_names[raster->type]);
        else if (span_is(name, "BigEndian"))
            rewrite_span(rewrite, value, HOST_IS_BIG_ENDIAN ? "true" : "false");
    }
}

/* Corrects the Pixels element of an image, and what it holds. */
static void restate_image(const Output *output, Span pixels, int64_t image, PlaneFate fate)
{
    static const int64_t no_shift[OME_AXES];
    const OutputPage *page = page_of_image(output, image, pixels);
    const Extent *shrunk = fate == PLANES_PARTED ? &output->extents[image] : NULL;
    if (page)
        restate_pixels(output->rewrite, pixels, &page->raster, shrunk);
    int64_t channel = shrunk ? -shrunk->low[OME_C] : 0;
    bool is_mapped = !holds_image(output, image);
    const char *end = xml_element(pixels).end;
    for (Span tag = xml_next_tag(pixels.end, NULL); tag.start && tag.start < end;
         tag = rewrite_next_tag(output->rewrite, tag, NULL)) {
        const Span name = xml_name(tag);
        const bool is_map = fate >= PLANES_RENUMBERED && span_is(name, "TiffData");
        bool goes =
            is_map || (fate == PLANES_KEPT && span_is(name, "UUID")) || (shrunk && span_is(name, "Plane"));
        if (shrunk && span_is(name, "Channel")) {
            goes = channel < 0 || channel >= shrunk->lengths[OME_C];
            channel++;
        }
        if (goes)
            rewrite_span(output->rewrite, xml_element(tag), "");
        if (is_map && !is_mapped)
            print_tiff_data(output, image, (Span){tag.start + 1, name.end}, shrunk ? shrunk->low : no_shift);
        is_mapped |= is_map;
    }
}

static void restate_description(const Output *output, const char *text)
{
    const PlaneFate fate = choose_fate(output, text);
    int64_t image = 0;
    for (Span tag = xml_next_tag(text, "Image"); tag.start;
         tag = rewrite_next_tag(output->rewrite, xml_element(tag), "Image")) {
        const Span whole = xml_element(tag), pixels = xml_next_tag(tag.end, "Pixels");
        const bool has_pixels = pixels.start && xml_element(pixels).end <= whole.end;
        image += has_pixels;
        if (fate == PLANES_PARTED && !holds_image(output, image))
            rewrite_span(output->rewrite, whole, "");
        else if (has_pixels)
            restate_image(output, pixels, image, fate);
    }
}

/* A file of a set may leave the description to another, which is not carried over unless it is a TIFF too. */
static bool stays_binary_only(const char *text, const Writer *writer)
{
    const Span name = xml_attribute(xml_next_tag(text, "BinaryOnly"), "MetadataFile");
    return name.start && !span_has(name, '/') && memmem(name.start, span_length(name), ".tif", 4) &&
           keeps_name_elsewhere(writer);
}

void ome_restate(Rewrite *rewrite, const Writer *writer)
{
    const char *text = rewrite->uncopied;
    const TiffDialect dialect = description_dialect(text);
    const bool strips = writer->options.strips, was_ome = dialect == DIALECT_OME && page_source(writer, 0);
    if (was_ome && !strips && stays_binary_only(text, writer))
        return;
    bool knows_planes = false;
    for (int64_t i = 0; was_ome && i < writer->page_count; i++)
        knows_planes |= page_source(writer, i)->plane.image > 0;
    Output output = {writer, .rewrite = rewrite};
    if (!find_planes(&output, knows_planes))
        rewrite->failed = true;
    else if (knows_planes && !strips)
        restate_description(&output, text);
    else
        print_description(&output, dialect == DIALECT_PLAIN && !strips ? text : "");
    free(output.planes);
    free(output.directories);
    free(output.extents);
}
