/* Uncompressed samples at known offsets: the body of PNM, NPY, FITS, plain TIFF and spool files. */
#pragma once

#include "base/source.h"
#include "io/outfile.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct {
    int64_t offset;                           /* of the first sample of the top row */
    int64_t x_stride, y_stride, plane_stride; /* in bytes, as in a View; no gaps between pixels */
    bool swapped;                             /* the other byte order than this machine's */
    bool sign_flipped;                        /* the top bit is inverted, as in FITS's unsigned types */
} RawLayout;

/* Whole pixels one after the other from `offset` on, top row first, in this machine's byte order. */
RawLayout raw_interleaved(const Raster *raster, int64_t offset);

/* The size of a page's samples without gaps. */
int64_t raw_bytes(const Raster *raster);

/* Any rectangle in any order if the source or outfile seeks, else whole rows in turn. */
Blocking raw_read_blocking(const Raster *raster, bool seekable);
Blocking raw_write_blocking(const Raster *raster, bool seekable);

/* From a seekable infile on any thread, or from a pipe downward. Uses 64 KiB of stack. */
bool raw_read(Infile *infile, const RawLayout *layout, int64_t x, int64_t y, const View *into, Error *error);

/* A format's `encode` and `append`. Samples that need no change are not copied. */
bool raw_encode(const RawLayout *layout, Piece *piece, Error *error);
bool raw_append(Outfile *outfile, const RawLayout *layout, const Piece *piece, Error *error);

/* Copies a matrix of samples at `offset` to the same offset, with rows and columns exchanged. Both seek. */
#define RAW_TRANSPOSE_BYTES (2 * MIB) /* that it allocates */
bool raw_transpose(Outfile *to, Infile *from, int64_t offset, SampleType type, int64_t rows, int64_t columns,
                   Error *error);
