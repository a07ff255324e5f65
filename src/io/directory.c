#include "io/directory.h"

#include "io/raw.h"

#include <math.h>
#include <string.h>
#include <tiffio.h>

/* A directory is a count, the entries and a link to the next. An entry is a tag, a type, a count and the
 * values or, if they need more than a word, their offset. */
enum { TAG_AND_TYPE_BYTES = 4, LARGEST_ENTRY_BYTES = 20, SHORT_READ_BYTES = 512, LONG_READ_BYTES = 8192 };

typedef struct {
    int count, word, entry; /* in bytes */
} Widths;

static Widths widths_of(bool is_big)
{
    return is_big ? (Widths){8, 8, LARGEST_ENTRY_BYTES} : (Widths){2, 4, 12};
}

ALWAYS_INLINE int64_t get_word(const uint8_t *place, int bytes, bool swapped)
{
    uint64_t word = 0;
    for (int i = 0; i < bytes; i++)
        word = word << 8 | place[swapped == HOST_IS_BIG_ENDIAN ? bytes - 1 - i : i];
    return word > INT64_MAX / 4 ? INT64_MAX / 4 : (int64_t)word;
}

static void put_word(uint8_t *place, int bytes, int64_t word)
{
    for (int i = 0; i < bytes; i++)
        place[HOST_IS_BIG_ENDIAN ? bytes - 1 - i : i] = (uint8_t)(word >> 8 * i);
}

static int64_t value_bytes(const ExifField *field)
{
    return size_product(field->count, TIFFDataWidth((TIFFDataType)field->type));
}

const char *field_text(const Exif *fields, int tag)
{
    const ExifField *field = exif_find(fields, EXIF_IMAGE, tag);
    return field && exif_type_bytes(field->type) == 1 ? field->values : NULL;
}

/* Reading */

static int64_t total_bytes(const Directory *directory)
{
    return directory->infile ? infile_size(directory->infile) : directory->window.length;
}

static bool read_at(const Directory *directory, int64_t offset, void *bytes, int64_t length, Error *error)
{
    const int64_t start = offset - directory->window_offset;
    if (start >= 0 && start + length <= directory->window.length)
        return memcpy(bytes, directory->window.data + start, (size_t)length);
    return directory->infile ? infile_read_at(directory->infile, offset, bytes, length, error)
                             : fail_truncated(error);
}

bool directory_read_header(Directory *directory, int64_t offset, Error *error)
{
    uint8_t header[TIFF_HEADER_BYTES] = {0};
    if (!read_at(directory, offset, header, sizeof header, error))
        return false;
    directory->swapped = (header[0] == 'M') != HOST_IS_BIG_ENDIAN;
    const int64_t version = get_word(header + 2, 2, directory->swapped);
    directory->is_big = version == TIFF_VERSION_BIG;
    const int word = widths_of(directory->is_big).word;
    directory->next = get_word(header + word, word, directory->swapped);
    return directory->is_big || version == TIFF_VERSION_CLASSIC ||
           FAIL(error, "corrupt TIFF: it has no header");
}

static const uint8_t *entry_at(const Directory *directory, int64_t index)
{
    const Widths widths = widths_of(directory->is_big);
    return directory->entries.data + widths.count + index * widths.entry;
}

ExifField directory_entry(const Directory *directory, int index)
{
    const uint8_t *entry = entry_at(directory, index);
    const bool swapped = directory->swapped;
    return (ExifField){EXIF_IMAGE, (int)get_word(entry, 2, swapped), (int)get_word(entry + 2, 2, swapped),
                       get_word(entry + TAG_AND_TYPE_BYTES, widths_of(directory->is_big).word, swapped),
                       NULL};
}

static bool read_entries(Directory *directory, int64_t length, Error *error)
{
    Buffer *window = &directory->window;
    const int64_t start = directory->offset - directory->window_offset;
    if (start < 0 || start + length > window->length) {
        if (!directory->infile)
            return fail_truncated(error);
        const bool follows_closely = start > 0 && start <= window->length;
        const int64_t left = infile_size(directory->infile) - directory->offset;
        length = max64(length, min64(follows_closely ? LONG_READ_BYTES : SHORT_READ_BYTES, left));
        window->length = 0;
        if (!buffer_reserve(window, length, error) ||
            !infile_read_at(directory->infile, directory->offset, window->data, length, error))
            return false;
        window->length = length;
        directory->window_offset = directory->offset;
    }
    directory->entries.data = window->data + (directory->offset - directory->window_offset);
    return true;
}

int64_t directory_value_offset(const Directory *directory, int index)
{
    const int word = widths_of(directory->is_big).word;
    return get_word(entry_at(directory, index) + TAG_AND_TYPE_BYTES + word, word, directory->swapped);
}

