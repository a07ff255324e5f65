#include "io/tiff/unpack.h"

#include "io/raw.h"

#include <math.h>
#include <string.h>

bool unpack_is_copy(const TiffLayer *layer, const Meaning *meaning)
{
    return layer->layout.bits == 8 * sample_bytes(layer->type) && !meaning->is_mask && !meaning->palette &&
           !layer_is_subsampled(layer);
}

/* Samples of whole bytes are words in this machine's order. */
ALWAYS_INLINE void read_words(uint32_t *restrict codes, const uint8_t *restrict words, int64_t count,
                              int bytes)
{
    const int lead = HOST_IS_BIG_ENDIAN ? 4 - bytes : 0;
    for (int64_t i = 0; i < count; i++) {
        uint32_t code = 0;
        memcpy((uint8_t *)&code + lead, words + i * bytes, (size_t)bytes);
        codes[i] = code;
    }
}

/* Others are a stream of bits, the highest first. */
static void read_bits(uint32_t *restrict codes, const uint8_t *restrict row, int64_t first, int64_t count,
                      int bits)
{
    row += first * bits / 8;
    uint64_t reservoir = *row++;
    int held = 8 - (int)(first * bits % 8);
    for (int64_t i = 0; i < count; i++) {
        for (; held < bits; held += 8)
            reservoir = reservoir << 8 | *row++;
        held -= bits;
        codes[i] = (uint32_t)(reservoir >> held) & ((UINT32_C(1) << bits) - 1);
    }
}

VECTORISED static void read_codes(uint32_t *restrict codes, const uint8_t *restrict row, int64_t first,
                                  int64_t count, int bits)
{
    if (bits == 8)
        read_words(codes, row + first, count, 1);
    else if (bits == 16)
        read_words(codes, row + first * 2, count, 2);
    else if (bits == 24)
        read_words(codes, row + first * 3, count, 3);
    else
        read_bits(codes, row, first, count, bits);
}

/* From the bits of a 16- or 24-bit float to those of a 32-bit one. */
VECTORISED static void widen_floats(uint32_t *codes, int64_t count, int bits)
{
    const int exponent_bits = bits == 16 ? 5 : 7, fraction_bits = bits - 1 - exponent_bits;
    const uint32_t highest_exponent = (1U << exponent_bits) - 1, bias = highest_exponent / 2;
    const float smallest = ldexpf(1, 1 - (int)bias - fraction_bits);
    for (int64_t i = 0; i < count; i++) {
        const uint32_t exponent = codes[i] >> fraction_bits & highest_exponent;
        const uint32_t fraction = codes[i] & ((1U << fraction_bits) - 1);
        const union {
            float value;
            uint32_t code;
        } subnormal = {(float)(int32_t)fraction * smallest};
        const uint32_t wide_exponent = exponent == highest_exponent ? 255 : exponent + 127 - bias;
        const uint32_t normal = wide_exponent << 23 | fraction << (23 - fraction_bits);
        codes[i] = codes[i] >> (bits - 1) << 31 | (exponent ? normal : subnormal.code);
    }
}

VECTORISED static void widen_codes(const TiffLayer *layer, const Meaning *meaning, uint32_t *codes,
                                   int64_t count)
{
    const int bits = layer->layout.bits;
    const uint32_t sign = UINT32_C(1) << (bits - 1);
    const float stretch = 255.0F / (float)(2 * sign - 1);
    if (sample_is_float(layer->type))
        widen_floats(codes, count, bits);
    else if (!sample_is_unsigned(layer->type))
        for (int64_t i = 0; i < count; i++)
            codes[i] = (codes[i] ^ sign) - sign;
    else if (meaning->stretched)
        for (int64_t i = 0; i < count; i++)
            codes[i] = (uint32_t)lrintf((float)(int32_t)codes[i] * stretch);
}

ALWAYS_INLINE void put_word(uint8_t *place, uint32_t code, int bytes)
{
    if (bytes == 1)
        *place = (uint8_t)code;
    else if (bytes == 2)
        *(uint16_t *)place = (uint16_t)code;
    else
        memcpy(place, &code, sizeof code);
}

/* Every `step`th code. */
VECTORISED static void store_codes(const View *into, int64_t y, int plane, const uint32_t *restrict codes,
                                   int step)
{
    uint8_t *restrict line = view_line(into, y, plane);
    const int64_t width = into->width, stride = into->x_stride;
    const int bytes = sample_bytes(into->type);
    for (int64_t x = 0; x < width; x++)
        put_word(line + x * stride, codes[x * step], bytes);
}

