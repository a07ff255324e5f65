/* Each piece becomes one IDAT chunk, so pieces are deflated in parallel. Together they are one zlib stream,
 * whose checksum is combined from theirs. */
#include "io/png/chunks.h"
#include "io/png/filter.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <string.h>
#include <zlib.h>

#define BATCH_BYTES (128 * KIB) /* of filtered rows, which are deflated together */

static int64_t row_bytes_of(const Raster *raster)
{
    return raster->width * raster->channels * sample_bytes(raster->type);
}

/* For a ring of rows, and then a batch. */
static int64_t filter_bytes(int64_t row_bytes)
{
    return row_ring_bytes(row_bytes) + BATCH_BYTES + row_bytes + FILTER_MARGIN_BYTES;
}

/* Rows are filtered in turn. Returns the size of the result. */
static int64_t filter_row(RowRing *ring, const View *rows, int64_t y, uint8_t *filtered)
{
    const View from = view_row(rows, y);
    const View to = view_interleaved(row_ring_advance(ring), rows->type, rows->width, 1, rows->planes);
    view_copy(&to, &from);
    if (rows->type == SAMPLE_U16 && BYTE_ORDER == LITTLE_ENDIAN)
        samples_swap_bytes(to.data, to.data, to.width * to.planes, sizeof(uint16_t));
    const PngFilter filter =
        y == 0 ? FILTER_SUB : FILTER_PAETH; /* the row above the first is another piece's */
    png_filter_row(ring, filter, filtered, to.y_stride, (int)to.x_stride);
    return 1 + to.y_stride;
}

/* Appends raw deflate blocks, and gives the Adler-32 of what they inflate to. */
static bool encode_rows(const Writer *writer, Buffer *memory, const View *rows, Buffer *deflated,
                        uint32_t *adler, Error *error)
{
    const int64_t row_bytes = row_bytes_of(&writer->pages[0].raster);
    if (!buffer_reserve(memory, filter_bytes(row_bytes), error))
        return false;
    RowRing ring = row_ring_in(memory->data, row_bytes);
    uint8_t *batch = memory->data + row_ring_bytes(row_bytes);
    const WriteOptions *options = &writer->options;
    const int level = options->codec == CODEC_NONE ? 0 : options->level > 0 ? options->level : FAST_DEFLATE;
    DeflateStream *stream = deflate_stream_open(false, level, error);
    bool done = stream;
    *adler = 1;
    for (int64_t y = 0; done && y < rows->height;) {
        int64_t length = 0;
        while (length < BATCH_BYTES && y < rows->height)
            length += filter_row(&ring, rows, y++, batch + length);
        *adler = isal_adler32(*adler, batch, (uint64_t)length);
        done = deflate_stream_write(stream, batch, length, y < rows->height ? FLUSH_NONE : FLUSH_TO_BYTE,
                                    deflated, error);
    }
    deflate_stream_close(stream);
    return done;
}

/* The file */

typedef struct {
    PngSession session;
    uint32_t adler;
} PngOutput;

static bool prepare_png(Writer *writer, Error *error)
{
    (void)error;
    const Raster *raster = &writer->pages[0].raster;
    writer->blockings[0] = (Blocking){
        .width = raster->width,
        .height = 1,
        .coded = true,
        .fixed_bytes = 512 * KIB, /* libpng deflating a profile */
        .worker_bytes = filter_bytes(row_bytes_of(raster)) + DEFLATE_STREAM_BYTES,
    };
    return true;
}

static void drain_libpng(png_structp png, uint8_t *bytes, size_t length)
{
    Writer *writer = png_get_io_ptr(png);
    PngSession *session = &((PngOutput *)writer->state)->session;
    png_session_require(session, outfile_write(writer->outfile, bytes, (int64_t)length, session->error));
}

