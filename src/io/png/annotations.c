/* Between a page's Metadata and the ancillary chunks of PNG. */
#include "base/span.h"
#include "io/png/chunks.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define XMP_KEY "XML:com.adobe.xmp"
#define RAW_PROFILE_KEY "Raw profile type "

enum { NAME_BYTES = 5, MOST_KEY_BYTES = 79 };

/* Chunks that libpng hands over as bytes. It would let one faulty colour chunk void the others, and the
 * profile too. Those from RAW_CODE_POINTS on are copied to a PNG output as they are. */
enum { RAW_EXIF, RAW_ANIMATION, RAW_GAMMA, RAW_CHROMATICITIES, RAW_SRGB, RAW_CODE_POINTS };
static const uint8_t raw_chunks[][NAME_BYTES] = {"eXIf", "acTL", "gAMA", "cHRM", "sRGB",
                                                 "cICP", "mDCV", "cLLI", "sCAL"};

/* Its place in raw_chunks, or -1. */
static int raw_kind(const png_unknown_chunk *chunk)
{
    int kind = COUNT_OF(raw_chunks) - 1;
    while (kind >= 0 && memcmp(chunk->name, raw_chunks[kind], NAME_BYTES) != 0)
        kind--;
    return kind;
}

/* Reading */

void png_request_annotations(png_structp png)
{
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (const uint8_t *)raw_chunks,
                                COUNT_OF(raw_chunks));
}

static bool read_profile(png_structp png, png_infop info, Metadata *metadata, Error *error)
{
    char *name;
    int compression;
    uint8_t *profile;
    png_uint_32 length;
    return !png_get_iCCP(png, info, &name, &compression, &profile, &length) ||
           buffer_append(&metadata->icc_profile, profile, length, error);
}

static void read_resolution(png_structp png, png_infop info, Metadata *metadata)
{
    png_uint_32 x, y;
    int unit;
    if (!png_get_pHYs(png, info, &x, &y, &unit) || x == 0 || y == 0)
        return;
    const bool per_metre = unit == PNG_RESOLUTION_METER;
    metadata->resolution_unit = per_metre ? RESOLUTION_PER_CM : RESOLUTION_ASPECT;
    metadata->resolution[AXIS_X] = per_metre ? x / 100.0 : x;
    metadata->resolution[AXIS_Y] = per_metre ? y / 100.0 : y;
}

/* Fills in nothing unless the chunk holds `count` fixed-point numbers. */
static bool read_numbers(const png_unknown_chunk *chunk, double *numbers, size_t count)
{
    for (size_t i = 0; chunk->size == 4 * count && i < count; i++)
        numbers[i] = png_get_uint_32(chunk->data + 4 * i) / (double)PNG_FP_1;
    return chunk->size == 4 * count;
}

static bool read_raw_chunk(const PngSession *session, png_unknown_chunk *chunk, Metadata *metadata,
                           Error *error)
{
    if (strstr(session->damaged_chunks, (const char *)chunk->name))
        chunk->name[0] = '\0'; /* libpng keeps it, but no output may */
    const int kind = raw_kind(chunk);
    double *xy = metadata->chromaticities;
    if (kind == RAW_GAMMA && metadata->gamma == 0)
        read_numbers(chunk, &metadata->gamma, 1);
    if (kind == RAW_CHROMATICITIES && !metadata->has_chromaticities)
        metadata->has_chromaticities =
            read_numbers(chunk, xy, COUNT_OF(metadata->chromaticities)) && xy[1] > 0;
    if (kind == RAW_SRGB && chunk->size == 1 && *chunk->data < PNG_sRGB_INTENT_LAST) {
        metadata->is_srgb = true;
        metadata->srgb_intent = *chunk->data;
    }
    if (kind == RAW_ANIMATION && chunk->size >= 4 && png_get_uint_32(chunk->data) > 1)
        return FAIL(
            error,
            "is an animated PNG of %u frames; pipe them in, as by ffmpeg -i FILE -c:v png -f image2pipe -",
            png_get_uint_32(chunk->data));
    return kind != RAW_EXIF || exif_adopt(metadata, chunk->data, (int64_t)chunk->size, error);
}

/* ImageMagick and GIMP keep a block as text: its name, its length and its bytes in hexadecimal, each on a new
 * line. The bytes overwrite the text; returns how many there are. */
static int64_t decode_raw_profile(char *text)
{
    int start = 0, digits = 0;
    int64_t length = 0;
    sscanf(text, "%*s %*[0-9]%n", &start);
    for (const uint8_t *digit = (uint8_t *)text + start; start > 0 && *digit; digit++) {
        if (!isxdigit(*digit))
            continue;
        const int value = isdigit(*digit) ? *digit - '0' : tolower(*digit) - 'a' + 10;
        text[length] = (char)(digits ? text[length] | value : value << 4);
        length += digits;
        digits = !digits;
    }
    return length;
}

