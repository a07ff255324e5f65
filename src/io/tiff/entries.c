#include "io/tiff/entries.h"

#include "base/sample.h"
#include "base/size.h"

#include <math.h>
#include <string.h>

#define MOST_VALUE_BYTES (4 * MIB) /* in one directory */
enum { MOST_ENTRIES = 1024, TAG_AND_TYPE_BYTES = 4, EVERY_TAG = -1 };

static const struct {
    ExifDirectory directory;
    uint32_t tag;
} links[] = {{EXIF_PHOTO, TIFFTAG_EXIFIFD}, {EXIF_GPS, TIFFTAG_GPSIFD}};

/* A directory is a tally, the entries and a link. An entry is a tag, a type, a count and the values or, if
 * they need more than a word, their offset. */
typedef struct {
    int tally, word, entry; /* in bytes */
} Widths;

static Widths widths_of(TIFF *tiff)
{
    return TIFFIsBigTIFF(tiff) ? (Widths){8, 8, 20} : (Widths){2, 4, 12};
}

/* Numbers of 2, 4 or 8 bytes, in this machine's order. */
typedef union {
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} Number;

static int64_t number_at(const void *place, int bytes)
{
    Number number;
    memcpy(&number, place, (size_t)bytes);
    return bytes == 2 ? number.u16 : bytes == 4 ? number.u32 : (int64_t)(number.u64 & INT64_MAX / 4);
}

/* 0 if it cannot be read. */
static int64_t read_number(const TiffHandle *handle, int64_t offset, int bytes)
{
    Number number = {.u64 = 0};
    Error ignored;
    if (!infile_read_at(handle->infile, offset, &number, bytes, &ignored))
        return 0;
    if (TIFFIsByteSwapped(handle->tiff))
        samples_swap_bytes(&number, &number, 1, bytes);
    return number_at(&number, bytes);
}

static bool read_entry(const TiffHandle *handle, int64_t entry, ExifDirectory directory, int64_t *bytes_left,
                       Exif *exif, Error *error)
{
    const int word = widths_of(handle->tiff).word;
    ExifField field = {directory, (int)read_number(handle, entry, 2), (int)read_number(handle, entry + 2, 2),
                       read_number(handle, entry + TAG_AND_TYPE_BYTES, word), NULL};
    const int64_t bytes = size_product(field.count, exif_type_bytes(field.type));
    const int64_t slot = entry + TAG_AND_TYPE_BYTES + word;
    if (bytes == 0 || bytes > *bytes_left)
        return true;
    *bytes_left -= bytes;
    field.values = allocate(bytes, 1, error);
    if (!field.values)
        return false;
    Error ignored;
    const bool found = infile_read_at(handle->infile, bytes <= word ? slot : read_number(handle, slot, word),
                                      field.values, bytes, &ignored);
    const int swapped_bytes =
        field.type == TIFF_RATIONAL || field.type == TIFF_SRATIONAL ? 4 : exif_type_bytes(field.type);
    if (TIFFIsByteSwapped(handle->tiff))
        samples_swap_bytes(field.values, field.values, bytes / swapped_bytes, swapped_bytes);
    const bool done = !found || exif_set(exif, &field, error);
    free(field.values);
    return done;
}

static bool read_directory(const TiffHandle *handle, uint64_t offset, ExifDirectory directory, int tag,
                           Exif *exif, Error *error)
{
    if (offset == 0 || offset >= (uint64_t)infile_size(handle->infile))
        return true;
    const Widths widths = widths_of(handle->tiff);
    const int64_t entries = min64(read_number(handle, (int64_t)offset, widths.tally), MOST_ENTRIES);
    int64_t bytes_left = min64(MOST_VALUE_BYTES, infile_size(handle->infile));
    for (int64_t i = 0; i < entries; i++) {
        const int64_t entry = (int64_t)offset + widths.tally + i * widths.entry;
        if ((tag == EVERY_TAG || read_number(handle, entry, 2) == tag) &&
            !read_entry(handle, entry, directory, &bytes_left, exif, error))
            return false;
    }
    return true;
}

bool entries_read_exif(const TiffHandle *handle, Exif *exif, Error *error)
{
    for (size_t link = 0; link < COUNT_OF(links); link++) {
        uint64_t offset = 0;
        TIFFGetField(handle->tiff, links[link].tag, &offset);
        if (!read_directory(handle, offset, links[link].directory, EVERY_TAG, exif, error))
            return false;
    }
    return true;
}

bool entries_read_tag(const TiffHandle *handle, int tag, Exif *fields, Error *error)
{
    return read_directory(handle, TIFFCurrentDirOffset(handle->tiff), EXIF_IMAGE, tag, fields, error);
}

