/* Turns the samples of a chunk into the bytes that the file holds. */
#pragma once

#include "io/deflate.h"
#include "io/tiff/layer.h"

/* All zero but `level` is a new one. One thread uses it at a time. */
typedef struct {
    int level; /* 0: the default */
    Buffer rows, line;
    Deflater deflater;
    struct ZSTD_CCtx_s *zstd;
} Encoder;

/* Appends the chunk to the packet. `samples` is its part of the image, with its planes only. */
bool encode_chunk(Encoder *encoder, const TiffLayout *layout, int64_t chunk, const View *samples,
                  Buffer *packet, Error *error);

/* The most memory that an encoder holds for this layout. */
int64_t encoder_bytes(const TiffLayout *layout, int level);

void encoder_close(Encoder *encoder);
