#include "io/deflate.h"

#include "base/size.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

/* The noisier the bytes, the fewer matches there are to find, and the less effort keeps them within a fifth
 * of the usual size. ISA-L, which is about four times as fast as libdeflate, tells how noisy they are. */
enum { SMOOTH_LEVEL = 4, QUICK_LEVEL = 2, FIRST_OPTIMISING_LEVEL = 10 };
/* ISA-L will do for bytes that keep this share of their size: with a predictor, and without. */
#define PREDICTED_NOISE_SHARE 0.31
#define PLAIN_NOISE_SHARE 0.42
#define SAMPLE_BYTES (4 * KIB)

struct QuickDeflater {
    struct isal_zstream stream;
    uint8_t memory[ISAL_DEF_LVL2_DEFAULT];
};

int64_t deflater_bytes(int level)
{
    return (int64_t)sizeof(struct QuickDeflater) + (level < FIRST_OPTIMISING_LEVEL ? 2 : 10) * MIB;
}

/* Writes into the packet's spare room. Returns the deflated length, or 0 if there is too little room. */
static int64_t deflate_quickly(const Deflater *deflater, uint8_t *bytes, int64_t length, const Buffer *packet)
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
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

/* The share of its size that a piece of the chunk keeps; 0 if it is not known. */
static double noise_share(const Deflater *deflater, const Buffer *chunk, const Buffer *packet)
{
    if (chunk->length < 2 * SAMPLE_BYTES || chunk->length > INT32_MAX)
        return 0;
    return (double)deflate_quickly(deflater, chunk->data + chunk->length / 2, SAMPLE_BYTES, packet) /
           SAMPLE_BYTES;
}

static int level_for_predicted(double share)
{
    return share >= 0.2 ? 2 : share >= 0.135 ? 3 : SMOOTH_LEVEL;
}

static bool deflate_at_level(Deflater *deflater, int level, const Buffer *chunk, Buffer *packet, Error *error)
{
    struct libdeflate_compressor **compressor = &deflater->at_level[level];
    if (!*compressor)
        *compressor = libdeflate_alloc_compressor(level);
    if (!*compressor)
        return FAIL(error, "out of memory");
    packet->length += (int64_t)(deflater->gzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        *compressor, chunk->data, (size_t)chunk->length, packet->data + packet->length,
        (size_t)(packet->capacity - packet->length));
    return true;
}

bool deflate_chunk(Deflater *deflater, int level, bool is_predicted, const Buffer *chunk, Buffer *packet,
                   Error *error)
{
    if (!buffer_reserve(packet, (int64_t)libdeflate_gzip_compress_bound(NULL, (size_t)chunk->length), error))
        return false;
    if (level > 0)
        return deflate_at_level(deflater, level, chunk, packet, error);
    if (!deflater->quick && !(deflater->quick = ALLOCATE(struct QuickDeflater, 1, error)))
        return false;

    const double enough = is_predicted ? PREDICTED_NOISE_SHARE : PLAIN_NOISE_SHARE;
    double share = noise_share(deflater, chunk, packet);
    if (share >= enough) {
        const int64_t length = deflate_quickly(deflater, chunk->data, chunk->length, packet);
        share = (double)length / (double)chunk->length;
        if (share >= enough) {
            packet->length += length;
            return true;
        }
    }
    return deflate_at_level(deflater, is_predicted ? level_for_predicted(share) : SMOOTH_LEVEL, chunk, packet,
                            error);
}

void deflater_close(Deflater *deflater)
{
    for (int level = 0; level <= HIGHEST_DEFLATE_LEVEL; level++)
        libdeflate_free_compressor(deflater->at_level[level]);
    free(deflater->quick);
    *deflater = (Deflater){0};
}
