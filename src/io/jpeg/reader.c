#include "io/format.h"
#include "io/jpeg/markers.h"

#include <string.h>

#define INPUT_BYTES (64 * KIB)
#define TABLE_BYTES (256 * KIB) /* and libjpeg's other small needs */

enum { MOST_SCANS = 500 };   /* ordinary files have about ten, and each costs a pass over the image */
enum { BUFFERED_ROWS = 48 }; /* of a channel in libjpeg: a row of the tallest blocks, and context */

typedef struct {
    struct jpeg_decompress_struct decoder; /* first, so that its address is ours */
    JpegSession session;
    struct jpeg_source_mgr supply;
    struct jpeg_progress_mgr progress;
    Reader *reader;
    Slab row;  /* from the first read on */
    int64_t y; /* the read under way */
    const View *into;
    uint8_t bytes[JPEG_LOOKBACK_BYTES + INPUT_BYTES];
} JpegInput;

/* What libjpeg calls */

static void do_nothing(j_decompress_ptr decoder)
{
    (void)decoder;
}

static boolean refill(j_decompress_ptr decoder)
{
    JpegInput *input = (JpegInput *)decoder;
    JpegSession *session = &input->session;
    Infile *infile = input->reader->infile;
    uint8_t *start = input->bytes + JPEG_LOOKBACK_BYTES;
    memcpy(input->bytes, input->bytes + INPUT_BYTES, JPEG_LOOKBACK_BYTES);
    /* One byte is a must, or the file is truncated. */
    jpeg_session_require(session, infile_read(infile, start, 1, session->error));
    const int64_t more = infile_read_some(infile, start + 1, INPUT_BYTES - 1, session->error);
    jpeg_session_require(session, more >= 0);
    input->supply.next_input_byte = start;
    input->supply.bytes_in_buffer = 1 + (size_t)more;
    return TRUE;
}

static void skip(j_decompress_ptr decoder, long count)
{
    struct jpeg_source_mgr *supply = decoder->src;
    for (; count > (long)supply->bytes_in_buffer; refill(decoder))
        count -= (long)supply->bytes_in_buffer;
    supply->next_input_byte += max64(count, 0);
    supply->bytes_in_buffer -= (size_t)max64(count, 0);
}

static void limit_scans(j_common_ptr handle)
{
    JpegInput *input = (JpegInput *)handle;
    jpeg_session_require(&input->session,
                         input->decoder.input_scan_number <= MOST_SCANS ||
                             FAIL(input->session.error, "is past the limit of 500 JPEG scans"));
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
    return infile_check_holds(input->reader->infile, 0, least_bytes, error)
               ? reader_add_page(input->reader, &raster, error)
               : NULL;
}

static void read_header(void *context)
{
    JpegInput *input = context;
    j_decompress_ptr decoder = &input->decoder;
    jpeg_create_decompress(decoder);
    decoder->src = &input->supply;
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

static bool open_jpeg(Reader *reader, Error *error)
{
    JpegInput *input = reader->state = ALLOCATE(JpegInput, 1, error);
    if (!input)
        return false;
    input->reader = reader;
    input->decoder.err = jpeg_session_open(&input->session);
    input->progress.progress_monitor = limit_scans;
    input->supply = (struct jpeg_source_mgr){
        .init_source = do_nothing,
        .fill_input_buffer = refill,
        .skip_input_data = skip,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = do_nothing,
    };
    return jpeg_session_run(&input->session, read_header, input, error);
}

/* Rows */

static void read_rows(void *context)
{
    JpegInput *input = context;
    j_decompress_ptr decoder = &input->decoder;
    const View *into = input->into;
    if (!input->row.data) {
        jpeg_session_require(&input->session,
                             slab_reserve(&input->row, into->width * into->planes, input->session.error));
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
    input->into = into;
    return jpeg_session_run(&input->session, read_rows, input, error);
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
    return input->decoder.output_scanline < input->decoder.image_height ||
           jpeg_session_run(&input->session, read_to_end, &input->decoder, error);
}

static void close_jpeg(Reader *reader)
{
    JpegInput *input = reader->state;
    if (!input)
        return;
    jpeg_destroy_decompress(&input->decoder);
    slab_free(&input->row);
    free(input);
}

const FormatReader jpeg_reader = {
    .open = open_jpeg, .read = read_jpeg, .finish = finish_jpeg, .close = close_jpeg};
