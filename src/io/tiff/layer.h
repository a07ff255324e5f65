/* How the samples of one directory are stored, and how those of an input are best read.
 * A chunk is a strip or a tile. A layer is a directory of an input: an image, or its mask. */
#pragma once

#include "base/view.h"
#include "io/tiff/handle.h"

typedef struct {
    int64_t offset, bytes; /* no bytes: a sparse chunk, which was never written */
} Chunk;

typedef struct {
    int64_t width, height;
    int samples, bits;
    bool planar, tiled;
    int64_t chunk_width, chunk_height;
    int sample_format, photometric, compression, predictor; /* TIFF's numbers */
    Chunk *chunks;                                          /* row by row, then plane by plane */
} TiffLayout;

static inline int layout_planes(const TiffLayout *layout)
{
    return layout->planar ? layout->samples : 1;
}

/* For each pixel of a chunk. */
static inline int layout_chunk_samples(const TiffLayout *layout)
{
    return layout->planar ? 1 : layout->samples;
}

/* Of a chunk's row before compression. */
static inline int64_t layout_row_bytes(const TiffLayout *layout)
{
    return divide_up(layout->chunk_width * layout_chunk_samples(layout) * layout->bits, 8);
}

static inline int64_t layout_chunk_bytes(const TiffLayout *layout)
{
    return size_product(layout_row_bytes(layout), layout->chunk_height);
}

static inline int64_t layout_chunks_across(const TiffLayout *layout)
{
    return divide_up(layout->width, layout->chunk_width);
}

static inline int64_t layout_chunks_down(const TiffLayout *layout)
{
    return divide_up(layout->height, layout->chunk_height);
}

static inline int64_t layout_chunk_count(const TiffLayout *layout)
{
    return layout_chunks_across(layout) * layout_chunks_down(layout) * layout_planes(layout);
}

static inline int64_t layout_chunk_at(const TiffLayout *layout, int64_t x, int64_t y, int plane)
{
    const int64_t row = plane * layout_chunks_down(layout) + y / layout->chunk_height;
    return row * layout_chunks_across(layout) + x / layout->chunk_width;
}

/* The pixels of the image that a chunk holds. Tiles are padded beyond them; the last strip is not. */
static inline Rect layout_chunk_area(const TiffLayout *layout, int64_t chunk)
{
    const int64_t across = layout_chunks_across(layout);
    const int64_t x = chunk % across * layout->chunk_width;
    const int64_t y = chunk / across % layout_chunks_down(layout) * layout->chunk_height;
    return (Rect){x, y, min64(layout->chunk_width, layout->width - x),
                  min64(layout->chunk_height, layout->height - y)};
}

static inline int64_t layout_stored_rows(const TiffLayout *layout, int64_t chunk)
{
    return layout->tiled ? layout->chunk_height : layout_chunk_area(layout, chunk).height;
}

/* A chunk, and the part of a rectangle that lies in it. */
typedef struct {
    int64_t chunk;
    int plane;
    Rect part;
} ChunkVisit;

/* Steps through the chunks that `area` overlaps: the planes of each, left to right, then downward.
 * `visit` starts as all zero. Returns false after the last. */
bool layout_next_chunk(const TiffLayout *layout, Rect area, ChunkVisit *visit);

/* The visited part of a view whose corner is (x, y). */
static inline View chunk_part(const ChunkVisit *visit, int64_t x, int64_t y, const View *view)
{
    const Rect part = visit->part;
    return view_crop(*view, (Rect){part.x - x, part.y - y, part.width, part.height});
}

static inline bool codec_is_deflate(int compression)
{
    return compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
}

static inline bool codec_takes_predictor(int compression)
{
    return codec_is_deflate(compression) || compression == COMPRESSION_LZW ||
           compression == COMPRESSION_LZMA || compression == COMPRESSION_ZSTD;
}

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

/* Gives the copy of a layer its own table of chunks, which lie so many bytes further on. */
bool layer_shift(TiffLayer *layer, int64_t bytes, const Infile *infile, Error *error);

/* They are read as f64. */
static inline bool layer_has_wide_integers(const TiffLayer *layer)
{
    return layer->layout.bits == 64 && layer->layout.sample_format != SAMPLEFORMAT_IEEEFP;
}

static inline bool layer_is_subsampled(const TiffLayer *layer)
{
    return layer->subsampling[0] * layer->subsampling[1] > 1;
}

/* Of the first rows of a chunk, once decompressed. */
int64_t layer_decoded_bytes(const TiffLayer *layer, int64_t rows);
