/* From a PNG's image data to its rows of stored samples: inflates and unfilters. */
#pragma once

#include "io/png/chunks.h"

typedef struct PngDecoder PngDecoder;

/* What a decoder holds, for rows of at most `row_bytes`. */
int64_t png_decoder_bytes(int64_t row_bytes);

PngDecoder *png_decoder_open(PngChunks *chunks, int64_t row_bytes, int pixel_bytes, Error *error);

/* Begins the image, or one pass of an interlaced one. */
void png_decoder_begin_pass(PngDecoder *decoder, int64_t row_bytes, int64_t rows);

/* Valid until the next call. NULL on failure. */
const uint8_t *png_decoder_next_row(PngDecoder *decoder, Error *error);

/* After the last row: checks that the data ends there, and its checksums. */
bool png_decoder_finish(PngDecoder *decoder, Error *error);

void png_decoder_close(PngDecoder *decoder);
