/* Reads from the header of a compressed image how its tiles are stored. */
#include "io/fits/decompress.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define QUANTIZED_NULL (-2147483647.0)

enum { MOST_COLUMNS = 999 };

/* The place of the keyword's value in a list that ends with NULL, or -1. */
static int place_of(const Cards *cards, const char *keyword, const char *const *names)
{
    const CardValue value = cards_text(cards, keyword);
    for (int i = 0; names[i]; i++)
        if (strcasecmp(value.text, names[i]) == 0)
            return i;
    return -1;
}

static bool fail_unsupported(const Cards *cards, const char *what, const char *keyword)
{
    return FAIL(cards->error, "the %s '%s' of HDU %d is not supported", what, cards_text(cards, keyword).text,
                cards->hdu);
}

static bool read_sides(Cards *cards, const FitsImage *image, TileFormat *format)
{
    int64_t tiles = 1;
    for (int axis = 0; axis < FITS_MOST_AXES; axis++) {
        const Keyword keyword = keyword_printed("ZTILE%d", axis + 1);
        const int64_t side = cards_size(cards, keyword.text, axis == 0 ? image->axes[0] : 1);
        if (side == 0)
            return cards_reject(cards, keyword.text);
        format->sides[axis] = min64(side, image->axes[axis]);
        tiles = size_product(tiles, (image->axes[axis] - 1) / side + 1);
    }
    return cards_size(cards, "NAXIS2", 0) == tiles || cards_reject(cards, "count of tiles");
}

static int64_t codec_parameter(Cards *cards, const char *name, int64_t absent)
{
    for (int i = 1; i <= MOST_COLUMNS && cards_find(cards, keyword_printed("ZNAME%d", i).text); i++)
        if (cards_say(cards, keyword_printed("ZNAME%d", i).text, name))
            return cards_size(cards, keyword_printed("ZVAL%d", i).text, absent);
    return absent;
}

static bool read_codec(Cards *cards, TileFormat *format)
{
    static const char *const names[] = {"RICE_1",      "GZIP_1",     "GZIP_2", "PLIO_1",
                                        "HCOMPRESS_1", "NOCOMPRESS", NULL};
    const int codec =
        cards_say(cards, "ZCMPTYPE", "RICE_ONE") ? TILES_RICE : place_of(cards, "ZCMPTYPE", names);
    if (codec < 0)
        return fail_unsupported(cards, "compression", "ZCMPTYPE");
    format->codec = (TileCodec)codec;
    if (codec == TILES_HCOMPRESS)
        format->smoothing = codec_parameter(cards, "SMOOTH", 0);
    if (codec != TILES_RICE)
        return true;
    format->rice_block = codec_parameter(cards, "BLOCKSIZE", 32);
    const int64_t bytes = format->rice_bytes = codec_parameter(cards, "BYTEPIX", 4);
    return (format->rice_block > 0 || cards_reject(cards, "BLOCKSIZE")) &&
           (bytes == 1 || bytes == 2 || bytes == 4 || cards_reject(cards, "BYTEPIX"));
}

/* Of one element of a column, by its letter in TFORM; 0 if there is no such type. */
static int type_bytes(int letter)
{
    static const char letters[] = "LXABIJEKDCPMQ";
    static const uint8_t bytes[] = {1, 1, 1, 1, 2, 4, 4, 8, 8, 8, 8, 16, 16, 0};
    return bytes[strchrnul(letters, letter) - letters];
}

/* TFORM is a count and a type, as in 1D. The types P and Q point to an array in the heap, as in 1PB(200). */
static bool parse_column(const char *form, TileColumn *column, bool *is_array)
{
    char *type;
    const int64_t given = strtoll(form, &type, 10), count = type > form ? clamp64(given, 0, INT16_MAX) : 1;
    const int letter = toupper((unsigned char)*type);
    *is_array = letter == 'P' || letter == 'Q';
    column->is_float = letter == 'E' || letter == 'D';
    column->element_bytes = type_bytes(toupper((unsigned char)type[*is_array]));
    column->bytes = (int)(letter == 'X' ? divide_up(count, 8) : count * type_bytes(letter));
    return column->element_bytes > 0;
}

static bool read_columns(Cards *cards, TileFormat *format)
{
    static const char *const names[] = {
        "COMPRESSED_DATA", "GZIP_COMPRESSED_DATA", "UNCOMPRESSED_DATA", "ZSCALE", "ZZERO", "ZBLANK", NULL};
    const int64_t count = min64(cards_size(cards, "TFIELDS", 0), MOST_COLUMNS);
    TileColumn column = {0};
    for (int number = 1; number <= count; number++, column.offset += column.bytes) {
        const Keyword form = keyword_printed("TFORM%d", number);
        const int field = place_of(cards, keyword_printed("TTYPE%d", number).text, names);
        bool is_array = false;
        if (!parse_column(cards_text(cards, form.text).text, &column, &is_array) ||
            (field >= 0 && (is_array != (field < FIRST_NUMBER_FIELD) || column.bytes > (is_array ? 16 : 8))))
            return cards_reject(cards, form.text);
        if (field >= 0)
            format->columns[field] = column;
    }
    format->row_bytes = cards_size(cards, "NAXIS1", 0);
    return (column.offset == format->row_bytes && column.offset < MOST_TILE_ROW_BYTES) ||
           cards_reject(cards, "NAXIS1");
}

static bool read_quantization(Cards *cards, TileFormat *format, bool is_float)
{
    static const char *const names[] = {"NONE", "NO_DITHER", "SUBTRACTIVE_DITHER_1", "SUBTRACTIVE_DITHER_2",
                                        NULL};
    TileColumn *columns = format->columns;
    if (columns[FIELD_SCALE].bytes > 0 || cards_find(cards, "ZSCALE")) {
        const int place = is_float && cards_find(cards, "ZQUANTIZ") ? place_of(cards, "ZQUANTIZ", names)
                                                                    : QUANTIZE_NO_DITHER;
        if (place < 0)
            return fail_unsupported(cards, "quantization", "ZQUANTIZ");
        format->quantization = (Quantization)place;
    }
    format->dither_seed = cards_size(cards, "ZDITHER0", 1);
    columns[FIELD_SCALE].constant = cards_number(cards, "ZSCALE", 1);
    columns[FIELD_ZERO].constant = cards_number(cards, "ZZERO", 0);
    columns[FIELD_NULL].constant = cards_number(cards, "ZBLANK", QUANTIZED_NULL);
    return true;
}

bool tile_format_read(Cards *cards, FitsImage *image)
{
    image->was_primary = cards_find(cards, "ZSIMPLE");
    TileFormat *format = image->tile_format = ALLOCATE(TileFormat, 1, cards->error);
    if (!format || !read_sides(cards, image, format) || !read_codec(cards, format) ||
        !read_columns(cards, format))
        return false;
    const int64_t table_bytes = size_product(cards_size(cards, "NAXIS2", 0), format->row_bytes);
    format->heap_offset = size_sum(image->data_offset, cards_size(cards, "THEAP", table_bytes));
    if (!read_quantization(cards, format, sample_is_float(image->raster.type)))
        return false;
    /* 64-bit integers pass through the decoder as the bits of f64 samples. */
    const bool keeps_bits = format->quantization == QUANTIZE_NONE &&
                            (format->codec == TILES_GZIP || format->codec == TILES_SHUFFLED_GZIP ||
                             format->codec == TILES_STORED);
    return !image->int64 || keeps_bits || fail_unsupported(cards, "64-bit compression", "ZCMPTYPE");
}
