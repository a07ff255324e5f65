#include "io/fits/decompress.h"

#include "io/fits/codecs.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define QUANTIZED_ZERO (-2147483646)

typedef struct {
    const FitsImage *image;
    int64_t index, count; /* its row of the table, and its samples */
    int64_t width, height;
    int64_t plane; /* the wanted one, among the tile's own */
    uint8_t row[MOST_TILE_ROW_BYTES];
} Tile;

/* Beyond this, even a tile of noise is not what it claims to be. */
static int64_t most_coded_bytes(int64_t count)
{
    return size_sum(size_product(count, 10), 4 * KIB);
}

Blocking decompress_blocking(const FitsImage *image)
{
    int64_t count = 1;
    for (int axis = 0; axis < FITS_MOST_AXES; axis++)
        count = size_product(count, image->tile_format->sides[axis]);
    /* The coded bytes, the inflated ones or HCOMPRESS's, the integers and the samples. */
    const int64_t bytes =
        size_product(count, 8 + sizeof(int32_t) + 2 * (size_t)sample_bytes(image->raster.type));
    return (Blocking){image->tile_format->sides[0], image->tile_format->sides[1], .coded = true,
                      .worker_bytes = min64(bytes, INT64_MAX / MAX_THREADS / 2) + MIB / 4};
}

static void find_tile(Tile *tile, const FitsImage *image, int64_t x, int64_t y, int64_t plane)
{
    tile->image = image;
    tile->index = tile->plane = 0;
    tile->count = 1;
    for (int64_t axis = 0, tiles = 1, planes = 1; axis < FITS_MOST_AXES; axis++) {
        const int64_t length = image->axes[axis], side = image->tile_format->sides[axis];
        const int64_t place = axis == 0 ? x : axis == 1 ? y : plane % length;
        const int64_t start = place / side * side, extent = min64(side, length - start);
        tile->count = size_product(tile->count, extent);
        tile->index += place / side * tiles;
        tiles *= divide_up(length, side);
        if (axis < 2) {
            *(axis == 0 ? &tile->width : &tile->height) = extent;
        } else {
            tile->plane += (place - start) * planes;
            planes *= extent;
            plane /= length;
        }
    }
}

static bool fail_damaged(const Tile *tile, Error *error)
{
    return FAIL(error, "corrupt: tile %" PRId64 " of HDU %d cannot be decoded", tile->index + 1,
                tile->image->hdu);
}

static double tile_number(const Tile *tile, TileField field)
{
    const TileColumn *column = &tile->image->tile_format->columns[field];
    const uint64_t bits = big_endian_at(tile->row + column->offset, column->bytes);
    if (column->bytes == 0)
        return column->constant;
    return column->is_float ? fits_real(bits, column->bytes) : fits_integer(bits, column->bytes);
}

/* Reads the tile's bytes from the heap, and tells in which array they were. */
static bool read_coded(Buffer *coded, Infile *infile, const Tile *tile, TileField *field, Error *error)
{
    const TileFormat *format = tile->image->tile_format;
    for (*field = FIELD_CODED; *field < (TileField)FIRST_NUMBER_FIELD; ++*field) {
        const TileColumn *column = &format->columns[*field];
        const int half = column->bytes / 2;
        const uint64_t elements = big_endian_at(tile->row + column->offset, half);
        const uint64_t offset = big_endian_at(tile->row + column->offset + half, half);
        if (elements == 0)
            continue;
        const int64_t room = max64(tile->image->end_offset - format->heap_offset, 0);
        const int64_t length = size_product((int64_t)(elements & INT64_MAX), column->element_bytes);
        if (length > min64(room, most_coded_bytes(tile->count)) || offset > (uint64_t)(room - length))
            break;
        if (!buffer_resize(coded, length + BITS_PADDING_BYTES, error))
            return false;
        memset(coded->data + length, 0, BITS_PADDING_BYTES);
        coded->length = length;
        return infile_read_at(infile, format->heap_offset + (int64_t)offset, coded->data, length, error);
    }
    return fail_damaged(tile, error);
}

