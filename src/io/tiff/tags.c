/* Between a directory's tags and a page's metadata. */
#include "base/settings.h"
#include "io/tiff/description.h"
#include "io/tiff/geo.h"

#include <string.h>
#include <strings.h>

/* The texts that other formats have too. Where two keys share a tag, the first is the one it reads as. */
static const struct TextTag {
    int tag;
    const char *key;
} text_tags[] = {
    {TIFFTAG_DOCUMENTNAME, "Title"},       {TIFFTAG_IMAGEDESCRIPTION, "Description"},
    {TIFFTAG_IMAGEDESCRIPTION, "Comment"}, {TIFFTAG_ARTIST, "Author"},
    {TIFFTAG_COPYRIGHT, "Copyright"},      {TIFFTAG_SOFTWARE, "Software"},
    {TIFFTAG_DATETIME, "Creation Time"},   {0, NULL},
};

typedef enum {
    ROLE_NONE,
    ROLE_CAMERA, /* it stands in the image's own directory, but belongs to EXIF */
    ROLE_TEXT,
    ROLE_MEANING, /* it says what the samples are, or where */
} TagRole;

static TagRole role_of(const ExifField *field)
{
    enum { RATING = 18246, FIRST_PRIVATE_TAG = 32768, FIRST_WINDOWS_TEXT = 40091, LAST_WINDOWS_TEXT = 40095 };
    switch (field->tag) {
    case TIFFTAG_MAKE:
    case TIFFTAG_MODEL:
    case TIFFTAG_DATETIME:
    case TIFFTAG_ARTIST:
    case TIFFTAG_COPYRIGHT:
    case TIFFTAG_SOFTWARE:
    case TIFFTAG_IMAGEDESCRIPTION:
    case RATING:
        return ROLE_CAMERA;
    case TIFFTAG_DOCUMENTNAME:
    case TIFFTAG_PAGENAME:
    case TIFFTAG_HOSTCOMPUTER:
        return ROLE_TEXT;
    case TIFFTAG_RICHTIFFIPTC:
    case TIFFTAG_ICCPROFILE:
    case TIFFTAG_LERC_PARAMETERS:
        return ROLE_NONE; /* these are written from elsewhere, whatever type they came with */
    case TIFFTAG_COLORMAP:
    case TIFFTAG_GDAL_METADATA:
    case TIFFTAG_GDAL_NODATA:
    case TAG_IMAGEJ_LENGTHS:
    case TAG_IMAGEJ_EXTRAS:
        return ROLE_MEANING;
    default:
        if (field->tag >= FIRST_WINDOWS_TEXT && field->tag <= LAST_WINDOWS_TEXT)
            return ROLE_CAMERA;
        if (geo_has_tag(field->tag))
            return ROLE_MEANING;
        return field->tag >= FIRST_PRIVATE_TAG && field->type == TIFF_ASCII ? ROLE_TEXT : ROLE_NONE;
    }
}

/* Reading */

static void read_numbers(const Directory *directory, Metadata *metadata)
{
    const double orientation = directory_number(directory, TIFFTAG_ORIENTATION, 0);
    metadata->orientation = orientation <= ORIENTATION_LEFTBOT ? (int)orientation : 0;
    const double x = directory_number(directory, TIFFTAG_XRESOLUTION, 0);
    const double y = directory_number(directory, TIFFTAG_YRESOLUTION, 0);
    if (x > 0 && y > 0) {
        const double unit = directory_number(directory, TIFFTAG_RESOLUTIONUNIT, 0);
        metadata->resolution_unit = unit == RESUNIT_NONE         ? RESOLUTION_ASPECT
                                    : unit == RESUNIT_CENTIMETER ? RESOLUTION_PER_CM
                                                                 : RESOLUTION_PER_INCH;
        metadata->resolution[AXIS_X] = x;
        metadata->resolution[AXIS_Y] = y;
    }
    metadata->has_chromaticities = directory_number(directory, TIFFTAG_WHITEPOINT, 1) > 0 &&
                                   directory_number(directory, TIFFTAG_PRIMARYCHROMATICITIES, 0) > 0;
    for (int i = 0; metadata->has_chromaticities && i < 8; i++)
        metadata->chromaticities[i] = i < 2
                                          ? directory_number(directory, TIFFTAG_WHITEPOINT, i)
                                          : directory_number(directory, TIFFTAG_PRIMARYCHROMATICITIES, i - 2);
}

/* A description of the file's structure would be false of any other format. */
static const char *portable_text(const Exif *kept, int tag)
{
    const char *text = field_text(kept, tag);
    return text && *text && description_dialect(text) == DIALECT_PLAIN ? text : NULL;
}

