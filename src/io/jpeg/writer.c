/* The coder restarts after every row of blocks, so pieces can be compressed apart, each as an image of its
 * own, and their scans joined under one header. */
#include "io/jpeg/session.h"

#include <string.h>

#define OUTPUT_STEP_BYTES (32 * KIB)
#define TABLE_BYTES (128 * KIB) /* and libjpeg's other small needs */

enum { DEFAULT_QUALITY = 95, LEAST_FULL_COLOUR_QUALITY = 90, RESTART_MARKERS = 8 };
enum { BUFFERED_ROWS = 24 }; /* that libjpeg holds of each channel while it codes a row of blocks */

/* One run of libjpeg, for the header or for a piece. */
typedef struct {
    struct jpeg_compress_struct encoder; /* first, so that its address is ours */
    JpegSession session;
    struct jpeg_destination_mgr destination;
    const Writer *writer;
    const View *rows;
    Buffer *bytes, scratch;
} Compression;

static int quality_of(const Writer *writer)
{
    return writer->options.quality ? writer->options.quality : DEFAULT_QUALITY;
}

/* How many pixels share a sample of colour. Colour that a JPEG input has already halved stays so: the
 * convolution adds no detail to it. */
static int chroma_step(const Writer *writer, int axis)
{
    const struct jpeg_decompress_struct *source = native_source(writer, writer->pages);
    if (writer->pages[0].raster.channels != 3)
        return 1;
    if (!source || writer->options.quality)
        return quality_of(writer) < LEAST_FULL_COLOUR_QUALITY ? 2 : 1;
    const jpeg_component_info *parts = source->comp_info;
    const bool is_halved = axis == AXIS_X ? parts[0].h_samp_factor > parts[1].h_samp_factor
                                          : parts[0].v_samp_factor > parts[1].v_samp_factor;
    return is_halved ? 2 : 1;
}

static bool prepare_jpeg(Writer *writer, Error *error)
{
    const Raster *raster = &writer->pages[0].raster;
    if (raster->width > JPEG_MAX_DIMENSION || raster->height > JPEG_MAX_DIMENSION)
        return FAIL(error, "JPEG holds at most 65,500 pixels a side; write PNG or TIFF instead");
    writer->blockings[0] = (Blocking){
        .width = raster->width,
        .height = (int64_t)DCTSIZE * chroma_step(writer, AXIS_Y),
        .coded = true,
        .worker_bytes = TABLE_BYTES + BUFFERED_ROWS * (raster->width + 64) * raster->channels,
    };
    return true;
}

/* What libjpeg calls */

static void open_destination(j_compress_ptr encoder)
{
    Compression *compression = (Compression *)encoder;
    jpeg_session_require(&compression->session,
                         buffer_reserve(compression->bytes, OUTPUT_STEP_BYTES, compression->session.error));
    compression->destination.next_output_byte = compression->bytes->data + compression->bytes->length;
    compression->destination.free_in_buffer = OUTPUT_STEP_BYTES;
}

static boolean extend_destination(j_compress_ptr encoder)
{
    ((Compression *)encoder)->bytes->length += OUTPUT_STEP_BYTES;
    open_destination(encoder);
    return TRUE;
}

static void close_destination(j_compress_ptr encoder)
{
    Compression *compression = (Compression *)encoder;
    compression->bytes->length += OUTPUT_STEP_BYTES - (int64_t)compression->destination.free_in_buffer;
}

/* Steps */

static void configure(Compression *compression, int64_t height)
{
    j_compress_ptr encoder = &compression->encoder;
    const Raster *raster = &compression->writer->pages[0].raster;
    jpeg_create_compress(encoder);
    encoder->dest = &compression->destination;
    encoder->image_width = (JDIMENSION)raster->width;
    encoder->image_height = (JDIMENSION)height;
    encoder->input_components = raster->channels;
    encoder->in_color_space = raster->channels == 1   ? JCS_GRAYSCALE
                              : raster->channels == 3 ? JCS_RGB
                                                      : JCS_CMYK;
    jpeg_set_defaults(encoder);
    jpeg_set_quality(encoder, quality_of(compression->writer), TRUE);
    encoder->comp_info[0].h_samp_factor = chroma_step(compression->writer, AXIS_X);
    encoder->comp_info[0].v_samp_factor = chroma_step(compression->writer, AXIS_Y);
    encoder->restart_in_rows = 1;
}

