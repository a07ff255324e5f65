/* Kernels in files and pipes, be they text or images. */
#include "io/format_table.h"
#include "io/reader.h"
#include "kernel/text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* A spec, cut into the path and what stands in brackets after it. */
typedef struct {
    char path[PATH_MAX];
    const char *first, *second; /* each may be NULL */
    bool says_each;             /* the last bracket, which is neither of those */
} Address;

static bool is_absent(const char *path)
{
    return access(path, F_OK) != 0 && (errno == ENOENT || errno == ENAMETOOLONG);
}

/* Brackets that are part of a real file's name stay in it. */
static bool parse_address(Address *address, const char *spec)
{
    address->first = address->second = NULL;
    if (strlen(spec) >= sizeof address->path)
        return false;
    memcpy(address->path, spec, strlen(spec) + 1);
    while (!address->second && is_absent(address->path)) {
        char *open = strrchr(address->path, '['), *close = open ? strchr(open, ']') : NULL;
        if (!close || close[1] != '\0' || open == address->path)
            break;
        *open = *close = '\0';
        address->second = address->first;
        address->first = open + 1;
    }
    const char **last = address->second ? &address->second : &address->first;
    address->says_each = *last && strcmp(*last, "each") == 0;
    if (address->says_each)
        *last = NULL;
    return true;
}

bool kernel_file_exists(const char *spec)
{
    Address address;
    return strcmp(spec, "-") == 0 || (parse_address(&address, spec) && !is_absent(address.path));
}

/* Stops at the first NUL, which no text holds, so that a device cannot feed it for ever. */
static bool read_text(KernelBuilder *builder, Infile *infile, Buffer *text, Error *error)
{
    const int64_t step = 64 * KIB;
    for (;;) {
        if (!buffer_reserve(text, step, error))
            return false;
        uint8_t *fresh = text->data + text->length;
        const int64_t count = infile_read_some(infile, fresh, step, error);
        if (count < 0 || !builder_claim(builder, (double)count, error))
            return false;
        text->length += count;
        if (count < step || memchr(fresh, '\0', (size_t)count))
            return true;
    }
}

static bool check_is_text(Span text, Error *error)
{
    if (!span_has(text, '\0'))
        return true;
    if (span_starts_with(text, "\xFF\xFE") || span_starts_with(text, "\xFE\xFF"))
        return FAIL(error, "is UTF-16 text; save it as UTF-8");
    if (span_starts_with(text, "MATLAB "))
        return FAIL(error, "is a binary MAT-file; use save -ascii -double, with the suffix .txt");
    format_by_signature((const uint8_t *)text.start, text.end - text.start, error); /* says what it is */
    return false;
}

static bool read_text_kernel(KernelBuilder *builder, Infile *infile, const Address *address, Error *error)
{
    if (address->second || address->says_each || (address->first && strcmp(address->first, "0") != 0))
        return FAIL(error, "is text, which has no pages to choose from");
    Buffer bytes = {0};
    bool parsed = read_text(builder, infile, &bytes, error);
    if (parsed) {
        const Span text = {(char *)bytes.data, (char *)bytes.data + bytes.length};
        parsed = check_is_text(text, error) && text_parse_file(builder, text, address->path, error);
    }
    buffer_free(&bytes);
    return parsed;
}

/* The copying of one page into the kernel. */
typedef struct {
    const InputPage *page;
    int colours, rgb[3];           /* how many channels hold weights; which are named R, G and B, or -1 */
    int first_plane;               /* of the kernel, which the page's first colour goes to */
    int64_t start, x_step, y_step; /* stored pixel (x, y) becomes weight start + x * x_step + y * y_step */
} PageCopy;

static bool is_transposed(int orientation)
{
    return orientation >= 5;
}

static void place_page(PageCopy *copy, StackPlace place, int orientation)
{
    const int64_t width = copy->page->raster.width, height = copy->page->raster.height;
    const bool x_reversed = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool y_reversed = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const int64_t x_step = is_transposed(orientation) ? height : 1,
                  y_step = is_transposed(orientation) ? 1 : width;
    copy->start =
        place.z * width * height + x_reversed * (width - 1) * x_step + y_reversed * (height - 1) * y_step;
    copy->x_step = x_reversed ? -x_step : x_step;
    copy->y_step = y_reversed ? -y_step : y_step;
    copy->first_plane = place.channel;
}

