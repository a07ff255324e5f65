/* Uncompressed samples at known offsets: the body of PNM, NPY, FITS, plain TIFF and spool files. */
#pragma once

#include "io/sink.h"
#include "io/source.h"
#include "io/writer.h"

typedef struct {
    int64_t offset;                           /* of the first sample of the top row */
    int64_t x_stride, y_stride, plane_stride; /* in bytes, as in a View */
    bool swapped;                             /* the other byte order than this machine's */
    bool sign_flipped;                        /* the top bit is inverted, as in FITS's unsigned types */
} RawLayout;

/* From a seekable source on any thread, or from a pipe downward. Uses at most 1 MiB of its own. */
bool raw_read(Source *source, const RawLayout *layout, int64_t x, int64_t y, const View *into, Error *error);

/* A format's `encode` and `append`. Samples that need no change are not copied. */
bool raw_encode(const RawLayout *layout, Piece *piece, Error *error);
bool raw_append(Sink *sink, const RawLayout *layout, const Piece *piece, Error *error);
