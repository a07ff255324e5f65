/* Each piece becomes one IDAT chunk. Together they are one zlib stream, whose checksum is combined from
 * theirs. */
#include "io/format.h"
#include "io/png/annotations.h"
#include "io/png/chunks.h"
#include "io/png/encoder.h"

#include <isa-l/crc.h>
#include <string.h>
#include <zlib.h>

#define MOST_PENDING_BYTES (32 * KIB)

typedef struct {
    PngSession session;
    Buffer scratch;
    Buffer pending; /* small writes, gathered into one system call */
    uint32_t adler;
    PngEncoder *encoders[]; /* by worker, each from its first piece on */
} PngOutput;

static bool prepare_png(Writer *writer, Error *error)
{
    const Raster *raster = &writer->pages[0].raster;
    writer->blockings[0] = (Blocking){
        .width = raster->width,
        .height = 1,
        .coded = true,
        .fixed_bytes = 512 * KIB, /* libpng deflating a profile */
        .worker_bytes = png_encoder_bytes(raster),
    };
    writer->state =
        allocate(1, (int64_t)(sizeof(PngOutput) + writer->options.workers * sizeof(void *)), error);
    return writer->state;
}

static bool flush(Writer *writer, Error *error)
{
    Buffer *pending = &((PngOutput *)writer->state)->pending;
    const int64_t length = pending->length;
    pending->length = 0;
    return outfile_write(writer->outfile, pending->data, length, error);
}

static bool write_bytes(Writer *writer, const uint8_t *bytes, int64_t length, Error *error)
{
    Buffer *pending = &((PngOutput *)writer->state)->pending;
    return pending->length + length <= MOST_PENDING_BYTES
               ? buffer_append(pending, bytes, length, error)
               : flush(writer, error) && outfile_write(writer->outfile, bytes, length, error);
}

static void drain_libpng(png_structp png, uint8_t *bytes, size_t length)
{
    Writer *writer = png_get_io_ptr(png);
    PngSession *session = &((PngOutput *)writer->state)->session;
    png_session_require(session, write_bytes(writer, bytes, (int64_t)length, session->error));
}

static const PngChunks *origin_chunks(const Writer *writer)
{
    return writer->origin && writer->origin->format == FORMAT_PNG ? writer->pages[0].source->metadata.native
                                                                  : NULL;
}

static void write_header(void *context)
{
    Writer *writer = context;
    PngOutput *output = writer->state;
    PngSession *session = &output->session;
    const OutputPage *page = &writer->pages[0];
    const Raster *raster = &page->raster;
    const int form = (raster->channels >= 3 ? PNG_COLOR_MASK_COLOR : 0) |
                     (raster->channels % 2 == 0 ? PNG_COLOR_MASK_ALPHA : 0);
    png_set_write_fn(session->png, writer, drain_libpng, NULL);
    png_set_IHDR(session->png, session->info, (png_uint_32)raster->width, (png_uint_32)raster->height,
                 8 * sample_bytes(raster->type), form, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE,
                 PNG_FILTER_TYPE_BASE);
    if (page->source && !png_set_annotations(session, &page->source->metadata) && !session->failed)
        warn_about(writer->options.warnings, writer->name,
                   "the ICC profile is damaged or not for these channels, and is left out");
    png_write_info(session->png, session->info);
    if (!page->source)
        return;
    const Metadata *metadata = &page->source->metadata;
    const PngChunks *origin = origin_chunks(writer);
    png_write_colour_chunks(session, metadata, origin ? &origin->session : NULL);
    png_write_annotations(session, page, metadata, &output->scratch);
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
    PngEncoder **encoder = &((PngOutput *)writer->state)->encoders[worker];
    if (!*encoder)
        *encoder = png_encoder_open(&writer->pages[0].raster, &writer->options, error);
    Buffer *packet = &piece->packet;
    uint32_t adler;
    if (!*encoder ||
        !buffer_append(packet, start, piece->y == 0 ? sizeof start : CHUNK_HEADER_BYTES, error) ||
        !png_encode_rows(*encoder, &piece->view, packet, &adler, error))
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
    return write_bytes(writer, piece->packet.data, chunk_bytes, error);
}

static void write_trailer(void *context)
{
    Writer *writer = context;
    PngOutput *output = writer->state;
    uint8_t end[2 + CHUNK_WORD_BYTES] = {0x03, 0x00}; /* an empty last block */
    png_save_uint_32(end + 2, output->adler);
    png_write_chunk(output->session.png, (const uint8_t *)"IDAT", end, sizeof end);
    if (origin_chunks(writer) && !writer->options.strips)
        png_write_annotations(&output->session, &writer->pages[0], &origin_chunks(writer)->late,
                              &output->scratch);
    png_write_chunk(output->session.png, (const uint8_t *)"IEND", NULL, 0);
}

static bool finish_png(Writer *writer, Error *error)
{
    return png_session_run(&((PngOutput *)writer->state)->session, write_trailer, writer, error) &&
           flush(writer, error);
}

static void close_png(Writer *writer)
{
    PngOutput *output = writer->state;
    if (!output)
        return;
    for (int worker = 0; worker < writer->options.workers; worker++)
        free(output->encoders[worker]);
    png_session_close(&output->session);
    buffer_free(&output->scratch);
    buffer_free(&output->pending);
    free(output);
}

const FormatWriter png_writer = {prepare_png, begin_png, encode_png, append_png, finish_png, close_png};
