#include "base/settings.h"
#include "io/embedded.h"
#include "io/tiff/entries.h"
#include "io/tiff/field.h"
#include "io/tiff/gdal.h"
#include "io/tiff/geo.h"
#include "io/tiff/imagej.h"
#include "io/tiff/tags.h"

#include <string.h>
#include <strings.h>

/* The tags are gathered in a list, where a later one replaces an earlier, and an empty one cancels it. */

static bool gather_bytes(Exif *fields, int tag, int type, const Buffer *bytes, Error *error)
{
    return (bytes->length == 0 && !exif_find(fields, EXIF_IMAGE, tag)) ||
           exif_set(fields, &(ExifField){EXIF_IMAGE, tag, type, bytes->length, bytes->data}, error);
}

static bool is_camera_field(const ExifField *field)
{
    const int *tag = camera_tags;
    while (*tag && *tag != field->tag)
        tag++;
    return *tag && field->type != TIFF_RATIONAL && field->type != TIFF_SRATIONAL;
}

static bool gather_exif(Exif *fields, const OutputPage *page, Error *error)
{
    Buffer structure = {0};
    Exif exif = {0};
    bool done = exif_for_output(&page->source->metadata, page->raster.width, page->raster.height, &structure,
                                error) &&
                exif_parse(&exif, &structure, error);
    for (int i = 0; done && i < exif.count; i++)
        if (exif.fields[i].directory != EXIF_IMAGE || is_camera_field(&exif.fields[i]))
            done = exif_set(fields, &exif.fields[i], error);
    exif_free(&exif);
    buffer_free(&structure);
    return done;
}

static bool suits_tag(int tag, const char *text)
{
    return tag != TIFFTAG_DATETIME || (strlen(text) == strlen("YYYY:MM:DD HH:MM:SS") && text[4] == ':');
}

static bool gather_texts(Exif *fields, const Metadata *metadata, Error *error)
{
    for (const TextTag *entry = text_tags; entry->tag; entry++)
        for (int i = 0; i < metadata->text_count && !field_text(fields, entry->tag); i++) {
            const TextEntry *text = &metadata->texts[i];
            if (strcasecmp(text->key, entry->key) == 0 && suits_tag(entry->tag, text->value) &&
                !field_set_text(fields, entry->tag, text->value, error))
                return false;
        }
    return true;
}

static bool gather_blocks(Exif *fields, const OutputPage *page, Error *error)
{
    const Metadata *metadata = &page->source->metadata;
    Buffer xmp = {0};
    const bool done =
        xmp_for_output(metadata, page->raster.width, page->raster.height, &xmp, error) &&
        gather_bytes(fields, TIFFTAG_XMLPACKET, TIFF_BYTE, &xmp, error) &&
        gather_bytes(fields, TIFFTAG_ICCPROFILE, TIFF_UNDEFINED, &metadata->icc_profile, error) &&
        gather_bytes(fields, TIFFTAG_RICHTIFFIPTC, TIFF_UNDEFINED, &metadata->iptc, error);
    buffer_free(&xmp);
    return done;
}

static bool restate_texts(Exif *fields, const Restatement *change, Error *error)
{
    const char *old_description = field_text(fields, TIFFTAG_IMAGEDESCRIPTION);
    const char *old_items = field_text(fields, TIFFTAG_GDAL_METADATA);

    Buffer description = {0}, items = {0};
    const bool done =
        (!old_description || description_restate(old_description, change, &description, error)) &&
        (!old_items || gdal_restate(old_items, &items, error)) &&
        gather_bytes(fields, TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, &description, error) &&
        gather_bytes(fields, TIFFTAG_GDAL_METADATA, TIFF_ASCII, &items, error);
    buffer_free(&description);
    buffer_free(&items);
    return done;
}

static bool gather_kept(Exif *fields, const Restatement *change, Error *error)
{
    const OutputPage *page = change->page;
    const Exif *kept = change->kept;
    for (int i = 0; i < kept->count; i++)
        if (kept->fields[i].tag != TIFFTAG_GDAL_NODATA && kept->fields[i].tag != TIFFTAG_COLORMAP &&
            !exif_set(fields, &kept->fields[i], error))
            return false;
    geo_move(fields, page->shift_x, page->shift_y);
    return restate_texts(fields, change, error) && imagej_restate_extras(fields, page, error);
}

static bool gather_all(Exif *fields, const Restatement *change, Error *error)
{
    const OutputPage *page = change->page;
    char nodata[32];
    snprintf(nodata, sizeof nodata, "%.17g", page->raster.marking.nodata);
    if (page->raster.marking.has_nodata && !field_set_text(fields, TIFFTAG_GDAL_NODATA, nodata, error))
        return false;
    if (!page->source)
        return true;
    return gather_exif(fields, page, error) && gather_blocks(fields, page, error) &&
           (change->kept ? gather_kept(fields, change, error)
                         : gather_texts(fields, &page->source->metadata, error));
}

static void put_numbers(TIFF *tiff, const Metadata *metadata)
{
    static const int units[] = {[RESOLUTION_ASPECT] = RESUNIT_NONE,
                                [RESOLUTION_PER_INCH] = RESUNIT_INCH,
                                [RESOLUTION_PER_CM] = RESUNIT_CENTIMETER};
    if (metadata->orientation > 0)
        TIFFSetField(tiff, TIFFTAG_ORIENTATION, metadata->orientation);
    if (metadata->resolution_unit != RESOLUTION_NONE) {
        TIFFSetField(tiff, TIFFTAG_RESOLUTIONUNIT, units[metadata->resolution_unit]);
        TIFFSetField(tiff, TIFFTAG_XRESOLUTION, metadata->resolution[AXIS_X]);
        TIFFSetField(tiff, TIFFTAG_YRESOLUTION, metadata->resolution[AXIS_Y]);
    }
    float chromaticities[8];
    for (int i = 0; i < 8; i++)
        chromaticities[i] = metadata->chromaticities[i] > 0 ? (float)metadata->chromaticities[i] : 0;
    if (metadata->has_chromaticities) {
        TIFFSetField(tiff, TIFFTAG_WHITEPOINT, chromaticities);
        TIFFSetField(tiff, TIFFTAG_PRIMARYCHROMATICITIES, chromaticities + 2);
    }
}

bool tags_write(TiffHandle *handle, const Restatement *change, Error *error)
{
    if (change->page->source)
        put_numbers(handle->tiff, &change->page->source->metadata);
    Exif fields = {0};
    bool done = gather_all(&fields, change, error) && entries_write_exif(handle, &fields, error);
    for (int i = 0; done && i < fields.count; i++)
        if (fields.fields[i].directory == EXIF_IMAGE && fields.fields[i].count > 0)
            done = field_put(handle, &fields.fields[i], error);
    exif_free(&fields);
    return done;
}
