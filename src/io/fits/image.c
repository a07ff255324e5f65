#include "io/fits/image.h"

#include "io/fits/decompress.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { REQUIRED = -1, STANDARD_MOST_AXES = 999 };

static bool is_compressed(const Cards *cards)
{
    return cards_say(cards, "XTENSION", "BINTABLE") && cards_say(cards, "ZIMAGE", "T");
}

static int read_bitpix(Cards *cards, const char *keyword)
{
    const double bits = cards_number(cards, keyword, 0);
    if (bits == 8 || bits == 16 || fabs(bits) == 32 || fabs(bits) == 64)
        return (int)bits;
    cards_reject(cards, keyword);
    return 8;
}

/* The product of the axes' lengths from `first` on; 0 without axes. `prefix` is "" or "Z". */
static int64_t count_elements(Cards *cards, const char *prefix, int first)
{
    const Keyword naxis = keyword_printed("%sNAXIS", prefix);
    const int64_t axes = cards_size(cards, naxis.text, REQUIRED);
    if (axes > STANDARD_MOST_AXES)
        cards_reject(cards, naxis.text);
    int64_t count = axes > 0;
    for (int axis = first; axis <= axes && !cards->failed; axis++)
        count =
            size_product(count, cards_size(cards, keyword_printed("%s%d", naxis.text, axis).text, REQUIRED));
    return count;
}

/* Of any HDU, without the padding, which many programs leave out at the end of a file. */
static int64_t data_bytes(Cards *cards)
{
    const bool has_random_groups =
        cards->hdu == 0 && cards_say(cards, "GROUPS", "T") && cards_say(cards, "NAXIS1", "0");
    const int sample_size = abs(read_bitpix(cards, "BITPIX")) / 8;
    int64_t count = count_elements(cards, "", 1 + has_random_groups);
    if (cards->hdu > 0 || has_random_groups) {
        count = size_sum(count, cards_size(cards, "PCOUNT", 0));
        count = size_product(count, max64(cards_size(cards, "GCOUNT", 1), 1));
    }
    return size_product(count, sample_size);
}

static bool holds_pixels(Cards *cards)
{
    if (is_compressed(cards))
        return count_elements(cards, "Z", 1) > 0;
    return (cards->hdu == 0 || cards_say(cards, "XTENSION", "IMAGE") ||
            cards_say(cards, "XTENSION", "IUEIMAGE")) &&
           count_elements(cards, "", 1) > 0;
}

/* Reads the HDU that starts at the end of the contents so far. */
static bool add_hdu(Infile *infile, FitsContents *contents, Cards *cards)
{
    FitsImage image = {.hdu = cards->hdu, .header_offset = contents->end_offset};
    if (!cards_read(cards, infile, image.header_offset))
        return false;
    image.data_offset = image.header_offset + cards_stored_bytes(cards);
    const int64_t bytes = data_bytes(cards);
    if (cards->failed || !infile_check_holds(infile, image.data_offset, bytes, cards->error))
        return false;
    image.end_offset = image.data_offset + round_up(bytes, FITS_BLOCK_BYTES);
    contents->end_offset = min64(image.end_offset, infile_size(infile));
    if (!holds_pixels(cards) || cards->failed)
        return !cards->failed;
    image.name = cards_text(cards, "EXTNAME");
    image.version = (int)fmin(fmax(cards_number_or(cards, "EXTVER", 1), INT32_MIN), INT32_MAX);
    FitsImage *images = reallocate(contents->images, contents->image_count + 1, sizeof image, cards->error);
    if (images) {
        contents->images = images;
        images[contents->image_count++] = image;
    }
    return images;
}

/* Other bytes after the last HDU are filler. */
static bool find_extension(Infile *infile, int64_t offset, bool *found, Error *error)
{
    char start[8];
    const int64_t length = min64(infile_size(infile) - offset, sizeof start);
    if (!infile_read_at(infile, offset, start, length, error))
        return false;
    *found = length > 0 && memcmp(start, "XTENSION", (size_t)length) == 0;
    return length < (int64_t)sizeof start || memcmp(start, "SIMPLE  ", sizeof start) != 0 ||
           FAIL(error, "holds several FITS files, one after the other; name them one by one");
}

static bool fail_no_match(const FitsContents *contents, const char *wanted, Error *error)
{
    char list[200];
    size_t used = 0;
    for (int i = 0; i < contents->image_count && used < sizeof list; i++) {
        const FitsImage *image = &contents->images[i];
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%d%s%s", i ? ", " : "", image->hdu,
                                 *image->name.text ? " " : "", image->name.text);
    }
    return FAIL(error, "has no image in HDU '%s'; the HDUs with images are: %s%s", wanted, list,
                used < sizeof list ? "" : "...");
}

static bool is_number(const char *text, int number)
{
    char *end;
    return strtoll(text, &end, 10) == number && end > text && !*end;
}

static bool matches(const FitsImage *image, const char *wanted)
{
    if (*wanted && wanted[strspn(wanted, "0123456789")] == '\0')
        return is_number(wanted, image->hdu);
    const size_t length = strlen(image->name.text);
    const char *rest = strncasecmp(wanted, image->name.text, length) == 0 ? wanted + length : NULL;
    return (rest && (!*rest || (*rest == ',' && is_number(rest + 1, image->version)))) ||
           (image->hdu == 0 && strcasecmp(wanted, "PRIMARY") == 0);
}

