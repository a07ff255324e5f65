#include "io/fits/image.h"

#include "io/fits/cfitsio.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A walk along the HDUs. */
typedef struct {
    Source *source;
    fitsfile *file;
    const char *wanted;
    FitsContents *contents;
    FitsImage **last_link;
    char choices[200]; /* the images so far, for a message */
    int hdu;
} Walk;

static bool number(const Walk *walk, const char *keyword, double *value, Error *error)
{
    return cfitsio_number(walk->file, keyword, value, walk->hdu, error);
}

static bool indexed_number(const Walk *walk, const char *root, int index, double *value, Error *error)
{
    char keyword[FLEN_KEYWORD];
    snprintf(keyword, sizeof keyword, "%s%d", root, index);
    return number(walk, keyword, value, error);
}

/* Leaves "" if there is none. */
static bool find_text(const Walk *walk, const char *keyword, char text[FLEN_VALUE])
{
    int status = 0;
    text[0] = '\0';
    return cfitsio.read_key(walk->file, TSTRING, keyword, text, NULL, &status) == 0;
}

/* A size that was worked out in floating point, where it cannot overflow. */
static int64_t as_size(double size)
{
    return (int64_t)fmin(fmax(size, 0), 0x1p62);
}

/* CFITSIO tells only the padded size, and many programs leave the last padding out. */
static bool measure_data(const Walk *walk, int64_t *bytes, Error *error)
{
    double bitpix = 0, axes = 0, parameters = 0, groups = 1;
    if (!number(walk, "BITPIX", &bitpix, error) || !number(walk, "NAXIS", &axes, error))
        return false;
    char text[FLEN_VALUE];
    const bool random_groups = walk->hdu == 0 && find_text(walk, "GROUPS", text) && text[0] == 'T';
    if ((walk->hdu > 0 || random_groups) &&
        (!number(walk, "PCOUNT", &parameters, error) || !number(walk, "GCOUNT", &groups, error)))
        return false;
    double elements = axes > 0;
    for (int axis = 1 + random_groups; axis <= (int)fmin(axes, 999); axis++) {
        double length = 0;
        if (!indexed_number(walk, "NAXIS", axis, &length, error))
            return false;
        elements *= length;
    }
    *bytes = as_size(fabs(bitpix) / 8 * groups * (parameters + elements));
    return true;
}

/* Fills in the offsets of any HDU. */
static bool locate(const Walk *walk, FitsImage *image, Error *error)
{
    LONGLONG header = 0, data = 0, end = 0;
    int status = 0;
    int64_t bytes = 0;
    cfitsio.hdu_addresses(walk->file, &header, &data, &end, &status);
    if (!cfitsio_check(status, walk->hdu, error) || !measure_data(walk, &bytes, error) ||
        !source_check_holds(walk->source, data, bytes, error))
        return false;
    *image = (FitsImage){.hdu = walk->hdu, .header_offset = header, .data_offset = data, .end_offset = end};
    walk->contents->end_offset = min64(end, source_size(walk->source));
    return end == round_up(data + bytes, FITS_BLOCK_BYTES) ||
           FAIL(error, "corrupt: the sizes in the header of HDU %d disagree", walk->hdu);
}

/* Leaves `page_count` 0 unless the HDU is an image with pixels. */
static bool read_shape(const Walk *walk, FitsImage *image, int *bitpix, Error *error)
{
    LONGLONG axes[FITS_MOST_AXES] = {0};
    int status = 0;
    cfitsio.image_parameters(walk->file, FITS_MOST_AXES, bitpix, &image->axis_count, axes, &status);
    image->compressed = cfitsio.is_compressed(walk->file, &status);
    image->page_count = image->axis_count > 0;
    for (int axis = 0; axis < FITS_MOST_AXES; axis++) {
        image->axes[axis] = axis < image->axis_count ? max64(axes[axis], 0) : 1;
        image->page_count =
            size_product(image->page_count, axis < 2 ? image->axes[axis] > 0 : image->axes[axis]);
    }
    image->raster = (Raster){.width = image->axes[0], .height = image->axes[1], .channels = 1};
    return cfitsio_check(status, walk->hdu, error);
}

/* The type that this BITPIX and BZERO stand for, with no scaling left. */
static bool find_type(int bitpix, double offset, SampleType *type)
{
    for (*type = SAMPLE_U8; *type <= SAMPLE_F64; ++*type)
        if (fits_bitpix(*type) == bitpix && fits_sign_offset(*type) == offset)
            return true;
    return false;
}

static bool read_type(const Walk *walk, FitsImage *image, int bitpix, Error *error)
{
    image->scale = 1;
    if (!number(walk, "BSCALE", &image->scale, error) || !number(walk, "BZERO", &image->offset, error))
        return false;
    if (image->scale == 0)
        return FAIL(error, "corrupt: BSCALE of HDU %d is 0", walk->hdu);
    if (image->scale == 1 && find_type(bitpix, image->offset, &image->raster.type)) {
        image->offset = 0;
        return true;
    }
    return find_type(bitpix, 0, &image->raster.type) ||
           FAIL(error, "64-bit integer samples (BITPIX %d) are not supported; save them as floating point",
                bitpix);
}

