#include "io/tiff/layer.h"

#include <inttypes.h>
#include <string.h>

#define LARGEST_WHOLE_STRIP (8 * MIB)
#define LARGEST_BLANK_CHUNK (256 * MIB)

bool layer_next_chunk(const TiffLayer *layer, int64_t x, int64_t y, const View *view, ChunkVisit *visit)
{
    if (layer->samples == 0)
        return false;
    int64_t left = max64(visit->area.x, x), top = max64(visit->area.y, y);
    if (visit->area.width > 0 && ++visit->plane == layer_planes(layer)) {
        const bool row_ends = left + visit->part.width == x + view->width;
        visit->plane = 0;
        left = row_ends ? x : left + visit->part.width;
        top += row_ends ? visit->part.height : 0;
    }
    if (top == y + view->height)
        return false;
    const int64_t column = left / layer->chunk_width, row = top / layer->chunk_height;
    const int64_t down = divide_up(layer->height, layer->chunk_height);
    visit->chunk = (visit->plane * down + row) * divide_up(layer->width, layer->chunk_width) + column;
    Rect *area = &visit->area;
    *area = (Rect){.x = column * layer->chunk_width, .y = row * layer->chunk_height};
    area->width = min64(layer->chunk_width, layer->width - area->x);
    area->height = min64(layer->chunk_height, layer->height - area->y);
    visit->x = left - area->x;
    visit->y = top - area->y;
    visit->part =
        view_crop(*view, (Rect){left - x, top - y, min64(area->width - visit->x, x + view->width - left),
                                min64(area->height - visit->y, y + view->height - top)});
    return true;
}

static int short_field(TIFF *tiff, uint32_t tag, uint16_t fallback)
{
    uint16_t value = 0;
    return TIFFGetField(tiff, tag, &value) ? value : fallback;
}

static int64_t long_field(TIFF *tiff, uint32_t tag, uint32_t fallback)
{
    uint32_t value = 0;
    return TIFFGetField(tiff, tag, &value) ? value : fallback;
}

static bool check_codec(const TiffLayer *layer, Error *error)
{
    if (layer->photometric == PHOTOMETRIC_LOGL || layer->photometric == PHOTOMETRIC_LOGLUV ||
        layer->compression == COMPRESSION_SGILOG || layer->compression == COMPRESSION_SGILOG24)
        return FAIL(error, "LogLuv samples are not supported; save the image as floating point");
    if (!TIFFIsCODECConfigured((uint16_t)layer->compression))
        return FAIL(error, "TIFF compression %d is not supported by the installed libtiff",
                    layer->compression);
    return true;
}

static bool choose_type(TiffLayer *layer, Error *error)
{
    const int bits = layer->bits, format = layer->sample_format;
    if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP)
        return FAIL(error, "complex samples are not supported; save their parts as separate bands");
    if (format == SAMPLEFORMAT_IEEEFP) {
        layer->type = bits == 64 ? SAMPLE_F64 : SAMPLE_F32;
        return bits == 16 || bits == 24 || bits == 32 || bits == 64 ||
               FAIL(error, "%d-bit floating-point samples are not supported", bits);
    }
    if (bits == 64) {
        layer->type = SAMPLE_F64;
        layer->int64_kind = format == SAMPLEFORMAT_INT ? INT64_SIGNED : INT64_UNSIGNED;
        return true;
    }
    if (bits < 1 || bits > 32)
        return FAIL(error, "%d-bit integer samples are not supported; save the image as floating point",
                    bits);
    if (format == SAMPLEFORMAT_INT)
        layer->type = bits <= 8 ? SAMPLE_I8 : bits <= 16 ? SAMPLE_I16 : SAMPLE_I32;
    else
        layer->type = bits <= 8 ? SAMPLE_U8 : bits <= 16 ? SAMPLE_U16 : SAMPLE_U32;
    return true;
}

static void choose_access(TiffLayer *layer)
{
    const int codec = layer->compression;
    const bool is_ycbcr = layer->photometric == PHOTOMETRIC_YCBCR && layer->samples >= 3;
    const bool by_rows = codec_takes_predictor(codec) || codec == COMPRESSION_PACKBITS ||
                         codec == COMPRESSION_JPEG || (layer->bits == 1 && codec != COMPRESSION_JBIG);
    const int64_t unpacked_row = layer->chunk_width * layer_chunk_samples(layer) * sample_bytes(layer->type);
    const bool is_large = !layer->tiled && layer->chunk_height > 1 &&
                          size_product(unpacked_row, layer->chunk_height) > LARGEST_WHOLE_STRIP;
    if (is_ycbcr && (codec != COMPRESSION_JPEG || layer->planar)) /* else libjpeg delivers RGB */
        layer->access = ACCESS_YCBCR;
    else if (codec == COMPRESSION_NONE)
        layer->access = ACCESS_STORED;
    else if (codec_is_deflate(codec))
        layer->access = ACCESS_INFLATE;
    else
        layer->access = by_rows && is_large ? ACCESS_SCANLINE : ACCESS_WHOLE;
    layer->streamed = is_large && (layer->access == ACCESS_INFLATE || layer->access == ACCESS_SCANLINE);
}

