/* Between the samples that TIFF stores and ours, where the two differ. */
#pragma once

#include "base/view.h"
#include "io/tiff/layer.h"

/* What the stored numbers of a layer stand for. All zero is the numbers themselves. */
typedef struct {
    bool is_mask;
    bool stretched;   /* fewer than 8 bits, which become 0 to 255 */
    uint8_t *palette; /* red, green and blue for each index; the first sample is the index */
    bool hides_index; /* the plane after the channels is a mask, which hides... */
    uint32_t hidden_index;
    TIFFYCbCrToRGB *ycbcr;
} Meaning;

/* Whether samples go into a view as they are stored. */
bool unpack_is_copy(const TiffLayer *layer, const Meaning *meaning);

/* The pixels from `x` on of a stored row of one of the layer's planes, into a row of all the planes that the
 * layer fills. Reads up to 8 bytes beyond the stored row. */
void unpack_row(const TiffLayer *layer, const Meaning *meaning, const uint8_t *stored, int64_t x, int plane,
                const View *row, void *scratch);
int64_t unpack_scratch_bytes(const TiffLayout *layout);

/* The part of a chunk of subsampled YCbCr whose corner is (x, y), with each chroma sample repeated. */
void unpack_subsampled(const TiffLayer *layer, const uint8_t *chunk, int64_t x, int64_t y, const View *into);

/* These work in place. */
void convert_ycbcr(TIFFYCbCrToRGB *tables, const View *view);
void convert_wide_integers(const View *view, bool are_signed);
void flip_bits(const View *view, uint32_t bits);

static inline uint32_t top_bit(SampleType type)
{
    return UINT32_C(1) << (8 * sample_bytes(type) - 1);
}

/* One row of a mask plane as bits. */
void pack_mask_row(uint8_t *bits, const View *mask, int64_t y);
