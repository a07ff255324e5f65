/* How the samples of one directory are stored, and how those of an input are best read.
 * A layer is a directory: an image, or its mask. A chunk is a strip or a tile. */
#pragma once

#include "base/view.h"
#include "io/tiff/handle.h"

typedef struct {
    int64_t offset, bytes; /* no bytes: a sparse chunk, which was never written */
} Chunk;

typedef enum {
    ACCESS_STORED,   /* uncompressed: any rows */
    ACCESS_INFLATE,  /* deflate, by ISA-L: rows in turn */
    ACCESS_SCANLINE, /* libtiff: rows in turn */
    ACCESS_WHOLE,    /* libtiff: the chunk at once */
    ACCESS_YCBCR,    /* likewise, and libtiff turns it into RGB */
} ChunkAccess;

typedef struct {
    int64_t width, height;
    int samples, bits; /* no samples: there is no such layer */
    bool planar, tiled;
    int64_t chunk_width, chunk_height;
    int sample_format, photometric, compression, predictor; /* TIFF's numbers */
    Chunk *chunks;                                          /* row by row, then plane by plane */

    /* The rest is of an input alone. Its uncompressed strips are joined into one if they have no gaps. */
    int64_t directory; /* its offset */
    int64_t shift;     /* the chunks lie so many bytes after their offsets */
    SampleType type;   /* the least that holds a sample */
    Int64Kind int64_kind;
    bool swapped, bits_reversed;
    ChunkAccess access;
    bool streamed;       /* its strips are too large to decode at once, so rows must be read in turn */
    bool lossless_webp;  /* only the stream says so */
    int64_t codec_bytes; /* what libtiff holds, at most, to decode a chunk */

    /* What the stored numbers stand for, if not for themselves. */
    bool is_mask;
    bool stretched;   /* fewer than 8 bits, which become 0 to 255 */
    uint8_t *palette; /* red, green and blue for each index; the first sample is the index */
    bool hides_index; /* the plane after the channels is a mask, which hides... */
    uint32_t hidden_index;
} TiffLayer;

static inline int layer_planes(const TiffLayer *layer)
{
    return layer->planar ? layer->samples : 1;
}

/* For each pixel of a chunk. */
static inline int layer_chunk_samples(const TiffLayer *layer)
{
    return layer->planar ? 1 : layer->samples;
}

/* Of a chunk's row before compression. */
static inline int64_t layer_row_bytes(const TiffLayer *layer)
{
    return divide_up(layer->chunk_width * layer_chunk_samples(layer) * layer->bits, 8);
}

static inline int64_t layer_chunk_bytes(const TiffLayer *layer)
{
    return size_product(layer_row_bytes(layer), layer->chunk_height);
}

static inline int64_t layer_chunk_count(const TiffLayer *layer)
{
    if (layer->samples == 0)
        return 0;
    return divide_up(layer->width, layer->chunk_width) * divide_up(layer->height, layer->chunk_height) *
           layer_planes(layer);
}

/* A chunk, and the part of a view that lies in it. */
typedef struct {
    int64_t chunk;
    int plane;
    Rect area;    /* the pixels of the image that the chunk holds; tiles are padded beyond them */
    int64_t x, y; /* the corner of `part` within the chunk */
    View part;    /* with all the view's planes */
} ChunkVisit;

/* Steps through the chunks under a view whose corner is (x, y): the planes of each, left to right, then
 * downward. `visit` starts as all zero. Returns false after the last. */
bool layer_next_chunk(const TiffLayer *layer, int64_t x, int64_t y, const View *view, ChunkVisit *visit);

static inline bool codec_is_deflate(int compression)
{
    return compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
}

static inline bool codec_takes_predictor(int compression)
{
    return codec_is_deflate(compression) || compression == COMPRESSION_LZW ||
           compression == COMPRESSION_LZMA || compression == COMPRESSION_ZSTD;
}

/* The handle's directory, in two steps, so that the size can be held against the limits between them.
 * The second refuses chunks that cannot hold their pixels. */
bool layer_describe(TiffLayer *layer, TIFF *tiff, Error *error);
bool layer_find_chunks(TiffLayer *layer, TiffHandle *handle, Error *error);
