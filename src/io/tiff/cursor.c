#include "io/tiff/cursor.h"

#include <inttypes.h>
#include <isa-l/igzip_lib.h>

#define BATCH_BYTES (256 * KIB) /* stays in cache until it is unpacked */
#define INPUT_BYTES (128 * KIB)
#define SLACK_BYTES 8

int64_t cursor_batch_rows(const TiffLayer *layer)
{
    const TiffLayout *layout = &layer->layout;
    if (layer->access == ACCESS_WHOLE)
        return layout->chunk_height;
    return clamp64(BATCH_BYTES / layout_row_bytes(layout), 1, layout->chunk_height);
}

int64_t cursor_bytes(const TiffLayer *layer)
{
    const int64_t codec_bytes = layer->access == ACCESS_INFLATE
                                    ? INPUT_BYTES + (int64_t)sizeof(struct inflate_state)
                                    : layer->codec_bytes;
    return size_sum(layer_decoded_bytes(layer, cursor_batch_rows(layer)), codec_bytes);
}

static bool read_bytes(const TiffLayer *layer, Source *source, int64_t offset, uint8_t *bytes, int64_t length,
                       Error *error)
{
    if (!source_read_at(source, offset, bytes, length, error))
        return false;
    if (layer->bits_reversed)
        TIFFReverseBits(bytes, length);
    return true;
}

/* Deflate. Unlike libtiff, this never holds a whole compressed strip, and it checks the stream's checksum. */

static bool start_inflating(Cursor *cursor, Chunk chunk, Error *error)
{
    if (!cursor->inflater)
        cursor->inflater = reallocate(NULL, 1, sizeof *cursor->inflater, error);
    if (!cursor->inflater || !buffer_reserve(&cursor->input, INPUT_BYTES, error))
        return false;
    isal_inflate_init(cursor->inflater);
    cursor->inflater->crc_flag = ISAL_ZLIB;
    cursor->unread = chunk;
    return true;
}

static bool fail_inflating(const Cursor *cursor, const TiffLayer *layer, Error *error)
{
    return FAIL(error, "corrupt TIFF: the deflate stream of %s %" PRId64 " is damaged",
                layer->layout.tiled ? "tile" : "strip", cursor->chunk);
}

/* Until the inflater's output is full or its stream ends. */
static bool run_inflater(Cursor *cursor, const TiffLayer *layer, Source *source, Error *error)
{
    struct inflate_state *state = cursor->inflater;
    while (state->avail_out > 0 && state->block_state != ISAL_BLOCK_FINISH) {
        if (state->avail_in == 0) {
            const int64_t length = min64(cursor->unread.bytes, INPUT_BYTES);
            if (!read_bytes(layer, source, cursor->unread.offset, cursor->input.data, length, error))
                return false;
            cursor->unread = (Chunk){cursor->unread.offset + length, cursor->unread.bytes - length};
            state->next_in = cursor->input.data;
            state->avail_in = (uint32_t)length;
        }
        const uint32_t had_in = state->avail_in, had_out = state->avail_out;
        if (isal_inflate(state) != ISAL_DECOMP_OK ||
            (state->avail_in == had_in && state->avail_out == had_out &&
             state->block_state != ISAL_BLOCK_FINISH))
            return fail_inflating(cursor, layer, error);
    }
    return true;
}

static bool inflate_bytes(Cursor *cursor, const TiffLayer *layer, Source *source, int64_t length,
                          Error *error)
{
    cursor->inflater->next_out = cursor->rows.data;
    while (length > 0) {
        cursor->inflater->avail_out = (uint32_t)min64(length, INT32_MAX);
        length -= cursor->inflater->avail_out;
        if (!run_inflater(cursor, layer, source, error))
            return false;
        if (cursor->inflater->avail_out > 0)
            return fail_inflating(cursor, layer, error);
    }
    return true;
}

/* The checksum stands after the rows that pad a chunk. */
static bool finish_inflating(Cursor *cursor, const TiffLayer *layer, Source *source, Error *error)
{
    uint8_t padding[16 * KIB];
    bool sound = true;
    while (sound && cursor->inflater->block_state != ISAL_BLOCK_FINISH) {
        cursor->inflater->next_out = padding;
        cursor->inflater->avail_out = sizeof padding;
        sound = run_inflater(cursor, layer, source, error);
    }
    return sound;
}

/* libtiff */

