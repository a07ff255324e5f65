/* Between a page's Metadata and the marker segments of JPEG. */
#include "io/jpeg/session.h"

#include <math.h>
#include <string.h>

#define CM_PER_INCH 2.54
#define COMMENT_KEY "Comment"

enum { MOST_SEGMENT_BYTES = 65533, MOST_PROFILE_BYTES = 255 * 65519, MARKER_PROFILE = JPEG_APP0 + 2 };
enum { DENSITY_ASPECT, DENSITY_PER_INCH, DENSITY_PER_CM };

/* A segment's data starts with a label that says what it is. */
typedef struct {
    const char *title;
    int marker;
    const char *label;
    unsigned label_bytes;
} SegmentKind;

#define LABEL(text) text, sizeof(text)
static const SegmentKind exif_kind = {"EXIF", JPEG_APP0 + 1, LABEL(EXIF_LABEL)};
static const SegmentKind xmp_kind = {"XMP", JPEG_APP0 + 1, LABEL("http://ns.adobe.com/xap/1.0/")};
static const SegmentKind iptc_kind = {"IPTC", JPEG_APP0 + 13, LABEL("Photoshop 3.0")};
static const SegmentKind index_kind = {"MPF", MARKER_PROFILE, LABEL("MPF")};
static const SegmentKind comment_kind = {"text", JPEG_COM, "", 0};

/* Reading */

void jpeg_request_markers(j_decompress_ptr decoder)
{
    const int markers[] = {exif_kind.marker, MARKER_PROFILE, iptc_kind.marker, comment_kind.marker};
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        jpeg_save_markers(decoder, markers[i], UINT16_MAX);
}

static bool is_kind(jpeg_saved_marker_ptr segment, const SegmentKind *kind)
{
    return segment->marker == kind->marker && segment->data_length > kind->label_bytes &&
           memcmp(segment->data, kind->label, kind->label_bytes) == 0;
}

static bool read_comment(jpeg_saved_marker_ptr segment, Metadata *metadata, Error *error)
{
    char *text = duplicate(segment->data, segment->data_length, error);
    const bool done = text && metadata_add_text(metadata, COMMENT_KEY, text, error);
    free(text);
    return done;
}

/* Photoshop's resources run on from segment to segment. */
static bool read_segment(jpeg_saved_marker_ptr segment, Metadata *metadata, Buffer *resources, Error *error)
{
    const uint8_t *data = segment->data;
    const int64_t length = segment->data_length;
    if (is_kind(segment, &exif_kind))
        return exif_adopt(metadata, data, length, error);
    if (is_kind(segment, &xmp_kind))
        return xmp_adopt(metadata, data + xmp_kind.label_bytes, length - xmp_kind.label_bytes, error);
    if (is_kind(segment, &iptc_kind))
        return buffer_append(resources, data + iptc_kind.label_bytes, length - iptc_kind.label_bytes, error);
    return !is_kind(segment, &comment_kind) || read_comment(segment, metadata, error);
}

static void read_resolution(j_decompress_ptr decoder, Metadata *metadata)
{
    const int unit = decoder->density_unit, x = decoder->X_density, y = decoder->Y_density;
    if (x == 0 || y == 0 || (unit == DENSITY_ASPECT && x == y))
        return;
    metadata->resolution_unit = unit == DENSITY_PER_INCH ? RESOLUTION_PER_INCH
                                : unit == DENSITY_PER_CM ? RESOLUTION_PER_CM
                                                         : RESOLUTION_ASPECT;
    metadata->resolution[AXIS_X] = x;
    metadata->resolution[AXIS_Y] = y;
}

int64_t jpeg_read_markers(j_decompress_ptr decoder, Metadata *metadata)
{
    enum { DEFAULT_DENSITY = 72 };
    JpegSession *session = (JpegSession *)decoder->err;
    const bool is_default =
        decoder->X_density == DEFAULT_DENSITY; /* programs write it unasked, so EXIF's wins */
    if (!is_default)
        read_resolution(decoder, metadata);
    unsigned profile_bytes;
    if (jpeg_read_icc_profile(decoder, &metadata->icc_profile.data, &profile_bytes))
        metadata->icc_profile.length = metadata->icc_profile.capacity = profile_bytes;
    int64_t kept_bytes = 0;
    Buffer resources = {0};
    bool done = true;
    for (jpeg_saved_marker_ptr segment = decoder->marker_list; done && segment; segment = segment->next) {
        done = read_segment(segment, metadata, &resources, session->error);
        kept_bytes += segment->data_length + KIB / 8; /* with its list entry */
    }
    done = done && iptc_adopt(metadata, resources.data, resources.length, session->error);
    buffer_free(&resources);
    jpeg_session_require(session, done);
    if (is_default && metadata->resolution_unit == RESOLUTION_NONE)
        read_resolution(decoder, metadata);
    return kept_bytes;
}