static bool is_raw_profile(const png_text *text, const char *kind)
{
    const size_t prefix = strlen(RAW_PROFILE_KEY);
    return strncmp(text->key, RAW_PROFILE_KEY, prefix) == 0 && strcasecmp(text->key + prefix, kind) == 0;
}

static bool read_text(const png_text *text, Metadata *metadata, Error *error)
{
    if (strcmp(text->key, XMP_KEY) == 0)
        return xmp_adopt(metadata, text->text, (int64_t)strlen(text->text), error);
    if (is_raw_profile(text, "xmp"))
        return xmp_adopt(metadata, text->text, decode_raw_profile(text->text), error);
    if (is_raw_profile(text, "exif") || is_raw_profile(text, "APP1"))
        return exif_adopt(metadata, text->text, decode_raw_profile(text->text), error);
    if (is_raw_profile(text, "8bim") || is_raw_profile(text, "iptc"))
        return iptc_adopt(metadata, (uint8_t *)text->text, decode_raw_profile(text->text), error);
    return metadata_add_entry(metadata, &(TextEntry){text->key, text->text, text->lang, text->lang_key},
                              error);
}

bool png_read_annotations(png_structp png, png_infop info, Metadata *metadata, Error *error)
{
    if (!info)
        return true;
    read_resolution(png, info, metadata);
    if (!read_profile(png, info, metadata, error))
        return false;
    png_unknown_chunkp chunks;
    const int chunk_count = png_get_unknown_chunks(png, info, &chunks);
    for (int i = 0; i < chunk_count; i++)
        if (!read_raw_chunk(png_get_error_ptr(png), &chunks[i], metadata, error))
            return false;
    png_textp texts;
    const int count = png_get_text(png, info, &texts, NULL);
    for (int i = 0; i < count; i++)
        if (!read_text(&texts[i], metadata, error))
            return false;
    return true;
}

/* Writing */

static bool all_between(const double *values, int count, double low, double high)
{
    for (int i = 0; i < count; i++)
        if (!(values[i] >= low && values[i] <= high))
            return false;
    return true;
}

static void set_resolution(PngSession *session, const Metadata *metadata)
{
    const ResolutionUnit unit = metadata->resolution_unit;
    const double *given = metadata->resolution;
    const bool is_whole = given[AXIS_X] == rint(given[AXIS_X]) && given[AXIS_Y] == rint(given[AXIS_Y]);
    const double scale = unit == RESOLUTION_PER_INCH ? 1 / 0.0254
                         : unit == RESOLUTION_PER_CM ? 100
                         : is_whole                  ? 1
                                                     : 10000;
    const double stored[] = {rint(given[AXIS_X] * scale), rint(given[AXIS_Y] * scale)};
    if (unit != RESOLUTION_NONE && all_between(stored, 2, 1, PNG_UINT_31_MAX))
        png_set_pHYs(session->png, session->info, (png_uint_32)stored[AXIS_X], (png_uint_32)stored[AXIS_Y],
                     unit == RESOLUTION_ASPECT ? PNG_RESOLUTION_UNKNOWN : PNG_RESOLUTION_METER);
}

/* Returns false if libpng rejects it. */
static bool set_profile(PngSession *session, const Metadata *metadata)
{
    png_structp png = session->png;
    png_infop info = session->info;
    const Buffer *profile = &metadata->icc_profile;
    /* A profile starts with its size. JPEG files may have padding after it, which libpng rejects. */
    if (profile->length >= 4)
        png_set_iCCP(png, info, "ICC profile", PNG_COMPRESSION_TYPE_BASE, profile->data,
                     (png_uint_32)min64(profile->length, png_get_uint_32(profile->data)));
    else if (metadata->is_srgb)
        png_set_sRGB(png, info, metadata->srgb_intent);
    return profile->length == 0 || png_get_valid(png, info, PNG_INFO_iCCP);
}

/* Older checkers reject cICP, so it stays only where it says more than an sRGB chunk beside it. */
static bool repeats_srgb(const png_unknown_chunk *chunk, const Metadata *metadata)
{
    static const uint8_t srgb[] = {1, 13, 0, 1};
    return metadata->is_srgb && chunk->size == sizeof srgb && memcmp(chunk->data, srgb, sizeof srgb) == 0;
}

static void write_numbers(png_structp png, int kind, const double *numbers, size_t count)
{
    uint8_t data[4 * 8];
    for (size_t i = 0; i < count; i++)
        png_save_uint_32(data + 4 * i, (png_uint_32)rint(numbers[i] * PNG_FP_1));
    png_write_chunk(png, raw_chunks[kind], data, 4 * count);
}

