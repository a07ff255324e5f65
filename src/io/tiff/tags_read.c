#include "base/settings.h"
#include "io/tiff/description.h"
#include "io/tiff/entries.h"
#include "io/tiff/field.h"
#include "io/tiff/geo.h"
#include "io/tiff/imagej.h"
#include "io/tiff/tags.h"

#include <math.h>

const TextTag text_tags[] = {
    {TIFFTAG_DOCUMENTNAME, "Title"},       {TIFFTAG_IMAGEDESCRIPTION, "Description"},
    {TIFFTAG_IMAGEDESCRIPTION, "Comment"}, {TIFFTAG_ARTIST, "Author"},
    {TIFFTAG_COPYRIGHT, "Copyright"},      {TIFFTAG_SOFTWARE, "Software"},
    {TIFFTAG_DATETIME, "Creation Time"},   {0, NULL},
};

/* 18246 is a rating, and 40091 to 40095 are the texts that Windows shows. */
const int camera_tags[] = {TIFFTAG_MAKE,
                           TIFFTAG_MODEL,
                           TIFFTAG_DATETIME,
                           TIFFTAG_ARTIST,
                           TIFFTAG_COPYRIGHT,
                           TIFFTAG_SOFTWARE,
                           TIFFTAG_IMAGEDESCRIPTION,
                           18246,
                           40091,
                           40092,
                           40093,
                           40094,
                           40095,
                           0};

static const int kept_tags[] = {
    TIFFTAG_DOCUMENTNAME, TIFFTAG_PAGENAME,  TIFFTAG_HOSTCOMPUTER, TIFFTAG_GDAL_METADATA, TIFFTAG_GDAL_NODATA,
    TAG_GEO_PIXEL_SCALE,  TAG_GEO_TIEPOINTS, TAG_GEO_MATRIX,       TAG_GEO_KEYS,          TAG_GEO_DOUBLES,
    TAG_GEO_TEXTS,        TAG_GEO_RPC,       TAG_IMAGEJ_LENGTHS,   TAG_IMAGEJ_EXTRAS,     0,
};

/* libtiff has only a float, in which a pixel size of 0.1625 is another. */
static bool read_exact_resolution(const TiffHandle *handle, int tag, double *resolution, Error *error)
{
    float rounded = 0;
    TIFFGetField(handle->tiff, (uint32_t)tag, &rounded);
    Exif entry = {0};
    const bool done = rounded == rintf(rounded) || entries_read_tag(handle, tag, &entry, error);
    const double exact = exif_image_number(&entry, tag);
    *resolution = exact > 0 ? exact : rounded;
    exif_free(&entry);
    return done;
}

static bool read_geometry(const TiffHandle *handle, Metadata *metadata, Error *error)
{
    uint16_t orientation = 0, unit = RESUNIT_INCH;
    TIFFGetField(handle->tiff, TIFFTAG_ORIENTATION, &orientation);
    metadata->orientation = orientation;
    TIFFGetField(handle->tiff, TIFFTAG_RESOLUTIONUNIT, &unit);
    double x = 0, y = 0;
    if (!read_exact_resolution(handle, TIFFTAG_XRESOLUTION, &x, error) ||
        !read_exact_resolution(handle, TIFFTAG_YRESOLUTION, &y, error))
        return false;
    if (!(x > 0 && y > 0 && isfinite(x * y)))
        return true;
    metadata->resolution_unit = unit == RESUNIT_INCH         ? RESOLUTION_PER_INCH
                                : unit == RESUNIT_CENTIMETER ? RESOLUTION_PER_CM
                                                             : RESOLUTION_ASPECT;
    metadata->resolution[AXIS_X] = x;
    metadata->resolution[AXIS_Y] = y;
    return true;
}

static void read_chromaticities(TIFF *tiff, Metadata *metadata)
{
    const float *white = NULL, *primaries = NULL;
    metadata->has_chromaticities = TIFFGetField(tiff, TIFFTAG_WHITEPOINT, &white) &&
                                   TIFFGetField(tiff, TIFFTAG_PRIMARYCHROMATICITIES, &primaries);
    for (int i = 0; metadata->has_chromaticities && i < 8; i++)
        metadata->chromaticities[i] = i < 2 ? white[i] : primaries[i - 2];
}

static bool keep_tags(TIFF *tiff, const int *tags, Exif *kept, Error *error)
{
    for (ExifField field; *tags; tags++)
        if (field_get(tiff, *tags, &field) && field.type != TIFF_RATIONAL && field.type != TIFF_SRATIONAL &&
            !exif_set(kept, &field, error))
            return false;
    return true;
}

static bool read_block(TIFF *tiff, int tag, Buffer *block, Error *error)
{
    ExifField field;
    return !field_get(tiff, tag, &field) ||
           buffer_append(block, field.values, field.count * exif_type_bytes(field.type), error);
}

/* A description of the file's structure would be false of any other format. */
static const char *portable_text(const Exif *kept, int tag)
{
    const char *text = field_text(kept, tag);
    return text && *text && description_dialect(text) == DIALECT_PLAIN ? text : NULL;
}

static bool read_texts(const Exif *kept, Metadata *metadata, Error *error)
{
    for (const TextTag *entry = text_tags; entry->tag; entry++) {
        const char *text = portable_text(kept, entry->tag);
        const bool is_first_key = entry == text_tags || entry[-1].tag != entry->tag;
        if (text && is_first_key && !metadata_add_text(metadata, entry->key, text, error))
            return false;
    }
    return true;
}

static bool read_exif(const TiffHandle *handle, const Exif *kept, Metadata *metadata, Error *error)
{
    Exif exif = {0};
    bool done = entries_read_exif(handle, &exif, error);
    const bool has_exif = exif.count > 0 || field_text(kept, TIFFTAG_MAKE) || field_text(kept, TIFFTAG_MODEL);
    for (const int *tag = camera_tags; done && has_exif && *tag; tag++) {
        const ExifField *field = exif_find(kept, EXIF_IMAGE, *tag);
        if (field && (field->type != TIFF_ASCII || portable_text(kept, *tag)))
            done = exif_set(&exif, field, error);
    }
    exif.big_endian = TIFFIsBigEndian(handle->tiff);
    done = done && exif_build(&exif, &metadata->exif, error);
    exif_free(&exif);
    return done;
}

bool tags_read(TiffHandle *handle, Exif *kept, Metadata *metadata, Error *error)
{
    TIFF *tiff = handle->tiff;
    if (!keep_tags(tiff, camera_tags, kept, error) || !keep_tags(tiff, kept_tags, kept, error))
        return false;
    if (TIFFIsByteSwapped(tiff))
        imagej_swap_extras(kept);
    if (geo_is_placed(kept))
        metadata->placement = "georeference";
    read_chromaticities(tiff, metadata);
    return read_geometry(handle, metadata, error) &&
           read_block(tiff, TIFFTAG_ICCPROFILE, &metadata->icc_profile, error) &&
           read_block(tiff, TIFFTAG_XMLPACKET, &metadata->xmp, error) &&
           read_block(tiff, TIFFTAG_RICHTIFFIPTC, &metadata->iptc, error) &&
           read_texts(kept, metadata, error) && read_exif(handle, kept, metadata, error);
}
