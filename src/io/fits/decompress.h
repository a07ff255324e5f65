/* Reads a tile-compressed image: a table with a row for each tile, whose bytes lie in a heap after it. */
#pragma once

#include "io/fits/image.h"

typedef enum {
    TILES_RICE,
    TILES_GZIP,
    TILES_SHUFFLED_GZIP,
    TILES_PLIO,
    TILES_HCOMPRESS,
    TILES_STORED
} TileCodec;
typedef enum { QUANTIZE_NONE, QUANTIZE_NO_DITHER, QUANTIZE_DITHER, QUANTIZE_DITHER_KEEP_ZERO } Quantization;

/* A tile's bytes are in the first of the arrays that is not empty. */
typedef enum {
    FIELD_CODED,
    FIELD_GZIPPED,
    FIELD_STORED,
    FIELD_SCALE,
    FIELD_ZERO,
    FIELD_NULL,
    FIELD_COUNT
} TileField;
enum { FIRST_NUMBER_FIELD = FIELD_SCALE, MOST_TILE_ROW_BYTES = 1024 };

typedef struct {
    int offset, bytes; /* within a row; no bytes if there is no such column */
    int element_bytes; /* of an array */
    bool is_float;
    double constant; /* of a number that has no column */
} TileColumn;

typedef struct TileFormat {
    int64_t sides[FITS_MOST_AXES];
    TileCodec codec;
    int64_t rice_block, rice_bytes;
    int64_t smoothing; /* of HCOMPRESS; 0 for none */
    Quantization quantization;
    int64_t dither_seed;
    TileColumn columns[FIELD_COUNT];
    int64_t row_bytes, heap_offset;
} TileFormat;

/* Sets the `tile_format` of an image whose axes and type are known. */
bool tile_format_read(Cards *cards, FitsImage *image);

Blocking decompress_blocking(const FitsImage *image);

bool decompress_area(Coder *coder, Infile *infile, const FitsImage *image, int64_t plane, int64_t x,
                     int64_t y, const View *into, Error *error);
