/* PNG stores each byte as its difference from a prediction, made from the pixels to its left and above it. */
#pragma once

#include <stdint.h>

typedef enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH, FILTERS } PngFilter;

/* Every row that is passed has this much room after it, and rows of samples as many zeros before them. */
enum { FILTER_MARGIN_BYTES = 64 };

/* No two rows overlap. `pixel_bytes` is 1 to 8. */
void png_filter_row(PngFilter filter, uint8_t *differences, const uint8_t *row, const uint8_t *above,
                    int64_t bytes, int pixel_bytes);
void png_unfilter_row(PngFilter filter, uint8_t *row, const uint8_t *differences, const uint8_t *above,
                      int64_t bytes, int pixel_bytes);

/* A row of samples and the one above it, with their margins. */
typedef struct {
    uint8_t *row, *above;
} RowPair;

int64_t row_pair_bytes(int64_t row_bytes);

/* In row_pair_bytes of zeroed memory. */
RowPair row_pair_in(uint8_t *memory, int64_t row_bytes);

/* The row becomes the one above, and the next is free to be written. */
static inline void row_pair_advance(RowPair *pair)
{
    *pair = (RowPair){.row = pair->above, .above = pair->row};
}
