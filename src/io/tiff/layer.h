/* One directory of an input, an image or its mask: where its chunks lie, and how they are best read. */
#pragma once

#include "base/sample.h"
#include "io/tiff/handle.h"
#include "io/tiff/layout.h"

typedef enum {
    ACCESS_STORED,   /* uncompressed: any rows */
    ACCESS_INFLATE,  /* deflate, by ISA-L: rows in turn */
    ACCESS_SCANLINE, /* libtiff: rows in turn */
    ACCESS_WHOLE,    /* libtiff: the chunk at once */
} ChunkAccess;

typedef struct {
    /* Uncompressed strips that follow one another without a gap are joined into one. */
    TiffLayout layout;
    int64_t directory; /* its offset */
    SampleType type;   /* the least that holds a sample */
    bool swapped, bits_reversed;
    int subsampling[2]; /* of YCbCr that the codec does not turn into RGB; else 1 and 1 */
    ChunkAccess access;
    bool streamed;       /* its strips are too large to decode at once, so rows must be read in turn */
    bool lossless_webp;  /* only the stream says so */
    int64_t table_bytes; /* of the chunks */
    int64_t codec_bytes; /* what libtiff holds, at most, to decode a chunk */
} TiffLayer;

/* The handle's directory, in two steps, so that the size can be held against the limits between them.
 * The second refuses chunks that cannot hold their pixels. */
bool layer_describe(TiffLayer *layer, TiffHandle *handle, Error *error);
bool layer_find_chunks(TiffLayer *layer, TiffHandle *handle, Error *error);

static inline bool layer_is_subsampled(const TiffLayer *layer)
{
    return layer->subsampling[0] * layer->subsampling[1] > 1;
}

/* Of the first rows of a chunk, once decompressed. */
int64_t layer_decoded_bytes(const TiffLayer *layer, int64_t rows);
