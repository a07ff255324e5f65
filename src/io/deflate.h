/* Deflates whole chunks, and streams. The bytes depend on the input and the level alone. */
#pragma once

#include "base/memory.h"

/* All zero is a new one. It serves one level, and one thread at a time. */
typedef struct {
    struct libdeflate_compressor *libdeflate;
    struct isal_zstream *isal; /* its working memory follows it */
    bool gzip;                 /* wrap the stream as gzip does, not as zlib */
} Deflater;

/* Appends a whole stream. Level 0 is the fastest way to a size near that of zlib's usual level.
 * `predicted_row_bytes` is the length of the chunk's rows if they went through a predictor, and else 0. */
bool deflate_chunk(Deflater *deflater, int level, int64_t predicted_row_bytes, const Buffer *chunk,
                   Buffer *packet, Error *error);

int64_t deflater_bytes(int level);

void deflater_close(Deflater *deflater);

/* A stream that is deflated piece by piece, which libdeflate cannot do. It serves one thread at a time. */
typedef struct DeflateStream DeflateStream;

typedef enum { FLUSH_NONE, FLUSH_TO_BYTE, FLUSH_TO_END } Flush;
enum { FAST_DEFLATE = -1 };                 /* as a level: ISA-L, which is many times faster than zlib */
enum { DEFLATE_STREAM_BYTES = 640 * 1024 }; /* of memory */

/* Either one gzip member, or bare blocks of PNG's filtered rows. Levels from 0 on are zlib's. */
DeflateStream *deflate_stream_open(bool gzip, int level, Error *error);

/* Appends what is ready. `length` is under 4 GiB. */
bool deflate_stream_write(DeflateStream *stream, const void *bytes, int64_t length, Flush flush,
                          Buffer *deflated, Error *error);

void deflate_stream_close(DeflateStream *stream);
