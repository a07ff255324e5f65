/* PNG stores each byte as its difference from a prediction, made from the pixels to its left and above it. */
#pragma once

#include <stdint.h>

typedef enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH, FILTERS } PngFilter;

/* Every row that is passed has this much room after it, and rows of samples as many zeros before them. */
enum { FILTER_MARGIN_BYTES = 64 };

/* The last few rows of samples, with their margins. */
enum { RING_ROWS = 3 };
typedef struct {
    uint8_t *rows[RING_ROWS]; /* the current row, the one above it, and a spare */
} RowRing;

int64_t row_ring_bytes(int64_t row_bytes);

/* In row_ring_bytes of memory, which it zeroes. */
RowRing row_ring_in(uint8_t *memory, int64_t row_bytes);

/* The current row becomes the one above. Returns the new current row, to be written. */
uint8_t *row_ring_advance(RowRing *ring);

/* A filtered row is the number of its filter, then `bytes` differences. `pixel_bytes` is 1 to 8. */

/* Filters the current row. */
void png_filter_row(const RowRing *ring, PngFilter filter, uint8_t *filtered, int64_t bytes, int pixel_bytes);

/* Advances the ring by the first of `count` filtered rows, whose filter must be known, or by the first two
 * where that is faster. Returns by how many. */
int png_unfilter_rows(RowRing *ring, const uint8_t *filtered, int64_t count, int64_t bytes, int pixel_bytes);