static bool read_blank(const Walk *walk, FitsImage *image, Error *error)
{
    const SampleType type = image->raster.type;
    if (sample_is_float(type))
        return true;
    double blank = NAN;
    if (!number(walk, "BLANK", &blank, error) ||
        (image->compressed && !number(walk, "ZBLANK", &blank, error)))
        return false;
    const double nodata = rint(blank) + fits_sign_offset(type);
    if (nodata >= sample_lowest(type) && nodata <= sample_highest(type))
        image->raster.marking = (Marking){.has_nodata = true, .nodata = nodata};
    return true;
}

static bool read_tiling(const Walk *walk, FitsImage *image, Error *error)
{
    image->tile[2] = 1;
    for (int axis = 0; axis < FITS_MOST_AXES; axis++) {
        double length = axis == 0 ? (double)image->axes[0] : 1;
        if (!indexed_number(walk, "ZTILE", axis + 1, &length, error))
            return false;
        const int64_t inside = clamp64(as_size(length), 1, image->axes[axis]);
        image->tile[min64(axis, 2)] = size_product(inside, axis < 2 ? 1 : image->tile[2]);
    }
    char text[FLEN_VALUE], column_name[] = "ZSCALE";
    int column = 0, status = 0;
    image->quantized = sample_is_float(image->raster.type) &&
                       (cfitsio.find_column(walk->file, CASEINSEN, column_name, &column, &status) == 0 ||
                        find_text(walk, "ZSCALE", text));
    return true;
}

static bool has_wcs(const Walk *walk)
{
    static const char *const signs[] = {"CTYPE1", "CRPIX1", "CRVAL1", "CTYPE1A", "PLTRAH"};
    char text[FLEN_VALUE];
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (find_text(walk, signs[i], text))
            return true;
    return false;
}

static bool pick(Walk *walk, FitsImage *image, int bitpix, Error *error)
{
    if (image->axis_count > FITS_MOST_AXES)
        return FAIL(error, "HDU %d is past the limit of %d axes", walk->hdu, FITS_MOST_AXES);
    if (!read_type(walk, image, bitpix, error) || !read_blank(walk, image, error) ||
        (image->compressed && !read_tiling(walk, image, error)))
        return false;
    image->has_wcs = has_wcs(walk);
    *walk->last_link = duplicate(image, sizeof *image, error);
    if (!*walk->last_link)
        return false;
    walk->last_link = &(*walk->last_link)->next;
    return true;
}

static bool is_wanted(const Walk *walk, const char *name)
{
    const char *wanted = walk->wanted;
    if (!wanted)
        return !walk->contents->images;
    if (*wanted && wanted[strspn(wanted, "0123456789")] == '\0')
        return strtoll(wanted, NULL, 10) == walk->hdu;
    return strcasecmp(wanted, name) == 0 || (walk->hdu == 0 && strcasecmp(wanted, "PRIMARY") == 0);
}

static void note_choice(Walk *walk, const char *name)
{
    const size_t used = strlen(walk->choices), room = sizeof walk->choices - used;
    if (snprintf(walk->choices + used, room, "%s%d%s%s", used ? ", " : "", walk->hdu, *name ? " " : "",
                 name) >= (int)room)
        memcpy(walk->choices + sizeof walk->choices - sizeof "...", "...", sizeof "...");
}

static bool visit(Walk *walk, Error *error)
{
    FitsImage image;
    int kind = 0, bitpix = 0, status = 0;
    cfitsio.move_to_hdu(walk->file, walk->hdu + 1, &kind, &status);
    if (!cfitsio_check(status, walk->hdu, error) || !locate(walk, &image, error) ||
        (kind == IMAGE_HDU && !read_shape(walk, &image, &bitpix, error)))
        return false;
    if (image.page_count == 0)
        return true;
    char name[FLEN_VALUE];
    find_text(walk, "EXTNAME", name);
    note_choice(walk, name);
    if (is_wanted(walk, name))
        return pick(walk, &image, bitpix, error);
    walk->contents->images_passed_over += !walk->wanted;
    return true;
}

/* Other bytes after the last HDU are filler. */
static bool find_extension(const Walk *walk, bool *found, Error *error)
{
    char start[8];
    const int64_t offset = round_up(walk->contents->end_offset, FITS_BLOCK_BYTES);
    const int64_t length = clamp64(source_size(walk->source) - offset, 0, sizeof start);
    if (!source_read_at(walk->source, offset, start, length, error))
        return false;
    *found = length > 0 && memcmp(start, "XTENSION", (size_t)length) == 0;
    return length < (int64_t)sizeof start || memcmp(start, "SIMPLE  ", sizeof start) != 0 ||
           FAIL(error, "holds several FITS files, one after the other; name them one by one");
}

static bool check_picked(const Walk *walk, Error *error)
{
    if (walk->contents->images)
        return true;
    if (!walk->choices[0])
        return FAIL(error, "holds no image, only tables or headers");
    return FAIL(error, "has no image in HDU '%s'; the images are %s", walk->wanted, walk->choices);
}

bool fits_list_images(Source *source, const char *wanted, FitsContents *contents, Error *error)
{
    Walk walk = {source, cfitsio_open(source, error), wanted, contents, &contents->images, "", 0};
    bool ok = walk.file;
    for (bool more = true; ok && more; walk.hdu++)
        ok = visit(&walk, error) && find_extension(&walk, &more, error);
    cfitsio_close(walk.file);
    return ok && check_picked(&walk, error);
}

void fits_free_contents(FitsContents *contents)
{
    while (contents->images) {
        FitsImage *image = contents->images;
        contents->images = image->next;
        free(image);
    }
}
