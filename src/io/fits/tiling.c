#include "io/fits/tiling.h"

#include "io/fits/cards.h"

#include <string.h>
#include <strings.h>

#define QUANTIZED_NULL (-2147483647.0)

static bool fail_corrupt(const Hdu *hdu, Error *error)
{
    return FAIL(error, "corrupt: the header of HDU %d does not describe a compressed image", hdu->index);
}

/* The name's place in a list that ends with NULL, or -1. */
static int place_of(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(name, names[i]) == 0)
            return i;
    return -1;
}

static bool read_sides(const Hdu *hdu, const FitsImage *image, Error *error)
{
    int64_t tiles = 1, rows = 0;
    for (int axis = 0; axis < FITS_MOST_AXES; axis++) {
        int64_t side = axis == 0 ? image->axes[0] : 1;
        if (!hdu_size(hdu, keyword_printed("ZTILE%d", axis + 1).text, &side, error))
            return false;
        image->tiling->sides[axis] = clamp64(side, 1, image->axes[axis]);
        tiles = size_product(tiles, (image->axes[axis] - 1) / image->tiling->sides[axis] + 1);
    }
    return hdu_size(hdu, "NAXIS2", &rows, error) && (rows == tiles || fail_corrupt(hdu, error));
}

static bool read_codec_parameters(const Hdu *hdu, Tiling *tiling, Error *error)
{
    tiling->rice_block = 32;
    tiling->rice_bytes = 4;
    char name[FLEN_VALUE];
    for (int i = 1; i <= 999 && hdu_text(hdu, keyword_printed("ZNAME%d", i).text, name); i++) {
        int64_t *parameter = strcasecmp(name, "BLOCKSIZE") == 0 ? &tiling->rice_block
                             : strcasecmp(name, "BYTEPIX") == 0 ? &tiling->rice_bytes
                             : strcasecmp(name, "SMOOTH") == 0  ? &tiling->smoothing
                                                                : NULL;
        if (parameter && !hdu_size(hdu, keyword_printed("ZVAL%d", i).text, parameter, error))
            return false;
    }
    const int64_t bytes = tiling->rice_bytes;
    return (tiling->rice_block > 0 && (bytes == 1 || bytes == 2 || bytes == 4)) || fail_corrupt(hdu, error);
}

static bool read_codec(const Hdu *hdu, Tiling *tiling, Error *error)
{
    static const char *const names[] = {"RICE_1",      "GZIP_1",     "GZIP_2", "PLIO_1",
                                        "HCOMPRESS_1", "NOCOMPRESS", NULL};
    char name[FLEN_VALUE];
    hdu_text(hdu, "ZCMPTYPE", name);
    const int codec = strcmp(name, "RICE_ONE") == 0 ? TILES_RICE : place_of(name, names);
    if (codec < 0)
        return FAIL(error, "the compression '%s' of HDU %d is not supported", name, hdu->index);
    tiling->codec = (TileCodec)codec;
    return (codec != TILES_RICE && codec != TILES_HCOMPRESS) || read_codec_parameters(hdu, tiling, error);
}

static bool read_column(const Hdu *hdu, int number, TileColumn *column, bool *is_array, Error *error)
{
    char form[FLEN_VALUE];
    hdu_text(hdu, keyword_printed("TFORM%d", number).text, form);
    int code = 0, status = 0;
    LONGLONG repeat = 0;
    long width = 0;
    cfitsio.parse_column_form(form, &code, &repeat, &width, &status);
    *is_array = code < 0;
    column->is_float = code == TFLOAT || code == TDOUBLE;
    column->element_bytes = code == TSTRING ? 1 : (int)clamp64(width, 1, 16);
    const int64_t each = !*is_array ? column->element_bytes : strchr(form, 'Q') ? 16 : 8;
    column->bytes =
        (int)clamp64(size_product(code == TBIT ? (repeat + 7) / 8 : repeat, each), 0, MOST_TILE_ROW_BYTES);
    return hdu_check(hdu, status, error);
}

static bool read_columns(const Hdu *hdu, Tiling *tiling, Error *error)
{
    static const char *const names[] = {
        "COMPRESSED_DATA", "GZIP_COMPRESSED_DATA", "UNCOMPRESSED_DATA", "ZSCALE", "ZZERO", "ZBLANK", NULL};
    int64_t count = 0;
    if (!hdu_size(hdu, "TFIELDS", &count, error) || !hdu_size(hdu, "NAXIS1", &tiling->row_bytes, error))
        return false;
    TileColumn column = {0};
    for (int number = 1; number <= min64(count, 999); number++, column.offset += column.bytes) {
        char name[FLEN_VALUE];
        bool is_array = false;
        hdu_text(hdu, keyword_printed("TTYPE%d", number).text, name);
        if (!read_column(hdu, number, &column, &is_array, error))
            return false;
        const int field = place_of(name, names);
        if (field < 0)
            continue;
        if (is_array != (field < FIRST_NUMBER_FIELD) || column.bytes > (is_array ? 16 : 8))
            return fail_corrupt(hdu, error);
        tiling->columns[field] = column;
    }
    return (column.offset == tiling->row_bytes && column.offset < MOST_TILE_ROW_BYTES) ||
           fail_corrupt(hdu, error);
}

static bool read_quantization(const Hdu *hdu, Tiling *tiling, bool is_float, Error *error)
{
    static const char *const names[] = {"NONE", "NO_DITHER", "SUBTRACTIVE_DITHER_1", "SUBTRACTIVE_DITHER_2",
                                        NULL};
    char name[FLEN_VALUE];
    TileColumn *columns = tiling->columns;
    if (columns[FIELD_SCALE].bytes > 0 || hdu_text(hdu, "ZSCALE", name)) {
        const int place =
            hdu_text(hdu, "ZQUANTIZ", name) && is_float ? place_of(name, names) : QUANTIZED_PLAINLY;
        if (place < 0)
            return FAIL(error, "the quantization '%s' of HDU %d is not supported", name, hdu->index);
        tiling->quantization = (Quantization)place;
    }
    tiling->dither_seed = 1;
    columns[FIELD_SCALE].constant = 1;
    columns[FIELD_NULL].constant = QUANTIZED_NULL;
    return hdu_size(hdu, "ZDITHER0", &tiling->dither_seed, error) &&
           hdu_number(hdu, "ZSCALE", &columns[FIELD_SCALE].constant, error) &&
           hdu_number(hdu, "ZZERO", &columns[FIELD_ZERO].constant, error) &&
           hdu_number(hdu, "ZBLANK", &columns[FIELD_NULL].constant, error);
}

static bool find_heap(const Hdu *hdu, const FitsImage *image, Error *error)
{
    int64_t rows = 0;
    if (!hdu_size(hdu, "NAXIS2", &rows, error))
        return false;
    int64_t offset = size_product(rows, image->tiling->row_bytes);
    const bool ok = hdu_size(hdu, "THEAP", &offset, error);
    image->tiling->heap_offset = size_sum(image->data_offset, offset);
    return ok;
}

bool tiling_read(const Hdu *hdu, FitsImage *image, Error *error)
{
    char value[FLEN_VALUE];
    image->was_primary = hdu_text(hdu, "ZSIMPLE", value);
    Tiling *tiling = image->tiling = ALLOCATE(Tiling, 1, error);
    return tiling && read_sides(hdu, image, error) && read_codec(hdu, tiling, error) &&
           read_columns(hdu, tiling, error) && find_heap(hdu, image, error) &&
           read_quantization(hdu, tiling, sample_is_float(image->raster.type), error);
}
