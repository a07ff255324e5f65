/* The mask that GDAL appends to a JPEG: a zlib stream with a bit for each pixel, lowest first and set where
 * it is valid, and then that stream's offset. */
#pragma once

#include "base/memory.h"
#include "base/view.h"
#include "io/infile.h"

/* All zero is none. Free `bits` after the last use. */
typedef struct {
    Infile *infile;
    int64_t offset, end; /* of the stream's unread part */
    int64_t bytes;       /* that it inflates to */
    Buffer bits;
} JpegMask;

/* Leaves the mask as it is if the file has none, or is a pipe. */
bool jpeg_mask_find(JpegMask *mask, Infile *infile, int64_t pixels, Error *error);

/* Fills a plane of whole rows, from row `y` on. */
bool jpeg_mask_read(JpegMask *mask, int64_t y, const View *into, Error *error);
