#include "io/deflate.h"

#include "base/size.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

/* ISA-L is about four times as fast as libdeflate, and nearly as good on noise, which has few matches to
 * find. Smooth pictures need libdeflate at this level to stay within a fifth of the usual size. */
enum { SMOOTH_LEVEL = 4, QUICK_LEVEL = 2, FIRST_OPTIMISING_LEVEL = 10 };
/* Noise keeps at least this share of its size: with a predictor, and without. */
#define PREDICTED_NOISE_SHARE 0.31
#define PLAIN_NOISE_SHARE 0.42
#define SAMPLE_BYTES (4 * KIB)

struct QuickDeflater {
    struct isal_zstream stream;
    uint8_t memory[ISAL_DEF_LVL2_DEFAULT];
};

int64_t deflater_bytes(int level)
{
    return (int64_t)sizeof(struct QuickDeflater) + (level < FIRST_OPTIMISING_LEVEL ? 1 : 10) * MIB;
}

/* Writes into the packet's spare room. Returns the deflated length if the bytes prove to be noise, else 0. */
static int64_t deflate_noise(const Deflater *deflater, double least_share, uint8_t *bytes, int64_t length,
                             const Buffer *packet)
{
    struct QuickDeflater *quick = deflater->quick;
    struct isal_zstream *stream = &quick->stream;
    isal_deflate_stateless_init(stream);
    stream->level = QUICK_LEVEL;
    stream->level_buf = quick->memory;
    stream->level_buf_size = sizeof quick->memory;
    stream->gzip_flag = deflater->gzip ? IGZIP_GZIP : IGZIP_ZLIB;
    stream->end_of_stream = true;
    stream->next_in = bytes;
    stream->avail_in = (uint32_t)length;
    stream->next_out = packet->data + packet->length;
    stream->avail_out = (uint32_t)min64(packet->capacity - packet->length, UINT32_MAX);
    const bool is_noise =
        isal_deflate_stateless(stream) == COMP_OK && stream->total_out >= least_share * (double)length;
    return is_noise ? stream->total_out : 0;
}

static bool make_compressors(Deflater *deflater, int level, Error *error)
{
    if (!deflater->thorough)
        deflater->thorough = libdeflate_alloc_compressor(level ? level : SMOOTH_LEVEL);
    if (!deflater->thorough)
        return FAIL(error, "out of memory");
    if (!deflater->quick)
        deflater->quick = ALLOCATE(struct QuickDeflater, 1, error);
    return deflater->quick;
}

bool deflate_chunk(Deflater *deflater, int level, bool is_predicted, const Buffer *chunk, Buffer *packet,
                   Error *error)
{
    if (!make_compressors(deflater, level, error))
        return false;
    const size_t room = libdeflate_gzip_compress_bound(deflater->thorough, (size_t)chunk->length);
    if (!buffer_reserve(packet, (int64_t)room, error))
        return false;
    const double share = is_predicted ? PREDICTED_NOISE_SHARE : PLAIN_NOISE_SHARE;
    int64_t length = 0;
    if (level == 0 && chunk->length >= 2 * SAMPLE_BYTES && chunk->length <= INT32_MAX &&
        deflate_noise(deflater, share, chunk->data + chunk->length / 2, SAMPLE_BYTES, packet) > 0)
        length = deflate_noise(deflater, share, chunk->data, chunk->length, packet);
    if (length == 0)
        length = (int64_t)(deflater->gzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
            deflater->thorough, chunk->data, (size_t)chunk->length, packet->data + packet->length, room);
    packet->length += length;
    return true;
}

void deflater_close(Deflater *deflater)
{
    libdeflate_free_compressor(deflater->thorough);
    free(deflater->quick);
    *deflater = (Deflater){0};
}
