#include "io/jpeg/mask.h"
#include "io/jpeg/session.h"

#include <string.h>

#define TABLE_BYTES (256 * KIB) /* and libjpeg's other small needs */

enum { MOST_SCANS = 500 }; /* ordinary files have about ten, and each costs a pass over the image */
enum { MARKER_START = 0xD8, MARKER_SIZE = 0xC0 /* and the next few */ };
enum { BUFFERED_ROWS = 48 }; /* of a channel in libjpeg: a row of the tallest blocks, and context */

typedef struct {
    struct jpeg_decompress_struct decoder; /* first, so that its address is ours */
    JpegSession session;
    struct jpeg_source_mgr source;
    struct jpeg_progress_mgr progress;
    Infile *infile;
    int64_t start;  /* of the picture in it */
    Reader *opener; /* while the header is read */
    Buffer row;     /* from the first read on */
    int64_t y;      /* the read under way */
    const View *into;
    JpegMask mask;
} JpegInput;

/* What libjpeg calls */

static void do_nothing(j_decompress_ptr decoder)
{
    (void)decoder;
}

static boolean refill(j_decompress_ptr decoder)
{
    JpegInput *input = (JpegInput *)decoder;
    Error *error = input->session.error;
    if (input->opener)
        jpeg_session_require(&input->session,
                             reader_check_header_bytes(&input->opener->options,
                                                       infile_position(input->infile) - input->start, error));
    const int64_t count = infile_borrow(input->infile, &input->source.next_input_byte, error);
    jpeg_session_require(&input->session, count > 0 || (count == 0 && fail_truncated(error)));
    input->source.bytes_in_buffer = (size_t)count;
    return TRUE;
}

static void skip(j_decompress_ptr decoder, long count)
{
    struct jpeg_source_mgr *source = decoder->src;
    for (; count > (long)source->bytes_in_buffer; refill(decoder))
        count -= (long)source->bytes_in_buffer;
    source->next_input_byte += max64(count, 0);
    source->bytes_in_buffer -= (size_t)max64(count, 0);
}

static void limit_scans(j_common_ptr handle)
{
    JpegInput *input = (JpegInput *)handle;
    jpeg_session_require(&input->session,
                         input->decoder.input_scan_number <= MOST_SCANS ||
                             FAIL(input->session.error, "is past the limit of 500 JPEG scans"));
}

/* Between steps libjpeg holds none of the infile's bytes. */
static bool run_step(JpegInput *input, void (*step)(void *input), Error *error)
{
    const bool done = jpeg_session_run(&input->session, step, input, error);
    const int64_t unused = (int64_t)input->source.bytes_in_buffer;
    input->source.bytes_in_buffer = 0;
    return done && infile_seek(input->infile, infile_position(input->infile) - unused, error);
}

/* Finding the end without decoding. A truncated picture ends with the file. */

/* Passes over coded data. Returns INFILE_END or INFILE_FAILED if there is no marker. */
static int next_marker(Infile *infile, Error *error)
{
    for (;;) {
        const uint8_t *bytes;
        const int64_t count = infile_borrow(infile, &bytes, error);
        if (count <= 0)
            return count < 0 ? INFILE_FAILED : INFILE_END;
        const uint8_t *mark = memchr(bytes, 0xFF, (size_t)count);
        int byte = mark ? 0xFF : 0;
        if (mark && !infile_seek(infile, infile_position(infile) - (bytes + count - mark), error))
            return INFILE_FAILED;
        while (byte == 0xFF)
            byte = infile_read_byte(infile, error);
        if (byte != 0 && !jpeg_is_restart(byte))
            return byte;
    }
}

