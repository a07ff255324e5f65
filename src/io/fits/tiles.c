#include "io/fits/tiles.h"

#include <libdeflate.h>
#include <string.h>

#define TILE_BYTES (128 * KIB)
#define COMPRESSOR_BYTES MIB
#define DEFAULT_LEVEL 1 /* the low bytes of measurements are noise, which no effort shrinks */

typedef struct TileCoder {
    struct libdeflate_compressor *compressor;
    Buffer sorted;
} TileCoder;

Blocking tiles_blocking(const Raster *raster)
{
    const int64_t row_bytes = raster->width * sample_bytes(raster->type);
    const int64_t rows = clamp64(TILE_BYTES / row_bytes, 1, raster->height);
    return (Blocking){raster->width, rows, .coded = true,
                      .worker_bytes = rows * row_bytes + COMPRESSOR_BYTES};
}

bool tiles_open(TileWriter *tiles, const WriteOptions *options, Error *error)
{
    tiles->level = options->level ? options->level : DEFAULT_LEVEL;
    tiles->coders = ALLOCATE(TileCoder, options->workers, error);
    tiles->coder_count = tiles->coders ? options->workers : 0;
    return tiles->coders;
}

void tiles_close(TileWriter *tiles)
{
    for (int i = 0; i < tiles->coder_count; i++) {
        libdeflate_free_compressor(tiles->coders[i].compressor);
        buffer_free(&tiles->coders[i].sorted);
    }
    free(tiles->coders);
}

void tiles_begin(TileWriter *tiles, const FitsOutput *output)
{
    tiles->raster = output->page->raster;
    tiles->rows = output->tile_rows;
    const int64_t count =
        divide_up(tiles->raster.height, tiles->rows) * tiles->raster.channels * output->page_count;
    const int64_t tile_bytes = tiles->rows * tiles->raster.width * sample_bytes(tiles->raster.type);
    const int64_t most_bytes =
        size_product(count, (int64_t)libdeflate_gzip_compress_bound(NULL, (size_t)tile_bytes));
    tiles->table = (TileTable){.tile_count = count, .entry_bytes = most_bytes > INT32_MAX ? 16 : 8};
}

/* The most significant byte of every sample, then the next, and so on. */
static void sort_bytes(const View *tile, uint8_t *restrict sorted)
{
    const int bytes = sample_bytes(tile->type);
    const int64_t width = tile->width, step = tile->x_stride;
    for (int rank = 0; rank < bytes; rank++) {
        const uint8_t sign = rank == 0 && fits_sign_offset(tile->type) != 0 ? 0x80 : 0;
        for (int64_t y = 0; y < tile->height; y++) {
            const uint8_t *line = view_line(tile, y, 0) + (HOST_IS_BIG_ENDIAN ? rank : bytes - 1 - rank);
            for (int64_t x = 0; x < width; x++)
                *sorted++ = line[x * step] ^ sign;
        }
    }
}

/* A packet holds each tile after its size, plane by plane. */
static bool encode_tile(TileCoder *coder, const View *tile, Buffer *packet, Error *error)
{
    const size_t bytes = (size_t)(tile->width * tile->height * sample_bytes(tile->type));
    const size_t room = libdeflate_gzip_compress_bound(coder->compressor, bytes);
    if (!buffer_reserve(&coder->sorted, (int64_t)bytes, error) ||
        !buffer_reserve(packet, (int64_t)(sizeof(int64_t) + room), error))
        return false;
    sort_bytes(tile, coder->sorted.data);
    uint8_t *end = packet->data + packet->length;
    const int64_t size = (int64_t)libdeflate_gzip_compress(coder->compressor, coder->sorted.data, bytes,
                                                           end + sizeof size, room);
    memcpy(end, &size, sizeof size);
    packet->length += (int64_t)sizeof size + size;
    return size > 0 || FAIL(error, "cannot compress a tile");
}

bool tiles_encode(TileWriter *tiles, int worker, Piece *piece, Error *error)
{
    TileCoder *coder = &tiles->coders[worker];
    if (!coder->compressor && !(coder->compressor = libdeflate_alloc_compressor(tiles->level)))
        return FAIL(error, "out of memory");
    const View *view = &piece->view;
    for (int plane = 0; plane < view->planes; plane++)
        for (int64_t y = 0; y < view->height; y += tiles->rows) {
            const Rect rows = {0, y, view->width, min64(tiles->rows, view->height - y)};
            const View tile = view_planes(view_crop(*view, rows), plane, 1);
            if (!encode_tile(coder, &tile, &piece->packet, error))
                return false;
        }
    return true;
}

static bool append_tile(TileWriter *tiles, Sink *sink, int64_t index, const uint8_t *bytes, int64_t size,
                        Error *error)
{
    TileTable *table = &tiles->table;
    uint8_t entry[16];
    const int half = table->entry_bytes / 2;
    for (int i = 0; i < table->entry_bytes; i++)
        entry[i] = (uint8_t)((i < half ? size : table->heap_bytes) >> 8 * (half - 1 - i % half));
    const int64_t place = tiles->offset + table->tile_count * table->entry_bytes + table->heap_bytes;
    table->heap_bytes += size;
    table->longest_tile_bytes = max64(table->longest_tile_bytes, size);
    return sink_write_at(sink, tiles->offset + index * table->entry_bytes, entry, table->entry_bytes,
                         error) &&
           sink_write_at(sink, place, bytes, size, error);
}

bool tiles_append(TileWriter *tiles, Sink *sink, int64_t page, const Piece *piece, Error *error)
{
    const int64_t tiles_per_plane = divide_up(tiles->raster.height, tiles->rows);
    const uint8_t *next = piece->packet.data;
    for (int plane = 0; plane < piece->view.planes; plane++)
        for (int64_t y = piece->y; y < piece->y + piece->view.height; y += tiles->rows) {
            int64_t size;
            memcpy(&size, next, sizeof size);
            const int64_t index = (page * tiles->raster.channels + plane) * tiles_per_plane + y / tiles->rows;
            if (!append_tile(tiles, sink, index, next + sizeof size, size, error))
                return false;
            next += (int64_t)sizeof size + size;
        }
    return true;
}
