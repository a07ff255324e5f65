#include "io/fits/image.h"

#include "io/fits/cards.h"
#include "io/fits/screen.h"
#include "io/fits/tiling.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* A walk along the HDUs. */
typedef struct {
    Infile *infile;
    Hdu hdu;
    const char *wanted;
    FitsContents *contents;
    FitsImage **last_link;
    bool primary_has_wcs;
    char choices[200]; /* the images so far, for a message */
} Walk;

/* CFITSIO tells only the padded size, and many programs leave the last padding out. */
static bool measure_data(const Hdu *hdu, int64_t *bytes, Error *error)
{
    double bitpix = 0;
    int64_t axes = 0, parameters = 0, groups = 1;
    if (!hdu_number(hdu, "BITPIX", &bitpix, error) || !hdu_size(hdu, "NAXIS", &axes, error))
        return false;
    char text[FLEN_VALUE];
    const bool random_groups = hdu->index == 0 && hdu_text(hdu, "GROUPS", text) && text[0] == 'T';
    if ((hdu->index > 0 || random_groups) &&
        (!hdu_size(hdu, "PCOUNT", &parameters, error) || !hdu_size(hdu, "GCOUNT", &groups, error)))
        return false;
    int64_t elements = axes > 0;
    for (int axis = 1 + random_groups; axis <= min64(axes, 999); axis++) {
        int64_t length = 0;
        if (!hdu_size(hdu, keyword_printed("NAXIS%d", axis).text, &length, error))
            return false;
        elements = size_product(elements, length);
    }
    *bytes = size_product(size_product(groups, size_sum(parameters, elements)),
                          (int64_t)fmin(fabs(bitpix), 64) / 8);
    return true;
}

/* Fills in the offsets of any HDU. */
static bool locate(const Walk *walk, FitsImage *image, Error *error)
{
    LONGLONG header = 0, data = 0, end = 0;
    int status = 0;
    int64_t bytes = 0;
    cfitsio.hdu_addresses(walk->hdu.file, &header, &data, &end, &status);
    if (!hdu_check(&walk->hdu, status, error) || !measure_data(&walk->hdu, &bytes, error) ||
        !infile_check_holds(walk->infile, data, bytes, error))
        return false;
    *image =
        (FitsImage){.hdu = walk->hdu.index, .header_offset = header, .data_offset = data, .end_offset = end};
    walk->contents->end_offset = min64(end, infile_size(walk->infile));
    return end == round_up(data + bytes, FITS_BLOCK_BYTES) ||
           FAIL(error, "corrupt: the sizes in the header of HDU %d disagree", walk->hdu.index);
}

/* Leaves `page_count` 0 unless the HDU is an image with pixels. */
static bool read_shape(const Walk *walk, FitsImage *image, int *bitpix, Error *error)
{
    LONGLONG axes[FITS_MOST_AXES] = {0};
    int status = 0;
    cfitsio.image_parameters(walk->hdu.file, FITS_MOST_AXES, bitpix, &image->axis_count, axes, &status);

    image->page_count = image->axis_count > 0;
    for (int axis = 0; axis < FITS_MOST_AXES; axis++) {
        image->axes[axis] = axis < image->axis_count ? max64(axes[axis], 0) : 1;
        image->page_count =
            size_product(image->page_count, axis < 2 ? image->axes[axis] > 0 : image->axes[axis]);
    }
    image->raster = (Raster){.width = image->axes[0], .height = image->axes[1], .channels = 1};
    return hdu_check(&walk->hdu, status, error);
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
    if (!hdu_number(&walk->hdu, "BSCALE", &image->scale, error) ||
        !hdu_number(&walk->hdu, "BZERO", &image->offset, error))
        return false;
    if (image->scale == 0)
        return FAIL(error, "corrupt: BSCALE of HDU %d is 0", walk->hdu.index);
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
    if (!hdu_number(&walk->hdu, "BLANK", &blank, error) ||
        (image->tiling && !hdu_number(&walk->hdu, "ZBLANK", &blank, error)))
        return false;
    const double nodata = rint(blank) + fits_sign_offset(type);
    if (nodata >= sample_lowest(type) && nodata <= sample_highest(type))
        image->raster.marking = (Marking){.has_nodata = true, .nodata = nodata};
    return true;
}

