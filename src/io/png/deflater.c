#include "io/png/deflater.h"

#include "base/size.h"

#define OUTPUT_STEP_BYTES (32 * KIB)

enum { ZLIB_MEMORY_LEVEL = 8 };

void png_deflater_start_isal(PngDeflater *deflater, int window_bits)
{
    deflater->uses_zlib = false;
    isal_deflate_init(&deflater->isal);
    deflater->isal.level = 1;
    deflater->isal.level_buf = deflater->isal_memory;
    deflater->isal.level_buf_size = sizeof deflater->isal_memory;
    deflater->isal.hist_bits = (uint16_t)window_bits;
}

static void *zlib_allocate(void *error, unsigned count, unsigned item_bytes)
{
    return allocate(count, item_bytes, error);
}

bool png_deflater_start_zlib(PngDeflater *deflater, int level, int strategy, Error *error)
{
    deflater->uses_zlib = true;
    deflater->zlib = (z_stream){.zalloc = zlib_allocate, .opaque = error};
    const int status =
        deflateInit2(&deflater->zlib, level, Z_DEFLATED, -DEFLATE_WINDOW_BITS, ZLIB_MEMORY_LEVEL, strategy);
    return status == Z_OK || (status != Z_MEM_ERROR && FAIL(error, "zlib cannot start: %s", zError(status)));
}

/* One call of the library, with room for OUTPUT_STEP_BYTES. Returns the room that is left, or -1. */
static int64_t deflate_step(PngDeflater *deflater, uint8_t *to, bool flush)
{
    if (deflater->uses_zlib) {
        deflater->zlib.next_out = to;
        deflater->zlib.avail_out = OUTPUT_STEP_BYTES;
        const int status = deflate(&deflater->zlib, flush ? Z_SYNC_FLUSH : Z_NO_FLUSH);
        return status == Z_OK || status == Z_BUF_ERROR ? (int64_t)deflater->zlib.avail_out : -1;
    }
    deflater->isal.next_out = to;
    deflater->isal.avail_out = OUTPUT_STEP_BYTES;
    deflater->isal.flush = flush ? SYNC_FLUSH : NO_FLUSH;
    return isal_deflate(&deflater->isal) == COMP_OK ? (int64_t)deflater->isal.avail_out : -1;
}

bool png_deflater_feed(PngDeflater *deflater, uint8_t *bytes, uint32_t length, bool flush, Buffer *deflated,
                       Error *error)
{
    deflater->zlib.next_in = deflater->isal.next_in = bytes;
    deflater->zlib.avail_in = deflater->isal.avail_in = length;
    for (int64_t room = 0; room == 0; deflated->length += OUTPUT_STEP_BYTES - room) {
        if (!buffer_reserve(deflated, OUTPUT_STEP_BYTES, error))
            return false;
        room = deflate_step(deflater, deflated->data + deflated->length, flush);
        if (room < 0)
            return FAIL(error, "cannot deflate the image data");
    }
    return true;
}

void png_deflater_stop(PngDeflater *deflater)
{
    if (deflater->uses_zlib)
        deflateEnd(&deflater->zlib);
    deflater->uses_zlib = false;
}
