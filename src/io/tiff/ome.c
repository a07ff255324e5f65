/* The OME-XML of an input: which plane of which image each page is. */
#include "io/tiff/description.h"

#include <math.h>
#include <string.h>

static int64_t count_of(Span tag, const char *attribute, int64_t fallback)
{
    return (int64_t)fmin(fmax(xml_number(tag, attribute, (double)fallback), 0), INT32_MAX);
}

bool ome_names_directory(const char *text, int64_t index)
{
    for (Span tag = xml_next_tag(text, "TiffData"); tag.start; tag = xml_next_tag(tag.end, "TiffData")) {
        const int64_t first = count_of(tag, "IFD", INT32_MAX);
        if (first <= index && index < first + count_of(tag, "PlaneCount", 1))
            return true;
    }
    return false;
}

/* The axes of an image's planes. Its channels count as one where they share a page. */
typedef struct {
    int order[OME_AXES]; /* the fastest first */
    int64_t lengths[OME_AXES];
} OmeAxes;

const char *const ome_size_names[] = {"SizeZ", "SizeC", "SizeT"};

static OmeAxes read_axes(Span pixels, int channels)
{
    OmeAxes axes = {.order = {OME_Z, OME_C, OME_T}};
    const Span order = xml_attribute(pixels, "DimensionOrder");
    const bool is_sound = span_length(order) == 5 && span_starts_with(order, "XY") && span_has(order, 'Z') &&
                          span_has(order, 'C') && span_has(order, 'T');
    for (int axis = 0; axis < OME_AXES; axis++) {
        axes.lengths[axis] =
            max64(count_of(pixels, ome_size_names[axis], 1) / (axis == OME_C ? channels : 1), 1);
        if (is_sound)
            axes.order[span_find(order, "ZCT"[axis]) - order.start - 2] = axis;
    }
    return axes;
}

PlaneGrid ome_grid(const char *text, int channels)
{
    const OmeAxes axes = read_axes(xml_next_tag(text, "Pixels"), channels);
    PlaneGrid grid = {0};
    for (int i = 0; i < OME_AXES; i++) {
        const int axis = axes.order[OME_AXES - 1 - i];
        grid.letters[i] = "zct"[axis];
        grid.lengths[i] = axes.lengths[axis];
    }
    return grid;
}

static bool same_text(Span one, Span other)
{
    return one.start && other.start && spans_match_in_any_case(span_trim(one), span_trim(other));
}

/* Some files do not state their own UUID, but only their name. */
Span ome_own_uuid(const char *text, const char *path)
{
    const Span stated = xml_attribute(xml_next_tag(text, "OME"), "UUID"), first = xml_next_tag(text, "UUID");
    Span found = stated.start || !first.start ? stated : xml_content(first);
    for (Span tag = first; tag.start; tag = xml_next_tag(tag.end, "UUID")) {
        if (same_text(xml_content(tag), stated))
            return stated;
        if (span_is(xml_attribute(tag, "FileName"), basename(path)))
            found = xml_content(tag);
    }
    return found;
}

bool ome_lies_elsewhere(Span tiff_data, Span own_uuid)
{
    const Span next = xml_next_tag(tiff_data.end, NULL);
    return next.start && span_is(xml_name(next), "UUID") && !same_text(xml_content(next), own_uuid);
}

/* The first page that has this directory or a later one. */
static int64_t page_from(const Reader *reader, int64_t directory)
{
    int64_t page = min64(directory, reader->page_count);
    while (page > 0 && page_at(reader, page - 1)->number >= directory)
        page--;
    return page;
}