static bool read_texts(const Exif *kept, Metadata *metadata, Error *error)
{
    for (const struct TextTag *entry = text_tags; entry->tag; entry++) {
        const char *text = portable_text(kept, entry->tag);
        const bool is_first_key = entry == text_tags || entry[-1].tag != entry->tag;
        if (text && is_first_key && !metadata_add_text(metadata, entry->key, text, error))
            return false;
    }
    return true;
}

static bool read_exif(const Directory *directory, const Exif *kept, Metadata *metadata, Error *error)
{
    Exif exif = {0};
    bool done = exif_read_linked(&exif, directory, error);
    const bool has_exif = exif.count > 0 || field_text(kept, TIFFTAG_MAKE) || field_text(kept, TIFFTAG_MODEL);
    for (int i = 0; done && has_exif && i < kept->count; i++) {
        const ExifField *field = &kept->fields[i];
        if (role_of(field) == ROLE_CAMERA && (field->type != TIFF_ASCII || portable_text(kept, field->tag)))
            done = exif_set(&exif, field, error);
    }
    done = done && exif_build(&exif, &metadata->exif, error);
    exif_free(&exif);
    return done;
}

bool tags_read(const Directory *directory, Exif *kept, Metadata *metadata, Error *error)
{
    read_numbers(directory, metadata);
    for (int i = 0; i < directory->count; i++) {
        const ExifField field = directory_entry(directory, i);
        if (role_of(&field) != ROLE_NONE && !directory_keep(directory, i, EXIF_IMAGE, kept, error))
            return false;
    }
    if (directory->swapped)
        imagej_swap_extras(kept);
    if (geo_is_placed(kept))
        metadata->placement = "georeference";
    return directory_copy(directory, TIFFTAG_ICCPROFILE, &metadata->icc_profile, error) &&
           directory_copy(directory, TIFFTAG_XMLPACKET, &metadata->xmp, error) &&
           directory_copy(directory, TIFFTAG_RICHTIFFIPTC, &metadata->iptc, error) &&
           read_texts(kept, metadata, error) && read_exif(directory, kept, metadata, error);
}

/* Writing */

/* Another format's texts fill the tags that its EXIF has left empty. */
static bool gather_texts(Exif *fields, const Metadata *metadata, Error *error)
{
    for (const struct TextTag *entry = text_tags; entry->tag; entry++)
        for (int i = 0; i < metadata->text_count && !field_text(fields, entry->tag); i++) {
            char *text = metadata->texts[i].value;
            const ExifField field = {EXIF_IMAGE, entry->tag, TIFF_ASCII, (int64_t)strlen(text) + 1, text};
            const bool suits = entry->tag != TIFFTAG_DATETIME ||
                               (field.count == sizeof "YYYY:MM:DD HH:MM:SS" && text[4] == ':');
            if (suits && strcasecmp(metadata->texts[i].key, entry->key) == 0 &&
                !exif_set(fields, &field, error))
                return false;
        }
    return true;
}

/* Copies of the source's tags, which can be corrected. */
static bool gather_fields(Exif *fields, const PagePlan *plan, Error *error)
{
    const OutputPage *page = plan->page;
    const Metadata *metadata = &page->source->metadata;
    Buffer exif = {0};
    bool done = metadata->exif.length == 0 ||
                (exif_for_output(metadata, page->raster.width, page->raster.height, &exif, error) &&
                 exif_parse(fields, &exif, error));
    buffer_free(&exif);
    if (!plan->source)
        return done && gather_texts(fields, metadata, error);
    for (int i = 0; done && i < plan->source->kept.count; i++)
        done = exif_set(fields, &plan->source->kept.fields[i], error);
    geo_restate(fields, page);
    imagej_restate_extras(fields, plan);
    return done;
}

static bool is_copied(const ExifField *field, const PagePlan *plan)
{
    if (field->directory != EXIF_IMAGE)
        return true;
    if (field->tag == TIFFTAG_IMAGEDESCRIPTION || field->tag == TIFFTAG_GDAL_METADATA ||
        field->tag == TIFFTAG_GDAL_NODATA || field->tag == TIFFTAG_COLORMAP)
        return false; /* these are written anew */
    const TagRole role = role_of(field);
    return role == ROLE_MEANING ? plan->source != NULL : role != ROLE_NONE && !plan->writer->options.strips;
}

