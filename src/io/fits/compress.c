/* Writes the data of a tile-compressed image, without loss: each tile is some whole rows, byte-shuffled and
 * deflated (GZIP_2). */
#include "io/fits/output.h"

#include <string.h>

#define TILE_BYTES (128 * KIB)

Blocking tiles_blocking(const Raster *raster, int level)
{
    const int64_t row_bytes = raster->width * sample_bytes(raster->type);
    const int64_t rows = clamp64(TILE_BYTES / row_bytes, 1, raster->height);
    return (Blocking){raster->width, rows, .coded = true,
                      .worker_bytes = rows * row_bytes + deflater_bytes(level)};
}

void tiles_begin(FitsOutput *output)
{
    const Raster *raster = &output->page->raster;
    output->tile_count = divide_up(raster->height, output->tile_rows) * raster->channels * output->page_count;
    const int64_t tile_bytes = output->tile_rows * raster->width * sample_bytes(raster->type);
    const int64_t most_bytes = tile_bytes + tile_bytes / 8 + KIB; /* noise grows a little */
    output->entry_bytes = size_product(output->tile_count, most_bytes) > INT32_MAX ? 16 : 8;
}

ALWAYS_INLINE void gather_bytes(uint8_t *restrict to, const uint8_t *restrict from, int64_t count,
                                int64_t step, uint8_t sign)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i * step] ^ sign;
}

/* The most significant byte of every sample, then the next, and so on. Constant steps vectorise. */
VECTORISED static void shuffle_bytes(const View *tile, uint8_t *shuffled)
{
    const int bytes = sample_bytes(tile->type);
    for (int rank = 0; rank < bytes; rank++) {
        const uint8_t sign = rank == 0 && fits_sign_offset(tile->type) != 0 ? 0x80 : 0;
        for (int64_t y = 0; y < tile->height; y++, shuffled += tile->width) {
            const uint8_t *line = view_line(tile, y, 0) + (HOST_IS_BIG_ENDIAN ? rank : bytes - 1 - rank);
            if (tile->x_stride == 2)
                gather_bytes(shuffled, line, tile->width, 2, sign);
            else if (tile->x_stride == 4)
                gather_bytes(shuffled, line, tile->width, 4, sign);
            else
                gather_bytes(shuffled, line, tile->width, tile->x_stride, sign);
        }
    }
}

/* A packet holds each tile after its size, plane by plane. */
static bool encode_tile(Coder *coder, int level, const View *tile, Buffer *packet, Error *error)
{
    const int64_t bytes = tile->width * tile->height * sample_bytes(tile->type), start = packet->length;
    int64_t size = 0;
    if (!buffer_resize(&coder->scratch, bytes, error) || !buffer_append(packet, &size, sizeof size, error))
        return false;
    shuffle_bytes(tile, coder->scratch.data);
    coder->deflater.gzip = true;
    if (!deflate_chunk(&coder->deflater, level, 0, &coder->scratch, packet, error))
        return false;
    size = packet->length - start - (int64_t)sizeof size;
    memcpy(packet->data + start, &size, sizeof size);
    return true;
}

bool tiles_encode(const FitsOutput *output, Coder *coder, int level, Piece *piece, Error *error)
{
    const View *view = &piece->view;
    for (int plane = 0; plane < view->planes; plane++)
        for (int64_t y = 0; y < view->height; y += output->tile_rows) {
            const Rect rows = {0, y, view->width, min64(output->tile_rows, view->height - y)};
            const View tile = view_planes(view_crop(*view, rows), plane, 1);
            if (!encode_tile(coder, level, &tile, &piece->packet, error))
                return false;
        }
    return true;
}

static bool append_tile(FitsOutput *output, Outfile *outfile, int64_t index, const uint8_t *bytes,
                        int64_t size, Error *error)
{
    uint8_t entry[16];
    const int half = output->entry_bytes / 2;
    for (int i = 0; i < output->entry_bytes; i++)
        entry[i] = (uint8_t)((i < half ? size : output->heap_bytes) >> 8 * (half - 1 - i % half));
    const int64_t place = output->data_offset + output->tile_count * output->entry_bytes + output->heap_bytes;
    output->heap_bytes += size;
    output->longest_tile_bytes = max64(output->longest_tile_bytes, size);
    return outfile_write_at(outfile, output->data_offset + index * output->entry_bytes, entry,
                            output->entry_bytes, error) &&
           outfile_write_at(outfile, place, bytes, size, error);
}

bool tiles_append(FitsOutput *output, Outfile *outfile, int64_t page, const Piece *piece, Error *error)
{
    const int64_t tiles_per_plane = divide_up(output->page->raster.height, output->tile_rows);
    const uint8_t *next = piece->packet.data;
    for (int plane = 0; plane < piece->view.planes; plane++)
        for (int64_t y = piece->y; y < piece->y + piece->view.height; y += output->tile_rows) {
            int64_t size;
            memcpy(&size, next, sizeof size);
            const int64_t index =
                (page * piece->view.planes + plane) * tiles_per_plane + y / output->tile_rows;
            if (!append_tile(output, outfile, index, next + sizeof size, size, error))
                return false;
            next += (int64_t)sizeof size + size;
        }
    return true;
}
