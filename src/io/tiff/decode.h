/* From the chunks of a layer to our samples. */
#pragma once

#include "base/raster.h"
#include "io/tiff/layer.h"

/* All zero is a closed one. Different workers may read at once, unless the layer is streamed. */
typedef struct {
    const TiffLayer *layer;
    Infile *infile;
    struct Cursor *cursors; /* by worker; by plane if the layer is streamed */
    int cursor_count;
} Decoder;

bool decoder_open(Decoder *decoder, const TiffLayer *layer, Infile *infile, int workers, Error *error);

/* `into` has all the planes that the layer fills, and its corner at (x, y). Sparse chunks hold zeros. */
bool decoder_read(const Decoder *decoder, int worker, int64_t x, int64_t y, const View *into, Error *error);

void decoder_close(Decoder *decoder);

/* Makes a page's blocking suit one more layer, and counts the memory of its decoder. */
void decoder_fit_blocking(const TiffLayer *layer, Blocking *blocking);

/* Unpacking, where the samples that TIFF stores differ from ours. */

static inline bool layer_needs_unpacking(const TiffLayer *layer)
{
    return layer->bits != 8 * sample_bytes(layer->type) || layer->is_mask || layer->palette;
}

/* Whether samples go from the file to the view with no buffer between. */
static inline bool layer_is_raw(const TiffLayer *layer)
{
    return layer->access == ACCESS_STORED && !layer->bits_reversed && !layer_needs_unpacking(layer);
}

/* The pixels from `x` on of a stored row of one of the layer's planes, into a row of all the planes that the
 * layer fills. Reads up to 8 bytes beyond the stored row. */
void unpack_row(const TiffLayer *layer, const uint8_t *stored, int64_t x, int plane, const View *row,
                void *scratch);
int64_t unpack_scratch_bytes(const TiffLayer *layer);

/* Flips these bits in a view of the raster, in the channels from `first` on but alpha. */
void flip_channels(const Raster *raster, int first, uint32_t bits, const View *view);

static inline uint32_t top_bit(SampleType type)
{
    return (uint32_t)(UINT64_C(1) << (8 * sample_bytes(type) - 1));
}
