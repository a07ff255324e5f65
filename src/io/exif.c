#include "io/exif.h"

#include "io/directory.h"
#include "io/raw.h"

#include <string.h>

enum { HEADER_BYTES = 8, TABLE_BYTES = 6, ENTRY_BYTES = 12, INLINE_BYTES = 4 };
enum { MOST_FIELDS = 4096, MOST_NOTE_OFFSET = 1 << 16 };

/* The field that leads to each directory. Parents come before their children. */
static const struct {
    ExifDirectory parent;
    int tag;
} links[EXIF_DIRECTORIES] = {
    [EXIF_PHOTO] = {EXIF_IMAGE, 34665},
    [EXIF_GPS] = {EXIF_IMAGE, 34853},
    [EXIF_INTEROPERABILITY] = {EXIF_PHOTO, 40965},
};

/* The directory that a field leads to, or EXIF_IMAGE if it is no link. */
static ExifDirectory linked_directory(const ExifField *field)
{
    for (ExifDirectory child = EXIF_PHOTO; child < EXIF_DIRECTORIES; child++)
        if (links[child].parent == field->directory && links[child].tag == field->tag)
            return child;
    return EXIF_IMAGE;
}

static bool locates_pixels(const ExifField *field)
{
    /* Strips, tiles, SubIFDs, an embedded JPEG, and Photoshop's resources, which hold a thumbnail. */
    static const int tags[] = {273, 279, 324, 325, 330, 513, 514, 34377};
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (field->directory == EXIF_IMAGE && field->tag == tags[i])
            return true;
    return false;
}

static bool is_maker_note(const ExifField *field)
{
    return field->directory == EXIF_PHOTO && field->tag == EXIF_MAKER_NOTE;
}

int exif_type_bytes(int type)
{
    static const int bytes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8};
    return type >= 0 && type < (int)COUNT_OF(bytes) ? bytes[type] : 0;
}

static int64_t field_bytes(const ExifField *field)
{
    return size_product(field->count, exif_type_bytes(field->type));
}

/* Between this machine's byte order and the structure's, either way. `to` may be `from`. */
static void copy_words(const Exif *exif, void *to, const void *from, int64_t bytes, int type)
{
    const bool swapped = exif->big_endian != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    const int word_bytes = type == EXIF_RATIONAL || type == EXIF_SIGNED_RATIONAL ? 4 : exif_type_bytes(type);
    const int step = swapped && word_bytes > 1 ? word_bytes : 1;
    samples_swap_bytes(to, from, bytes / step, step);
}

/* Where such a field stands, or would. */
static int place_of(const Exif *exif, ExifDirectory directory, int tag)
{
    int place = exif->count;
    while (place > 0 &&
           (exif->fields[place - 1].directory > directory ||
            (exif->fields[place - 1].directory == directory && exif->fields[place - 1].tag >= tag)))
        place--;
    return place;
}

const ExifField *exif_find(const Exif *exif, ExifDirectory directory, int tag)
{
    const int place = place_of(exif, directory, tag);
    const bool found =
        place < exif->count && exif->fields[place].directory == directory && exif->fields[place].tag == tag;
    return found ? &exif->fields[place] : NULL;
}

bool exif_set(Exif *exif, const ExifField *field, Error *error)
{
    if (!exif_type_bytes(field->type) || linked_directory(field) || locates_pixels(field) ||
        exif->count == MOST_FIELDS)
        return true;
    ExifField *fields = reallocate(exif->fields, exif->count + 1, sizeof *fields, error);
    if (!fields)
        return false;
    exif->fields = fields;
    ExifField copy = *field;
    copy.values = duplicate(field->values, field_bytes(field), error);
    if (!copy.values)
        return false;
    const int place = place_of(exif, field->directory, field->tag);
    if (exif_find(exif, field->directory, field->tag))
        free(fields[place].values);
    else
        memmove(&fields[place + 1], &fields[place], (size_t)(exif->count++ - place) * sizeof *fields);
    fields[place] = copy;
    return true;
}

void exif_free(Exif *exif)
{
    for (int i = 0; i < exif->count; i++)
        free(exif->fields[i].values);
    free(exif->fields);
    *exif = (Exif){0};
}

/* Reading */

static bool keep_entries(Exif *exif, const Directory *directory, ExifDirectory kind, Error *error)
{
    int64_t bytes_left = directory->infile ? 4 * MIB : 2 * directory->window.length; /* values may overlap */
    for (int i = 0; i < min64(directory->count, MOST_FIELDS); i++) {
        const ExifField field = directory_entry(directory, i);
        if (field_bytes(&field) > bytes_left)
            continue;
        bytes_left -= field_bytes(&field);
        if (kind == EXIF_PHOTO && field.tag == EXIF_MAKER_NOTE && !directory->infile)
            exif->maker_note_offset = directory_value_offset(directory, i);
        if (!directory_keep(directory, i, kind, exif, error))
            return false;
    }
    return true;
}

bool exif_read_linked(Exif *exif, const Directory *image, Error *error)
{
    Directory directories[EXIF_DIRECTORIES] = {*image};
    bool done = true;
    exif->big_endian = image->swapped != HOST_IS_BIG_ENDIAN;
    for (ExifDirectory kind = EXIF_PHOTO; done && kind < EXIF_DIRECTORIES; kind++) {
        const int64_t offset =
            (int64_t)directory_number(&directories[links[kind].parent], links[kind].tag, 0);
        directories[kind] = (Directory){image->infile, image->swapped, image->is_big,
                                        .window = image->infile ? (Buffer){0} : image->window};
        if (offset > 0)
            done = directory_read(&directories[kind], offset, error)
                       ? keep_entries(exif, &directories[kind], kind, error)
                       : !error->lacks_memory;
    }
    for (ExifDirectory kind = EXIF_PHOTO; image->infile && kind < EXIF_DIRECTORIES; kind++)
        buffer_free(&directories[kind].window);
    return done;
}