static void write_header(void *context)
{
    Writer *writer = context;
    PngSession *session = &((PngOutput *)writer->state)->session;
    const OutputPage *page = &writer->pages[0];
    const Raster *raster = &page->raster;
    const int form = (raster->channels >= 3 ? PNG_COLOR_MASK_COLOR : 0) |
                     (raster->channels % 2 == 0 ? PNG_COLOR_MASK_ALPHA : 0);
    png_set_write_fn(session->png, writer, drain_libpng, NULL);
    png_set_IHDR(session->png, session->info, (png_uint_32)raster->width, (png_uint_32)raster->height,
                 8 * sample_bytes(raster->type), form, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE,
                 PNG_FILTER_TYPE_BASE);
    if (page->source)
        png_write_annotated_header(session, writer);
    else
        png_write_info(session->png, session->info);
}

static bool begin_png(Writer *writer, Error *error)
{
    PngOutput *output = writer->state;
    output->adler = 1;
    return png_session_open(&output->session, NULL, error) &&
           png_session_run(&output->session, write_header, writer, error);
}

/* The packet is the chunk, then the Adler-32 of its rows. */
static bool encode_png(Writer *writer, int worker, Piece *piece, Error *error)
{
    static const uint8_t start[] = {0, 0, 0, 0, 'I', 'D', 'A', 'T', /* zlib's header: */ 0x78, 0x01};
    Buffer *packet = &piece->packet;
    uint32_t adler;
    if (!buffer_append(packet, start, piece->y == 0 ? sizeof start : CHUNK_HEADER_BYTES, error) ||
        !encode_rows(writer, &writer->coders[worker].scratch, &piece->view, packet, &adler, error))
        return false;
    const int64_t length = packet->length - CHUNK_HEADER_BYTES;
    if (length > PNG_UINT_31_MAX)
        return FAIL(error, "these rows are too large for one PNG chunk");
    png_save_uint_32(packet->data, (png_uint_32)length);
    uint8_t crc[CHUNK_WORD_BYTES];
    png_save_uint_32(
        crc, crc32_gzip_refl(0, packet->data + CHUNK_WORD_BYTES, CHUNK_WORD_BYTES + (uint64_t)length));
    return buffer_append(packet, crc, sizeof crc, error) &&
           buffer_append(packet, &adler, sizeof adler, error);
}

static bool append_png(Writer *writer, const Piece *piece, Error *error)
{
    PngOutput *output = writer->state;
    const View *view = &piece->view;
    uint32_t adler;
    const int64_t chunk_bytes = piece->packet.length - (int64_t)sizeof adler;
    memcpy(&adler, piece->packet.data + chunk_bytes, sizeof adler);
    const int64_t filtered_bytes = view->height * (1 + view->width * view->planes * sample_bytes(view->type));
    output->adler = (uint32_t)adler32_combine(output->adler, adler, filtered_bytes);
    return outfile_write(writer->outfile, piece->packet.data, chunk_bytes, error);
}

static void write_trailer(void *context)
{
    Writer *writer = context;
    PngOutput *output = writer->state;
    uint8_t end[2 + CHUNK_WORD_BYTES] = {0x03, 0x00}; /* an empty last block */
    png_save_uint_32(end + 2, output->adler);
    png_write_chunk(output->session.png, (const uint8_t *)"IDAT", end, sizeof end);
    const PngChunks *origin = native_source(writer, writer->pages);
    if (origin && !writer->options.strips)
        png_write_annotations(&output->session, writer, &origin->late);
    png_write_chunk(output->session.png, (const uint8_t *)"IEND", NULL, 0);
}

static bool finish_png(Writer *writer, Error *error)
{
    return png_session_run(&((PngOutput *)writer->state)->session, write_trailer, writer, error);
}

static void close_png(Writer *writer)
{
    png_session_close(&((PngOutput *)writer->state)->session);
}

const FormatWriter png_writer = {.state_bytes = sizeof(PngOutput),
                                 .prepare = prepare_png,
                                 .begin_page = begin_png,
                                 .encode = encode_png,
                                 .append = append_png,
                                 .finish = finish_png,
                                 .close = close_png};