/* Data quality flags are bits, which make no sense once they are smoothed. Nor do the run's own weights. */
static bool is_side_image(const FitsImage *image, const ReadOptions *options)
{
    for (size_t i = 0; i < COUNT_OF(options->side_hdus); i++)
        if (options->side_hdus[i] && matches(image, options->side_hdus[i]))
            return true;
    return matches(image, "DQ");
}

/* A file that holds nothing but flags, such as a mask, can only be meant for them. */
static FitsImage *default_image(const FitsContents *contents, const ReadOptions *options)
{
    for (int i = 0; i < contents->image_count; i++)
        if (!is_side_image(&contents->images[i], options))
            return &contents->images[i];
    return contents->images;
}

static bool pick_images(FitsContents *contents, const ReadOptions *options, Error *error)
{
    if (contents->image_count == 0)
        return FAIL(error, "holds no image, only tables or headers");
    default_image(contents, options)->is_picked = options->hdu_count == 0;
    for (int i = 0; i < options->hdu_count; i++) {
        const bool is_all = strcasecmp(options->hdus[i], "all") == 0;
        bool found = false;
        for (FitsImage *image = contents->images; image < contents->images + contents->image_count; image++)
            if (is_all ? !is_side_image(image, options) : matches(image, options->hdus[i]))
                found = image->is_picked = true;
        if (!found)
            return fail_no_match(contents, options->hdus[i], error);
    }
    for (int i = 0; i < contents->image_count; i++)
        contents->picked_count += contents->images[i].is_picked;
    return true;
}

bool fits_list_images(FitsContents *contents, const ReadOptions *options, Error *error)
{
    Infile *infile = contents->infile;
    Cards extension = contents->primary = (Cards){.memory_bytes = options->memory_bytes, .error = error};
    bool ok = true, more = true;
    for (; ok && more; extension.hdu++) {
        extension.text.length = 0;
        ok = add_hdu(infile, contents, extension.hdu == 0 ? &contents->primary : &extension) &&
             find_extension(infile, contents->end_offset, &more, error);
    }
    buffer_free(&extension.text);
    return ok && pick_images(contents, options, error);
}

static bool read_shape(Cards *cards, const char *prefix, FitsImage *image)
{
    image->axis_count = (int)cards_size(cards, keyword_printed("%sNAXIS", prefix).text, REQUIRED);
    if (image->axis_count > FITS_MOST_AXES)
        return FAIL(cards->error, "HDU %d is past the limit of %d axes", image->hdu, FITS_MOST_AXES);
    for (int axis = 0; axis < FITS_MOST_AXES; axis++) {
        const Keyword keyword = keyword_printed("%sNAXIS%d", prefix, axis + 1);
        image->axes[axis] = axis < image->axis_count ? cards_size(cards, keyword.text, REQUIRED) : 1;
    }
    image->page_count = count_elements(cards, prefix, 3);
    image->raster = (Raster){.width = image->axes[0], .height = image->axes[1], .channels = 1};
    return true;
}

/* The type that this BITPIX and BZERO stand for, with no scaling left. */
static bool find_type(int bitpix, double offset, SampleType *type)
{
    for (*type = SAMPLE_U8; *type <= SAMPLE_F64; ++*type)
        if (fits_bitpix(*type) == bitpix && fits_sign_offset(*type) == offset)
            return true;
    return false;
}

static bool read_type(Cards *cards, const char *prefix, FitsImage *image)
{
    const int bitpix = read_bitpix(cards, keyword_printed("%sBITPIX", prefix).text);
    image->scale = cards_number(cards, "BSCALE", 1);
    image->offset = cards_number(cards, "BZERO", 0);
    if (image->scale == 0)
        return cards_reject(cards, "BSCALE");
    if (bitpix == 64) {
        image->raster.type = SAMPLE_F64;
        image->int64 = image->scale == 1 && image->offset == 0x1p63 ? INT64_BIASED : INT64_SIGNED;
        image->offset = image->int64 == INT64_BIASED ? 0 : image->offset;
    } else if (image->scale == 1 && find_type(bitpix, image->offset, &image->raster.type)) {
        image->offset = 0;
    } else {
        find_type(bitpix, 0, &image->raster.type);
    }
    return true;
}

static void read_blank(Cards *cards, FitsImage *image)
{
    const SampleType type = image->raster.type;
    if (sample_is_float(type) && !image->int64)
        return;
    const char *keyword = image->tile_format && cards_find(cards, "ZBLANK") ? "ZBLANK" : "BLANK";
    double nodata = rint(cards_number(cards, keyword, NAN)) + fits_sign_offset(type);
    if (image->int64 == INT64_BIASED && !isnan(nodata)) /* a double has too few digits for the sum */
        nodata =
            double_from_int64((uint64_t)strtoll(cards_text(cards, keyword).text, NULL, 10), image->int64);
    if (nodata >= sample_lowest(type) && nodata <= sample_highest(type))
        image->raster.marking = (Marking){.has_nodata = true, .nodata = nodata};
}

bool fits_read_storage(Cards *cards, FitsImage *image)
{
    const char *prefix = is_compressed(cards) ? "Z" : "";
    if (!read_shape(cards, prefix, image) || !read_type(cards, prefix, image) ||
        (*prefix && !tile_format_read(cards, image)))
        return false;
    read_blank(cards, image);
    return !cards->failed;
}
