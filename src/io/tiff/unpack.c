#include "io/tiff/decode.h"

#include "io/raw.h"

#include <endian.h>
#include <math.h>
#include <string.h>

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
ALWAYS_INLINE uint32_t read_bits(const uint8_t *row, int64_t index, int bits)
{
    const uint64_t place = (uint64_t)index * (uint64_t)bits;
    uint64_t word;
    memcpy(&word, row + place / 8, sizeof word);
    return (uint32_t)(be64toh(word) << place % 8 >> (64 - bits));
}

ALWAYS_INLINE void read_stream(uint32_t *restrict codes, const uint8_t *restrict row, int64_t first,
                               int64_t count, int bits)
{
    int64_t i = 0;
    for (; bits == 1 && first % 8 == 0 && i + 32 <= count; i += 32) {
        const uint32_t word = read_bits(row + (first + i) / 8, 0, 32);
#pragma omp simd
        for (int bit = 0; bit < 32; bit++)
            codes[i + bit] = word << bit >> 31;
    }
    for (; i < count; i++)
        codes[i] = read_bits(row, first + i, bits);
}

VECTORISED static void read_codes(uint32_t *restrict codes, const uint8_t *restrict row, int64_t first,
                                  int64_t count, const TiffLayer *layer)
{
    const int bits = layer->bits;
    if (bits == 8)
        read_words(codes, row + first, count, 1);
    else if (bits == 16)
        read_words(codes, row + first * 2, count, 2);
    else if (bits == 24 && sample_is_float(layer->type)) /* GDAL and others make integers a stream */
        read_words(codes, row + first * 3, count, 3);
    else
        read_stream(codes, row, first, count, bits);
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

VECTORISED static void widen_codes(const TiffLayer *layer, uint32_t *codes, int64_t count)
{
    const int bits = layer->bits;
    const uint32_t sign = UINT32_C(1) << (bits - 1);
    const float stretch = 255.0F / (float)(2 * sign - 1);
    if (sample_is_float(layer->type))
        widen_floats(codes, count, bits);
    else if (!sample_is_unsigned(layer->type))
        for (int64_t i = 0; i < count; i++)
            codes[i] = (codes[i] ^ sign) - sign;
    else if (layer->stretched)
        for (int64_t i = 0; i < count; i++)
            codes[i] = (uint32_t)(int32_t)rintf((float)(int32_t)codes[i] * stretch);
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

VECTORISED static void narrow_codes(uint8_t *restrict words, const uint32_t *restrict codes, int64_t count,
                                    int bytes)
{
    for (int64_t i = 0; i < count; i++)
        put_word(words + i * bytes, codes[i], bytes);
}

/* Of every `step`th code. */
VECTORISED static void store_mask(const View *into, uint8_t *restrict line, const uint32_t *restrict codes,
                                  int step, uint32_t hidden)
{
    const View mask = view_by_lines(line, into->type, into->width, 1, 1);
    switch (mask.type) {
#define STORE(name, Stored, lowest, highest) \
    case name: \
        for (int64_t x = 0; x < mask.width; x++) \
            ((Stored *)line)[x] = (Stored)(codes[x * step] != hidden); \
        break;
        SAMPLE_TYPES(STORE)
#undef STORE
    default:
        break;
    }
    view_copy(into, &mask);
}

static void store_colours(View row, const uint32_t *indices, int step, const uint8_t *palette)
{
    for (int64_t x = 0; x < row.width; x++)
        for (int plane = 0; plane < 3; plane++)
            row.data[x * row.x_stride + plane * row.plane_stride] =
                palette[3 * (int64_t)indices[x * step] + plane];
}

int64_t unpack_scratch_bytes(const TiffLayer *layer)
{
    return round_up(layer->chunk_width * layer_chunk_samples(layer), 2) *
           (int64_t)(sizeof(uint32_t) + sizeof(double));
}

void unpack_row(const TiffLayer *layer, const uint8_t *stored, int64_t x, int plane, const View *row,
                void *scratch)
{
    const int samples = layer_chunk_samples(layer);
    const int64_t count = row->width * samples;
    uint32_t *codes = scratch;
    uint8_t *words = (uint8_t *)(codes + round_up(count, 2));
    read_codes(codes, stored, x * samples, count, layer);
    const bool has_indices = layer->palette && plane == 0;
    if (has_indices)
        store_colours(*row, codes, samples, layer->palette);
    if (layer->is_mask || (has_indices && layer->hides_index)) {
        const View mask = view_planes(*row, row->planes - 1, 1);
        store_mask(&mask, words, codes, samples, layer->hidden_index);
    }
    const int numbers = layer->is_mask ? 0 : samples - has_indices;
    if (numbers == 0)
        return;
    widen_codes(layer, codes, count);
    narrow_codes(words, codes, count, sample_bytes(row->type));
    const View from =
        view_planes(view_interleaved(words, row->type, row->width, 1, samples), has_indices, numbers);
    const View to = view_planes(*row, plane + has_indices + (layer->palette ? 2 : 0), numbers);
    view_copy(&to, &from);
}

VECTORISED static void flip_line(uint8_t *line, int64_t width, int64_t stride, uint32_t bits, int bytes)
{
    for (int64_t x = 0; x < width; x++) {
        uint8_t *place = line + x * stride;
        const uint32_t word = bytes == 1 ? *place : bytes == 2 ? *(uint16_t *)place : *(uint32_t *)place;
        put_word(place, word ^ bits, bytes);
    }
}

void flip_channels(const Raster *raster, int first, uint32_t bits, const View *view)
{
    for (int64_t y = 0; bits && y < view->height; y++)
        for (int channel = first; channel < raster->channels; channel++)
            if (raster->transparency == TRANSPARENCY_NONE || channel != raster->alpha_channel)
                flip_line(view_line(view, y, channel), view->width, view->x_stride, bits,
                          sample_bytes(view->type));
}