static void measure(Directory *directory)
{
    const int word = widths_of(directory->is_big).word;
    const int64_t size = total_bytes(directory);
    directory->value_bytes = directory->chunk_count = 0;
    directory->end = directory->offset + directory->entries.length + word;
    for (int i = 0; i < directory->count; i++) {
        const ExifField field = directory_entry(directory, i);
        const int64_t bytes = min64(value_bytes(&field), size);
        if (field.tag == TIFFTAG_STRIPOFFSETS || field.tag == TIFFTAG_TILEOFFSETS)
            directory->chunk_count = min64(field.count, size);
        if (bytes > word) {
            directory->value_bytes += bytes;
            directory->end = max64(directory->end, directory_value_offset(directory, i) + bytes);
        }
    }
}

bool directory_read(Directory *directory, int64_t offset, Error *error)
{
    const Widths widths = widths_of(directory->is_big);
    directory->offset = offset;
    directory->count = 0;
    if (!read_entries(directory, widths.count, error))
        return false;
    int64_t count = get_word(directory->entries.data, widths.count, directory->swapped);
    const int link_bytes = directory->infile ? widths.word : 0;
    if (!directory->infile) /* what there is of EXIF that was cut short still counts */
        count = min64(count, (total_bytes(directory) - offset - widths.count) / widths.entry);
    if (count > UINT16_MAX)
        return FAIL(error, "corrupt TIFF: a directory has too many entries");
    directory->entries.length = widths.count + count * widths.entry;
    if (!read_entries(directory, directory->entries.length + link_bytes, error))
        return false;
    directory->count = (int)count;
    directory->next = get_word(entry_at(directory, count), link_bytes, directory->swapped);
    measure(directory);
    return true;
}

/* -1 if there is none. */
static int find_entry(const Directory *directory, int tag)
{
    const uint16_t stored = directory->swapped ? (uint16_t)(tag << 8 | tag >> 8) : (uint16_t)tag;
    for (int i = 0; i < directory->count; i++)
        if (memcmp(entry_at(directory, i), &stored, sizeof stored) == 0)
            return i;
    return -1;
}

bool directory_repeats(const Directory *directory, const Buffer *entries)
{
    const int strip = find_entry(directory, TIFFTAG_STRIPOFFSETS);
    if (strip < 0 || directory->chunk_count != 1 || entries->length != directory->entries.length)
        return false;
    const uint8_t *own = directory->entries.data;
    const int64_t after = entry_at(directory, strip + 1) - own,
                  slot = after - widths_of(directory->is_big).word;
    return memcmp(own, entries->data, (size_t)slot) == 0 &&
           memcmp(own + after, entries->data + after, (size_t)(entries->length - after)) == 0;
}

/* Some of the bytes of an entry's values. */
static bool read_values(const Directory *directory, int index, int64_t start, void *bytes, int64_t length)
{
    const ExifField field = directory_entry(directory, index);
    const int word = widths_of(directory->is_big).word;
    const uint8_t *slot = entry_at(directory, index) + TAG_AND_TYPE_BYTES + word;
    Error ignored;
    if (length == 0 || start + length > value_bytes(&field))
        return false;
    if (value_bytes(&field) > word)
        return read_at(directory, directory_value_offset(directory, index) + start, bytes, length, &ignored);
    memcpy(bytes, slot + start, (size_t)length);
    return true;
}

double directory_number(const Directory *directory, int tag, int64_t index)
{
    const int entry = find_entry(directory, tag);
    const int type = entry < 0 ? TIFF_NOTYPE : directory_entry(directory, entry).type;
    const int bytes = TIFFDataWidth((TIFFDataType)type);
    _Alignas(double) uint8_t value[8] = {0};
    if (entry < 0 || !read_values(directory, entry, index * bytes, value, bytes))
        return 0;
    if (type == TIFF_RATIONAL || type == TIFF_SRATIONAL) {
        const int64_t denominator = get_word(value + 4, 4, directory->swapped);
        return denominator ? (double)get_word(value, 4, directory->swapped) / (double)denominator : 0;
    }
    if (type != TIFF_FLOAT && type != TIFF_DOUBLE)
        return (double)get_word(value, bytes, directory->swapped);
    if (directory->swapped)
        samples_swap_bytes(value, value, 1, bytes);
    const double number = sample_get(value, type == TIFF_FLOAT ? SAMPLE_F32 : SAMPLE_F64, 0);
    return number > 0 && number <= UINT32_MAX ? number : 0;
}

static bool copy_entry(const Directory *directory, int index, Buffer *bytes, Error *error)
{
    const ExifField field = directory_entry(directory, index);
    const int64_t length = value_bytes(&field);
    if (length > total_bytes(directory))
        return true;
    if (!buffer_reserve(bytes, length + 1, error))
        return false;
    bytes->data[length] = '\0';
    bytes->length = read_values(directory, index, 0, bytes->data, length) ? length : 0;
    return true;
}

bool directory_copy(const Directory *directory, int tag, Buffer *bytes, Error *error)
{
    const int index = find_entry(directory, tag);
    return index < 0 || copy_entry(directory, index, bytes, error);
}