/* Goes on from `marker`, which has been read. Gives the number of pixels if a segment states it. */
static bool skip_segments(Infile *infile, int marker, int64_t *pixels, Error *error)
{
    for (; marker >= 0 && marker != JPEG_EOI; marker = next_marker(infile, error)) {
        if (marker == 0 || marker == MARKER_START || jpeg_is_restart(marker))
            continue;
        uint8_t head[7] = {0}; /* the length, and in a frame header the depth, height and width */
        if (infile_peek(infile, head, sizeof head, error) < 0 ||
            !infile_seek(infile, infile_position(infile) + (head[0] << 8 | head[1]), error))
            return false;
        if ((marker & ~3) == MARKER_SIZE)
            *pixels = (int64_t)(head[3] << 8 | head[4]) * (head[5] << 8 | head[6]);
    }
    return marker != INFILE_FAILED;
}

static bool skip_jpeg(Reader *reader, Error *error)
{
    j_decompress_ptr decoder = reader->state;
    int64_t pixels = 0;
    if (!jpeg_input_complete(decoder) &&
        !skip_segments(reader->infile, decoder->unread_marker, &pixels, error))
        return false;
    for (int left = jpeg_count_attachments(decoder), marker = 0; left > 0 && marker != INFILE_END;) {
        marker = next_marker(reader->infile, error);
        if (marker == INFILE_FAILED ||
            (marker == MARKER_START && !skip_segments(reader->infile, marker, &pixels, error)))
            return false;
        left -= marker == MARKER_START;
        reader->loses_pictures |= pixels >= (int64_t)decoder->image_width * decoder->image_height;
    }
    return true;
}

/* The header */

static int64_t block_count(const struct jpeg_decompress_struct *decoder)
{
    int64_t count = 0;
    for (const jpeg_component_info *part = decoder->comp_info;
         part < decoder->comp_info + decoder->num_components; part++)
        count += round_up(part->width_in_blocks, part->h_samp_factor) *
                 round_up(part->height_in_blocks, part->v_samp_factor);
    return count;
}

static InputPage *add_page(JpegInput *input, Error *error)
{
    const struct jpeg_decompress_struct *decoder = &input->decoder;
    const J_COLOR_SPACE space = decoder->out_color_space;
    const Raster raster = {
        .width = decoder->image_width,
        .height = decoder->image_height,
        .channels = decoder->num_components,
        .type = SAMPLE_U8,
        .colour = space == JCS_GRAYSCALE ? COLOUR_GREY
                  : space == JCS_RGB     ? COLOUR_RGB
                  : space == JCS_CMYK    ? COLOUR_CMYK
                                         : COLOUR_OTHER,
    };
    /* A Huffman code spends a bit or more on each block. */
    const int64_t least_bytes = decoder->arith_code ? 0 : block_count(decoder) / 8;
    return infile_check_holds(input->infile, 0, least_bytes, error)
               ? reader_add_page(input->opener, &raster, error)
               : NULL;
}

static void read_header(void *context)
{
    JpegInput *input = context;
    j_decompress_ptr decoder = &input->decoder;
    jpeg_create_decompress(decoder);
    decoder->src = &input->source;
    decoder->progress = &input->progress;
    jpeg_request_markers(decoder);
    jpeg_read_header(decoder, TRUE);
    InputPage *page = add_page(input, input->session.error);
    jpeg_session_require(&input->session, page);
    page->metadata.native = decoder;
    const int64_t marker_bytes = jpeg_read_markers(decoder, &page->metadata);
    const int64_t row_bytes = (page->raster.width + 64) * page->raster.channels;
    const int64_t whole_bytes =
        jpeg_has_multiple_scans(decoder) ? block_count(decoder) * (int64_t)sizeof(JBLOCK) : 0;
    page->blocking = (Blocking){
        .width = page->raster.width,
        .height = 1,
        .sequential = true,
        .coded = true,
        .fixed_bytes =
            (int64_t)sizeof *input + TABLE_BYTES + 2 * marker_bytes + BUFFERED_ROWS * row_bytes + whole_bytes,
    };
}

