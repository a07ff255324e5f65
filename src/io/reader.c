#include "io/reader.h"

#include "base/span.h"
#include "io/format_table.h"
#include "io/mapped_file.h"
#include "io/raw.h"
#include "io/sidecar/sidecar.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const FormatReader *format_of(const Reader *reader)
{
    return formats[reader->format].reader;
}

static bool check_limits(const Reader *reader, const Raster *raster, Error *error)
{
    if (raster->width < 1 || raster->height < 1 || raster->channels < 1)
        return FAIL(error, "the image is empty");
    if (raster->width > MAX_SIDE || raster->height > MAX_SIDE)
        return FAIL(error, "%" PRId64 " x %" PRId64 " is past the limit of 16,777,216 pixels a side",
                    raster->width, raster->height);
    if (raster->channels > MAX_CHANNELS)
        return FAIL(error, "%d channels are past the limit of 4,096", raster->channels);
    return reader_check_page_count(reader->page_count + 1, error);
}

bool reader_check_page_count(int64_t count, Error *error)
{
    return count <= MAX_PAGES || FAIL(error, "is past the limit of 1,048,576 pages");
}

bool reader_check_header_bytes(const ReadOptions *options, int64_t bytes, Error *error)
{
    /* A small header is left to the planner, which knows how much the whole job needs. */
    return options->memory_bytes == 0 || bytes <= max64(options->memory_bytes / 2, MIB) ||
           FAIL_ADVISING(error, REMEDY_MORE_MEMORY, "its text and profiles do not fit in memory");
}

InputPage *reader_add_page(Reader *reader, const Raster *raster, Error *error)
{
    if (!check_limits(reader, raster, error))
        return NULL;
    const InputPage page = {.raster = *raster, .place.z = reader->page_count};
    const int64_t count = reader->page_count;
    const bool is_full = (count & (count - 1)) == 0; /* the capacity doubles */
    if (is_full) {
        InputPage *pages = reallocate(reader->pages, max64(2 * count, 1), sizeof *pages, error);
        if (!pages)
            return NULL;
        reader->pages = with_huge_pages(pages, 2 * count * (int64_t)sizeof *pages);
    }
    reader->pages[reader->page_count++] = page;
    return &reader->pages[count];
}

bool page_set_scale(InputPage *page, double scale, double offset, Error *error)
{
    page->raster.scales = ALLOCATE(double, page->raster.channels, error);
    page->raster.offsets = ALLOCATE(double, page->raster.channels, error);
    if (!page->raster.scales || !page->raster.offsets)
        return false;
    for (int channel = 0; channel < page->raster.channels; channel++) {
        page->raster.scales[channel] = scale;
        page->raster.offsets[channel] = offset;
    }
    return true;
}

void reader_set_places(Reader *reader, int64_t first, const char *letters, const int64_t *lengths)
{
    reader->has_places = true;
    int64_t count = 1;
    for (size_t axis = 0; letters[axis]; axis++)
        count = size_product(count, lengths[axis]);
    for (int64_t page = first; page < min64(size_sum(first, count), reader->page_count); page++) {
        StackPlace place = {.volume = page};
        int64_t stride = 1;
        for (int axis = (int)strlen(letters) - 1; axis >= 0; stride *= lengths[axis--]) {
            const int64_t index = (page - first) / stride % lengths[axis];
            if (letters[axis] == 'z') {
                place.z = index;
                place.volume -= index * stride;
            } else if (letters[axis] == 'c') {
                place.channel = (int)min64(index * reader->pages[page].raster.channels, INT_MAX);
            }
        }
        reader->pages[page].place = place;
    }
}