bool directory_keep(const Directory *directory, int index, ExifDirectory kind, Exif *fields, Error *error)
{
    ExifField field = directory_entry(directory, index);
    Buffer bytes = {0};
    bool done = exif_find(fields, kind, field.tag) || copy_entry(directory, index, &bytes, error);
    if (bytes.length > 0) {
        const bool is_fraction = field.type == TIFF_RATIONAL || field.type == TIFF_SRATIONAL;
        const int word = is_fraction ? 4 : TIFFDataWidth((TIFFDataType)field.type);
        if (directory->swapped)
            samples_swap_bytes(bytes.data, bytes.data, bytes.length / word, word);
        field.directory = kind;
        field.values = bytes.data;
        field.count += field.type == TIFF_ASCII && bytes.data[bytes.length - 1] != '\0';
        done = exif_set(fields, &field, error);
    }
    buffer_free(&bytes);
    return done;
}

/* Writing */

static bool append(DirectoryWriter *writer, Buffer *to, const void *bytes, int64_t length)
{
    writer->failed = writer->failed || !buffer_append(to, bytes, length, writer->error);
    return !writer->failed;
}

/* Returns the offset, which is even. */
static int64_t append_aligned(DirectoryWriter *writer, const void *bytes, int64_t length)
{
    append(writer, &writer->bytes, "", (writer->offset + writer->bytes.length) % 2);
    const int64_t offset = writer->offset + writer->bytes.length;
    append(writer, &writer->bytes, bytes, length);
    return offset;
}

void directory_add(DirectoryWriter *writer, int tag, int type, int64_t count, const void *values)
{
    const Widths widths = widths_of(writer->is_big);
    const int64_t bytes = value_bytes(&(ExifField){.type = type, .count = count});
    uint8_t entry[LARGEST_ENTRY_BYTES] = {0}, *slot = entry + TAG_AND_TYPE_BYTES + widths.word;
    put_word(entry, 2, tag);
    put_word(entry + 2, 2, type);
    put_word(entry + TAG_AND_TYPE_BYTES, widths.word, count);
    if (bytes > widths.word)
        put_word(slot, widths.word, append_aligned(writer, values, bytes));
    else if (bytes > 0)
        memcpy(slot, values, (size_t)bytes);
    if (bytes == 0 || !append(writer, &writer->entries, entry, widths.entry))
        return;
    /* Entries are sorted by tag. */
    uint8_t *place = writer->entries.data + writer->entries.length - widths.entry;
    for (; place > writer->entries.data && get_word(place - widths.entry, 2, false) > tag;
         place -= widths.entry) {
        memcpy(place, place - widths.entry, (size_t)widths.entry);
        memcpy(place - widths.entry, entry, (size_t)widths.entry);
    }
}

void directory_add_number(DirectoryWriter *writer, int tag, int type, int64_t value)
{
    uint8_t word[8];
    put_word(word, TIFFDataWidth((TIFFDataType)type), value);
    directory_add(writer, tag, type, 1, word);
}

/* By continued fractions: the simplest that equals the value, or else the closest that fits. */
static void find_fraction(double value, uint32_t fraction[2])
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
}

void directory_add_fractions(DirectoryWriter *writer, int tag, int count, const double *values)
{
    enum { MOST_FRACTIONS = 6 };
    uint32_t fractions[MOST_FRACTIONS][2];
    for (int i = 0; i < count; i++)
        find_fraction(fmin(fmax(values[i], 0), UINT32_MAX), fractions[i]);
    directory_add(writer, tag, TIFF_RATIONAL, count, fractions);
}

int64_t directory_end(DirectoryWriter *writer)
{
    const Widths widths = widths_of(writer->is_big);
    uint8_t count[8], link[8] = {0};
    put_word(count, widths.count, writer->entries.length / widths.entry);
    const int64_t offset = append_aligned(writer, count, widths.count);
    append(writer, &writer->bytes, writer->entries.data, writer->entries.length);
    append(writer, &writer->bytes, link, widths.word);
    writer->entries.length = 0;
    return offset;
}

void directory_end_page(DirectoryWriter *writer)
{
    const int word = widths_of(writer->is_big).word;
    const int64_t offset = directory_end(writer);
    if (writer->last_link == 0) {
        put_word(writer->header, 2, HOST_IS_BIG_ENDIAN ? TIFF_BIGENDIAN : TIFF_LITTLEENDIAN);
        put_word(writer->header + 2, 2, writer->is_big ? TIFF_VERSION_BIG : TIFF_VERSION_CLASSIC);
        put_word(writer->header + 4, 2, word);
        put_word(writer->header + 6, 2, 0);
        put_word(writer->header + word, word, offset);
    } else if (!writer->failed) {
        put_word(writer->bytes.data + writer->last_link, word, offset);
    }
    writer->last_link = writer->bytes.length - word;
}
