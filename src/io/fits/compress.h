/* Writes the data of a tile-compressed image, without loss: each tile is some whole rows, byte-shuffled and
 * deflated (GZIP_2). */
#pragma once

#include "io/fits/header.h"

typedef struct {
    TileTable table;
    int64_t offset; /* of the table */
    int64_t rows;   /* of a tile */
    Raster raster;
    struct TileCoder *coders; /* by worker */
    int coder_count, level;
} TileWriter;

Blocking tiles_blocking(const Raster *raster, int level);

bool tiles_open(TileWriter *tiles, const WriteOptions *options, Error *error);
void tiles_close(TileWriter *tiles);

/* Starts an empty table. Its offset is for the caller to set. */
void tiles_begin(TileWriter *tiles, const FitsOutput *output);

bool tiles_encode(TileWriter *tiles, int worker, Piece *piece, Error *error);

/* `page` counts from the image's first. */
bool tiles_append(TileWriter *tiles, Outfile *outfile, int64_t page, const Piece *piece, Error *error);
