#include "io/metadata.h"

#include "base/settings.h"
#include "base/size.h"
#include "io/directory.h"
#include "io/xml.h"

#include <endian.h>
#include <string.h>

/* Leaves `copy` alone if there is no text. */
static bool copy_text(char **copy, const char *text, Error *error)
{
    return !text || (*copy = duplicate(text, (int64_t)strlen(text), error));
}

static void free_entry(TextEntry *entry)
{
    free(entry->key);
    free(entry->value);
    free(entry->language);
    free(entry->translated_key);
}

bool metadata_add_entry(Metadata *metadata, const TextEntry *entry, Error *error)
{
    TextEntry *texts = reallocate(metadata->texts, metadata->text_count + 1, sizeof *texts, error);
    if (!texts)
        return false;
    metadata->texts = texts;
    TextEntry copy = {0};
    if (!copy_text(&copy.key, entry->key, error) || !copy_text(&copy.value, entry->value, error) ||
        !copy_text(&copy.language, entry->language, error) ||
        !copy_text(&copy.translated_key, entry->translated_key, error)) {
        free_entry(&copy);
        return false;
    }
    texts[metadata->text_count++] = copy;
    return true;
}

bool metadata_add_text(Metadata *metadata, const char *key, const char *value, Error *error)
{
    return metadata_add_entry(metadata, &(TextEntry){.key = (char *)key, .value = (char *)value}, error);
}

void metadata_strip(Metadata *metadata)
{
    buffer_free(&metadata->xmp);
    buffer_free(&metadata->exif);
    buffer_free(&metadata->iptc);
    for (int i = 0; i < metadata->text_count; i++)
        free_entry(&metadata->texts[i]);
    free(metadata->texts);
    metadata->texts = NULL;
    metadata->text_count = 0;
}

void metadata_free(Metadata *metadata)
{
    metadata_strip(metadata);
    buffer_free(&metadata->icc_profile);
    *metadata = (Metadata){0};
}

/* EXIF */

static void adopt_resolution(Metadata *metadata, const Directory *image)
{
    const double x = directory_number(image, TIFFTAG_XRESOLUTION, 0),
                 y = directory_number(image, TIFFTAG_YRESOLUTION, 0);
    const double unit = directory_number(image, TIFFTAG_RESOLUTIONUNIT, 0);
    if (metadata->resolution_unit >= RESOLUTION_PER_INCH || x == 0 || y == 0 || unit == RESUNIT_NONE)
        return;
    metadata->resolution_unit = unit == RESUNIT_CENTIMETER ? RESOLUTION_PER_CM : RESOLUTION_PER_INCH;
    metadata->resolution[AXIS_X] = x;
    metadata->resolution[AXIS_Y] = y;
}

bool exif_adopt(Metadata *metadata, const void *structure, int64_t length, Error *error)
{
    if (metadata->exif.length > 0)
        return true;
    if (length >= (int64_t)sizeof EXIF_LABEL && memcmp(structure, EXIF_LABEL, sizeof EXIF_LABEL) == 0) {
        structure = (const uint8_t *)structure + sizeof EXIF_LABEL;
        length -= sizeof EXIF_LABEL;
    }
    if (!buffer_append(&metadata->exif, structure, length, error))
        return false;
    const Directory image = exif_image_directory(&metadata->exif);
    const double orientation = directory_number(&image, TIFFTAG_ORIENTATION, 0);
    if (orientation >= 1 && orientation <= 8)
        metadata->orientation = (int)orientation;
    adopt_resolution(metadata, &image);
    return true;
}

/* The tag for the height follows that for the width. */
static bool correct_size(Exif *exif, ExifDirectory directory, int width_tag, int64_t width, int64_t height,
                         Error *error)
{
    uint32_t sides[2] = {(uint32_t)width, (uint32_t)height};
    for (int axis = AXIS_X; axis <= AXIS_Y; axis++)
        if (exif_find(exif, directory, width_tag + axis) &&
            !exif_set(exif, &(ExifField){directory, width_tag + axis, EXIF_LONG, 1, &sides[axis]}, error))
            return false;
    return true;
}

/* Several makers put a JPEG preview into their note, whose layout is their secret. */
static void wipe_preview(const ExifField *note)
{
    uint8_t *bytes = note->values, *end = bytes + note->count * exif_type_bytes(note->type);
    uint8_t *start = memmem(bytes, (size_t)(end - bytes), "\xFF\xD8\xFF", 3);
    if (!start || !memmem(start, (size_t)(end - start), "\xFF\xDB\x00", 3)) /* its quantisation tables */
        return;
    while (end - start >= 2 && memcmp(end - 2, "\xFF\xD9", 2) != 0)
        end--;
    memset(start, 0, (size_t)(end - start));
}