static bool describe_predictor(TiffLayer *layer, TIFF *tiff, Error *error)
{
    /* Other codecs do not know the tag, and asking them for it can crash. */
    if (codec_takes_predictor(layer->compression) && layer->access != ACCESS_YCBCR)
        layer->predictor = short_field(tiff, TIFFTAG_PREDICTOR, PREDICTOR_NONE);
    const int bits = layer->bits;
    return layer->predictor == PREDICTOR_NONE ||
           (layer->predictor == PREDICTOR_HORIZONTAL && bits >= 8 && (bits & (bits - 1)) == 0) ||
           (layer->predictor == PREDICTOR_FLOATINGPOINT && layer->sample_format == SAMPLEFORMAT_IEEEFP) ||
           FAIL(error, "TIFF predictor %d is not supported with these %d-bit samples", layer->predictor,
                bits);
}

static void read_fields(TiffLayer *layer, TIFF *tiff)
{
    *layer = (TiffLayer){
        .width = long_field(tiff, TIFFTAG_IMAGEWIDTH, 0),
        .height = long_field(tiff, TIFFTAG_IMAGELENGTH, 0),
        .samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
        .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1),
        .tiled = TIFFIsTiled(tiff),
        .sample_format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
        .photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
        .compression = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE),
        .predictor = PREDICTOR_NONE,
        .directory = (int64_t)TIFFCurrentDirOffset(tiff),
        .swapped = TIFFIsByteSwapped(tiff),
        .bits_reversed = short_field(tiff, TIFFTAG_FILLORDER, 0) == FILLORDER_LSB2MSB,
    };
    layer->planar = layer->samples > 1 && short_field(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    layer->chunk_width = layer->tiled ? long_field(tiff, TIFFTAG_TILEWIDTH, 0) : layer->width;
    layer->chunk_height = layer->tiled
                              ? long_field(tiff, TIFFTAG_TILELENGTH, 0)
                              : min64(long_field(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), layer->height);
}