static bool has_wcs(const Walk *walk)
{
    static const char *const signs[] = {"CTYPE1", "CRPIX1", "CRVAL1", "CTYPE1A", "PLTRAH"};
    char text[FLEN_VALUE];
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (hdu_text(&walk->hdu, signs[i], text))
            return true;
    return false;
}

static bool inherits_wcs(const Walk *walk)
{
    char text[FLEN_VALUE];
    return walk->primary_has_wcs && hdu_text(&walk->hdu, "INHERIT", text) && text[0] == 'T';
}

static bool pick(Walk *walk, const FitsImage *found, int bitpix, Error *error)
{
    if (found->axis_count > FITS_MOST_AXES)
        return FAIL(error, "HDU %d is past the limit of %d axes", found->hdu, FITS_MOST_AXES);
    FitsImage *image = *walk->last_link = duplicate(found, sizeof *found, error);
    if (!image)
        return false;
    walk->last_link = &image->next;
    image->inherits_wcs = inherits_wcs(walk);
    image->has_wcs = has_wcs(walk) || image->inherits_wcs;
    int status = 0;
    return read_type(walk, image, bitpix, error) &&
           (!cfitsio.is_compressed(walk->hdu.file, &status) || tiling_read(&walk->hdu, image, error)) &&
           read_blank(walk, image, error);
}

static bool is_wanted(const Walk *walk, const char *name)
{
    const char *wanted = walk->wanted;
    if (!wanted)
        return !walk->contents->images;
    if (*wanted && wanted[strspn(wanted, "0123456789")] == '\0')
        return strtoll(wanted, NULL, 10) == walk->hdu.index;
    return strcasecmp(wanted, name) == 0 || (walk->hdu.index == 0 && strcasecmp(wanted, "PRIMARY") == 0);
}

static void note_choice(Walk *walk, const char *name)
{
    const size_t used = strlen(walk->choices), room = sizeof walk->choices - used;
    if (snprintf(walk->choices + used, room, "%s%d%s%s", used ? ", " : "", walk->hdu.index, *name ? " " : "",
                 name) >= (int)room)
        memcpy(walk->choices + sizeof walk->choices - sizeof "...", "...", sizeof "...");
}

static bool visit(Walk *walk, Error *error)
{
    FitsImage image;
    int kind = 0, bitpix = 0, status = 0;
    cfitsio.move_to_hdu(walk->hdu.file, walk->hdu.index + 1, &kind, &status);
    if (!hdu_check(&walk->hdu, status, error) || !locate(walk, &image, error) ||
        (kind == IMAGE_HDU && !read_shape(walk, &image, &bitpix, error)))
        return false;
    walk->primary_has_wcs |= walk->hdu.index == 0 && has_wcs(walk);
    if (image.page_count == 0)
        return true;
    char name[FLEN_VALUE];
    hdu_text(&walk->hdu, "EXTNAME", name);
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
    const int64_t length = clamp64(infile_size(walk->infile) - offset, 0, sizeof start);
    if (!infile_read_at(walk->infile, offset, start, length, error))
        return false;
    *found = length > 0 && memcmp(start, "XTENSION", (size_t)length) == 0;
    if (*found)
        return screen_header(walk->infile, offset, error);
    return length < (int64_t)sizeof start || memcmp(start, "SIMPLE  ", sizeof start) != 0 ||
           FAIL(error, "holds several FITS files, one after the other; name them one by one");
}

static bool check_picked(const Walk *walk, Error *error)
{
    if (walk->contents->images)
        return true;
    if (!walk->choices[0])
        return FAIL(error, "holds no image, only tables or headers");
    return FAIL(error, "has no image in HDU '%s'; the HDUs with images are: %s", walk->wanted, walk->choices);
}

bool fits_list_images(Infile *infile, const char *wanted, FitsContents *contents, Error *error)
{
    if (!screen_header(infile, 0, error))
        return false;
    Walk walk = {.infile = infile, .wanted = wanted, .contents = contents, .last_link = &contents->images};
    bool ok = cfitsio_open(&walk.hdu, infile, error);
    for (bool more = true; ok && more; walk.hdu.index++)
        ok = visit(&walk, error) && find_extension(&walk, &more, error);
    cfitsio_close(&walk.hdu);
    return ok && check_picked(&walk, error);
}

void fits_free_contents(FitsContents *contents)
{
    while (contents->images) {
        FitsImage *image = contents->images;
        contents->images = image->next;
        free(image->tiling);
        free(image);
    }
}
