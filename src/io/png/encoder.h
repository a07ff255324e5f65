/* Filters and deflates some rows of a PNG, apart from all others. Each result ends on a byte with the stream
 * left open, so results can be made in parallel and joined. */
#pragma once

#include "base/view.h"
#include "io/writer.h"

typedef struct PngEncoder PngEncoder;

/* What an encoder holds. */
int64_t png_encoder_bytes(const Raster *raster);

/* For one thread at a time. Release it with free(). */
PngEncoder *png_encoder_open(const Raster *raster, const WriteOptions *options, Error *error);

/* Appends raw deflate blocks, and gives the Adler-32 of what they inflate to. */
bool png_encode_rows(PngEncoder *encoder, const View *rows, Buffer *deflated, uint32_t *adler, Error *error);
