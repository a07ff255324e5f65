#include "io/tiff/encode.h"

#include "io/tiff/predictor.h"
#include "io/tiff/unpack.h"

#include <string.h>
#include <zstd.h>

/* The fastest levels whose files are about as small as other programs make them. */
enum { ZSTD_LEVEL = 3, LZMA_PRESET = 2 };

int64_t encoder_bytes(const TiffLayout *layout, int level)
{
    const int codec = layout->compression;
    if (codec == COMPRESSION_NONE)
        return 0;
    const int64_t buffers = 2 * layout_chunk_bytes(layout) + layout_row_bytes(layout);
    if (codec == COMPRESSION_ADOBE_DEFLATE)
        return buffers + deflater_bytes(level);
    if (codec == COMPRESSION_ZSTD)
        return 2 * buffers + (level <= 3 ? 4 : level <= 12 ? 56 : level <= 19 ? 100 : 850) * MIB;
    if (codec == COMPRESSION_WEBP)
        return 16 * buffers + 4 * MIB;
    return 2 * buffers + (codec == COMPRESSION_LZMA ? 20 : 1) * MIB;
}

static void put_row(const TiffLayout *layout, const View *samples, int64_t y, uint8_t *row, uint8_t *line)
{
    const int bytes = layout->bits / 8;
    const int64_t count = layout->chunk_width * samples->planes;
    uint8_t *plain = layout->predictor == PREDICTOR_HORIZONTAL ? line : row;
    const View from = view_crop(*samples, (Rect){0, y, samples->width, 1});
    const View to = view_interleaved(plain, from.type, from.width, 1, from.planes);
    view_copy(&to, &from);
    memset(plain + to.y_stride, 0, (size_t)(count * bytes - to.y_stride));
    if (layout->predictor == PREDICTOR_HORIZONTAL)
        predictor_apply(row, line, count, samples->planes, bytes);
    else if (layout->predictor == PREDICTOR_FLOATINGPOINT)
        predictor_apply_float(row, line, count, samples->planes, bytes);
}

/* Appends the chunk as it is before compression. */
static bool append_rows(Encoder *encoder, const TiffLayout *layout, int64_t rows, const View *samples,
                        Buffer *to, Error *error)
{
    const int64_t row_bytes = layout_row_bytes(layout);
    if (!buffer_reserve(to, rows * row_bytes, error) ||
        (layout->predictor != PREDICTOR_NONE && !buffer_reserve(&encoder->line, row_bytes, error)))
        return false;
    for (int64_t y = 0; y < rows; y++, to->length += row_bytes) {
        uint8_t *row = to->data + to->length;
        if (y >= samples->height || layout->bits == 1)
            memset(row, 0, (size_t)row_bytes);
        if (y < samples->height && layout->bits == 1)
            pack_mask_row(row, samples, y);
        else if (y < samples->height)
            put_row(layout, samples, y, row, encoder->line.data);
    }
    return true;
}

static void describe_strip(TIFF *tiff, const TiffLayout *layout, int64_t rows)
{
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, (uint32_t)layout->chunk_width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, (uint32_t)rows);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, (uint32_t)rows);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, layout_chunk_samples(layout));
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, layout->bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, layout->sample_format);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, layout->compression);
    if (layout->compression == COMPRESSION_LZMA)
        TIFFSetField(tiff, TIFFTAG_LZMAPRESET, LZMA_PRESET);
    else if (layout->compression == COMPRESSION_WEBP)
        TIFFSetField(tiff, TIFFTAG_WEBP_LOSSLESS, true);
}

/* libtiff only encodes into files, so the chunk becomes the one strip of a file whose header is dropped. */
static bool encode_by_libtiff(Encoder *encoder, const TiffLayout *layout, int64_t rows, Buffer *packet,
                              Error *error)
{
    TiffHandle handle;
    bool done = handle_open_encoder(&handle, error);
    if (done) {
        describe_strip(handle.tiff, layout, rows);
        handle.encoded = packet;
        done = handle_check(
            &handle, TIFFWriteEncodedStrip(handle.tiff, 0, encoder->rows.data, encoder->rows.length) > 0,
            error);
    }
    handle_close(&handle);
    return done;
}

/* In one call, so that the frame states its size. Bio-Formats needs that, and libtiff leaves it out. */
static bool encode_zstd(Encoder *encoder, Buffer *packet, Error *error)
{
    const size_t length = (size_t)encoder->rows.length, room = ZSTD_compressBound(length);
    if (!encoder->zstd)
        encoder->zstd = ZSTD_createCCtx();
    if (!encoder->zstd)
        return FAIL(error, "out of memory");
    if (!buffer_reserve(packet, (int64_t)room, error))
        return false;
    const size_t written =
        ZSTD_compressCCtx(encoder->zstd, packet->data + packet->length, room, encoder->rows.data, length,
                          encoder->level ? encoder->level : ZSTD_LEVEL);
    if (ZSTD_isError(written)) /* with room enough, there is no other cause */
        return FAIL(error, "out of memory");
    packet->length += (int64_t)written;
    return true;
}

bool encode_chunk(Encoder *encoder, const TiffLayout *layout, int64_t chunk, const View *samples,
                  Buffer *packet, Error *error)
{
    const int64_t rows = layout_stored_rows(layout, chunk);
    if (layout->compression == COMPRESSION_NONE)
        return append_rows(encoder, layout, rows, samples, packet, error);
    encoder->rows.length = 0;
    if (!append_rows(encoder, layout, rows, samples, &encoder->rows, error))
        return false;
    if (layout->compression == COMPRESSION_ZSTD)
        return encode_zstd(encoder, packet, error);
    if (layout->compression != COMPRESSION_ADOBE_DEFLATE)
        return encode_by_libtiff(encoder, layout, rows, packet, error);
    const int64_t predicted_row_bytes = layout->predictor == PREDICTOR_NONE ? 0 : layout_row_bytes(layout);
    return deflate_chunk(&encoder->deflater, encoder->level, predicted_row_bytes, &encoder->rows, packet,
                         error);
}

void encoder_close(Encoder *encoder)
{
    buffer_free(&encoder->rows);
    buffer_free(&encoder->line);
    ZSTD_freeCCtx(encoder->zstd);
    deflater_close(&encoder->deflater);
}
