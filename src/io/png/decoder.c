#include "io/png/decoder.h"

#include "base/memory.h"
#include "base/size.h"
#include "io/png/filter.h"

#include <isa-l/igzip_lib.h>
#include <string.h>

#define INPUT_BYTES (64 * KIB)
#define BATCH_BYTES (256 * KIB) /* ISA-L copies 32 KiB of history at every call, so calls are large */

struct PngDecoder {
    PngChunks *chunks;
    int pixel_bytes;
    int64_t row_bytes, rows_left; /* of the pass; rows that are yet to be inflated */
    RowRing ring;
    int rows_ready;        /* in the ring, and not yet handed out */
    uint8_t *batch, *next; /* filtered rows */
    int64_t rows_in_batch; /* from `next` on */
    struct inflate_state inflater;
    uint8_t input[INPUT_BYTES];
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

PngDecoder *png_decoder_open(PngChunks *chunks, int64_t row_bytes, int pixel_bytes, Error *error)
{
    PngDecoder *decoder = allocate(png_decoder_bytes(row_bytes), 1, error);
    if (!decoder)
        return NULL;
    decoder->chunks = chunks;
    decoder->pixel_bytes = pixel_bytes;
    decoder->ring = row_ring_in(decoder->memory, row_bytes);
    decoder->batch = decoder->memory + row_ring_bytes(row_bytes);
    isal_inflate_init(&decoder->inflater);
    decoder->inflater.crc_flag = ISAL_ZLIB;
    return decoder;
}

void png_decoder_begin_pass(PngDecoder *decoder, int64_t row_bytes, int64_t rows)
{
    decoder->row_bytes = row_bytes;
    decoder->rows_left = rows;
    memset(decoder->ring.rows[0], 0, (size_t)row_bytes);
}

/* Fills the batch with `bytes`, or with fewer if the stream ends. Returns how many, or -1. */
static int64_t inflate_batch(PngDecoder *decoder, int64_t bytes, Error *error)
{
    struct inflate_state *inflater = &decoder->inflater;
    inflater->next_out = decoder->batch;
    inflater->avail_out = (uint32_t)bytes;
    while (inflater->avail_out > 0 && inflater->block_state != ISAL_BLOCK_FINISH) {
        if (inflater->avail_in == 0) {
            const int64_t count = png_chunks_read_data(decoder->chunks, decoder->input, INPUT_BYTES, error);
            if (count < 0)
                return -1;
            inflater->next_in = decoder->input;
            inflater->avail_in = (uint32_t)count;
        }
        const uint32_t input_before = inflater->avail_in, room_before = inflater->avail_out;
        const int status = isal_inflate(inflater);
        const bool is_stuck = inflater->avail_in == input_before && inflater->avail_out == room_before &&
                              inflater->block_state != ISAL_BLOCK_FINISH;
        if (status != ISAL_DECOMP_OK || is_stuck) {
            error_set(error, "corrupt PNG: %s",
                      status == ISAL_INCORRECT_CHECKSUM ? "the image data's checksum is wrong"
                      : status == ISAL_DECOMP_OK        ? "the image data is truncated"
                                                        : "the image data cannot be inflated");
            return -1;
        }
    }
    return bytes - inflater->avail_out;
}

static bool refill_batch(PngDecoder *decoder, Error *error)
{
    const int64_t rows = min64(decoder->rows_left, batch_rows(decoder->row_bytes));
    const int64_t bytes = rows * (decoder->row_bytes + 1), count = inflate_batch(decoder, bytes, error);
    if (count < bytes)
        return count >= 0 && FAIL(error, "corrupt PNG: the image data has too few rows");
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
    int64_t count = inflate_batch(decoder, 1, error);
    if (count != 0)
        return count > 0 && FAIL(error, "corrupt PNG: the image data has too many rows");
    do /* some programs pad the last chunk */
        count = png_chunks_read_data(decoder->chunks, decoder->input, INPUT_BYTES, error);
    while (count > 0);
    return count == 0;
}

void png_decoder_close(PngDecoder *decoder)
{
    free(decoder);
}
