/* Deflates whole chunks. The bytes depend on the chunk and the level alone. */
#pragma once

#include "base/memory.h"

enum { HIGHEST_DEFLATE_LEVEL = 12 };

/* All zero is a new one. It serves one thread at a time. */
typedef struct {
    struct libdeflate_compressor *at_level[HIGHEST_DEFLATE_LEVEL + 1];
    struct isal_zstream *isal; /* its working memory follows it */
    bool gzip;                 /* wrap the stream as gzip does, not as zlib */
} Deflater;

/* Appends a whole stream. Level 0 is the fastest way to a size near that of zlib's usual level.
 * `predicted_row_bytes` is the length of the chunk's rows if they went through a predictor, and else 0. */
bool deflate_chunk(Deflater *deflater, int level, int64_t predicted_row_bytes, const Buffer *chunk,
                   Buffer *packet, Error *error);

int64_t deflater_bytes(int level);

void deflater_close(Deflater *deflater);