static void store_mask(const View *into, int64_t y, int plane, const uint32_t *restrict codes, int step,
                       uint32_t hidden)
{
    uint8_t *line = view_line(into, y, plane);
    const View view = *into; /* a copy, which the stores cannot change */
    for (int64_t x = 0; x < view.width; x++)
        sample_put(line + x * view.x_stride, view.type, 0, codes[x * step] != hidden);
}

static void store_colours(const View *into, int64_t y, const uint32_t *indices, int step,
                          const uint8_t *palette)
{
    const int64_t width = into->width, stride = into->x_stride;
    for (int plane = 0; plane < 3; plane++) {
        uint8_t *line = view_line(into, y, plane);
        for (int64_t x = 0; x < width; x++)
            line[x * stride] = palette[3 * (int64_t)indices[x * step] + plane];
    }
}

void unpack_row(const TiffLayer *layer, const Meaning *meaning, const uint8_t *row, int64_t x, int plane,
                const View *into, int64_t y, uint32_t *codes)
{
    const int samples = layout_chunk_samples(&layer->layout);
    read_codes(codes, row, x * samples, into->width * samples, layer->layout.bits);
    if (meaning->is_mask) {
        store_mask(into, y, 0, codes, samples, 0);
        return;
    }
    const bool has_indices = meaning->palette && plane == 0;
    if (has_indices)
        store_colours(into, y, codes, samples, meaning->palette);
    if (has_indices && meaning->hides_index)
        store_mask(into, y, into->planes - 1, codes, samples, meaning->hidden_index);
    widen_codes(layer, meaning, codes, into->width * samples);
    for (int sample = has_indices; sample < samples; sample++)
        store_codes(into, y, plane + sample + (meaning->palette ? 2 : 0), codes + sample, samples);
}

/* The chunk is a grid of units, each the luma of a block of pixels and then their two chroma samples. */
void unpack_subsampled(const TiffLayer *layer, const uint8_t *chunk, int64_t x, int64_t y, const View *into)
{
    const int across = layer->subsampling[0], down = layer->subsampling[1], lumas = across * down;
    for (int64_t j = 0; j < into->height; j++) {
        const uint8_t *units = chunk + (y + j) / down * layer_decoded_bytes(layer, 1);
        const int64_t first_luma = (y + j) % down * across;
        for (int64_t i = 0; i < into->width; i++) {
            const uint8_t *unit = units + (x + i) / across * (lumas + 2);
            uint8_t *pixel = view_line(into, j, 0) + i * into->x_stride;
            pixel[0] = unit[first_luma + (x + i) % across];
            pixel[into->plane_stride] = unit[lumas];
            pixel[2 * into->plane_stride] = unit[lumas + 1];
        }
    }
}

void convert_ycbcr(TIFFYCbCrToRGB *tables, const View *view)
{
    const int64_t step = view->plane_stride;
    for (int64_t y = 0; y < view->height; y++)
        for (int64_t x = 0; x < view->width; x++) {
            uint8_t *pixel = view_line(view, y, 0) + x * view->x_stride;
            uint32_t colour[3];
            TIFFYCbCrtoRGB(tables, pixel[0], pixel[step], pixel[2 * step], &colour[0], &colour[1],
                           &colour[2]);
            for (int plane = 0; plane < 3; plane++)
                pixel[plane * step] = (uint8_t)colour[plane];
        }
}

VECTORISED void flip_bits(const View *view, uint32_t bits)
{
    const int64_t width = view->width, stride = view->x_stride;
    const int bytes = sample_bytes(view->type);
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++) {
            uint8_t *line = view_line(view, y, plane);
            for (int64_t x = 0; x < width; x++) {
                uint8_t *place = line + x * stride;
                const uint32_t word = bytes == 1   ? *place
                                      : bytes == 2 ? *(uint16_t *)place
                                                   : *(uint32_t *)place;
                put_word(place, word ^ bits, bytes);
            }
        }
}

void pack_mask_row(uint8_t *bits, const View *mask, int64_t y)
{
    const View view = *mask; /* a copy, which the stores cannot change */
    const uint8_t *line = view_line(&view, y, 0);
    for (int64_t start = 0; start < view.width; start += 8) {
        unsigned byte = 0;
        for (int64_t i = 0; i < min64(8, view.width - start); i++)
            byte |= (unsigned)(sample_get(line + (start + i) * view.x_stride, view.type, 0) != 0) << (7 - i);
        bits[start / 8] = (uint8_t)byte;
    }
}