static bool append_number(Buffer *to, int64_t value, int bytes, Error *error)
{
    const Number number = bytes == 2   ? (Number){.u16 = (uint16_t)value}
                          : bytes == 4 ? (Number){.u32 = (uint32_t)value}
                                       : (Number){.u64 = (uint64_t)value};
    return buffer_append(to, &number, bytes, error);
}

static bool align_end(const TiffDraft *draft, int64_t *end, Error *error)
{
    *end = draft_even_end(draft);
    return buffer_append(draft->tail, "", *end - draft->tail_offset - draft->tail->length, error);
}

/* Long values go to the draft at once, so they stand before their directory. */
static bool append_entry(const TiffDraft *draft, int word, const ExifField *field, Buffer *entries,
                         Error *error)
{
    const int64_t bytes = field->count * exif_type_bytes(field->type);
    if (!append_number(entries, field->tag, 2, error) || !append_number(entries, field->type, 2, error) ||
        !append_number(entries, field->count, word, error))
        return false;
    int64_t offset = 0;
    if (bytes > word)
        return align_end(draft, &offset, error) && buffer_append(draft->tail, field->values, bytes, error) &&
               append_number(entries, offset, word, error);
    uint8_t slot[sizeof(Number)] = {0};
    memcpy(slot, field->values, (size_t)bytes);
    return buffer_append(entries, slot, word, error);
}

static bool write_directory(TiffHandle *handle, const Exif *exif, size_t link, Error *error)
{
    const Widths widths = widths_of(handle->tiff);
    const TiffDraft *draft = handle->draft;
    Buffer entries = {0};
    bool done = true;
    for (int i = 0; done && i < exif->count; i++)
        if (exif->fields[i].directory == links[link].directory)
            done = append_entry(draft, widths.word, &exif->fields[i], &entries, error);
    int64_t offset = 0;
    if (done && entries.length > 0)
        done = align_end(draft, &offset, error) &&
               append_number(draft->tail, entries.length / widths.entry, widths.tally, error) &&
               buffer_append(draft->tail, entries.data, entries.length, error) &&
               append_number(draft->tail, 0, widths.word, error) &&
               handle_check(handle, TIFFSetField(handle->tiff, links[link].tag, (uint64_t)offset), error);
    buffer_free(&entries);
    return done;
}

bool entries_write_exif(TiffHandle *handle, const Exif *exif, Error *error)
{
    for (size_t link = 0; link < COUNT_OF(links); link++)
        if (!write_directory(handle, exif, link, error))
            return false;
    return true;
}

/* NULL if the draft's directory at this offset has no such tag. */
static uint8_t *find_drafted_entry(const TiffHandle *handle, int64_t directory, uint16_t tag)
{
    const Widths widths = widths_of(handle->tiff);
    uint8_t *tally = handle->draft->tail->data + (directory - handle->draft->tail_offset);
    for (int64_t i = 0; i < number_at(tally, widths.tally); i++) {
        uint8_t *entry = tally + widths.tally + i * widths.entry;
        if (number_at(entry, sizeof tag) == tag)
            return entry;
    }
    return NULL;
}

void entries_rename_tag(const TiffHandle *handle, int64_t directory, uint16_t from, uint16_t to)
{
    uint8_t *entry = find_drafted_entry(handle, directory, from);
    if (entry)
        memcpy(entry, &to, sizeof to);
}

/* By continued fractions: the simplest that equals the value, or else the closest that fits. */
static bool find_fraction(double value, uint32_t fraction[2])
{
    double last[2] = {1, 0}, before[2] = {0, 1};
    double rest = value;
    while (last[1] == 0 || last[0] / last[1] != value) {
        const double next[2] = {floor(rest) * last[0] + before[0], floor(rest) * last[1] + before[1]};
        if (!(next[0] <= UINT32_MAX && next[1] <= UINT32_MAX))
            break;
        memcpy(before, last, sizeof last);
        memcpy(last, next, sizeof next);
        rest = 1 / (rest - floor(rest));
    }
    fraction[0] = (uint32_t)last[0];
    fraction[1] = (uint32_t)last[1];
    return fraction[1] > 0;
}

void entries_refine_fraction(const TiffHandle *handle, int64_t directory, uint16_t tag, double value)
{
    uint8_t *entry = find_drafted_entry(handle, directory, tag);
    uint32_t fraction[2];
    if (!entry || !find_fraction(value, fraction))
        return;
    const int word = widths_of(handle->tiff).word;
    uint8_t *place = entry + TAG_AND_TYPE_BYTES + word;
    if (word < (int)sizeof fraction)
        place = handle->draft->tail->data + (number_at(place, word) - handle->draft->tail_offset);
    memcpy(place, fraction, sizeof fraction);
}
