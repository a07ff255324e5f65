#include "io/tiff/layer.h"

#include <inttypes.h>
#include <string.h>

#define LARGEST_WHOLE_STRIP (8 * MIB)
#define LARGEST_BLANK_CHUNK (256 * MIB)

bool layout_next_chunk(const TiffLayout *layout, Rect area, ChunkVisit *visit)
{
    const int64_t right = area.x + area.width, bottom = area.y + area.height;
    Rect *part = &visit->part;
    if (part->width == 0) {
        *part = area;
    } else if (++visit->plane == layout_planes(layout)) {
        visit->plane = 0;
        part->x += part->width;
        if (part->x == right) {
            part->x = area.x;
            part->y += part->height;
        }
    }
    part->width = min64(round_up(part->x + 1, layout->chunk_width), right) - part->x;
    part->height = min64(round_up(part->y + 1, layout->chunk_height), bottom) - part->y;
    visit->chunk = layout_chunk_at(layout, part->x, part->y, visit->plane);
    return part->width > 0 && part->height > 0;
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

static bool check_codec(const TiffLayout *layout, Error *error)
{
    if (layout->photometric == PHOTOMETRIC_LOGL || layout->photometric == PHOTOMETRIC_LOGLUV ||
        layout->compression == COMPRESSION_SGILOG || layout->compression == COMPRESSION_SGILOG24)
        return FAIL(error, "LogLuv samples are not supported; save the image as floating point");
    if (!TIFFIsCODECConfigured((uint16_t)layout->compression))
        return FAIL(error, "TIFF compression %d is not supported by the installed libtiff",
                    layout->compression);
    return true;
}

static bool choose_type(TiffLayer *layer, Error *error)
{
    const int bits = layer->layout.bits, format = layer->layout.sample_format;
    if (format == SAMPLEFORMAT_COMPLEXINT || format == SAMPLEFORMAT_COMPLEXIEEEFP)
        return FAIL(error, "complex samples are not supported; save their parts as separate bands");
    if (format == SAMPLEFORMAT_IEEEFP) {
        layer->type = bits == 64 ? SAMPLE_F64 : SAMPLE_F32;
        return bits == 16 || bits == 24 || bits == 32 || bits == 64 ||
               FAIL(error, "%d-bit floating-point samples are not supported", bits);
    }
    if (bits == 64) {
        layer->type = SAMPLE_F64;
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

static bool describe_ycbcr(TiffLayer *layer, TIFF *tiff, Error *error)
{
    TiffLayout *layout = &layer->layout;
    if (layout->compression == COMPRESSION_JPEG && !layout->planar) {
        layout->photometric = PHOTOMETRIC_RGB; /* as libjpeg delivers it */
        return true;
    }
    uint16_t across = 1, down = 1;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    layer->subsampling[0] = across;
    layer->subsampling[1] = down;
    if (layout->bits != 8 || layer->type != SAMPLE_U8)
        return FAIL(error, "YCbCr is supported only with 8-bit unsigned samples");
    if (across < 1 || across > 4 || down < 1 || down > 4 ||
        (layer_is_subsampled(layer) && (layout->planar || layout->samples != 3)))
        return FAIL(error, "YCbCr subsampled %d x %d is not supported in this layout", across, down);
    return true;
}

static bool describe_predictor(TiffLayer *layer, TIFF *tiff, Error *error)
{
    TiffLayout *layout = &layer->layout;
    /* Other codecs do not know the tag, and asking them for it can crash. */
    if (codec_takes_predictor(layout->compression) && !layer_is_subsampled(layer))
        layout->predictor = short_field(tiff, TIFFTAG_PREDICTOR, PREDICTOR_NONE);
    const int bits = layout->bits;
    return layout->predictor == PREDICTOR_NONE ||
           (layout->predictor == PREDICTOR_HORIZONTAL && bits >= 8 && (bits & (bits - 1)) == 0) ||
           (layout->predictor == PREDICTOR_FLOATINGPOINT && layout->sample_format == SAMPLEFORMAT_IEEEFP) ||
           FAIL(error, "TIFF predictor %d is not supported with these %d-bit samples", layout->predictor,
                bits);
}

static TiffLayout read_layout(TIFF *tiff)
{
    TiffLayout layout = {
        .width = long_field(tiff, TIFFTAG_IMAGEWIDTH, 0),
        .height = long_field(tiff, TIFFTAG_IMAGELENGTH, 0),
        .samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1),
        .bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1),
        .tiled = TIFFIsTiled(tiff),
        .sample_format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
        .photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
        .compression = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE),
        .predictor = PREDICTOR_NONE,
    };
    layout.planar = layout.samples > 1 && short_field(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    layout.chunk_width = layout.tiled ? long_field(tiff, TIFFTAG_TILEWIDTH, 0) : layout.width;
    layout.chunk_height = layout.tiled
                              ? long_field(tiff, TIFFTAG_TILELENGTH, 0)
                              : min64(long_field(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), layout.height);
    return layout;
}

bool layer_describe(TiffLayer *layer, TiffHandle *handle, Error *error)
{
    TIFF *tiff = handle->tiff;
    *layer = (TiffLayer){
        .layout = read_layout(tiff),
        .directory = (int64_t)TIFFCurrentDirOffset(tiff),
        .swapped = TIFFIsByteSwapped(tiff),
        .bits_reversed = short_field(tiff, TIFFTAG_FILLORDER, 0) == FILLORDER_LSB2MSB,
        .subsampling = {1, 1},
    };
    if (long_field(tiff, TIFFTAG_IMAGEDEPTH, 1) > 1)
        return FAIL(error, "a volume in one TIFF page is not supported; save its slices as pages");
    const bool is_ycbcr = layer->layout.photometric == PHOTOMETRIC_YCBCR && layer->layout.samples >= 3;
    return check_codec(&layer->layout, error) && choose_type(layer, error) &&
           (!is_ycbcr || describe_ycbcr(layer, tiff, error)) && describe_predictor(layer, tiff, error);
}

int64_t layer_decoded_bytes(const TiffLayer *layer, int64_t rows)
{
    if (!layer_is_subsampled(layer))
        return size_product(layout_row_bytes(&layer->layout), rows);
    const int across = layer->subsampling[0], down = layer->subsampling[1];
    return size_product(divide_up(layer->layout.chunk_width, across) * (across * down + 2),
                        divide_up(rows, down));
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
    const TiffLayout *layout = &layer->layout;
    const Chunk chunk = layout->chunks[index];
    const char *kind = layout->tiled ? "tile" : "strip";
    const int64_t wanted = layer_decoded_bytes(layer, layout_chunk_area(layout, index).height);
    const int64_t used = layout->compression == COMPRESSION_NONE ? min64(chunk.bytes, wanted) : chunk.bytes;
    if (chunk.offset < 0 || chunk.bytes < 0 || (used > 0 && size_sum(chunk.offset, used) > file_bytes))
        return FAIL(error, "truncated: %s %" PRId64 " reaches beyond the end of the file", kind, index);
    if (chunk.bytes > 0 && chunk.offset == 0)
        return FAIL(error, "corrupt TIFF: %s %" PRId64 " has no place in the file", kind, index);
    return wanted <= most_decoded_bytes(layout->compression, chunk.bytes) ||
           FAIL(error,
                "corrupt TIFF: the %" PRId64 " bytes of %s %" PRId64 " cannot hold its %" PRId64
                " bytes of samples",
                chunk.bytes, kind, index, wanted);
}

static bool read_table(TiffLayer *layer, TiffHandle *handle, Error *error)
{
    TiffLayout *layout = &layer->layout;
    const int64_t count = layout->tiled ? TIFFNumberOfTiles(handle->tiff) : TIFFNumberOfStrips(handle->tiff);
    if (layout->chunk_width < 1 || layout->chunk_height < 1 || count != layout_chunk_count(layout))
        return FAIL(error, "the strips or tiles do not make up a two-dimensional image");
    layout->chunks = ALLOCATE(Chunk, count, error);
    if (!layout->chunks)
        return false;
    layer->table_bytes = count * (int64_t)sizeof(Chunk);
    for (uint32_t i = 0; i < count; i++) {
        layout->chunks[i] = (Chunk){(int64_t)TIFFGetStrileOffset(handle->tiff, i),
                                    (int64_t)TIFFGetStrileByteCount(handle->tiff, i)};
        if (layout->compression == COMPRESSION_OJPEG) /* only libtiff can tell where its data lie */
            layout->chunks[i] = (Chunk){1, infile_size(handle->infile) - 1};
        if (!check_chunk(layer, i, infile_size(handle->infile), error))
            return false;
    }
    return handle_check(handle, true, error);
}

static bool join_strips(TiffLayer *layer, Error *error)
{
    TiffLayout *layout = &layer->layout;
    const int64_t strips = layout_chunks_down(layout), strip_bytes = layout_chunk_bytes(layout);
    Chunk *chunks = layout->chunks;
    for (int64_t i = 0; i < layout_chunk_count(layout); i++)
        if (chunks[i].bytes == 0 ||
            (i % strips > 0 && chunks[i].offset != chunks[i - 1].offset + strip_bytes))
            return true;
    layout->chunk_height = layout->height;
    for (int plane = 0; plane < layout_planes(layout); plane++)
        chunks[plane] = (Chunk){chunks[plane * strips].offset, layout_chunk_bytes(layout)};
    layer->table_bytes = layout_planes(layout) * (int64_t)sizeof *chunks;
    layout->chunks = duplicate(chunks, layer->table_bytes, error);
    free(chunks);
    return layout->chunks;
}

static void choose_access(TiffLayer *layer)
{
    const TiffLayout *layout = &layer->layout;
    const int codec = layout->compression;
    const bool by_rows = codec_takes_predictor(codec) || codec == COMPRESSION_PACKBITS ||
                         codec == COMPRESSION_JPEG || layout->bits == 1;
    const int64_t unpacked_row =
        layout->chunk_width * layout_chunk_samples(layout) * sample_bytes(layer->type);
    const bool is_large = !layout->tiled && layout->chunk_height > 1 &&
                          size_product(unpacked_row, layout->chunk_height) > LARGEST_WHOLE_STRIP;
    if (layer_is_subsampled(layer) || codec == COMPRESSION_JBIG)
        layer->access = ACCESS_WHOLE;
    else if (codec == COMPRESSION_NONE)
        layer->access = ACCESS_STORED;
    else if (codec_is_deflate(codec))
        layer->access = ACCESS_INFLATE;
    else
        layer->access = by_rows && is_large ? ACCESS_SCANLINE : ACCESS_WHOLE;
    layer->streamed = is_large && (layer->access == ACCESS_INFLATE || layer->access == ACCESS_SCANLINE);
}

/* How much of its output a codec remembers while it gives rows, going by the first bytes of its stream. */
static int64_t window_bytes(const TiffLayout *layout, const uint8_t *start)
{
    enum { ZSTD_DESCRIPTOR = 4, ZSTD_ONE_SEGMENT = 0x20, ZSTD_WINDOW = 5 };
    if (layout->compression == COMPRESSION_ZSTD)
        return start[ZSTD_DESCRIPTOR] & ZSTD_ONE_SEGMENT
                   ? INT64_MAX
                   : (KIB / 8 << (start[ZSTD_WINDOW] >> 3)) * (8 + (start[ZSTD_WINDOW] & 7));
    return layout->compression == COMPRESSION_LZMA ? 64 * MIB : 64 * layout_row_bytes(layout);
}

static bool estimate_codec_bytes(TiffLayer *layer, Infile *infile, Error *error)
{
    const TiffLayout *layout = &layer->layout;
    Chunk largest = {0};
    for (int64_t i = 0; i < layout_chunk_count(layout); i++)
        if (layout->chunks[i].bytes > largest.bytes)
            largest = layout->chunks[i];
    uint8_t start[16] = {0};
    if ((layout->compression == COMPRESSION_WEBP || layer->streamed) &&
        !infile_read_at(infile, largest.offset, start, min64(sizeof start, largest.bytes), error))
        return false;
    layer->lossless_webp = memcmp(start + 8, "WEBPVP8L", 8) == 0;
    /* Some codecs decode into buffers of their own, with wider samples. */
    const int64_t decoded = layout_chunk_bytes(layout);
    const int64_t state = layer->streamed
                              ? min64(window_bytes(layout, start), decoded)
                              : size_product(decoded, codec_takes_predictor(layout->compression) ? 1 : 3);
    layer->codec_bytes = size_sum(size_sum(max64(largest.bytes, 0), state), MIB / 2 + 2 * layer->table_bytes);
    return true;
}

bool layer_find_chunks(TiffLayer *layer, TiffHandle *handle, Error *error)
{
    if (!read_table(layer, handle, error))
        return false;
    choose_access(layer);
    if (layer->access == ACCESS_STORED)
        return layer->layout.tiled || join_strips(layer, error);
    return layer->access == ACCESS_INFLATE || estimate_codec_bytes(layer, handle->infile, error);
}

bool layer_shift(TiffLayer *layer, int64_t bytes, const Infile *infile, Error *error)
{
    layer->layout.chunks = duplicate(layer->layout.chunks, layer->table_bytes, error);
    for (int64_t i = 0; layer->layout.chunks && i < layout_chunk_count(&layer->layout); i++) {
        layer->layout.chunks[i].offset += bytes;
        if (!check_chunk(layer, i, infile_size(infile), error))
            return false;
    }
    return layer->layout.chunks;
}
