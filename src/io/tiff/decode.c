#include "io/tiff/decode.h"

#include "io/inflate.h"
#include "io/raw.h"
#include "io/tiff/predictor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BATCH_BYTES (256 * KIB) /* stays in cache until it is unpacked */
#define SLACK_BYTES 8

/* Decompresses rows of a chunk. It remembers its place, so that reading on is cheap. */
typedef struct Cursor {
    const TiffLayer *layer;
    Infile *infile;
    bool is_started;
    int64_t chunk, next_row;
    Buffer rows, scratch;
    TiffHandle handle;
    Inflater *inflater;
    Chunk uninflated;
    char subject[48]; /* of the inflater's messages */
} Cursor;

static bool decodes_whole_chunks(const TiffLayer *layer)
{
    return layer->access == ACCESS_WHOLE || layer->access == ACCESS_YCBCR;
}

/* The most rows that a cursor holds. */
static int64_t batch_rows(const TiffLayer *layer)
{
    return decodes_whole_chunks(layer)
               ? layer->chunk_height
               : clamp64(BATCH_BYTES / layer_row_bytes(layer), 1, layer->chunk_height);
}

static int64_t batch_bytes(const TiffLayer *layer)
{
    return size_sum(size_product(layer_row_bytes(layer), batch_rows(layer)), SLACK_BYTES);
}

static int64_t scratch_bytes(const TiffLayer *layer)
{
    if (layer_needs_unpacking(layer))
        return unpack_scratch_bytes(layer);
    return layer->predictor == PREDICTOR_FLOATINGPOINT ? layer_row_bytes(layer) : 0;
}

static View stored_rows(const TiffLayer *layer, uint8_t *rows, SampleType type, int64_t count)
{
    return view_interleaved(rows, type, layer->chunk_width, count, layer_chunk_samples(layer));
}

static bool read_bytes(const Cursor *cursor, int64_t offset, uint8_t *bytes, int64_t length, Error *error)
{
    if (!infile_read_at(cursor->infile, offset + cursor->layer->shift, bytes, length, error))
        return false;
    if (cursor->layer->bits_reversed)
        TIFFReverseBits(bytes, length);
    return true;
}

/* Deflate. Unlike libtiff, this never holds a whole compressed strip, and it checks the stream's checksum. */

static int64_t supply_chunk(void *context, uint8_t *bytes, int64_t length, Error *error)
{
    Cursor *cursor = context;
    const Chunk rest = cursor->uninflated;
    length = min64(length, rest.bytes);
    cursor->uninflated = (Chunk){rest.offset + length, rest.bytes - length};
    return read_bytes(cursor, rest.offset, bytes, length, error) ? length : -1;
}

static bool start_inflating(Cursor *cursor, Error *error)
{
    if (!cursor->inflater && !(cursor->inflater = reallocate(NULL, 1, sizeof(Inflater), error)))
        return false;
    cursor->uninflated = cursor->layer->chunks[cursor->chunk];
    snprintf(cursor->subject, sizeof cursor->subject, "corrupt TIFF: %s %" PRId64,
             cursor->layer->tiled ? "tile" : "strip", cursor->chunk);
    inflater_start(cursor->inflater, supply_chunk, cursor, cursor->subject);
    return true;
}

static bool inflate_rows(Cursor *cursor, const ChunkVisit *visit, int64_t count, Error *error)
{
    if (!inflater_read_rows(cursor->inflater, cursor->rows.data, count * layer_row_bytes(cursor->layer),
                            error))
        return false;
    /* The checksum stands after the rows that pad a chunk. */
    uint8_t padding[16 * KIB];
    int64_t length = cursor->next_row + count == visit->area.height;
    while (length > 0)
        length = inflater_read(cursor->inflater, padding, sizeof padding, error);
    return length == 0;
}

/* libtiff */

