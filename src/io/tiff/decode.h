/* Any rectangle of a layer, from whichever chunks it overlaps. */
#pragma once

#include "io/tiff/cursor.h"
#include "io/tiff/unpack.h"

typedef struct {
    const TiffLayer *layer;
    const Meaning *meaning;
    Infile *infile;
    Cursor *cursors; /* one, or one for each plane of a streamed layer */
    Buffer *scratch;
} Decoder;

/* `into` has all the planes that the layer fills. Those of sparse chunks are left alone. */
bool decode_area(const Decoder *decoder, int64_t x, int64_t y, const View *into, Error *error);

void fill_sparse_chunks(const TiffLayout *layout, int64_t x, int64_t y, const View *into, double value);

/* Whether samples go from the file to the view with no buffer between. */
bool decode_is_raw(const TiffLayer *layer, const Meaning *meaning);

int64_t decode_scratch_bytes(const TiffLayer *layer, const Meaning *meaning);