/* libjpeg completes the header when it is first given rows, even none. */
static void complete_header(j_compress_ptr encoder)
{
    jpeg_write_scanlines(encoder, NULL, 0);
    close_destination(encoder);
}

static void make_header(void *context)
{
    Compression *compression = context;
    const OutputPage *page = &compression->writer->pages[0];
    configure(compression, page->raster.height);
    if (page->source)
        jpeg_set_resolution(&compression->encoder, &page->source->metadata);
    jpeg_start_compress(&compression->encoder, TRUE);
    if (page->source)
        jpeg_write_markers(&compression->encoder, compression->writer, &compression->scratch);
    complete_header(&compression->encoder);
}

static void make_scan(void *context)
{
    Compression *compression = context;
    const View *rows = compression->rows;
    configure(compression, rows->height);
    jpeg_start_compress(&compression->encoder, TRUE);
    complete_header(&compression->encoder);
    compression->bytes->length = 0; /* the file has its header */
    open_destination(&compression->encoder);
    jpeg_session_require(
        &compression->session,
        buffer_reserve(&compression->scratch, rows->width * rows->planes, compression->session.error));
    const View row = view_interleaved(compression->scratch.data, SAMPLE_U8, rows->width, 1, rows->planes);
    for (int64_t y = 0; y < rows->height; y++) {
        const View from = view_row(rows, y);
        view_copy(&row, &from);
        if (compression->encoder.in_color_space == JCS_CMYK)
            jpeg_invert_ink(&row);
        jpeg_write_scanlines(&compression->encoder, &compression->scratch.data, 1);
    }
    jpeg_finish_compress(&compression->encoder);
}

static bool run_libjpeg(const Writer *writer, void (*step)(void *), const View *rows, Buffer *bytes,
                        Error *error)
{
    Compression compression = {
        .destination = {.init_destination = open_destination,
                        .empty_output_buffer = extend_destination,
                        .term_destination = close_destination},
        .writer = writer,
        .rows = rows,
        .bytes = bytes,
    };
    compression.encoder.err = jpeg_session_open(&compression.session);
    const bool done = jpeg_session_run(&compression.session, step, &compression, error);
    jpeg_destroy_compress(&compression.encoder);
    buffer_free(&compression.scratch);
    return done;
}

static bool begin_jpeg(Writer *writer, Error *error)
{
    Buffer header = {0};
    const bool done = run_libjpeg(writer, make_header, NULL, &header, error) &&
                      outfile_write(writer->outfile, header.data, header.length, error);
    buffer_free(&header);
    return done;
}

/* A marker ends each row of blocks, and counts the rows of the whole image. Only the last row keeps the
 * marker that ends an image. Within a scan, any other 0xFF has a zero after it. */
static void renumber_markers(const Buffer *scan, int64_t block_row, int64_t block_rows)
{
    uint8_t *end = scan->data + scan->length;
    for (uint8_t *at = scan->data; (at = memchr(at, 0xFF, (size_t)(end - at))); at += 2)
        if (at[1] != 0 && block_row + 1 < block_rows)
            at[1] = (uint8_t)(JPEG_RST0 + block_row++ % RESTART_MARKERS);
}

static bool encode_jpeg(Writer *writer, int worker, Piece *piece, Error *error)
{
    (void)worker;
    if (!run_libjpeg(writer, make_scan, &piece->view, &piece->packet, error))
        return false;
    const int64_t block_height = writer->blockings[0].height;
    renumber_markers(&piece->packet, piece->y / block_height,
                     divide_up(writer->pages[0].raster.height, block_height));
    return true;
}

const FormatWriter jpeg_writer = {.prepare = prepare_jpeg, .begin_page = begin_jpeg, .encode = encode_jpeg};
