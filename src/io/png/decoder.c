#include "io/png/decoder.h"

#include "base/memory.h"
#include "base/size.h"
#include "io/inflate.h"
#include "io/png/filter.h"

#include <string.h>

#define BATCH_BYTES (256 * KIB)

struct PngDecoder {
    PngChunks *chunks;
    int pixel_bytes;
    int64_t row_bytes, rows_left; /* of the pass; rows that are yet to be inflated */
    RowRing ring;
    int rows_ready;        /* in the ring, and not yet handed out */
    uint8_t *batch, *next; /* filtered rows */
    int64_t rows_in_batch; /* from `next` on */
    Inflater inflater;
    uint8_t memory[]; /* the ring, then the batch */
};

static int64_t batch_rows(int64_t row_bytes)
{
    return max64(BATCH_BYTES / (row_bytes + 1), 1);
}

int64_t png_decoder_bytes(int64_t row_bytes)
{
    return (int64_t)sizeof(PngDecoder) + row_ring_bytes(row_bytes) + max64(BATCH_BYTES, row_bytes + 1) +
           FILTER_MARGIN_BYTES;
}

static int64_t supply_data(void *chunks, uint8_t *bytes, int64_t length, Error *error)
{
    return png_chunks_read_data(chunks, bytes, length, error);
}

PngDecoder *png_decoder_open(PngChunks *chunks, int64_t row_bytes, int pixel_bytes, Error *error)
{
    PngDecoder *decoder =
        reallocate(NULL, png_decoder_bytes(row_bytes), 1, error); /* mostly needs no zeroing */
    if (!decoder)
        return NULL;
    decoder->rows_ready = 0;
    decoder->rows_in_batch = 0;
    decoder->chunks = chunks;
    decoder->pixel_bytes = pixel_bytes;
    decoder->ring = row_ring_in(decoder->memory, row_bytes);
    decoder->batch = decoder->memory + row_ring_bytes(row_bytes);
    inflater_start(&decoder->inflater, supply_data, chunks, "corrupt PNG: the image data");
    return decoder;
}

void png_decoder_begin_pass(PngDecoder *decoder, int64_t row_bytes, int64_t rows)
{
    decoder->row_bytes = row_bytes;
    decoder->rows_left = rows;
    memset(decoder->ring.rows[0], 0, (size_t)row_bytes);
}

static bool refill_batch(PngDecoder *decoder, Error *error)
{
    const int64_t rows = min64(decoder->rows_left, batch_rows(decoder->row_bytes));
    if (!inflater_read_rows(&decoder->inflater, decoder->batch, rows * (decoder->row_bytes + 1), error))
        return false;
    decoder->rows_left -= rows;
    decoder->next = decoder->batch;
    decoder->rows_in_batch = rows;
    return true;
}

static bool refill_ring(PngDecoder *decoder, Error *error)
{
    if (decoder->rows_in_batch == 0 && !refill_batch(decoder, error))
        return false;
    if (*decoder->next >= FILTERS)
        return FAIL(error, "corrupt PNG: a row has the unknown filter %d", *decoder->next);
    decoder->rows_ready = png_unfilter_rows(&decoder->ring, decoder->next, decoder->rows_in_batch,
                                            decoder->row_bytes, decoder->pixel_bytes);
    decoder->rows_in_batch -= decoder->rows_ready;
    decoder->next += decoder->rows_ready * (decoder->row_bytes + 1);
    return true;
}

const uint8_t *png_decoder_next_row(PngDecoder *decoder, Error *error)
{
    return decoder->rows_ready > 0 || refill_ring(decoder, error) ? decoder->ring.rows[--decoder->rows_ready]
                                                                  : NULL;
}

bool png_decoder_finish(PngDecoder *decoder, Error *error)
{
    int64_t count = inflater_read(&decoder->inflater, decoder->batch, 1, error);
    if (count != 0)
        return count > 0 && FAIL(error, "corrupt PNG: the image data has too many rows");
    do /* some programs pad the last chunk */
        count = png_chunks_read_data(decoder->chunks, decoder->batch, BATCH_BYTES, error);
    while (count > 0);
    return count == 0;
}

void png_decoder_close(PngDecoder *decoder)
{
    free(decoder);
}
