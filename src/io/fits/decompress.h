/* Reads the pixels of a tile-compressed image. */
#pragma once

#include "io/fits/tiling.h"

/* All zero is a new one. It serves one thread at a time. */
typedef struct {
    const FitsImage *image; /* with `index`, the tile that `samples` holds */
    int64_t index;
    Buffer coded, inflated, integers, samples;
    struct libdeflate_decompressor *inflater;
} TileDecoder;

Blocking decompress_blocking(const FitsImage *image);

bool decompress_area(TileDecoder *decoder, Infile *infile, const FitsImage *image, int64_t plane, int64_t x,
                     int64_t y, const View *into, Error *error);

void tile_decoder_close(TileDecoder *decoder);