int jpeg_count_attachments(j_decompress_ptr decoder)
{
    /* NumberOfImages in a multi-picture index, which is a TIFF directory, in both byte orders. */
    static const uint8_t fields[][8] = {{1, 0xB0, 4, 0, 1, 0, 0, 0}, {0xB0, 1, 0, 4, 0, 0, 0, 1}};
    static const char container[] = "Container:Directory"; /* Android's list of them, in XMP */
    int count = 0;
    for (jpeg_saved_marker_ptr segment = decoder->marker_list; segment; segment = segment->next) {
        const uint8_t *data = segment->data, *end = data + segment->data_length;
        for (size_t big_endian = 0; big_endian < 2 && is_kind(segment, &index_kind); big_endian++) {
            const uint8_t *field = memmem(data, segment->data_length, fields[big_endian], sizeof *fields);
            if (field && end - field >= 12)
                return big_endian ? (field[10] << 8 | field[11]) - 1 : (field[9] << 8 | field[8]) - 1;
        }
        if (segment->marker == xmp_kind.marker &&
            memmem(data, segment->data_length, container, sizeof container - 1))
            count = INT_MAX;
    }
    return count;
}

/* Writing */

/* JFIF holds whole numbers. A fraction per centimetre, as PNG has, is mostly a whole number per inch. */
void jpeg_set_resolution(j_compress_ptr encoder, const Metadata *metadata)
{
    const double x = metadata->resolution[AXIS_X], y = metadata->resolution[AXIS_Y];
    const ResolutionUnit unit = metadata->resolution_unit;
    const bool stays = (x == rint(x) && y == rint(y)) || unit == RESOLUTION_PER_INCH ||
                       fmax(x, y) * CM_PER_INCH > UINT16_MAX;
    const double scale = stays ? 1 : unit == RESOLUTION_PER_CM ? CM_PER_INCH : 10000 / fmax(x, y);
    if (unit == RESOLUTION_NONE || !(fmin(x, y) * scale >= 1 && fmax(x, y) * scale <= UINT16_MAX))
        return;
    encoder->write_JFIF_header = TRUE; /* CMYK has none by default */
    encoder->density_unit = unit == RESOLUTION_ASPECT                 ? DENSITY_ASPECT
                            : unit == RESOLUTION_PER_CM && scale == 1 ? DENSITY_PER_CM
                                                                      : DENSITY_PER_INCH;
    encoder->X_density = (UINT16)rint(x * scale);
    encoder->Y_density = (UINT16)rint(y * scale);
}

static void warn_too_large(const Writer *writer, const char *title)
{
    warn_about(writer->options.warnings, writer->name,
               "the %s is too large for JPEG and is left out; write PNG or TIFF to keep it", title);
}

/* Writes and empties `block`. `is_ready` is false if filling it failed, which ends the step. */
static void write_segment(j_compress_ptr encoder, const Writer *writer, const SegmentKind *kind,
                          Buffer *block, bool is_ready)
{
    jpeg_session_require((JpegSession *)encoder->err, is_ready);
    if (kind->label_bytes + block->length > MOST_SEGMENT_BYTES) {
        warn_too_large(writer, kind->title);
    } else if (block->length > 0) {
        jpeg_write_m_header(encoder, kind->marker, kind->label_bytes + (unsigned)block->length);
        for (unsigned i = 0; i < kind->label_bytes; i++)
            jpeg_write_m_byte(encoder, kind->label[i]);
        for (int64_t i = 0; i < block->length; i++)
            jpeg_write_m_byte(encoder, block->data[i]);
    }
    buffer_free(block);
}

/* JPEG has comments but no keys. */
static bool phrase_comment(const TextEntry *entry, Buffer *comment, Error *error)
{
    return (strcasecmp(entry->key, COMMENT_KEY) == 0 || buffer_print(comment, error, "%s: ", entry->key)) &&
           buffer_print(comment, error, "%s", entry->value);
}

void jpeg_write_markers(j_compress_ptr encoder, const Writer *writer, Buffer *scratch)
{
    Error *error = ((JpegSession *)encoder->err)->error;
    const Metadata *metadata = &writer->pages[0].source->metadata;
    const int64_t width = encoder->image_width, height = encoder->image_height;
    write_segment(encoder, writer, &exif_kind, scratch,
                  exif_for_output(metadata, width, height, scratch, error));
    write_segment(encoder, writer, &xmp_kind, scratch,
                  xmp_for_output(metadata, width, height, scratch, error));
    const Buffer *profile = &metadata->icc_profile;
    if (profile->length > MOST_PROFILE_BYTES)
        warn_too_large(writer, "ICC profile");
    else if (profile->length > 0)
        jpeg_write_icc_profile(encoder, profile->data, (unsigned)profile->length);
    write_segment(encoder, writer, &iptc_kind, scratch, iptc_as_resource(metadata, scratch, error));
    for (int i = 0; i < metadata->text_count; i++)
        write_segment(encoder, writer, &comment_kind, scratch,
                      phrase_comment(&metadata->texts[i], scratch, error));
}
