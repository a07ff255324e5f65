#include "io/png/encoder.h"

#include "io/png/filter.h"

#include <endian.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#define BATCH_BYTES (128 * KIB)
#define OUTPUT_STEP_BYTES (32 * KIB)
#define ZLIB_STATE_BYTES (288 * KIB)

enum { WINDOW_BITS = 15, ZLIB_MEMORY_LEVEL = 8 };

/* Finds only runs. In a photograph, farther matches are chance and cost more than the bytes they replace. */
enum { RUN_WINDOW_BITS = 2 };

struct PngEncoder {
    bool uses_zlib; /* ISA-L is many times faster, but zlib finds more matches */
    int level;      /* zlib's */
    RowRing ring;
    uint8_t *batch; /* filtered rows */
    z_stream zlib;
    struct isal_zstream isal;
    uint8_t isal_memory[ISAL_DEF_LVL1_MEDIUM];
    uint8_t memory[]; /* the ring, then the batch */
};

static int64_t row_bytes_of(const Raster *raster)
{
    return raster->width * raster->channels * sample_bytes(raster->type);
}

static int64_t own_bytes(const Raster *raster)
{
    const int64_t row_bytes = row_bytes_of(raster);
    return (int64_t)sizeof(PngEncoder) + row_ring_bytes(row_bytes) + BATCH_BYTES + row_bytes +
           FILTER_MARGIN_BYTES;
}

int64_t png_encoder_bytes(const Raster *raster)
{
    return own_bytes(raster) + ZLIB_STATE_BYTES;
}

PngEncoder *png_encoder_open(const Raster *raster, const WriteOptions *options, Error *error)
{
    PngEncoder *encoder = reallocate(NULL, own_bytes(raster), 1, error); /* mostly needs no zeroing */
    if (!encoder)
        return NULL;
    encoder->uses_zlib = options->codec == CODEC_NONE || options->level > 0;
    encoder->level = options->codec == CODEC_NONE ? 0 : (int)min64(options->level, Z_BEST_COMPRESSION);
    encoder->ring = row_ring_in(encoder->memory, row_bytes_of(raster));
    encoder->batch = encoder->memory + row_ring_bytes(row_bytes_of(raster));
    return encoder;
}

static void *zlib_allocate(void *error, unsigned count, unsigned item_bytes)
{
    return allocate(count, item_bytes, error);
}

static bool start_deflating(PngEncoder *encoder, Error *error)
{
    if (encoder->uses_zlib) {
        encoder->zlib = (z_stream){.zalloc = zlib_allocate, .opaque = error};
        const int status = deflateInit2(&encoder->zlib, encoder->level, Z_DEFLATED, -WINDOW_BITS,
                                        ZLIB_MEMORY_LEVEL, Z_FILTERED);
        return status == Z_OK ||
               (status != Z_MEM_ERROR && FAIL(error, "zlib cannot start: %s", zError(status)));
    }
    isal_deflate_init(&encoder->isal);
    encoder->isal.level = 1;
    encoder->isal.level_buf = encoder->isal_memory;
    encoder->isal.level_buf_size = sizeof encoder->isal_memory;
    encoder->isal.hist_bits = RUN_WINDOW_BITS;
    return true;
}

/* One call of the library, with room for OUTPUT_STEP_BYTES. Returns the room that is left, or -1. */
static int64_t deflate_step(PngEncoder *encoder, uint8_t *to, bool flush)
{
    if (encoder->uses_zlib) {
        encoder->zlib.next_out = to;
        encoder->zlib.avail_out = OUTPUT_STEP_BYTES;
        const int status = deflate(&encoder->zlib, flush ? Z_SYNC_FLUSH : Z_NO_FLUSH);
        return status == Z_OK || status == Z_BUF_ERROR ? (int64_t)encoder->zlib.avail_out : -1;
    }
    encoder->isal.next_out = to;
    encoder->isal.avail_out = OUTPUT_STEP_BYTES;
    encoder->isal.flush = flush ? SYNC_FLUSH : NO_FLUSH;
    return isal_deflate(&encoder->isal) == COMP_OK ? (int64_t)encoder->isal.avail_out : -1;
}

/* A flush ends on a whole byte, with the stream left open. */
static bool deflate_batch(PngEncoder *encoder, int64_t length, bool flush, Buffer *deflated, Error *error)
{
    encoder->zlib.next_in = encoder->isal.next_in = encoder->batch;
    encoder->zlib.avail_in = encoder->isal.avail_in = (uint32_t)length;
    for (int64_t room = 0; room == 0; deflated->length += OUTPUT_STEP_BYTES - room) {
        if (!buffer_reserve(deflated, OUTPUT_STEP_BYTES, error))
            return false;
        room = deflate_step(encoder, deflated->data + deflated->length, flush);
        if (room < 0)
            return FAIL(error, "cannot deflate the image data");
    }
    return true;
}

/* Rows are filtered in turn. Returns the size of the result. */
static int64_t filter_row(PngEncoder *encoder, const View *rows, int64_t y, uint8_t *filtered)
{
    const View from = view_row(rows, y);
    const View to =
        view_interleaved(row_ring_advance(&encoder->ring), rows->type, rows->width, 1, rows->planes);
    view_copy(&to, &from);
    if (rows->type == SAMPLE_U16 && BYTE_ORDER == LITTLE_ENDIAN)
        samples_swap_bytes(to.data, to.data, to.width * to.planes, sizeof(uint16_t));
    const PngFilter filter =
        y == 0 ? FILTER_SUB : FILTER_PAETH; /* the row above the first is another piece's */
    png_filter_row(&encoder->ring, filter, filtered, to.y_stride, (int)to.x_stride);
    return 1 + to.y_stride;
}

bool png_encode_rows(PngEncoder *encoder, const View *rows, Buffer *deflated, uint32_t *adler, Error *error)
{
    *adler = 1;
    bool done = start_deflating(encoder, error);
    for (int64_t y = 0; done && y < rows->height;) {
        int64_t length = 0;
        while (length < BATCH_BYTES && y < rows->height)
            length += filter_row(encoder, rows, y++, encoder->batch + length);
        *adler = isal_adler32(*adler, encoder->batch, (uint64_t)length);
        done = deflate_batch(encoder, length, y == rows->height, deflated, error);
    }
    if (encoder->uses_zlib)
        deflateEnd(&encoder->zlib);
    return done;
}