/* A TiffData element puts a run of planes into a run of directories. */
static void place_planes(Reader *reader, Span tiff_data, Span pixels, int64_t image)
{
    static const char *const sizes[] = {"PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ"};
    static const char *const units[] = {"PhysicalSizeXUnit", "PhysicalSizeYUnit", "PhysicalSizeZUnit"};
    const int64_t directory = count_of(tiff_data, "IFD", 0), first = page_from(reader, directory);
    const int64_t count =
        count_of(tiff_data, "PlaneCount", xml_attribute(tiff_data, "IFD").start ? 1 : INT32_MAX);
    if (first == reader->page_count)
        return;
    const OmeAxes axes = read_axes(pixels, reader->pages[first].raster.channels);
    const int64_t start[OME_AXES] = {count_of(tiff_data, "FirstZ", 0), count_of(tiff_data, "FirstC", 0),
                                     count_of(tiff_data, "FirstT", 0)};
    Calibration calibration = reader->pages[first].calibration;
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++) {
        const Span unit = xml_attribute(pixels, units[axis]);
        calibrate_axis(&calibration, axis, xml_number(pixels, sizes[axis], 0),
                       unit.start ? unit : span_of("um"));
    }
    for (int64_t i = first; i < reader->page_count && page_at(reader, i)->number < directory + count; i++) {
        OmePlane plane = {
            .image = image, .slices = axes.lengths[OME_Z], .channels = count_of(pixels, "SizeC", 1)};
        int64_t carry = page_at(reader, i)->number - directory;
        for (const int *axis = axes.order; axis < axes.order + OME_AXES; axis++) {
            plane.at[*axis] = (start[*axis] + carry) % axes.lengths[*axis];
            carry = (start[*axis] + carry) / axes.lengths[*axis];
        }
        if (carry > 0)
            break;
        page_at(reader, i)->plane = plane;
        reader->pages[i].calibration = calibration;
        reader->has_places = true;
    }
}

typedef struct {
    int64_t volume[3], z, page; /* a volume is an image, a time and a channel */
} Slice;

static int compare_slices(const void *first, const void *second)
{
    const Slice *a = first, *b = second;
    const int order = memcmp(a->volume, b->volume, sizeof a->volume);
    return order ? order : (int)(a->z - b->z);
}

/* A volume is those of its slices that this file holds. */
static bool gather_volumes(Reader *reader, bool is_in_set, Error *error)
{
    Slice *slices = ALLOCATE(Slice, reader->page_count, error);
    if (!slices)
        return false;
    for (int64_t i = 0; i < reader->page_count; i++) {
        const OmePlane plane = page_at(reader, i)->plane;
        slices[i] =
            (Slice){{plane.image, plane.image ? plane.at[OME_T] : i, plane.at[OME_C]}, plane.at[OME_Z], i};
    }
    qsort(slices, (size_t)reader->page_count, sizeof *slices, compare_slices);
    for (int64_t start = 0, end = 0; start < reader->page_count; start = end) {
        int64_t volume = slices[start].page;
        for (; end < reader->page_count &&
               memcmp(slices[start].volume, slices[end].volume, sizeof slices->volume) == 0;
             end++)
            volume = min64(volume, slices[end].page);
        for (int64_t i = start; i < end; i++) {
            InputPage *page = &reader->pages[slices[i].page];
            const OmePlane *plane = &page_at(reader, slices[i].page)->plane;
            page->place = (StackPlace){volume, i - start, (int)plane->at[OME_C] * page->raster.channels,
                                       .set_channels = is_in_set ? (int)plane->channels : 0,
                                       .lacks_slices = is_in_set && end - start < plane->slices};
        }
    }
    free(slices);
    return true;
}

bool ome_interpret(Reader *reader, Error *error)
{
    const char *text = page_description(page_at(reader, 0));
    const Span own = ome_own_uuid(text, reader->name);
    Span pixels = {0};
    int64_t image = 0;
    bool is_in_set = false;
    for (Span tag = xml_next_tag(text, NULL); tag.start; tag = xml_next_tag(tag.end, NULL)) {
        if (span_is(xml_name(tag), "Pixels")) {
            pixels = tag;
            image++;
        } else if (span_is(xml_name(tag), "TiffData") && pixels.start) {
            if (ome_lies_elsewhere(tag, own))
                is_in_set = true;
            else
                place_planes(reader, tag, pixels, image);
        }
    }
    return !reader->has_places || gather_volumes(reader, is_in_set, error);
}