ALWAYS_INLINE double stored_at(const View *row, int plane, int64_t x)
{
    return sample_get(view_line(row, 0, plane), row->type, x);
}

/* Alpha and the file's own scale are applied; nodata and hidden pixels weigh 0. */
ALWAYS_INLINE double weight_at(const Raster *raster, const View *row, int channel, int64_t x)
{
    const double value = stored_at(row, channel, x);
    double cover = raster->marking.has_mask ? stored_at(row, raster->channels, x) : 1;
    if (raster->transparency == TRANSPARENCY_STRAIGHT)
        cover *= stored_at(row, raster->alpha_channel, x) / raster_opaque(raster);
    if (cover == 0 || (raster->marking.has_nodata && value == raster->marking.nodata))
        return 0;
    return (raster->scales ? value * raster->scales[channel] + raster->offsets[channel] : value) * cover;
}

/* Colours get grids of their own only once they differ from the first, so a grey picture that was saved as
 * RGB takes the memory of one. */
static bool separate_colours(KernelBuilder *builder, Error *error)
{
    Kernel *kernel = &builder->kernel;
    for (int plane = 1; plane < kernel->plane_count; plane++) {
        if (!builder_add_weights(builder, plane, AS_GRID, error))
            return false;
        memcpy(kernel->planes[plane].grid, kernel->planes->grid,
               (size_t)(kernel->width * kernel->height * kernel->depth) * sizeof(double));
    }
    return true;
}

static bool has_named_colours(const PageCopy *copy)
{
    return copy->rgb[0] >= 0 && copy->rgb[1] >= 0 && copy->rgb[2] >= 0;
}

static bool take_row(KernelBuilder *builder, const PageCopy *copy, int colour, View row, int64_t y,
                     Error *error)
{
    const Raster *raster = &copy->page->raster;
    const bool is_past_alpha = raster->transparency != TRANSPARENCY_NONE && colour >= raster->alpha_channel;
    const int channel = has_named_colours(copy) ? copy->rgb[colour] : colour + is_past_alpha;
    const KernelPlane *first = builder->kernel.planes, *plane = first + copy->first_plane + colour;
    for (int64_t x = 0, at = copy->start + y * copy->y_step; x < row.width; x++, at += copy->x_step) {
        const double weight = weight_at(raster, &row, channel, x);
        if (!isfinite(weight))
            return FAIL(error,
                        "the weight in column %" PRId64 ", row %" PRId64 " (from 0) is not finite; make it 0",
                        x, y);
        if (!plane->grid && weight != first->grid[at] && !separate_colours(builder, error))
            return false;
        if (plane->grid)
            plane->grid[at] = weight;
    }
    return true;
}

static bool read_page(KernelBuilder *builder, const PageCopy *copy, Reader *reader, Error *error)
{
    const Raster *raster = &copy->page->raster;
    const Blocking *blocking = &copy->page->blocking;
    View band = view_by_lines(NULL, raster->type, raster->width, 0, raster_planes(raster));
    band.height = min64(round_up(divide_up(128 * KIB, band.y_stride), blocking->height), raster->height);
    const double bytes = (double)blocking->fixed_bytes + (double)blocking->worker_bytes +
                         (double)(band.height * band.y_stride);
    bool ok =
        builder_claim(builder, bytes, error) && (band.data = allocate(band.height, band.y_stride, error));
    for (int64_t top = 0; ok && top < raster->height; top += band.height) {
        band.height = min64(band.height, raster->height - top);
        ok = reader_read(reader, 0, 0, top, &band, error);
        for (int64_t y = 0; y < band.height; y++)
            for (int colour = 0; ok && colour < copy->colours; colour++)
                ok = take_row(builder, copy, colour, view_row(&band, y), top + y, error);
    }
    free(band.data);
    builder->claimed_bytes -= bytes;
    return ok;
}

static PageCopy describe_page(const InputPage *page)
{
    const Raster *raster = &page->raster;
    PageCopy copy = {page, .rgb = {-1, -1, -1}};
    for (int channel = raster->channels - 1; page->channel_names && channel >= 0; channel--) {
        const int colour = colour_named(page->channel_names[channel]);
        if (colour >= 0)
            copy.rgb[colour] = channel;
    }
    copy.colours =
        has_named_colours(&copy) ? 3 : raster->channels - (raster->transparency != TRANSPARENCY_NONE);
    return copy;
}

