#include "io/png/filter.h"

#include "base/compiler.h"
#include "base/size.h"

#include <string.h>

static int64_t row_pitch(int64_t row_bytes)
{
    return round_up(row_bytes, FILTER_MARGIN_BYTES) + 2 * (int64_t)FILTER_MARGIN_BYTES;
}

int64_t row_ring_bytes(int64_t row_bytes)
{
    return RING_ROWS * row_pitch(row_bytes);
}

RowRing row_ring_in(uint8_t *memory, int64_t row_bytes)
{
    RowRing ring;
    memset(memory, 0, (size_t)row_ring_bytes(row_bytes));
    for (int i = 0; i < RING_ROWS; i++)
        ring.rows[i] = memory + FILTER_MARGIN_BYTES + i * row_pitch(row_bytes);
    return ring;
}

uint8_t *row_ring_advance(RowRing *ring)
{
    *ring = (RowRing){{ring->rows[2], ring->rows[0], ring->rows[1]}};
    return ring->rows[0];
}

/* Paeth's filter predicts whichever neighbour is nearest to left + above - corner. This form of it has the
 * fewest steps that depend on `left`, which the pixel before has only just produced. */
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

VECTORISED void png_filter_row(const RowRing *ring, PngFilter filter, uint8_t *filtered, int64_t bytes,
                               int pixel_bytes)
{
    filtered[0] = (uint8_t)filter;
    WITH_CONSTANT_FILTER(subtract, filter, filtered + 1, ring->rows[0], ring->rows[1], bytes, pixel_bytes)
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

/* gcc widens half of a whole register in one instruction, but a lone half in four. */
ALWAYS_INLINE Pixel load_pixel(const uint8_t *from)
{
    uint8_t __attribute__((vector_size(2 * sizeof(Bytes)))) bytes;
    memcpy(&bytes, from, sizeof bytes);
    union {
        int16_t __attribute__((vector_size(2 * sizeof(Pixel)))) both;
        Pixel halves[2];
    } wide = {__builtin_convertvector(bytes, __typeof__(wide.both))};
    return wide.halves[0];
}

ALWAYS_INLINE Pixel predict_pixel(PngFilter filter, Pixel left, Pixel above, Pixel corner)
{
    Pixel prediction;
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
        prediction[lane] = predict(filter, left[lane], above[lane], corner[lane]);
    return prediction;
}

/* Restores the newest `count` rows of the ring. The processor works on two in little more than the time of
 * one. */
ALWAYS_INLINE void add_by_pixels(PngFilter filter, RowRing ring, const uint8_t *differences, int count,
                                 int64_t bytes, int pixel_bytes)
{
    Pixel lefts[RING_ROWS] = {0};
    for (int64_t i = 0; i < bytes; i += pixel_bytes) {
        Pixel above = load_pixel(ring.rows[count] + i);
#pragma GCC unroll 2
        for (int row = count - 1; row >= 0; row--) {
            const Pixel prediction = predict_pixel(filter, lefts[row], above, lefts[row + 1]);
            lefts[row + 1] = above;
            above = (prediction + load_pixel(differences + (count - 1 - row) * (1 + bytes) + i)) & UINT8_MAX;
            const Bytes samples = __builtin_convertvector(above, Bytes);
            memcpy(ring.rows[row] + i, &samples, sizeof samples);
        }
        lefts[0] = above;
    }
}

ALWAYS_INLINE void add(PngFilter filter, RowRing ring, const uint8_t *differences, int64_t bytes,
                       int pixel_bytes)
{
    uint8_t *row = ring.rows[0];
    if (filter == FILTER_NONE || filter == FILTER_UP) {
#pragma omp simd
        for (int64_t i = 0; i < bytes; i++)
            row[i] = (uint8_t)(differences[i] + predict(filter, 0, ring.rows[1][i], 0));
    } else if (filter == FILTER_SUB) { /* needs no wider lanes */
        Bytes samples = {0};
        for (int64_t i = 0; i < bytes; i += pixel_bytes) {
            samples += load_bytes(differences + i);
            memcpy(row + i, &samples, sizeof samples);
        }
    } else {
        add_by_pixels(filter, ring, differences, 1, bytes, pixel_bytes);
    }
}

VECTORISED int png_unfilter_rows(RowRing *ring, const uint8_t *filtered, int64_t count, int64_t bytes,
                                 int pixel_bytes)
{
    row_ring_advance(ring);
    if (count >= 2 && filtered[0] == FILTER_PAETH && filtered[1 + bytes] == FILTER_PAETH) {
        row_ring_advance(ring);
        add_by_pixels(FILTER_PAETH, *ring, filtered + 1, 2, bytes, pixel_bytes);
        return 2;
    }
    WITH_CONSTANT_FILTER(add, filtered[0], *ring, filtered + 1, bytes, pixel_bytes)
    return 1;
}