bool layer_describe(TiffLayer *layer, TIFF *tiff, Error *error)
{
    read_fields(layer, tiff);
    if (long_field(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
        return FAIL(error, "a volume in one TIFF page is not supported; save its slices as pages");
    if (!check_codec(layer, error) || !choose_type(layer, error))
        return false;
    choose_access(layer);
    if (layer->access == ACCESS_YCBCR &&
        (layer->bits != 8 || layer->type != SAMPLE_U8 || layer->samples != 3))
        return FAIL(error, "YCbCr is supported only with three 8-bit unsigned samples");
    return describe_predictor(layer, tiff, error);
}

/* The most that this many stored bytes can stand for. */
static int64_t most_decoded_bytes(int compression, int64_t stored_bytes)
{
    if (stored_bytes == 0)
        return LARGEST_BLANK_CHUNK;
    if (compression == COMPRESSION_NONE)
        return stored_bytes;
    if (compression == COMPRESSION_PACKBITS)
        return size_product(stored_bytes, 64);
    if (codec_is_deflate(compression))
        return size_product(stored_bytes, 1032);
    if (compression == COMPRESSION_LZW || compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG)
        return size_product(stored_bytes, 4096);
    /* Several of the others store a blank of any size in a few bytes. */
    return max64(size_product(stored_bytes, 1 << 16), LARGEST_BLANK_CHUNK);
}

static bool check_chunk(const TiffLayer *layer, int64_t index, int64_t file_bytes, Error *error)
{
    const Chunk chunk = layer->chunks[index];
    const char *kind = layer->tiled ? "tile" : "strip";
    const int64_t row =
        index / divide_up(layer->width, layer->chunk_width) % divide_up(layer->height, layer->chunk_height);
    /* Of YCbCr, only the luma is sure to be there for each pixel. */
    const int64_t wanted =
        size_product(layer->access == ACCESS_YCBCR ? layer->chunk_width : layer_row_bytes(layer),
                     min64(layer->chunk_height, layer->height - row * layer->chunk_height));
    const int64_t used = layer->compression == COMPRESSION_NONE ? min64(chunk.bytes, wanted) : chunk.bytes;
    if (chunk.offset < 0 || chunk.bytes < 0 || (used > 0 && size_sum(chunk.offset, used) > file_bytes))
        return FAIL(error, "truncated: %s %" PRId64 " reaches beyond the end of the file", kind, index);
    if (chunk.bytes > 0 && chunk.offset == 0)
        return FAIL(error, "corrupt TIFF: %s %" PRId64 " has no place in the file", kind, index);
    return wanted <= most_decoded_bytes(layer->compression, chunk.bytes) ||
           FAIL(error,
                "corrupt TIFF: the %" PRId64 " bytes of %s %" PRId64 " cannot hold its %" PRId64
                " bytes of samples",
                chunk.bytes, kind, index, wanted);
}

static bool read_table(TiffLayer *layer, TiffHandle *handle, Error *error)
{
    const int64_t count = layer->tiled ? TIFFNumberOfTiles(handle->tiff) : TIFFNumberOfStrips(handle->tiff);
    if (layer->chunk_width < 1 || layer->chunk_height < 1 || count != layer_chunk_count(layer))
        return FAIL(error, "the strips or tiles do not make up a two-dimensional image");
    layer->chunks = ALLOCATE(Chunk, count, error);
    if (!layer->chunks)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        layer->chunks[i] = (Chunk){(int64_t)TIFFGetStrileOffset(handle->tiff, i),
                                   (int64_t)TIFFGetStrileByteCount(handle->tiff, i)};
        if (layer->compression == COMPRESSION_OJPEG) /* only libtiff can tell where its data lie */
            layer->chunks[i] = (Chunk){1, infile_size(handle->infile) - 1};
        if (!check_chunk(layer, i, infile_size(handle->infile), error))
            return false;
    }
    return handle_check(handle, true, error);
}

static bool join_strips(TiffLayer *layer, Error *error)
{
    const int64_t strips = divide_up(layer->height, layer->chunk_height),
                  strip_bytes = layer_chunk_bytes(layer);
    Chunk *chunks = layer->chunks;
    for (int64_t i = 0; i < layer_chunk_count(layer); i++)
        if (chunks[i].bytes == 0 ||
            (i % strips > 0 && chunks[i].offset != chunks[i - 1].offset + strip_bytes))
            return true;
    layer->chunk_height = layer->height;
    for (int plane = 0; plane < layer_planes(layer); plane++)
        chunks[plane] = (Chunk){chunks[plane * strips].offset, layer_chunk_bytes(layer)};
    layer->chunks = duplicate(chunks, layer_planes(layer) * (int64_t)sizeof *chunks, error);
    free(chunks);
    return layer->chunks;
}

/* How much of its output a codec remembers while it gives rows, going by the first bytes of its stream. */
static int64_t window_bytes(const TiffLayer *layer, const uint8_t *start)
{
    enum { ZSTD_DESCRIPTOR = 4, ZSTD_ONE_SEGMENT = 0x20, ZSTD_WINDOW = 5 };
    if (layer->compression == COMPRESSION_ZSTD)
        return start[ZSTD_DESCRIPTOR] & ZSTD_ONE_SEGMENT
                   ? INT64_MAX
                   : (KIB / 8 << (start[ZSTD_WINDOW] >> 3)) * (8 + (start[ZSTD_WINDOW] & 7));
    return layer->compression == COMPRESSION_LZMA ? 64 * MIB : 64 * layer_row_bytes(layer);
}

static bool estimate_codec_bytes(TiffLayer *layer, Infile *infile, Error *error)
{
    Chunk largest = {0};
    for (int64_t i = 0; i < layer_chunk_count(layer); i++)
        if (layer->chunks[i].bytes > largest.bytes)
            largest = layer->chunks[i];
    uint8_t start[16] = {0};
    if ((layer->compression == COMPRESSION_WEBP || layer->streamed) &&
        !infile_read_at(infile, largest.offset, start, min64(sizeof start, largest.bytes), error))
        return false;
    layer->lossless_webp = memcmp(start + 8, "WEBPVP8L", 8) == 0;
    /* Some codecs decode into buffers of their own, with wider samples. */
    const int64_t decoded = layer_chunk_bytes(layer);
    const int copies = layer->access == ACCESS_YCBCR ? 8 : codec_takes_predictor(layer->compression) ? 1 : 3;
    const int64_t state =
        layer->streamed ? min64(window_bytes(layer, start), decoded) : size_product(decoded, copies);
    const int64_t tables = 2 * layer_chunk_count(layer) * (int64_t)sizeof(Chunk);
    layer->codec_bytes = size_sum(size_sum(largest.bytes, state), MIB / 2 + tables);
    return true;
}

bool layer_find_chunks(TiffLayer *layer, TiffHandle *handle, Error *error)
{
    if (!read_table(layer, handle, error))
        return false;
    if (layer->access == ACCESS_STORED)
        return layer->tiled || join_strips(layer, error);
    return layer->access == ACCESS_INFLATE || estimate_codec_bytes(layer, handle->infile, error);
}
