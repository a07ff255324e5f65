#include "io/png/filter.h"

#include "base/compiler.h"
#include "base/size.h"

#include <string.h>

int64_t row_pair_bytes(int64_t row_bytes)
{
    return 2 * (round_up(row_bytes, FILTER_MARGIN_BYTES) + 2 * (int64_t)FILTER_MARGIN_BYTES);
}

RowPair row_pair_in(uint8_t *memory, int64_t row_bytes)
{
    return (RowPair){memory + FILTER_MARGIN_BYTES,
                     memory + FILTER_MARGIN_BYTES + row_pair_bytes(row_bytes) / 2};
}

/* Paeth's is the neighbour nearest to left + above - corner. In this form few steps wait for `left`. */
ALWAYS_INLINE int16_t predict(PngFilter filter, int16_t left, int16_t above, int16_t corner)
{
    if (filter == FILTER_PAETH) {
        const int16_t threshold = (int16_t)((int16_t)(3 * corner - above) - left);
        const int16_t low = left < above ? left : above, high = left < above ? above : left;
        const int16_t unless_high = high <= threshold ? low : corner;
        return threshold <= low ? high : unless_high;
    }
    if (filter == FILTER_AVERAGE)
        return (int16_t)((uint16_t)(left + above) >> 1);
    return filter == FILTER_SUB ? left : filter == FILTER_UP ? above : 0;
}

/* Gives each filter its own loop. */
#define WITH_CONSTANT_FILTER(function, filter, ...) \
    switch (filter) { \
    case FILTER_SUB: \
        function(FILTER_SUB, __VA_ARGS__); \
        break; \
    case FILTER_UP: \
        function(FILTER_UP, __VA_ARGS__); \
        break; \
    case FILTER_AVERAGE: \
        function(FILTER_AVERAGE, __VA_ARGS__); \
        break; \
    case FILTER_PAETH: \
        function(FILTER_PAETH, __VA_ARGS__); \
        break; \
    default: \
        function(FILTER_NONE, __VA_ARGS__); \
    }

ALWAYS_INLINE void subtract(PngFilter filter, uint8_t *restrict differences, const uint8_t *row,
                            const uint8_t *above, int64_t bytes, int pixel_bytes)
{
#pragma omp simd
    for (int64_t i = 0; i < bytes; i++)
        differences[i] =
            (uint8_t)(row[i] - predict(filter, row[i - pixel_bytes], above[i], above[i - pixel_bytes]));
}

VECTORISED void png_filter_row(PngFilter filter, uint8_t *differences, const uint8_t *row,
                               const uint8_t *above, int64_t bytes, int pixel_bytes)
{
    WITH_CONSTANT_FILTER(subtract, filter, differences, row, above, bytes, pixel_bytes)
}

/* A pixel waits for the one to its left, so a vector holds one pixel. Its spare lanes write rubbish, which
 * the next pixel overwrites. */
enum { LANES = 8 };
typedef uint8_t Bytes __attribute__((vector_size(LANES)));
typedef int16_t Pixel __attribute__((vector_size(2 * LANES)));

ALWAYS_INLINE Bytes load_bytes(const uint8_t *from)
{
    Bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

ALWAYS_INLINE Pixel load_pixel(const uint8_t *from)
{
    return __builtin_convertvector(load_bytes(from), Pixel);
}

ALWAYS_INLINE void add(PngFilter filter, uint8_t *restrict row, const uint8_t *differences,
                       const uint8_t *above, int64_t bytes, int pixel_bytes)
{
    if (filter == FILTER_NONE || filter == FILTER_UP) {
#pragma omp simd
        for (int64_t i = 0; i < bytes; i++)
            row[i] = (uint8_t)(differences[i] + predict(filter, 0, above[i], 0));
        return;
    }
    Bytes samples = {0};
    Pixel left = {0}, corner = {0};
    for (int64_t i = 0; i < bytes; i += pixel_bytes) {
        if (filter == FILTER_SUB) { /* needs no wider lanes */
            samples += load_bytes(differences + i);
        } else {
            const Pixel up = load_pixel(above + i);
            Pixel prediction;
#pragma omp simd
            for (int lane = 0; lane < LANES; lane++)
                prediction[lane] = predict(filter, left[lane], up[lane], corner[lane]);
            left = (prediction + load_pixel(differences + i)) & UINT8_MAX;
            corner = up;
            samples = __builtin_convertvector(left, Bytes);
        }
        memcpy(row + i, &samples, sizeof samples);
    }
}

VECTORISED void png_unfilter_row(PngFilter filter, uint8_t *row, const uint8_t *differences,
                                 const uint8_t *above, int64_t bytes, int pixel_bytes)
{
    WITH_CONSTANT_FILTER(add, filter, row, differences, above, bytes, pixel_bytes)
}