bool reader_place_pages(Reader *reader, int64_t first, const char *letters, const int64_t *lengths,
                        Error *error)
{
    const char *axes = reader->options.axes;
    if (!axes) {
        reader_set_places(reader, first, letters, lengths);
        return true;
    }
    const size_t named = strcspn(axes, "yx"), count = strlen(letters);
    if (named > 3 || (strcmp(axes + named, "yx") != 0 && strcmp(axes + named, "yxc") != 0))
        return FAIL_ADVISING(error, REMEDY_NAME_AXES,
                             "its pages are rows of pixels, so its axes must end in yx or yxc, not be %s",
                             axes);
    char chosen[4] = "";
    int64_t kept[sizeof chosen] = {1, 1, 1, 1};
    size_t found = 0;
    for (size_t axis = 0; axis < count; axis++)
        if (count == named || lengths[axis] > 1) /* axes of length 1 need no name */
            kept[found++ % COUNT_OF(kept)] = lengths[axis];
    if (found > named || (found > 0 && found < named))
        return FAIL_ADVISING(error, REMEDY_NAME_AXES,
                             "its pages lie along %zu %s, and %s names %zu before yx", found,
                             found == 1 ? "axis" : "axes", axes, named);
    reader_set_places(reader, first, memcpy(chosen, axes, named), kept);
    return true;
}

/* A cube of many small planes holds more in their descriptions than in samples. */
static void count_page_table(const Reader *reader)
{
    enum { SMALL_PARTS_BYTES = 192 }; /* its scales, and a header of the format's */
    const int64_t bytes = reader->page_count * ((int64_t)sizeof(InputPage) + SMALL_PARTS_BYTES);
    for (InputPage *page = reader->pages; page < reader->pages + reader->page_count; page++)
        page->blocking.fixed_bytes = size_sum(page->blocking.fixed_bytes, bytes);
}

static void free_pages(Reader *reader)
{
    for (int64_t i = 0; i < reader->page_count; i++) {
        free(reader->pages[i].raster.scales);
        free(reader->pages[i].raster.offsets);
        metadata_free(&reader->pages[i].metadata);
    }
    free(reader->pages);
    reader->pages = NULL;
    reader->page_count = 0;
}

/* Frames: images that follow one another in a file or pipe. The format has one of them open at a time. */

bool reader_spool_frames(Reader *reader, int64_t image_bytes, Error *error)
{
    return reader->options.frame_by_frame || image_bytes > 64 * MIB ||
           infile_make_seekable(reader->infile, error);
}

/* Passes over zeros and text, such as the boundaries of a multipart stream. Returns the next byte that may
 * start a frame, and leaves it unread. */
static int skip_text(Infile *infile, Error *error)
{
    for (bool in_comment = false;;) {
        const int byte = infile_read_byte(infile, error);
        if (byte < 0)
            return byte;
        in_comment = byte == '#' || (in_comment && byte >= ' '); /* a plain PNM may have them */
        if (!in_comment && byte != 0 && !is_blank((char)byte) && (byte == 'P' || !isprint(byte)))
            return infile_seek(infile, infile_position(infile) - 1, error) ? byte : INFILE_FAILED;
    }
}

/* Other bytes break off a stream of frames, but may be harmless after a single image. Many phones append
 * data of their own to every photograph, at times after a preview. */
static bool judge_trailer(const Reader *reader, Error *error)
{
    const char *title = formats[reader->format].title;
    const bool is_stream = reader->is_later_frame || reader->page_count > 1;
    const bool is_photograph = reader->format == FORMAT_JPEG && infile_size(reader->infile) >= 0 &&
                               (reader->path || reader->is_later_frame);
    if (is_stream && !is_photograph)
        return FAIL(error, "corrupt: what follows a frame is no %s image", title);
    if (is_stream || !is_photograph)
        warn_about(reader->options.warnings, reader->name,
                   "what follows an image is no %s image, and is ignored to the end", title);
    return true;
}

static bool find_next_frame(Reader *reader, bool *found, Error *error)
{
    Infile *infile = reader->infile;
    *found = false;
    int byte = format_of(reader)->skip_frame(reader, error) ? skip_text(infile, error) : INFILE_FAILED;
    for (; byte >= 0; byte = skip_text(infile, error)) {
        uint8_t start[SIGNATURE_BYTES];
        const int64_t length = infile_peek(infile, start, sizeof start, error);
        if (length < 0)
            return false;
        const FormatId next = format_by_signature(start, length, error);
        if (formats[next].traits & HOLDS_FRAMES)
            return (*found = next == reader->format) ||
                   FAIL(error, "a %s image follows the %s one; give each format a run of its own",
                        formats[next].title, formats[reader->format].title);
        if (byte != 'P')
            return judge_trailer(reader, error);
        infile_read_byte(infile, error); /* that P was only text */
    }
    return byte == INFILE_END;
}