static bool open_handle(Cursor *cursor, Error *error)
{
    TiffHandle *handle = &cursor->handle;
    if (!handle_open_infile(handle, cursor->infile, cursor->layer->directory, true, error))
        return false;
    if (cursor->layer->predictor != PREDICTOR_NONE) /* ours are faster */
        TIFFSetField(handle->tiff, TIFFTAG_PREDICTOR, PREDICTOR_NONE);
    if (cursor->layer->compression == COMPRESSION_JPEG)
        TIFFSetField(handle->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    handle->decoding = true;
    return handle_check(handle, true, error);
}

static bool decode_whole(Cursor *cursor, const ChunkVisit *visit, Error *error)
{
    const TiffLayer *layer = cursor->layer;
    const int64_t bytes = layer_row_bytes(layer) * (layer->tiled ? layer->chunk_height : visit->area.height);
    const tmsize_t decoded = (layer->tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
        cursor->handle.tiff, (uint32_t)visit->chunk, cursor->rows.data, bytes);
    return handle_check(&cursor->handle, decoded == bytes, error);
}

/* libtiff gives a word for each pixel, with red in its lowest byte. */
static bool decode_ycbcr(Cursor *cursor, const ChunkVisit *visit, Error *error)
{
    const Rect area = visit->area;
    TIFFRGBAImage image;
    char cause[1024];
    if (!buffer_reserve(&cursor->scratch, 4 * area.width * area.height, error))
        return false;
    if (!TIFFRGBAImageBegin(&image, cursor->handle.tiff, true, cause))
        return FAIL(error, "cannot read this YCbCr: %s", cause);
    image.req_orientation = image.orientation;
    image.col_offset = (int)area.x;
    image.row_offset = (int)area.y;
    uint32_t *words = (uint32_t *)cursor->scratch.data;
    const bool done = TIFFRGBAImageGet(&image, words, (uint32_t)area.width, (uint32_t)area.height);
    TIFFRGBAImageEnd(&image);
    if (HOST_IS_BIG_ENDIAN)
        TIFFSwabArrayOfLong(words, area.width * area.height);
    View to = stored_rows(cursor->layer, cursor->rows.data, SAMPLE_U8, area.height);
    const View from =
        view_planes(view_interleaved(words, SAMPLE_U8, area.width, area.height, 4), visit->plane, to.planes);
    to.width = area.width;
    view_copy(&to, &from);
    return handle_check(&cursor->handle, done, error);
}

static bool decode_scanlines(Cursor *cursor, const ChunkVisit *visit, int64_t count, Error *error)
{
    const int64_t row_bytes = layer_row_bytes(cursor->layer), top = visit->area.y + cursor->next_row;
    bool sound = TIFFScanlineSize(cursor->handle.tiff) == row_bytes;
    for (int64_t i = 0; sound && i < count; i++)
        sound = TIFFReadScanline(cursor->handle.tiff, cursor->rows.data + i * row_bytes, (uint32_t)(top + i),
                                 (uint16_t)visit->plane) == 1;
    return handle_check(&cursor->handle, sound, error);
}

/* All codecs */

static bool start_chunk(Cursor *cursor, const ChunkVisit *visit, Error *error)
{
    const ChunkAccess access = cursor->layer->access;
    cursor->chunk = visit->chunk;
    cursor->next_row = 0;
    if (access == ACCESS_INFLATE)
        return start_inflating(cursor, error);
    if (!cursor->handle.tiff && !open_handle(cursor, error))
        return false;
    cursor->handle.needed = visit->area;
    return access == ACCESS_SCANLINE ||
           (access == ACCESS_YCBCR ? decode_ycbcr : decode_whole)(cursor, visit, error);
}

/* Rows of a chunk from `first` on, with the predictor still applied. The caller may overwrite them. */
static uint8_t *fetch_rows(Cursor *cursor, const ChunkVisit *visit, int64_t first, int64_t count,
                           Error *error)
{
    const TiffLayer *layer = cursor->layer;
    const Chunk chunk = layer->chunks[visit->chunk];
    const int64_t row_bytes = layer_row_bytes(layer);
    uint8_t *rows = cursor->rows.data;
    if (chunk.bytes == 0) {
        cursor->is_started = false;
        return memset(rows, 0, (size_t)(count * row_bytes));
    }
    if (layer->access == ACCESS_STORED)
        return read_bytes(cursor, chunk.offset + first * row_bytes, rows, count * row_bytes, error) ? rows
                                                                                                    : NULL;
    if (!cursor->is_started || cursor->chunk != visit->chunk || first < cursor->next_row)
        cursor->is_started = start_chunk(cursor, visit, error);
    if (decodes_whole_chunks(layer)) {
        cursor->next_row = first + count;
        rows += first * row_bytes;
    }
    while (cursor->is_started && cursor->next_row < first + count) {
        const int64_t step =
            cursor->next_row < first ? min64(first - cursor->next_row, batch_rows(layer)) : count;
        cursor->is_started =
            (layer->access == ACCESS_INFLATE ? inflate_rows : decode_scanlines)(cursor, visit, step, error);
        cursor->next_row += step;
    }
    return cursor->is_started ? rows : NULL;
}

/* libtiff swaps the words that it decodes, even the byte planes of the floating-point predictor, which have
 * no byte order: those are swapped back. */
static void correct_byte_order(const TiffLayer *layer, uint8_t *rows, int64_t bytes)
{
    const bool by_libtiff = layer->access != ACCESS_STORED && layer->access != ACCESS_INFLATE;
    if (!layer->swapped || by_libtiff != (layer->predictor == PREDICTOR_FLOATINGPOINT))
        return;
    if (layer->bits == 24)
        TIFFSwabArrayOfTriples(rows, bytes / 3);
    else if (layer->bits % 16 == 0)
        samples_swap_bytes(rows, rows, bytes / (layer->bits / 8), layer->bits / 8);
}

static void undo_predictor(const Cursor *cursor, uint8_t *rows, int64_t count)
{
    const TiffLayer *layer = cursor->layer;
    const View words = stored_rows(layer, rows, layer->bits == 16 ? SAMPLE_U16 : layer->type, count);
    if (layer->predictor == PREDICTOR_HORIZONTAL)
        predictor_undo(&words);
    for (int64_t y = 0; layer->predictor == PREDICTOR_FLOATINGPOINT && y < count; y++)
        predictor_undo_float(rows + y * layer_row_bytes(layer), cursor->scratch.data,
                             words.width * words.planes, words.planes, layer->bits / 8);
}

static void deliver_rows(const Cursor *cursor, const ChunkVisit *visit, uint8_t *rows, const View *into)
{
    const TiffLayer *layer = cursor->layer;
    correct_byte_order(layer, rows, into->height * layer_row_bytes(layer));
    /* Sums run fastest once the channels have been parted. */
    const bool sums_later =
        !layer_needs_unpacking(layer) && visit->x == 0 && layer->predictor == PREDICTOR_HORIZONTAL;
    if (!sums_later)
        undo_predictor(cursor, rows, into->height);
    if (layer_needs_unpacking(layer)) {
        for (int64_t y = 0; y < into->height; y++) {
            const View row = view_row(into, y);
            unpack_row(layer, rows + y * layer_row_bytes(layer), visit->x, visit->plane, &row,
                       cursor->scratch.data);
        }
        return;
    }
    const View to = view_planes(*into, visit->plane, layer_chunk_samples(layer));
    const View from =
        view_crop(stored_rows(layer, rows, to.type, to.height), (Rect){visit->x, 0, to.width, to.height});
    view_copy(&to, &from);
    if (sums_later)
        predictor_undo(&to);
}

static bool read_decoded(Cursor *cursor, const ChunkVisit *visit, Error *error)
{
    const View *into = &visit->part;
    const int64_t batch = batch_rows(cursor->layer);
    if (!buffer_reserve(&cursor->rows, batch_bytes(cursor->layer), error) ||
        !buffer_reserve(&cursor->scratch, scratch_bytes(cursor->layer), error))
        return false;
    for (int64_t done = 0; done < into->height; done += batch) {
        const View part = view_crop(*into, (Rect){0, done, into->width, min64(batch, into->height - done)});
        uint8_t *rows = fetch_rows(cursor, visit, visit->y + done, part.height, error);
        if (!rows)
            return false;
        deliver_rows(cursor, visit, rows, &part);
    }
    return true;
}

static bool read_raw(const Decoder *decoder, const ChunkVisit *visit, Error *error)
{
    const TiffLayer *layer = decoder->layer;
    const Chunk chunk = layer->chunks[visit->chunk];
    const View to = view_planes(visit->part, visit->plane, layer_chunk_samples(layer));
    const RawLayout raw = {chunk.offset + layer->shift, to.planes * layer->bits / 8, layer_row_bytes(layer),
                           layer->bits / 8, .swapped = layer->swapped};
    if (chunk.bytes == 0)
        view_fill(&to, 0);
    return chunk.bytes == 0 || raw_read(decoder->infile, &raw, visit->x, visit->y, &to, error);
}

bool decoder_read(const Decoder *decoder, int worker, int64_t x, int64_t y, const View *into, Error *error)
{
    const TiffLayer *layer = decoder->layer;
    bool done = true;
    for (ChunkVisit visit = {0}; done && layer_next_chunk(layer, x, y, into, &visit);)
        done = layer_is_raw(layer)
                   ? read_raw(decoder, &visit, error)
                   : read_decoded(&decoder->cursors[layer->streamed ? visit.plane : worker], &visit, error);
    return done;
}

bool decoder_open(Decoder *decoder, const TiffLayer *layer, Infile *infile, int workers, Error *error)
{
    *decoder = (Decoder){layer, infile, NULL, 0};
    if (layer->samples == 0 || layer_is_raw(layer))
        return true;
    const int count = layer->streamed ? layer_planes(layer) : workers;
    decoder->cursors = ALLOCATE(Cursor, count, error);
    while (decoder->cursors && decoder->cursor_count < count)
        decoder->cursors[decoder->cursor_count++] = (Cursor){.layer = layer, .infile = infile};
    return decoder->cursors;
}

void decoder_close(Decoder *decoder)
{
    for (int i = 0; i < decoder->cursor_count; i++) {
        Cursor *cursor = &decoder->cursors[i];
        handle_close(&cursor->handle);
        buffer_free(&cursor->rows);
        buffer_free(&cursor->scratch);
        free(cursor->inflater);
    }
    free(decoder->cursors);
    *decoder = (Decoder){0};
}

void decoder_fit_blocking(const TiffLayer *layer, Blocking *blocking)
{
    if (layer->tiled || !layer_is_raw(layer))
        blocking->width = clamp64(layer->chunk_width, blocking->width, layer->width);
    if (layer->tiled || (layer->access != ACCESS_STORED && !layer->streamed))
        blocking->height = clamp64(layer->chunk_height, blocking->height, layer->height);
    if (layer_is_raw(layer))
        return;
    blocking->coded = true;
    blocking->sequential |= layer->streamed;
    const int64_t codec_bytes =
        layer->access == ACCESS_INFLATE ? (int64_t)sizeof(Inflater) : layer->codec_bytes;
    const int64_t cursor_bytes = size_sum(size_sum(batch_bytes(layer), scratch_bytes(layer)), codec_bytes);
    if (layer->streamed)
        blocking->fixed_bytes =
            size_sum(blocking->fixed_bytes, size_product(cursor_bytes, layer_planes(layer)));
    else
        blocking->worker_bytes = size_sum(blocking->worker_bytes, cursor_bytes);
}