static void dequantize(const Tile *tile, const int32_t *integers, void *samples)
{
    const TileFormat *format = tile->image->tile_format;
    const double scale = tile_number(tile, FIELD_SCALE), zero = tile_number(tile, FIELD_ZERO);
    const double null = tile_number(tile, FIELD_NULL);
    const bool dithered = format->quantization >= QUANTIZE_DITHER,
               is_single = tile->image->raster.type == SAMPLE_F32;
    const bool keeps_zero = format->quantization == QUANTIZE_DITHER_KEEP_ZERO;
    Dither dither = dither_start(tile->index + format->dither_seed + DITHER_PERIOD - 1);
    for (int64_t i = 0, count = tile->count; i < count; i++) {
        const double value =
            (dithered ? integers[i] - dither_next(&dither) + 0.5 : integers[i]) * scale + zero;
        const double marked = integers[i] == null                           ? NAN
                              : keeps_zero && integers[i] == QUANTIZED_ZERO ? 0
                                                                            : value;
        sample_put(samples, is_single ? SAMPLE_F32 : SAMPLE_F64, i, marked);
    }
}

/* Few files scale integers tile by tile, or give each tile a null value of its own. */
static void rescale_integers(const Tile *tile, int32_t *integers)
{
    const Raster *raster = &tile->image->raster;
    const double scale = tile_number(tile, FIELD_SCALE), zero = tile_number(tile, FIELD_ZERO);
    const double null = raster->marking.has_nodata ? tile_number(tile, FIELD_NULL) : NAN;
    const double blank = raster->marking.nodata - fits_sign_offset(raster->type);
    for (int64_t i = 0; i < tile->count; i++)
        integers[i] = (int32_t)(integers[i] == null
                                    ? blank
                                    : fmin(fmax(round(integers[i] * scale + zero), INT32_MIN), INT32_MAX));
}

VECTORISED static void narrow(const int32_t *integers, int64_t count, uint32_t offset, SampleType type,
                              void *samples)
{
    switch (type) {
#define NARROW(name, Stored, lowest, highest) \
    case name: \
        for (int64_t i = 0; i < count; i++) \
            ((Stored *)samples)[i] = (Stored)((uint32_t)integers[i] + offset); \
        break;
        INTEGER_SAMPLE_TYPES(NARROW)
#undef NARROW
    default:
        break;
    }
}

/* From the coder's `scratch`, where the codecs leave them, to its `samples`. */
static void convert_integers(Coder *coder, const Tile *tile)
{
    const TileFormat *format = tile->image->tile_format;
    const SampleType type = tile->image->raster.type;
    int32_t *integers = (int32_t *)coder->scratch.data;
    if (sample_is_float(type)) {
        dequantize(tile, integers, coder->samples.data);
        return;
    }
    if (format->quantization != QUANTIZE_NONE || format->columns[FIELD_NULL].bytes > 0)
        rescale_integers(tile, integers);
    /* PLIO has no negative numbers, so it holds unsigned samples as they are. */
    const double offset = format->codec == TILES_PLIO && type == SAMPLE_U16 ? 0 : fits_sign_offset(type);
    narrow(integers, tile->count, (uint32_t)(int64_t)offset, type, coder->samples.data);
}

/* From big-endian values, whose size follows from their total, and whose bytes may be shuffled. */
static bool unpack(Coder *coder, const Tile *tile, const Buffer *packed, bool shuffled, bool are_floats,
                   Error *error)
{
    const int64_t count = tile->count, bytes = packed->length / count;
    const SampleType type = tile->image->raster.type;
    if (packed->length != bytes * count || (are_floats ? (bytes != 4 || tile->image->int64) && bytes != 8
                                                       : bytes != 1 && bytes != 2 && bytes != 4))
        return fail_damaged(tile, error);
    if (are_floats) {
        unpack_reals(packed->data, count, (int)bytes, shuffled, type, coder->samples.data);
    } else {
        unpack_integers(packed->data, count, (int)bytes, shuffled, (int32_t *)coder->scratch.data);
        convert_integers(coder, tile);
    }
    return true;
}

