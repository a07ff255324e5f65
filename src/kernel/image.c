#include "kernel/image.h"

#include "kernel/weights.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Stored pixel (x, y) becomes weight start + x * x_step + y * y_step of a grid. */
typedef struct {
    int64_t start, x_step, y_step;
} Placement;

/* The copying of one page into the kernel. */
typedef struct {
    const InputPage *page;
    KernelBuilder *builder;
    Placement placement;
    int first_plane;      /* of the kernel, which the page's first colour goes to */
    int colours, rgb[3];  /* how many channels hold weights; which are named R, G and B, or -1 */
    double *line, *cover; /* one stored row: of a channel; of what alpha and the mask leave of each pixel */
} PageCopy;

static bool is_transposed(int orientation)
{
    return orientation >= 5;
}

static Placement place(const Raster *raster, int orientation)
{
    const bool x_reversed = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool y_reversed = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const int64_t x_step = is_transposed(orientation) ? raster->height : 1;
    const int64_t y_step = is_transposed(orientation) ? 1 : raster->width;
    return (Placement){x_reversed * (raster->width - 1) * x_step + y_reversed * (raster->height - 1) * y_step,
                       x_reversed ? -x_step : x_step, y_reversed ? -y_step : y_step};
}

VECTORISED static void widen_line(const View *band, int64_t y, int plane, double *restrict line)
{
    const uint8_t *samples = view_line(band, y, plane);
    switch (band->type) {
#define WIDEN(name, Stored, lowest, highest) \
    case name: \
        for (int64_t x = 0; x < band->width; x++) \
            line[x] = sample_get(samples, name, x); \
        break;
        SAMPLE_TYPES(WIDEN)
#undef WIDEN
    default:
        break;
    }
}

VECTORISED static void find_cover(const PageCopy *copy, const View *band, int64_t y)
{
    const Raster *raster = &copy->page->raster;
    const bool has_alpha = raster->transparency == TRANSPARENCY_STRAIGHT;
    const double opaque = raster_opaque(raster);
    if (has_alpha)
        widen_line(band, y, raster->alpha_channel, copy->line);
    for (int64_t x = 0; x < band->width; x++)
        copy->cover[x] = has_alpha ? copy->line[x] / opaque : 1;
    if (!raster->marking.has_mask)
        return;
    widen_line(band, y, raster->channels, copy->line);
    for (int64_t x = 0; x < band->width; x++)
        copy->cover[x] *= copy->line[x];
}

/* Turns the stored values in `line` into weights, and returns whether all are finite. */
VECTORISED static bool weigh_line(const PageCopy *copy, int channel)
{
    const InputPage *page = copy->page;
    const double nodata = page->raster.marking.has_nodata ? page->raster.marking.nodata : NAN;
    const double scale = page->raster.scales ? page->raster.scales[channel] : 1;
    const double offset = page->raster.offsets ? page->raster.offsets[channel] : 0;
    double *restrict line = copy->line;
    int64_t faults = 0;
    for (int64_t x = 0; x < page->raster.width; x++) {
        const double cover = copy->cover[x], weight = (line[x] * scale + offset) * cover;
        line[x] = line[x] == nodata || cover == 0 ? 0 : weight;
        faults += !(fabs(line[x]) <= DBL_MAX);
    }
    return faults == 0;
}

static bool refuse_line(const double *line, int64_t y, Error *error)
{
    int64_t x = 0;
    while (isfinite(line[x]))
        x++;
    return FAIL(error, "the weight in column %" PRId64 ", row %" PRId64 " (from 0) is not finite; make it 0",
                x, y);
}

/* Colours get grids of their own only once they differ from the first, so a grey picture that was saved as
 * RGB takes the memory of one. */
static bool separate_colours(KernelBuilder *builder, Error *error)
{
    Kernel *kernel = &builder->kernel;
    for (int plane = 1; plane < kernel->plane_count; plane++) {
        if (!builder_add_grid(builder, plane, error))
            return false;
        memcpy(kernel->planes[plane].grid, kernel->planes->grid,
               (size_t)(kernel->width * kernel->height * kernel->depth) * sizeof(double));
    }
    return true;
}

VECTORISED static bool store_line(const PageCopy *copy, int plane, int64_t y, Error *error)
{
    const KernelPlane *planes = copy->builder->kernel.planes;
    const int64_t width = copy->page->raster.width, step = copy->placement.x_step;
    const int64_t start = copy->placement.start + y * copy->placement.y_step;
    if (!planes[plane].grid) {
        int64_t differences = 0;
        for (int64_t x = 0; x < width; x++)
            differences += planes->grid[start + x * step] != copy->line[x];
        if (differences == 0)
            return true;
        if (!separate_colours(copy->builder, error))
            return false;
    }
    for (int64_t x = 0; x < width; x++)
        planes[plane].grid[start + x * step] = copy->line[x];
    return true;
}

static bool has_named_colours(const PageCopy *copy)
{
    return copy->rgb[0] >= 0 && copy->rgb[1] >= 0 && copy->rgb[2] >= 0;
}

static bool take_row(const PageCopy *copy, const View *band, int64_t top, int64_t y, Error *error)
{
    const Raster *raster = &copy->page->raster;
    find_cover(copy, band, y);
    for (int colour = 0; colour < copy->colours; colour++) {
        const bool is_past_alpha =
            raster->transparency != TRANSPARENCY_NONE && colour >= raster->alpha_channel;
        const int channel = has_named_colours(copy) ? copy->rgb[colour] : colour + is_past_alpha;
        widen_line(band, y, channel, copy->line);
        if (!weigh_line(copy, channel))
            return refuse_line(copy->line, top + y, error);
        if (!store_line(copy, copy->first_plane + colour, top + y, error))
            return false;
    }
    return true;
}