static void write_colour_chunks(PngSession *session, const Metadata *metadata, const PngChunks *origin)
{
    if (all_between(&metadata->gamma, 1, 0.001, 100))
        write_numbers(session->png, RAW_GAMMA, &metadata->gamma, 1);
    if (metadata->has_chromaticities && all_between(metadata->chromaticities, 8, 0, 1))
        write_numbers(session->png, RAW_CHROMATICITIES, metadata->chromaticities, 8);
    png_unknown_chunkp chunks;
    const int count = origin ? png_get_unknown_chunks(origin->session.png, origin->session.info, &chunks) : 0;
    for (int i = 0; i < count; i++) {
        const png_unknown_chunk *chunk = &chunks[i];
        const int kind = raw_kind(chunk);
        if (kind > RAW_CODE_POINTS || (kind == RAW_CODE_POINTS && !repeats_srgb(chunk, metadata)))
            png_write_chunk(session->png, chunk->name, chunk->data, chunk->size);
    }
}

/* tEXt is Latin-1, and iTXt is UTF-8. */
static bool has_utf8_sequences(const char *text)
{
    int longest = 0;
    for (int length; *text; text += length) {
        length = utf8_length(text);
        if (length == 0)
            return false;
        longest = length > longest ? length : longest;
    }
    return longest > 1;
}

/* libpng writes no text after image data that is not its own, so all text is framed here. */
static void write_text(png_structp png, const TextEntry *entry, size_t value_bytes)
{
    const size_t key_bytes = strlen(entry->key);
    if (key_bytes == 0 || key_bytes > MOST_KEY_BYTES) /* libpng lets these through in tEXt */
        return;
    const bool is_plain = !entry->language && !has_utf8_sequences(entry->value);
    const char *language = entry->language ? entry->language : "";
    const char *translated_key = entry->translated_key ? entry->translated_key : "";
    const struct {
        const char *bytes;
        size_t length;
    } parts[] = {{entry->key, key_bytes + 1},
                 {"\0", is_plain ? 0 : 2}, /* not compressed */
                 {language, is_plain ? 0 : strlen(language) + 1},
                 {translated_key, is_plain ? 0 : strlen(translated_key) + 1},
                 {entry->value, value_bytes}};
    size_t length = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        length += parts[i].length;
    png_write_chunk_start(png, (const uint8_t *)(is_plain ? "tEXt" : "iTXt"), (png_uint_32)length);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        png_write_chunk_data(png, (const uint8_t *)parts[i].bytes, parts[i].length);
    png_write_chunk_end(png);
}

static bool encode_raw_iptc(const Metadata *metadata, Buffer *text, Error *error)
{
    enum { BYTES_PER_LINE = 36 };
    Buffer block = {0};
    bool done = iptc_as_resource(metadata, &block, error) &&
                buffer_print(text, error, "\niptc\n%8" PRId64, block.length);
    for (int64_t i = 0; done && i < block.length; i++)
        done = buffer_print(text, error, "%s%02x", i % BYTES_PER_LINE ? "" : "\n", block.data[i]);
    buffer_free(&block);
    return done && buffer_print(text, error, "\n");
}

/* ImageMagick repeats each EXIF field as a text. */
static bool is_stale_text(const TextEntry *entry, const OutputPage *page)
{
    return fnmatch("exif:thumbnail:*", entry->key, 0) == 0 ||
           (page_is_resized(page) && fnmatch("exif:Pixel[XY]Dimension", entry->key, 0) == 0);
}

void png_write_annotations(PngSession *session, const Writer *writer, const Metadata *metadata)
{
    const OutputPage *page = writer->pages;
    Buffer *scratch = &writer->coders->samples; /* a step must own no memory */
    const int64_t width = page->raster.width, height = page->raster.height;
    buffer_free(scratch);
    png_session_require(session, exif_for_output(metadata, width, height, scratch, session->error));
    if (scratch->length > 0)
        png_write_chunk(session->png, raw_chunks[RAW_EXIF], scratch->data, (size_t)scratch->length);
    buffer_free(scratch);
    png_session_require(session, xmp_for_output(metadata, width, height, scratch, session->error));
    if (scratch->length > 4 && !memchr(scratch->data, '\0', 4)) /* PNG cannot hold UTF-16 */
        write_text(session->png, &(TextEntry){XMP_KEY, (char *)scratch->data, .language = ""},
                   strnlen((char *)scratch->data, (size_t)scratch->length));
    buffer_free(scratch);
    if (metadata->iptc.length > 0) {
        png_session_require(session, encode_raw_iptc(metadata, scratch, session->error));
        write_text(session->png, &(TextEntry){.key = RAW_PROFILE_KEY "iptc", .value = (char *)scratch->data},
                   (size_t)scratch->length);
    }
    for (int i = 0; i < metadata->text_count; i++)
        if (!is_stale_text(&metadata->texts[i], page))
            write_text(session->png, &metadata->texts[i], strlen(metadata->texts[i].value));
}

void png_write_annotated_header(PngSession *session, const Writer *writer)
{
    const Metadata *metadata = &writer->pages->source->metadata;
    set_resolution(session, metadata);
    if (!set_profile(session, metadata) && !session->failed)
        warn_about(writer->options.warnings, writer->name,
                   "the ICC profile is damaged or not for these channels, and is left out");
    png_write_info(session->png, session->info);
    write_colour_chunks(session, metadata, native_source(writer, writer->pages));
    png_write_annotations(session, writer, metadata);
}