static bool open_format(Reader *reader, Error *error)
{
    reader->state = allocate(1, format_of(reader)->state_bytes, error);
    return reader->state && format_of(reader)->open(reader, error);
}

static void close_format(Reader *reader)
{
    if (reader->state && format_of(reader)->close)
        format_of(reader)->close(reader);
    free(reader->state);
    reader->state = NULL;
}

/* Opens the frame of a page that is listed already. */
static bool reopen_frame(Reader *reader, int64_t page, Error *error)
{
    close_format(reader);
    Reader frame = {
        .name = reader->name, .format = reader->format, .options = reader->options, .infile = reader->infile};
    const bool done = infile_seek(reader->infile, ((int64_t *)reader->frame_offsets.data)[page], error) &&
                      open_format(&frame, error);
    reader->state = frame.state;
    free_pages(&frame);
    return done;
}

/* Adds a page for each frame after the first, which is open before and after. */
static bool list_frames(Reader *reader, Error *error)
{
    const int64_t resume = infile_position(reader->infile);
    bool found = true;
    for (int64_t offset = 0; found; offset = infile_position(reader->infile)) {
        if (offset > 0)
            close_format(reader);
        if (!buffer_append(&reader->frame_offsets, &offset, sizeof offset, error) ||
            (offset > 0 && !open_format(reader, error)) || !find_next_frame(reader, &found, error))
            return false;
    }
    if (reader->page_count == 1)
        return infile_seek(reader->infile, resume, error);
    for (int64_t page = 0; page < reader->page_count; page++)
        reader->pages[page].metadata.native = NULL; /* it went with its frame */
    return reopen_frame(reader, 0, error);
}

/* A pipe that was too large to spool has no list, but its further frames must not be dropped in silence. */
static bool check_no_frame_is_missed(Reader *reader, Error *error)
{
    if (!format_of(reader)->skip_frame || reader->options.frame_by_frame || reader->frame_offsets.length > 0)
        return true;
    bool found;
    return find_next_frame(reader, &found, error) &&
           (!found || FAIL(error, "a pipe can bring only one page of this size; save them to a file first"));
}

/* Reads the headers, from where the infile stands. */
static bool open_pages(Reader *reader, Error *error)
{
    uint8_t start[SIGNATURE_BYTES];
    const int64_t length = infile_peek(reader->infile, start, sizeof start, error);
    reader->format = length < 0 ? FORMAT_AUTO : format_by_signature(start, length, error);
    if (reader->format == FORMAT_AUTO || !format_check_built(reader->format, error) ||
        !sidecars_find(reader, error) || !open_format(reader, error))
        return false;
    if (reader->page_count == 0)
        return FAIL(error, "holds no image");
    if (format_of(reader)->skip_frame && !reader->options.frame_by_frame &&
        infile_size(reader->infile) >= 0 && !list_frames(reader, error))
        return false;
    count_page_table(reader);
    return (reader->has_places || reader_place_pages(reader, 0, "z", &reader->page_count, error)) &&
           sidecars_apply(reader, error);
}

static Reader *create(const Reader *fields, Error *error)
{
    Reader *reader = duplicate(fields, sizeof *fields, error);
    if (reader && (reader->coders = ALLOCATE(Coder, reader->options.workers, error)) &&
        open_pages(reader, error))
        return reader;
    if (!reader && !fields->is_later_frame)
        infile_close(fields->infile);
    reader_close(reader);
    error_name_file(error, fields->name);
    return NULL;
}

bool reader_next_frame(Reader *before, Reader **next, Error *error)
{
    bool found = false;
    *next = NULL;
    if (format_of(before)->skip_frame && before->options.frame_by_frame &&
        !find_next_frame(before, &found, error))
        return FAIL_IN(error, before->name);
    const Reader fields = {
        .name = before->name, .options = before->options, .infile = before->infile, .is_later_frame = true};
    return !found || (*next = create(&fields, error));
}