static bool open_decoder(Cursor *cursor, const TiffLayer *layer, Source *source, Error *error)
{
    TiffHandle *handle = &cursor->handle;
    if (handle->tiff)
        return true;
    if (!handle_open_source(handle, source, layer->directory, error))
        return false;
    if (layer->layout.predictor != PREDICTOR_NONE) /* ours are faster */
        TIFFSetField(handle->tiff, TIFFTAG_PREDICTOR, PREDICTOR_NONE);
    if (layer->layout.compression == COMPRESSION_JPEG)
        TIFFSetField(handle->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    handle->decoding = true;
    return handle_check(handle, true, error);
}

static bool decode_whole(Cursor *cursor, const TiffLayer *layer, Error *error)
{
    const int64_t bytes = layer_decoded_bytes(layer, layout_stored_rows(&layer->layout, cursor->chunk));
    const tmsize_t decoded = (layer->layout.tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
        cursor->handle.tiff, (uint32_t)cursor->chunk, cursor->rows.data, bytes);
    return handle_check(&cursor->handle, decoded == bytes, error);
}

static bool decode_scanlines(Cursor *cursor, const TiffLayer *layer, int64_t count, Error *error)
{
    const TiffLayout *layout = &layer->layout;
    const int64_t top = layout_chunk_area(layout, cursor->chunk).y + cursor->next_row;
    const uint16_t plane = (uint16_t)(cursor->chunk / layout_chunks_down(layout));
    bool sound = TIFFScanlineSize(cursor->handle.tiff) == layout_row_bytes(layout);
    for (int64_t i = 0; sound && i < count; i++)
        sound = TIFFReadScanline(cursor->handle.tiff, cursor->rows.data + i * layout_row_bytes(layout),
                                 (uint32_t)(top + i), plane) == 1;
    return handle_check(&cursor->handle, sound, error);
}

/* All codecs */

static bool start_chunk(Cursor *cursor, const TiffLayer *layer, Source *source, int64_t chunk, Error *error)
{
    cursor->chunk = chunk;
    cursor->next_row = 0;
    if (layer->access == ACCESS_INFLATE)
        return start_inflating(cursor, layer->layout.chunks[chunk], error);
    return open_decoder(cursor, layer, source, error) &&
           (layer->access == ACCESS_SCANLINE || decode_whole(cursor, layer, error));
}

static bool decode_next_rows(Cursor *cursor, const TiffLayer *layer, Source *source, int64_t count,
                             Error *error)
{
    const bool sound = layer->access == ACCESS_INFLATE
                           ? inflate_bytes(cursor, layer, source, layer_decoded_bytes(layer, count), error)
                           : decode_scanlines(cursor, layer, count, error);
    cursor->next_row += count;
    const bool at_end = cursor->next_row == layout_chunk_area(&layer->layout, cursor->chunk).height;
    return sound &&
           (layer->access != ACCESS_INFLATE || !at_end || finish_inflating(cursor, layer, source, error));
}

static uint8_t *decode_rows(Cursor *cursor, const TiffLayer *layer, Source *source, int64_t chunk,
                            int64_t first_row, int64_t row_count, Error *error)
{
    if (!cursor->started || cursor->chunk != chunk || first_row < cursor->next_row)
        cursor->started = start_chunk(cursor, layer, source, chunk, error);
    if (!cursor->started)
        return NULL;
    if (layer->access == ACCESS_WHOLE) {
        if (layer_is_subsampled(layer))
            return cursor->rows.data;
        cursor->next_row = first_row + row_count; /* the caller may spoil these rows */
        return cursor->rows.data + layer_decoded_bytes(layer, first_row);
    }
    while (cursor->started && cursor->next_row < first_row)
        cursor->started = decode_next_rows(
            cursor, layer, source, min64(first_row - cursor->next_row, cursor_batch_rows(layer)), error);
    cursor->started = cursor->started && decode_next_rows(cursor, layer, source, row_count, error);
    return cursor->started ? cursor->rows.data : NULL;
}

/* libtiff swaps the words that it decodes, even the byte planes of the floating-point predictor, which have
 * no byte order: those are swapped back. */
static void correct_byte_order(const TiffLayer *layer, uint8_t *rows, int64_t bytes)
{
    const bool by_libtiff = layer->access == ACCESS_WHOLE || layer->access == ACCESS_SCANLINE;
    const int bits = layer->layout.bits;
    if (!layer->swapped || by_libtiff != (layer->layout.predictor == PREDICTOR_FLOATINGPOINT))
        return;
    if (bits == 24)
        TIFFSwabArrayOfTriples(rows, bytes / 3);
    else if (bits % 16 == 0)
        samples_swap_bytes(rows, rows, bytes / (bits / 8), bits / 8);
}

uint8_t *cursor_fetch(Cursor *cursor, const TiffLayer *layer, Source *source, int64_t chunk,
                      int64_t first_row, int64_t row_count, Error *error)
{
    if (!buffer_reserve(&cursor->rows,
                        size_sum(layer_decoded_bytes(layer, cursor_batch_rows(layer)), SLACK_BYTES), error))
        return NULL;
    const int64_t bytes = layer_decoded_bytes(layer, row_count);
    uint8_t *rows = cursor->rows.data;
    if (layer->access != ACCESS_STORED)
        rows = decode_rows(cursor, layer, source, chunk, first_row, row_count, error);
    else if (!read_bytes(layer, source,
                         layer->layout.chunks[chunk].offset + layer_decoded_bytes(layer, first_row), rows,
                         bytes, error))
        return NULL;
    if (rows)
        correct_byte_order(layer, rows, bytes);
    return rows;
}

void cursor_close(Cursor *cursor)
{
    handle_close(&cursor->handle);
    buffer_free(&cursor->rows);
    buffer_free(&cursor->input);
    free(cursor->inflater);
    *cursor = (Cursor){0};
}