typedef struct {
    int64_t first, count;
} PageRange;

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
    const PageCopy first = describe_page(&reader->pages[pages.first]);
    const int64_t sides[] = {first.page->raster.width, first.page->raster.height};
    int64_t depth = 1;
    int plane_count = first.colours;
    if (first.colours == 0)
        return FAIL(error, "has alpha but no weights");
    for (int64_t n = 0; n < pages.count; n++) {
        const PageCopy other = describe_page(&reader->pages[pages.first + n]);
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
           builder_add_weights(builder, 0, AS_GRID, error) &&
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

/* Reads the pages as slices, with a plane for each colour channel unless they are equal.  */
static bool read_pages(KernelBuilder *builder, Reader *reader, PageRange pages, bool as_seen, Error *error)
{
    Kernel *kernel = &builder->kernel;
    const int orientation = as_seen ? reader->pages[pages.first].metadata.orientation : 0;
    describe_source(kernel, &reader->pages[pages.first], orientation);
    if (!size_kernel(builder, reader, pages, orientation, error))
        return false;
    for (int64_t n = 0; n < pages.count; n++) {
        PageCopy copy = describe_page(&reader->pages[pages.first + n]);
        place_page(&copy, place_in_kernel(kernel, reader, pages, n), orientation);
        if (!reader_select_page(reader, pages.first + n, error) || !read_page(builder, &copy, reader, error))
            return false;
    }
    if (!kernel->planes[kernel->plane_count - 1].grid)
        kernel->plane_count = 1;
    return reader_finish(reader, error);
}

static bool choose_pages(const Reader *reader, const Address *address, PageRange *pages, Error *error)
{
    const bool is_fits = reader->format == FORMAT_FITS;
    const char *choice = is_fits ? address->second : address->first;
    *pages = (PageRange){0, reader->page_count};
    if (reader->images_passed_over > 0)
        return FAIL(error, "holds several images; choose one with FILE[N], where N is its HDU from 0");
    const int first_hdu = reader->pages[0].hdu, last_hdu = reader->pages[reader->page_count - 1].hdu;
    if (first_hdu != last_hdu && !address->says_each)
        return FAIL(error,
                    "has several HDUs named '%s'; choose one by its number, such as FILE[%d] or FILE[%d]",
                    address->first, first_hdu, last_hdu);
    if (!is_fits && address->second)
        return FAIL(error, "takes one [N]; only FITS takes [HDU][PLANE]");
    if (!choice)
        return true;
    Span digits = span_of(choice);
    pages->count = 1;
    if (!span_take_count(&digits, &pages->first) || !span_is_empty(digits) ||
        pages->first >= reader->page_count)
        return FAIL(error, "has no page [%s]; its last is [%" PRId64 "]", choice, reader->page_count - 1);
    return true;
}

/* Closes the infile. */
static bool read_image_kernel(KernelBuilder *builder, Infile *infile, const Address *address, bool as_seen,
                              Error *error)
{
    const ReadOptions options = {.hdus = (const char *[]){address->first},
                                 .hdu_count = address->first != NULL,
                                 .workers = 1,
                                 .memory_bytes = builder->memory_bytes,
                                 .is_kernel = true};
    Reader *reader = reader_open_infile(infile, address->path, &options, error);
    PageRange pages;
    builder->kernel.is_per_plane = address->says_each;
    const bool read = reader && choose_pages(reader, address, &pages, error) &&
                      read_pages(builder, reader, pages, as_seen, error);
    reader_close(reader);
    return read;
}

static bool read_address(KernelBuilder *builder, const Address *address, bool as_seen, Error *error)
{
    Infile *infile = infile_open(address->path, error);
    if (!infile)
        return false;
    uint8_t start[SIGNATURE_BYTES];
    const int64_t length = infile_peek(infile, start, sizeof start, error);
    if (length >= 0 && format_by_signature(start, length, error) != FORMAT_AUTO)
        return read_image_kernel(builder, infile, address, as_seen, error);
    const bool read = length >= 0 && read_text_kernel(builder, infile, address, error);
    infile_close(infile);
    return read;
}

bool kernel_file_read(KernelBuilder *builder, const char *spec, bool as_seen, Error *error)
{
    Address address;
    if (!parse_address(&address, spec))
        return FAIL(error, "the name is too long");
    builder->kernel.path = duplicate(address.path, (int64_t)strlen(address.path), error);
    return (builder->kernel.path && read_address(builder, &address, as_seen, error)) ||
           FAIL_IN(error, address.path);
}