Reader *reader_open_infile(Infile *infile, const char *name, const ReadOptions *options, Error *error)
{
    return create(&(Reader){.name = name, .options = *options, .infile = infile}, error);
}

Reader *reader_open(const char *path, const ReadOptions *options, Error *error)
{
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
    Infile *infile = infile_open(path, error);
    const Reader fields = {
        .name = name, .path = name == path ? path : NULL, .options = *options, .infile = infile};
    Reader *reader = infile ? create(&fields, error) : NULL;
    if (reader && (options->hdu_count == 0 || reader->format == FORMAT_FITS))
        return reader;
    if (reader)
        (void)FAIL_ADVISING(error, REMEDY_NO_HDUS, "is %s, and only FITS has HDUs",
                            formats[reader->format].title);
    reader_close(reader);
    error_name_file(error, name);
    return NULL;
}

static bool finish_image(Reader *reader, Error *error)
{
    return !format_of(reader)->finish || format_of(reader)->finish(reader, error);
}

bool reader_select_page(Reader *reader, int64_t page, Error *error)
{
    if (reader->frame_offsets.length > 0 && page != reader->current_page &&
        !(finish_image(reader, error) && reopen_frame(reader, page, error)))
        return FAIL_IN(error, reader->name);
    reader->current_page = page;
    if (!reader->has_tried_mapping && reader_lends(reader, page)) {
        reader->has_tried_mapping = true;
        reader->mapped = mapped_file_open(infile_descriptor(reader->infile), infile_size(reader->infile));
    }
    return !format_of(reader)->select_page || format_of(reader)->select_page(reader, error) ||
           FAIL_IN(error, reader->name);
}

bool reader_read(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const bool has_mask_beside = sidecars_make_mask(reader);
    const View own = view_planes(*into, 0, into->planes - has_mask_beside);
    return (format_of(reader)->read(reader, worker, x, y, &own, error) &&
            (!has_mask_beside || sidecars_read_mask(reader, worker, x, y, into, error))) ||
           FAIL_IN(error, reader->name);
}

/* A smaller page is copied in less time than it is mapped, and is then in the processor's cache. */
bool reader_lends(const Reader *reader, int64_t page)
{
    const InputPage *input = &reader->pages[page];
    const int64_t offset = input->plain_offset, bytes = raw_bytes(&input->raster);
    return offset > 0 && offset % sample_bytes(input->raster.type) == 0 &&
           raster_planes(&input->raster) == 1 && bytes >= 4 * LOAN_BLOCK_BYTES &&
           size_sum(offset, bytes) <= infile_size(reader->infile);
}

const uint8_t *reader_borrow(Reader *reader, int64_t page, int64_t y, int64_t height)
{
    const RawLayout rows = raw_interleaved(&reader->pages[page].raster, reader->pages[page].plain_offset);
    return reader->mapped
               ? mapped_file_borrow(reader->mapped, rows.offset + y * rows.y_stride, height * rows.y_stride)
               : NULL;
}

bool reader_give_back(Reader *reader, int64_t page, int64_t y, int64_t height, Error *error)
{
    const RawLayout rows = raw_interleaved(&reader->pages[page].raster, reader->pages[page].plain_offset);
    return mapped_file_give_back(reader->mapped, rows.offset + y * rows.y_stride, height * rows.y_stride,
                                 error) ||
           FAIL_IN(error, reader->name);
}

bool reader_finish(Reader *reader, Error *error)
{
    return (infile_check_unchanged(reader->infile, error) && finish_image(reader, error) &&
            check_no_frame_is_missed(reader, error)) ||
           FAIL_IN(error, reader->name);
}

void reader_interrupt(Reader *reader)
{
    infile_interrupt(reader->infile);
}

void reader_close(Reader *reader)
{
    if (!reader)
        return;
    close_format(reader);
    free_pages(reader);
    coders_free(reader->coders, reader->options.workers);
    buffer_free(&reader->frame_offsets);
    sidecars_free(reader->sidecars);
    mapped_file_close(reader->mapped);
    if (!reader->is_later_frame)
        infile_close(reader->infile);
    free(reader);
}