bool exif_for_output(const Metadata *metadata, int64_t width, int64_t height, Buffer *structure, Error *error)
{
    Exif exif = {0};
    bool done = exif_parse(&exif, &metadata->exif, error) &&
                correct_size(&exif, EXIF_IMAGE, TIFFTAG_IMAGEWIDTH, width, height, error) &&
                correct_size(&exif, EXIF_PHOTO, EXIFTAG_PIXELXDIMENSION, width, height, error);
    uint16_t orientation = (uint16_t)metadata->orientation;
    if (done && orientation > 1)
        done = exif_set(&exif, &(ExifField){EXIF_IMAGE, TIFFTAG_ORIENTATION, EXIF_SHORT, 1, &orientation},
                        error);
    const ExifField *note = exif_find(&exif, EXIF_PHOTO, EXIF_MAKER_NOTE);
    if (note)
        wipe_preview(note);
    done = done && exif_build(&exif, structure, error);
    exif_free(&exif);
    return done;
}

/* XMP */

bool xmp_adopt(Metadata *metadata, const void *packet, int64_t length, Error *error)
{
    return metadata->xmp.length > 0 || buffer_append(&metadata->xmp, packet, length, error);
}

/* Previews, checksums, and notes of the further pictures and films that phones append to a file. */
static const char stale_properties[] =
    "xmp:Thumbnails xap:Thumbnails GImage:Data tiff:NativeDigest exif:NativeDigest Container:Directory "
    "GCamera:MotionPhoto GCamera:MicroVideo hdrgm:Version xmpNote:HasExtendedXMP";

/* A property is an attribute, or else the element that `tag` starts. */
static void restate_property(Rewrite *rewrite, Span tag, Span name, Span value, const int64_t sides[2])
{
    const bool is_width = span_is_among(name, "tiff:ImageWidth exif:PixelXDimension");
    const bool is_height = span_is_among(name, "tiff:ImageLength exif:PixelYDimension");
    if (span_is_among(name, stale_properties))
        rewrite_span(rewrite, tag.start ? xml_element(tag) : (Span){name.start, value.end + 1}, "");
    else if ((is_width || is_height) && !span_is_empty(span_trim(value)))
        rewrite_number(rewrite, value, (double)sides[is_height]);
}

bool xmp_for_output(const Metadata *metadata, int64_t width, int64_t height, Buffer *packet, Error *error)
{
    if (metadata->xmp.length == 0)
        return true;
    char *text = duplicate(metadata->xmp.data, metadata->xmp.length, error);
    if (!text)
        return false;
    Rewrite rewrite = {text, packet, .error = error};
    const int64_t sides[] = {width, height};
    for (Span tag = xml_next_tag(text, NULL); tag.start; tag = rewrite_next_tag(&rewrite, tag, NULL)) {
        restate_property(&rewrite, tag, (Span){tag.start + 1, xml_name(tag).end}, xml_content(tag), sides);
        for (Span name, value = {0}; rewrite.uncopied < tag.end && xml_next_attribute(tag, &name, &value);)
            restate_property(&rewrite, (Span){0}, name, value, sides);
    }
    const bool done = !rewrite.failed && buffer_append(packet, rewrite.uncopied,
                                                       text + metadata->xmp.length - rewrite.uncopied, error);
    free(text);
    return done;
}

/* IPTC. A resource is "8BIM", its kind, a name with its length before it, a 32-bit length and the data. Name
 * and data are padded to even lengths. */

static const uint8_t iptc_resource[] = {'8', 'B', 'I', 'M', 4, 4, 0, 0};
enum { SIGNATURE_BYTES = 4, NAME_OFFSET = 6, RECORD_MARK = 0x1C };

bool iptc_adopt(Metadata *metadata, const uint8_t *resources, int64_t length, Error *error)
{
    if (metadata->iptc.length > 0)
        return true;
    if (length > 0 && resources[0] == RECORD_MARK)
        return buffer_append(&metadata->iptc, resources, length, error);
    int64_t at = 0;
    while (at + NAME_OFFSET < length && memcmp(resources + at, iptc_resource, SIGNATURE_BYTES) == 0) {
        const int64_t data = at + NAME_OFFSET + round_up(resources[at + NAME_OFFSET] + 1, 2) + 4;
        if (data > length)
            break;
        uint32_t stored;
        memcpy(&stored, resources + data - 4, sizeof stored);
        const int64_t bytes = be32toh(stored);
        if (data + bytes <= length && memcmp(resources + at, iptc_resource, NAME_OFFSET) == 0)
            return buffer_append(&metadata->iptc, resources + data, bytes, error);
        at = data + round_up(bytes, 2);
    }
    return true;
}

bool iptc_as_resource(const Metadata *metadata, Buffer *resources, Error *error)
{
    const Buffer *records = &metadata->iptc;
    const uint32_t length = htobe32((uint32_t)records->length);
    return records->length == 0 || (buffer_append(resources, iptc_resource, sizeof iptc_resource, error) &&
                                    buffer_append(resources, &length, sizeof length, error) &&
                                    buffer_append(resources, records->data, records->length, error) &&
                                    buffer_append(resources, "", records->length % 2, error));
}