static bool add_mask(JpegInput *input, InputPage *page, Error *error)
{
    if (!jpeg_mask_find(&input->mask, input->infile, page->raster.width * page->raster.height, error))
        return false;
    page->raster.marking.has_mask = input->mask.bytes > 0;
    page->blocking.fixed_bytes += input->mask.bytes;
    return true;
}

static bool open_jpeg(Reader *reader, Error *error)
{
    JpegInput *input = reader->state;
    Infile *infile = reader->infile;
    if (!reader_spool_frames(reader, 0, error))
        return false;
    input->infile = infile;
    input->opener = reader;
    input->start = infile_position(infile);
    input->decoder.err = jpeg_session_open(&input->session);
    input->progress.progress_monitor = limit_scans;
    input->source = (struct jpeg_source_mgr){
        .init_source = do_nothing,
        .fill_input_buffer = refill,
        .skip_input_data = skip,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = do_nothing,
    };
    if (!run_step(input, read_header, error))
        return false;
    input->opener = NULL;
    if (input->start == 0 && !reader->options.is_kernel && !add_mask(input, reader->pages, error))
        return false;
    const int64_t resume = infile_position(infile);
    /* Whether pictures are lost must be known before a file is replaced. */
    return infile_size(infile) < 0 || jpeg_count_attachments(&input->decoder) <= 0 ||
           (skip_jpeg(reader, error) && infile_seek(infile, resume, error));
}

/* Rows */

static void read_rows(void *context)
{
    JpegInput *input = context;
    j_decompress_ptr decoder = &input->decoder;
    const View *into = input->into;
    if (!input->row.data) {
        jpeg_session_require(&input->session,
                             buffer_reserve(&input->row, into->width * into->planes, input->session.error));
        jpeg_start_decompress(decoder);
    }
    const View row = view_interleaved(input->row.data, SAMPLE_U8, into->width, 1, into->planes);
    for (int64_t y = decoder->output_scanline - input->y; y < into->height; y++) {
        jpeg_read_scanlines(decoder, &input->row.data, 1);
        if (y < 0)
            continue;
        if (decoder->out_color_space == JCS_CMYK && decoder->saw_Adobe_marker)
            jpeg_invert_ink(&row);
        const View to = view_row(into, y);
        view_copy(&to, &row);
    }
}

static bool read_jpeg(Reader *reader, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    (void)worker;
    (void)x;
    JpegInput *input = reader->state;
    input->y = y;
    const int channels = input->decoder.num_components;
    const View colours = view_planes(*into, 0, channels), mask = view_planes(*into, channels, 1);
    input->into = &colours;
    return run_step(input, read_rows, error) &&
           (into->planes == channels || jpeg_mask_read(&input->mask, y, &mask, error));
}

/* Unlike jpeg_finish_decompress, this leaves the header for the writer to see. */
static void read_to_end(void *context)
{
    j_decompress_ptr decoder = context;
    while (!jpeg_input_complete(decoder))
        jpeg_consume_input(decoder);
}

static bool finish_jpeg(Reader *reader, Error *error)
{
    JpegInput *input = reader->state;
    if (input->decoder.output_scanline == input->decoder.image_height && !run_step(input, read_to_end, error))
        return false;
    if (input->session.has_spare_bytes)
        warn_about(reader->options.warnings, reader->name,
                   "bytes are left over after the pixels; some cameras add them, and so does damage");
    return true;
}

static void close_jpeg(Reader *reader)
{
    JpegInput *input = reader->state;
    jpeg_destroy_decompress(&input->decoder);
    buffer_free(&input->row);
    buffer_free(&input->mask.bits);
}

const FormatReader jpeg_reader = {.state_bytes = sizeof(JpegInput),
                                  .open = open_jpeg,
                                  .read = read_jpeg,
                                  .finish = finish_jpeg,
                                  .skip_frame = skip_jpeg,
                                  .close = close_jpeg};
