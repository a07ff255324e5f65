/* What one worker keeps from each chunk that it encodes or decodes to the next. */
#pragma once

#include "io/deflate.h"

/* All zero is a new one. */
typedef struct Coder {
    Buffer coded, inflated, scratch, samples;
    int64_t samples_origin; /* for a format that reuses `samples`: where in the file they came from, or 0 */
    Deflater deflater;
    struct libdeflate_decompressor *inflater;
    struct ZSTD_CCtx_s *zstd;
} Coder;

/* Inflates a whole zlib or gzip stream from `coded` into `inflated`, which is left empty if the stream is
 * damaged or longer than `most_bytes`. */
bool coder_inflate(Coder *coder, bool gzip, int64_t most_bytes, Error *error);

/* Frees an array of them, which may be NULL. */
void coders_free(Coder *coders, int count);
