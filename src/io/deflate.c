#include "io/deflate.h"

#include "base/size.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <string.h>

/* The noisier the bytes, the fewer matches there are to find, and the less effort keeps them within a fifth
 * of the usual size. ISA-L, which is about four times as fast as libdeflate, tells how noisy they are. */
enum { SMOOTH_LEVEL = 4, QUICK_LEVEL = 2, FIRST_OPTIMISING_LEVEL = 10 };
/* ISA-L will do for bytes that keep this share of their size: with a predictor, and without. */
#define PREDICTED_NOISE_SHARE 0.31
#define PLAIN_NOISE_SHARE 0.42
/* Where runs alone beat ISA-L's matches by this factor, the matches are chance and a search finds few better
 * ones, unless the picture is nearly flat. */
#define RUNS_ADVANTAGE 0.81
#define FLAT_SHARE 0.08
/* A chunk that keeps this many times the share of its sample is not like it. */
#define SAMPLE_TOLERANCE 1.25
#define SAMPLE_BYTES (8 * KIB)
#define SAMPLE_LEAST_WIDTH 768

typedef enum { ANY_MATCHES = 0, RUNS_ONLY = 1 } Reach; /* as ISA-L's `hist_bits` */

struct QuickDeflater {
    struct isal_zstream stream;
    uint8_t memory[ISAL_DEF_LVL2_DEFAULT];
    uint8_t sample[SAMPLE_BYTES];
};

int64_t deflater_bytes(int level)
{
    return (int64_t)sizeof(struct QuickDeflater) + (level < FIRST_OPTIMISING_LEVEL ? 2 : 10) * MIB;
}

/* Writes into the packet's spare room. Returns the share of their size that the bytes keep, or 0 if there is
 * too little room. */
static double try_quickly(const Deflater *deflater, Reach reach, const Buffer *bytes, const Buffer *packet)
{
    struct QuickDeflater *quick = deflater->quick;
    struct isal_zstream *stream = &quick->stream;
    isal_deflate_stateless_init(stream);
    stream->level = QUICK_LEVEL;
    stream->level_buf = quick->memory;
    stream->level_buf_size = sizeof quick->memory;
    stream->hist_bits = reach;
    stream->gzip_flag = deflater->gzip ? IGZIP_GZIP : IGZIP_ZLIB;
    stream->end_of_stream = true;
    stream->next_in = bytes->data;
    stream->avail_in = (uint32_t)bytes->length;
    stream->next_out = packet->data + packet->length;
    stream->avail_out = (uint32_t)min64(packet->capacity - packet->length, UINT32_MAX);
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out / (double)bytes->length : 0;
}

static bool keep_last_try(const Deflater *deflater, Buffer *packet)
{
    packet->length += deflater->quick->stream.total_out;
    return true;
}

/* A window from the middle of the chunk: of several rows, so that it shows whether they are alike. */
static Buffer take_sample(const Deflater *deflater, const Buffer *chunk, int64_t row_bytes)
{
    const int64_t height = chunk->length / row_bytes;
    const int64_t width = min64(max64(SAMPLE_BYTES / height, SAMPLE_LEAST_WIDTH), row_bytes);
    const int64_t rows = min64(SAMPLE_BYTES / width, height);
    const uint8_t *corner = chunk->data + (height - rows) / 2 * row_bytes + (row_bytes - width) / 2;
    for (int64_t y = 0; y < rows; y++)
        memcpy(deflater->quick->sample + y * width, corner + y * row_bytes, (size_t)width);
    return (Buffer){.data = deflater->quick->sample, .length = rows * width};
}

static bool runs_will_do(const Deflater *deflater, const Buffer *sample, double sample_share,
                         const Buffer *chunk, const Buffer *packet)
{
    const double expected = try_quickly(deflater, RUNS_ONLY, sample, packet);
    if (expected < FLAT_SHARE || expected > RUNS_ADVANTAGE * sample_share)
        return false;
    const double share = try_quickly(deflater, RUNS_ONLY, chunk, packet);
    return share > 0 && share <= SAMPLE_TOLERANCE * expected;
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

bool deflate_chunk(Deflater *deflater, int level, int64_t predicted_row_bytes, const Buffer *chunk,
                   Buffer *packet, Error *error)
{
    if (!buffer_reserve(packet, (int64_t)libdeflate_gzip_compress_bound(NULL, (size_t)chunk->length), error))
        return false;
    if (level > 0 || chunk->length < SAMPLE_BYTES || chunk->length > INT32_MAX)
        return deflate_at_level(deflater, level > 0 ? level : SMOOTH_LEVEL, chunk, packet, error);
    if (!deflater->quick && !(deflater->quick = ALLOCATE(struct QuickDeflater, 1, error)))
        return false;

    const bool is_predicted = predicted_row_bytes > 0;
    const Buffer sample = take_sample(deflater, chunk, is_predicted ? predicted_row_bytes : chunk->length);
    double share = try_quickly(deflater, ANY_MATCHES, &sample, packet);
    if (is_predicted && runs_will_do(deflater, &sample, share, chunk, packet))
        return keep_last_try(deflater, packet);
    const double enough = is_predicted ? PREDICTED_NOISE_SHARE : PLAIN_NOISE_SHARE;
    if (share >= enough)
        share = try_quickly(deflater, ANY_MATCHES, chunk, packet);
    if (share >= enough)
        return keep_last_try(deflater, packet);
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