Directory exif_image_directory(const Buffer *structure)
{
    Directory image = {.window = *structure};
    Error ignored;
    if (directory_read_header(&image, 0, &ignored) && image.next != 0)
        directory_read(&image, image.next, &ignored);
    return image;
}

bool exif_parse(Exif *exif, const Buffer *structure, Error *error)
{
    const Directory image = exif_image_directory(structure);
    return keep_entries(exif, &image, EXIF_IMAGE, error) && exif_read_linked(exif, &image, error);
}

/* Writing */

typedef struct {
    const Exif *exif;
    Buffer *structure;
    int64_t next;                 /* the first free byte */
    int64_t note_start, note_end; /* kept free for the maker's note */
    int64_t entries[EXIF_DIRECTORIES], offsets[EXIF_DIRECTORIES];
} Builder;

static void put_number(const Builder *builder, int64_t offset, int bytes, int64_t number)
{
    for (int i = 0; i < bytes; i++, number >>= 8)
        builder->structure->data[offset + (builder->exif->big_endian ? bytes - 1 - i : i)] = (uint8_t)number;
}

static int64_t claim(Builder *builder, int64_t bytes)
{
    if (builder->next < builder->note_end && builder->next + bytes > builder->note_start)
        builder->next = builder->note_end;
    const int64_t offset = round_up(builder->next, 2);
    builder->next = offset + round_up(bytes, 2);
    return offset;
}

/* Entries stand in the order of their tags, links among them. */
static int64_t entry_offset(const Builder *builder, const ExifField *field)
{
    const ExifDirectory directory = field->directory;
    int64_t slot = place_of(builder->exif, directory, field->tag) - place_of(builder->exif, directory, 0);
    for (ExifDirectory child = EXIF_PHOTO; child < EXIF_DIRECTORIES; child++)
        slot += builder->entries[child] && links[child].parent == directory && links[child].tag < field->tag;
    return builder->offsets[directory] + 2 + slot * ENTRY_BYTES;
}

static void put_entry(Builder *builder, const ExifField *field)
{
    const int64_t bytes = field_bytes(field), entry = entry_offset(builder, field);
    int64_t offset = entry + 8;
    put_number(builder, entry, 2, field->tag);
    put_number(builder, entry + 2, 2, field->type);
    put_number(builder, entry + 4, 4, field->count);
    if (bytes > INLINE_BYTES) {
        offset = is_maker_note(field) && builder->note_end ? builder->note_start : claim(builder, bytes);
        put_number(builder, entry + 8, 4, offset);
    }
    copy_words(builder->exif, builder->structure->data + offset, field->values, bytes, field->type);
}

static void put_directories(Builder *builder)
{
    for (int i = 0; i < builder->exif->count; i++)
        builder->entries[builder->exif->fields[i].directory]++;
    for (ExifDirectory child = EXIF_DIRECTORIES - 1; child > EXIF_IMAGE; child--)
        builder->entries[links[child].parent] += builder->entries[child] > 0;
    for (ExifDirectory directory = EXIF_IMAGE; directory < EXIF_DIRECTORIES; directory++) {
        if (!builder->entries[directory])
            continue;
        builder->offsets[directory] = claim(builder, TABLE_BYTES + builder->entries[directory] * ENTRY_BYTES);
        put_number(builder, builder->offsets[directory], 2, builder->entries[directory]);
        uint32_t offset = (uint32_t)builder->offsets[directory];
        if (directory == EXIF_IMAGE)
            put_number(builder, 4, 4, offset);
        else
            put_entry(builder,
                      &(ExifField){links[directory].parent, links[directory].tag, EXIF_LONG, 1, &offset});
    }
}

bool exif_build(const Exif *exif, Buffer *structure, Error *error)
{
    if (exif->count == 0)
        return true;
    Builder builder = {exif, structure, .next = HEADER_BYTES};
    const ExifField *note = exif_find(exif, EXIF_PHOTO, EXIF_MAKER_NOTE);
    if (note && field_bytes(note) > INLINE_BYTES && exif->maker_note_offset >= HEADER_BYTES &&
        exif->maker_note_offset < MOST_NOTE_OFFSET) {
        builder.note_start = exif->maker_note_offset;
        builder.note_end = builder.note_start + field_bytes(note);
    }
    int64_t most_bytes =
        builder.note_end + HEADER_BYTES + (int64_t)EXIF_DIRECTORIES * (TABLE_BYTES + ENTRY_BYTES);
    for (int i = 0; i < exif->count; i++)
        most_bytes += ENTRY_BYTES + round_up(field_bytes(&exif->fields[i]), 2);
    structure->data = allocate(most_bytes, 1, error);
    if (!structure->data)
        return false;
    memset(structure->data, exif->big_endian ? 'M' : 'I', 2);
    put_number(&builder, 2, 2, TIFF_VERSION_CLASSIC);
    put_directories(&builder);
    for (int i = 0; i < exif->count; i++)
        put_entry(&builder, &exif->fields[i]);
    structure->capacity = most_bytes;
    structure->length = max64(builder.next, builder.note_end);
    return true;
}