static bool decode_hcompress(Coder *coder, const Tile *tile, Error *error)
{
    if (!buffer_resize(&coder->inflated, size_product(tile->count, HCOMPRESS_WORK_BYTES), error))
        return false;
    if (!hcompress_decode(coder->coded.data, coder->coded.length, tile->image->tile_format->smoothing > 0,
                          tile->count, coder->inflated.data))
        return fail_damaged(tile, error);
    const SampleType type = sample_is_float(tile->image->raster.type) ? SAMPLE_I32 : tile->image->raster.type;
    const int64_t lowest = (int64_t)(sample_lowest(type) - fits_sign_offset(type));
    const int64_t highest = (int64_t)(sample_highest(type) - fits_sign_offset(type));
    const int64_t *values = (const int64_t *)coder->inflated.data;
    for (int64_t i = 0; i < tile->count; i++)
        ((int32_t *)coder->scratch.data)[i] = (int32_t)clamp64(values[i], lowest, highest);
    convert_integers(coder, tile);
    return true;
}

static bool decode_coded(Coder *coder, const Tile *tile, TileField field, Error *error)
{
    const TileFormat *format = tile->image->tile_format;
    const Buffer *coded = &coder->coded;
    const TileCodec codec = field == FIELD_GZIPPED  ? TILES_GZIP
                            : field == FIELD_STORED ? TILES_STORED
                                                    : format->codec;
    const bool are_floats = sample_is_float(tile->image->raster.type) &&
                            (field != FIELD_CODED || format->quantization == QUANTIZE_NONE);
    if (codec == TILES_STORED)
        return unpack(coder, tile, coded, false, are_floats, error);
    if (codec == TILES_GZIP || codec == TILES_SHUFFLED_GZIP)
        return coder_inflate(coder, true, size_product(tile->count, 8), error) &&
               unpack(coder, tile, &coder->inflated, codec == TILES_SHUFFLED_GZIP, are_floats, error);
    if (codec == TILES_HCOMPRESS)
        return decode_hcompress(coder, tile, error);
    int32_t *integers = (int32_t *)coder->scratch.data;
    if (codec == TILES_RICE ? !rice_decode(coded->data, coded->length, format->rice_block,
                                           (int)format->rice_bytes, integers, tile->count)
                            : !plio_decode(coded->data, coded->length, integers, tile->count))
        return fail_damaged(tile, error);
    convert_integers(coder, tile);
    return true;
}

/* A tile that spans several planes may still be there from the page before. */
static bool load_tile(Coder *coder, Infile *infile, Tile *tile, Error *error)
{
    const FitsImage *image = tile->image;
    const int64_t row_bytes = image->tile_format->row_bytes,
                  offset = image->data_offset + tile->index * row_bytes;
    TileField field = FIELD_CODED;
    const bool ok =
        coder->samples_origin == offset ||
        (infile_read_at(infile, offset, tile->row, row_bytes, error) &&
         read_coded(&coder->coded, infile, tile, &field, error) &&
         buffer_resize(&coder->scratch, size_product(tile->count, sizeof(int32_t)), error) &&
         buffer_resize(&coder->samples, size_product(tile->count, sample_bytes(image->raster.type)), error) &&
         decode_coded(coder, tile, field, error));
    coder->samples_origin = ok ? offset : 0;
    return ok;
}

bool decompress_area(Coder *coder, Infile *infile, const FitsImage *image, int64_t plane, int64_t x,
                     int64_t y, const View *into, Error *error)
{
    for (int64_t top = 0; top < into->height; top += image->tile_format->sides[1])
        for (int64_t left = 0; left < into->width; left += image->tile_format->sides[0]) {
            Tile tile;
            find_tile(&tile, image, x + left, y + top, plane);
            if (!load_tile(coder, infile, &tile, error))
                return false;
            const View to = view_crop(*into, (Rect){left, top, tile.width, tile.height});
            View from = view_interleaved(coder->samples.data, to.type, to.width, to.height, 1);
            from.data += tile.plane * from.height * from.y_stride;
            view_copy(&to, &from);
        }
    return true;
}
