#include "io/deflate.h"

#include "base/size.h"

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>
#include <zlib.h>

/* ISA-L is four times as fast as libdeflate, but finds fewer matches. It serves where there are few to find:
 * in noise, and in differences that are runs of zeros with steps at random places. A sample of the chunk
 * tells. No fixed rule would do: on blurred photographs ISA-L's files are up to 1.75 times as large as
 * zlib's, and libdeflate's below level 4 up to 1.5 times, while level 4 takes longer than the convolution. */
enum { ISAL_LEVEL = 2, LIBDEFLATE_LEVEL = 4, FIRST_OPTIMISING_LEVEL = 10 };
#define SAMPLE_BYTES (8 * KIB)
#define NOISE_SHARE 0.31    /* of their size, that bytes keep */
#define RUNS_ADVANTAGE 0.83 /* the size with runs alone, over that with matches */

typedef enum { ANY_MATCHES = 0, RUNS_ONLY = 1 } MatchDistance; /* as ISA-L's `hist_bits` */

int64_t deflater_bytes(int level)
{
    return (int64_t)ISAL_DEF_LVL2_DEFAULT + (level < FIRST_OPTIMISING_LEVEL ? 2 : 10) * MIB;
}

/* Writes into the packet's spare room. Returns the length, or 0 if there is too little room. */
static int64_t run_isal(const Deflater *deflater, MatchDistance distance, const Buffer *bytes,
                        const Buffer *packet)
{
    struct isal_zstream *stream = deflater->isal;
    isal_deflate_stateless_init(stream);
    stream->level = ISAL_LEVEL;
    stream->level_buf = (uint8_t *)(stream + 1);
    stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    stream->hist_bits = distance;
    stream->gzip_flag = deflater->gzip ? IGZIP_GZIP : IGZIP_ZLIB;
    stream->end_of_stream = true;
    stream->next_in = bytes->data;
    stream->avail_in = (uint32_t)bytes->length;
    stream->next_out = packet->data + packet->length;
    stream->avail_out = (uint32_t)min64(packet->capacity - packet->length, UINT32_MAX);
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

static bool run_libdeflate(Deflater *deflater, int level, const Buffer *chunk, Buffer *packet, Error *error)
{
    if (!deflater->libdeflate && !(deflater->libdeflate = libdeflate_alloc_compressor(level)))
        return FAIL(error, "out of memory");
    packet->length += (int64_t)(deflater->gzip ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
        deflater->libdeflate, chunk->data, (size_t)chunk->length, packet->data + packet->length,
        (size_t)(packet->capacity - packet->length));
    return true;
}

bool deflate_chunk(Deflater *deflater, int level, int64_t predicted_row_bytes, const Buffer *chunk,
                   Buffer *packet, Error *error)
{
    if (!buffer_reserve(packet, (int64_t)libdeflate_gzip_compress_bound(NULL, (size_t)chunk->length), error))
        return false;
    if (level > 0 || chunk->length < SAMPLE_BYTES || chunk->length > INT32_MAX)
        return run_libdeflate(deflater, level > 0 ? level : LIBDEFLATE_LEVEL, chunk, packet, error);
    if (!deflater->isal &&
        !(deflater->isal = allocate(1, sizeof *deflater->isal + ISAL_DEF_LVL2_DEFAULT, error)))
        return false;

    /* Two rows at least, which show whether rows repeat. */
    const int64_t length = clamp64(2 * predicted_row_bytes, SAMPLE_BYTES, chunk->length);
    const Buffer sample = {.data = chunk->data + (chunk->length - length) / 2, .length = length};
    const double share = (double)run_isal(deflater, ANY_MATCHES, &sample, packet) / (double)length;
    const bool is_runs = predicted_row_bytes > 0 && (double)run_isal(deflater, RUNS_ONLY, &sample, packet) <
                                                        RUNS_ADVANTAGE * share * (double)length;
    const int64_t written = is_runs || share >= NOISE_SHARE
                                ? run_isal(deflater, is_runs ? RUNS_ONLY : ANY_MATCHES, chunk, packet)
                                : 0;
    packet->length += written;
    return written > 0 || run_libdeflate(deflater, LIBDEFLATE_LEVEL, chunk, packet, error);
}

void deflater_close(Deflater *deflater)
{
    libdeflate_free_compressor(deflater->libdeflate);
    free(deflater->isal);
}

/* Streams */

#define OUTPUT_STEP_BYTES (32 * KIB)

/* Finds only runs. In a photograph, farther matches are chance and cost more than the bytes they replace. */
enum { RUN_WINDOW_BITS = 2 };
enum { ZLIB_BARE = -MAX_WBITS, ZLIB_GZIP = MAX_WBITS + 16, ZLIB_MEMORY_LEVEL = 8 };

struct DeflateStream {
    z_stream zlib; /* has no state if ISA-L does the work */
    struct isal_zstream isal;
    uint8_t isal_memory[ISAL_DEF_LVL1_MEDIUM];
};

DeflateStream *deflate_stream_open(bool gzip, int level, Error *error)
{
    DeflateStream *stream = reallocate(NULL, 1, sizeof *stream, error); /* needs no zeroing */
    if (!stream)
        return NULL;
    stream->zlib = (z_stream){0};
    isal_deflate_init(&stream->isal);
    stream->isal.level = 1;
    stream->isal.level_buf = stream->isal_memory;
    stream->isal.level_buf_size = sizeof stream->isal_memory;
    stream->isal.hist_bits = gzip ? ANY_MATCHES : RUN_WINDOW_BITS;
    stream->isal.gzip_flag = gzip ? IGZIP_GZIP : IGZIP_DEFLATE;
    if (level == FAST_DEFLATE || deflateInit2(&stream->zlib, (int)min64(level, Z_BEST_COMPRESSION),
                                              Z_DEFLATED, gzip ? ZLIB_GZIP : ZLIB_BARE, ZLIB_MEMORY_LEVEL,
                                              gzip ? Z_DEFAULT_STRATEGY : Z_FILTERED) == Z_OK)
        return stream;
    free(stream);
    error_set(error, "out of memory");
    return NULL;
}

/* One call of the library, with room for OUTPUT_STEP_BYTES. Returns the room that is left, or -1. */
static int64_t deflate_step(DeflateStream *stream, uint8_t *to, Flush flush)
{
    stream->zlib.next_out = stream->isal.next_out = to;
    stream->zlib.avail_out = stream->isal.avail_out = OUTPUT_STEP_BYTES;
    if (stream->zlib.state) {
        static const int modes[] = {Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH};
        return deflate(&stream->zlib, modes[flush]) == Z_STREAM_ERROR ? -1 : (int64_t)stream->zlib.avail_out;
    }
    stream->isal.flush = flush == FLUSH_TO_BYTE ? SYNC_FLUSH : NO_FLUSH;
    stream->isal.end_of_stream = flush == FLUSH_TO_END;
    return isal_deflate(&stream->isal) == COMP_OK ? (int64_t)stream->isal.avail_out : -1;
}

bool deflate_stream_write(DeflateStream *stream, const void *bytes, int64_t length, Flush flush,
                          Buffer *deflated, Error *error)
{
    stream->zlib.next_in = stream->isal.next_in = (uint8_t *)bytes;
    stream->zlib.avail_in = stream->isal.avail_in = (uint32_t)length;
    for (int64_t room = 0;
         room == 0 || (stream->isal.end_of_stream && stream->isal.internal_state.state != ZSTATE_END);) {
        if (!buffer_reserve(deflated, OUTPUT_STEP_BYTES, error))
            return false;
        room = deflate_step(stream, deflated->data + deflated->length, flush);
        if (room < 0)
            return FAIL(error, "cannot deflate");
        deflated->length += OUTPUT_STEP_BYTES - room;
    }
    return true;
}

void deflate_stream_close(DeflateStream *stream)
{
    if (stream && stream->zlib.state)
        deflateEnd(&stream->zlib);
    free(stream);
}