static bool read_bands(const PageCopy *copy, Reader *reader, View band, Error *error)
{
    const int64_t height = copy->page->raster.height;
    for (int64_t top = 0; top < height; top += band.height) {
        band.height = min64(band.height, height - top);
        if (!reader_read(reader, 0, 0, top, &band, error))
            return false;
        for (int64_t y = 0; y < band.height; y++)
            if (!take_row(copy, &band, top, y, error))
                return false;
    }
    return true;
}

static bool read_page(PageCopy copy, Reader *reader, Error *error)
{
    const Raster *raster = &copy.page->raster;
    const Blocking *blocking = &copy.page->blocking;
    View band = view_by_lines(NULL, raster->type, raster->width, 0, raster_planes(raster));
    band.height = min64(round_up(divide_up(128 * KIB, band.y_stride), blocking->height), raster->height);
    const double bytes = (double)blocking->fixed_bytes + (double)blocking->worker_bytes +
                         (double)(band.height * band.y_stride);
    if (!builder_claim(copy.builder, bytes, error))
        return false;
    band.data = allocate(band.height, band.y_stride, error);
    copy.line = ALLOCATE(double, 2 * raster->width, error);
    copy.cover = copy.line ? copy.line + raster->width : NULL;
    const bool read = band.data && copy.line && read_bands(&copy, reader, band, error);
    free(copy.line);
    free(band.data);
    copy.builder->claimed_bytes -= bytes;
    return read;
}

static PageCopy describe_page(KernelBuilder *builder, const InputPage *page)
{
    const Raster *raster = &page->raster;
    PageCopy copy = {page, builder, .rgb = {-1, -1, -1}};
    for (int channel = raster->channels - 1; page->channel_names && channel >= 0; channel--) {
        const int colour = colour_named(page->channel_names[channel]);
        if (colour >= 0)
            copy.rgb[colour] = channel;
    }
    copy.colours =
        has_named_colours(&copy) ? 3 : raster->channels - (raster->transparency != TRANSPARENCY_NONE);
    return copy;
}

/* Where a page goes in the kernel. */
static StackPlace place_in_kernel(const Kernel *kernel, const Reader *reader, PageRange pages, int64_t n)
{
    return kernel->is_per_plane || pages.count == 1 ? (StackPlace){.z = n}
                                                    : reader->pages[pages.first + n].place;
}

/* The pages must fill every slice of every channel once. */
static bool size_kernel(KernelBuilder *builder, const Reader *reader, PageRange pages, int orientation,
                        Error *error)
{
    const PageCopy first = describe_page(builder, &reader->pages[pages.first]);
    const int64_t sides[] = {first.page->raster.width, first.page->raster.height};
    int64_t depth = 1;
    int plane_count = first.colours;
    if (first.colours == 0)
        return FAIL(error, "has alpha but no weights");
    for (int64_t n = 1; n < pages.count; n++) {
        const PageCopy other = describe_page(builder, &reader->pages[pages.first + n]);
        const StackPlace place = place_in_kernel(&builder->kernel, reader, pages, n);
        if (other.page->raster.width != sides[0] || other.page->raster.height != sides[1] ||
            other.colours != first.colours)
            return FAIL(error,
                        "holds several images that differ in size or channels; choose one with FILE[N]");
        depth = max64(depth, place.z + 1);
        plane_count = (int)max64(plane_count, place.channel + first.colours);
    }
    if (depth * plane_count != pages.count * first.colours)
        return FAIL(error,
                    "holds several images that are not one volume, such as time points; choose one with "
                    "FILE[N], or write FILE[each]");
    const bool turns = is_transposed(orientation);
    return builder_set_size(builder, (double[]){(double)sides[turns], (double)sides[!turns], (double)depth},
                            plane_count, error) &&
           builder_add_grid(builder, 0, error) &&
           (plane_count == first.colours || separate_colours(builder, error));
}

static void describe_source(Kernel *kernel, const InputPage *page, int orientation)
{
    const bool is_float = sample_is_float(page->raster.type) && !page->holds_integers;
    kernel->source = is_float || page->raster.scales ? KERNEL_FLOAT_IMAGE : KERNEL_INTEGER_IMAGE;
    kernel->calibration.unit = page->calibration.unit;
    for (int axis = 0; axis < AXES; axis++)
        kernel->calibration.pixel_size[axis] =
            pixel_size_as_seen(&page->calibration, is_transposed(orientation), axis);
}

bool kernel_image_read(KernelBuilder *builder, Reader *reader, PageRange pages, bool as_seen, Error *error)
{
    Kernel *kernel = &builder->kernel;
    const int orientation = as_seen ? reader->pages[pages.first].metadata.orientation : 0;
    describe_source(kernel, &reader->pages[pages.first], orientation);
    if (!size_kernel(builder, reader, pages, orientation, error))
        return false;
    for (int64_t n = 0; n < pages.count; n++) {
        const StackPlace in_kernel = place_in_kernel(kernel, reader, pages, n);
        PageCopy copy = describe_page(builder, &reader->pages[pages.first + n]);
        copy.placement = place(&copy.page->raster, orientation);
        copy.placement.start += in_kernel.z * kernel->width * kernel->height;
        copy.first_plane = in_kernel.channel;
        if (!reader_select_page(reader, pages.first + n, error) || !read_page(copy, reader, error))
            return false;
    }
    if (!kernel->planes[kernel->plane_count - 1].grid)
        kernel->plane_count = 1;
    return reader_finish(reader, error);
}
