#include "io/tiff/cursor.h"

#include "io/inflate.h"

#include <inttypes.h>
#include <stdio.h>

#define BATCH_BYTES (256 * KIB) /* stays in cache until it is unpacked */
#define SLACK_BYTES 8

typedef struct DeflatedChunk {
    const TiffLayer *layer;
    Infile *infile;
    Chunk unread;
    char subject[48];
    Inflater inflater;
} DeflatedChunk;

int64_t cursor_batch_rows(const TiffLayer *layer)
{
    const TiffLayout *layout = &layer->layout;
    if (layer->access == ACCESS_WHOLE)
        return layout->chunk_height;
    return clamp64(BATCH_BYTES / layout_row_bytes(layout), 1, layout->chunk_height);
}

int64_t cursor_bytes(const TiffLayer *layer)
{
    const int64_t codec_bytes =
        layer->access == ACCESS_INFLATE ? (int64_t)sizeof(DeflatedChunk) : layer->codec_bytes;
    return size_sum(layer_decoded_bytes(layer, cursor_batch_rows(layer)), codec_bytes);
}

static bool read_bytes(const TiffLayer *layer, Infile *infile, int64_t offset, uint8_t *bytes, int64_t length,
                       Error *error)
{
    if (!infile_read_at(infile, offset, bytes, length, error))
        return false;
    if (layer->bits_reversed)
        TIFFReverseBits(bytes, length);
    return true;
}

/* Deflate. Unlike libtiff, this never holds a whole compressed strip, and it checks the stream's checksum. */

static int64_t supply_chunk(void *context, uint8_t *bytes, int64_t length, Error *error)
{
    DeflatedChunk *deflated = context;
    const Chunk unread = deflated->unread;
    length = min64(length, unread.bytes);
    deflated->unread = (Chunk){unread.offset + length, unread.bytes - length};
    return read_bytes(deflated->layer, deflated->infile, unread.offset, bytes, length, error) ? length : -1;
}

static bool start_inflating(Cursor *cursor, const TiffLayer *layer, Infile *infile, Error *error)
{
    if (!cursor->deflated)
        cursor->deflated = reallocate(NULL, 1, sizeof *cursor->deflated, error);
    DeflatedChunk *deflated = cursor->deflated;
    if (!deflated)
        return false;
    deflated->layer = layer;
    deflated->infile = infile;
    deflated->unread = layer->layout.chunks[cursor->chunk];
    snprintf(deflated->subject, sizeof deflated->subject, "corrupt TIFF: %s %" PRId64,
             layer->layout.tiled ? "tile" : "strip", cursor->chunk);
    inflater_start(&deflated->inflater, supply_chunk, deflated, deflated->subject);
    return true;
}

/* The checksum stands after the rows that pad a chunk. */
static bool finish_inflating(Inflater *inflater, Error *error)
{
    uint8_t padding[16 * KIB];
    int64_t count;
    do
        count = inflater_read(inflater, padding, sizeof padding, error);
    while (count > 0);
    return count == 0;
}

static bool inflate_rows(const Cursor *cursor, const TiffLayer *layer, int64_t count, Error *error)
{
    Inflater *inflater = &cursor->deflated->inflater;
    const bool are_last = cursor->next_row + count == layout_chunk_area(&layer->layout, cursor->chunk).height;
    return inflater_read_rows(inflater, cursor->rows.data, layer_decoded_bytes(layer, count), error) &&
           (!are_last || finish_inflating(inflater, error));
}

/* libtiff */

static bool open_decoder(Cursor *cursor, const TiffLayer *layer, Infile *infile, Error *error)
{
    TiffHandle *handle = &cursor->handle;
    if (handle->tiff)
        return true;
    if (!handle_open_infile(handle, infile, layer->directory, true, error))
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

static bool start_chunk(Cursor *cursor, const TiffLayer *layer, Infile *infile, int64_t chunk, Error *error)
{
    cursor->chunk = chunk;
    cursor->next_row = 0;
    if (layer->access == ACCESS_INFLATE)
        return start_inflating(cursor, layer, infile, error);
    if (!open_decoder(cursor, layer, infile, error))
        return false;
    cursor->handle.needed = layout_chunk_area(&layer->layout, chunk);
    return layer->access == ACCESS_SCANLINE || decode_whole(cursor, layer, error);
}

static bool decode_next_rows(Cursor *cursor, const TiffLayer *layer, int64_t count, Error *error)
{
    const bool sound = layer->access == ACCESS_INFLATE ? inflate_rows(cursor, layer, count, error)
                                                       : decode_scanlines(cursor, layer, count, error);
    cursor->next_row += count;
    return sound;
}

static uint8_t *decode_rows(Cursor *cursor, const TiffLayer *layer, Infile *infile, int64_t chunk,
                            int64_t first_row, int64_t row_count, Error *error)
{
    if (!cursor->started || cursor->chunk != chunk || first_row < cursor->next_row)
        cursor->started = start_chunk(cursor, layer, infile, chunk, error);
    if (!cursor->started)
        return NULL;
    if (layer->access == ACCESS_WHOLE) {
        if (layer_is_subsampled(layer))
            return cursor->rows.data;
        cursor->next_row = first_row + row_count; /* the caller may overwrite these rows */
        return cursor->rows.data + layer_decoded_bytes(layer, first_row);
    }
    while (cursor->started && cursor->next_row < first_row)
        cursor->started = decode_next_rows(
            cursor, layer, min64(first_row - cursor->next_row, cursor_batch_rows(layer)), error);
    cursor->started = cursor->started && decode_next_rows(cursor, layer, row_count, error);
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

uint8_t *cursor_fetch(Cursor *cursor, const TiffLayer *layer, Infile *infile, int64_t chunk,
                      int64_t first_row, int64_t row_count, Error *error)
{
    if (!buffer_reserve(&cursor->rows,
                        size_sum(layer_decoded_bytes(layer, cursor_batch_rows(layer)), SLACK_BYTES), error))
        return NULL;
    const int64_t bytes = layer_decoded_bytes(layer, row_count);
    uint8_t *rows = cursor->rows.data;
    if (layer->access != ACCESS_STORED)
        rows = decode_rows(cursor, layer, infile, chunk, first_row, row_count, error);
    else if (!read_bytes(layer, infile,
                         layer->layout.chunks[chunk].offset + layer_decoded_bytes(layer, first_row), rows,
                         bytes, error))
        return NULL;
    if (rows)
        correct_byte_order(layer, rows, bytes);
    return rows;
}

void cursor_close(Cursor *cursor)
{
    if (!cursor->rows.data) /* it was never used */
        return;
    handle_close(&cursor->handle);
    buffer_free(&cursor->rows);
    free(cursor->deflated);
    *cursor = (Cursor){0};
}