static void write_fields(DirectoryWriter *writer, const Exif *fields, ExifDirectory kind,
                         const PagePlan *plan)
{
    for (int i = 0; i < fields->count; i++) {
        const ExifField *field = &fields->fields[i];
        if (field->directory == kind && is_copied(field, plan))
            directory_add(writer, field->tag, field->type, field->count, field->values);
    }
}

/* The description, or else GDAL's items. `old` may be NULL. */
static void write_restated(DirectoryWriter *writer, int tag, const char *old, const PagePlan *plan)
{
    Buffer text = {0};
    Rewrite rewrite = {old ? old : "", &text, writer->error, writer->failed};
    if (tag == TIFFTAG_IMAGEDESCRIPTION)
        description_restate(&rewrite, plan);
    else
        gdal_restate(&rewrite, &plan->page->raster, plan->writer->options.strips);
    writer->failed = *rewrite.uncopied || text.length > 0 ? !rewrite_finish(&rewrite) : rewrite.failed;
    if (!writer->failed && text.length > 0)
        directory_add(writer, tag, TIFF_ASCII, text.length + 1, text.data);
    buffer_free(&text);
}

static void write_blocks(DirectoryWriter *writer, const OutputPage *page)
{
    const Metadata *metadata = &page->source->metadata;
    Buffer xmp = {0};
    writer->failed = writer->failed ||
                     !xmp_for_output(metadata, page->raster.width, page->raster.height, &xmp, writer->error);
    directory_add(writer, TIFFTAG_XMLPACKET, TIFF_BYTE, xmp.length, xmp.data);
    directory_add(writer, TIFFTAG_ICCPROFILE, TIFF_UNDEFINED, metadata->icc_profile.length,
                  metadata->icc_profile.data);
    directory_add(writer, TIFFTAG_RICHTIFFIPTC, TIFF_UNDEFINED, metadata->iptc.length, metadata->iptc.data);
    buffer_free(&xmp);
}

static void write_numbers(DirectoryWriter *writer, const Metadata *metadata)
{
    static const int units[] = {[RESOLUTION_ASPECT] = RESUNIT_NONE,
                                [RESOLUTION_PER_INCH] = RESUNIT_INCH,
                                [RESOLUTION_PER_CM] = RESUNIT_CENTIMETER};
    if (metadata->orientation > 0)
        directory_add_number(writer, TIFFTAG_ORIENTATION, TIFF_SHORT, metadata->orientation);
    if (metadata->resolution_unit != RESOLUTION_NONE) {
        directory_add_fractions(writer, TIFFTAG_XRESOLUTION, 1, &metadata->resolution[AXIS_X]);
        directory_add_fractions(writer, TIFFTAG_YRESOLUTION, 1, &metadata->resolution[AXIS_Y]);
        directory_add_number(writer, TIFFTAG_RESOLUTIONUNIT, TIFF_SHORT, units[metadata->resolution_unit]);
    }
    if (metadata->has_chromaticities) {
        directory_add_fractions(writer, TIFFTAG_WHITEPOINT, 2, metadata->chromaticities);
        directory_add_fractions(writer, TIFFTAG_PRIMARYCHROMATICITIES, 6, metadata->chromaticities + 2);
    }
}

void tags_write(DirectoryWriter *writer, const PagePlan *plan)
{
    static const int links[] = {[EXIF_PHOTO] = TIFFTAG_EXIFIFD, [EXIF_GPS] = TIFFTAG_GPSIFD};
    Exif fields = {0};
    writer->failed = writer->failed || !gather_fields(&fields, plan, writer->error);
    int64_t offsets[COUNT_OF(links)] = {0};
    for (ExifDirectory kind = EXIF_PHOTO; kind <= EXIF_GPS; kind++) {
        write_fields(writer, &fields, kind, plan);
        offsets[kind] = writer->entries.length > 0 ? directory_end(writer) : 0;
    }
    for (ExifDirectory kind = EXIF_PHOTO; kind <= EXIF_GPS; kind++)
        if (offsets[kind] > 0)
            directory_add_number(writer, links[kind], writer->is_big ? TIFF_IFD8 : TIFF_LONG, offsets[kind]);
    write_fields(writer, &fields, EXIF_IMAGE, plan);
    write_restated(writer, TIFFTAG_IMAGEDESCRIPTION, field_text(&fields, TIFFTAG_IMAGEDESCRIPTION), plan);
    write_restated(writer, TIFFTAG_GDAL_METADATA,
                   plan->source ? field_text(&fields, TIFFTAG_GDAL_METADATA) : NULL, plan);
    write_blocks(writer, plan->page);
    write_numbers(writer, &plan->page->source->metadata);
    exif_free(&fields);
}
