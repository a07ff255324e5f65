#include "io/exif.h"

#include "base/sample.h"
#include "base/size.h"

#include <string.h>

enum { HEADER_BYTES = 8, TABLE_BYTES = 6, ENTRY_BYTES = 12, INLINE_BYTES = 4, TIFF_VERSION = 42 };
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

double exif_image_number(const Exif *exif, int tag)
{
    const ExifField *field = exif_find(exif, EXIF_IMAGE, tag);
    if (!field)
        return 0;
    const uint32_t *words = field->values;
    if (field->type == EXIF_RATIONAL)
        return words[1] ? (double)words[0] / words[1] : 0;
    return field->type == EXIF_SHORT  ? *(const uint16_t *)field->values
           : field->type == EXIF_LONG ? *words
                                      : 0;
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

typedef struct {
    Exif *exif;
    const Buffer *structure;
    int64_t offsets[EXIF_DIRECTORIES]; /* 0: not met */
    int64_t bytes_left;                /* so that overlapping values cannot multiply the structure's size */
} Parser;

/* 0 beyond the end. */
static int64_t get_number(const Parser *parser, int64_t offset, int bytes)
{
    int64_t number = 0;
    for (int i = 0; i < bytes && offset + bytes <= parser->structure->length; i++)
        number =
            number << 8 | parser->structure->data[offset + (parser->exif->big_endian ? i : bytes - 1 - i)];
    return number;
}

static bool parse_entry(Parser *parser, ExifDirectory directory, int64_t entry, Error *error)
{
    ExifField field = {directory, (int)get_number(parser, entry, 2), (int)get_number(parser, entry + 2, 2),
                       get_number(parser, entry + 4, 4), NULL};
    const int64_t bytes = field_bytes(&field), pointer = get_number(parser, entry + 8, 4);
    const int64_t offset = bytes <= INLINE_BYTES ? entry + 8 : pointer;
    if (linked_directory(&field))
        parser->offsets[linked_directory(&field)] = pointer;
    if (bytes == 0 || bytes > parser->bytes_left || offset + bytes > parser->structure->length)
        return true;
    parser->bytes_left -= bytes;
    if (is_maker_note(&field))
        parser->exif->maker_note_offset = offset;
    field.values = parser->structure->data + offset;
    if (!exif_set(parser->exif, &field, error))
        return false;
    const ExifField *kept = exif_find(parser->exif, directory, field.tag);
    if (kept && field_bytes(kept) == bytes)
        copy_words(parser->exif, kept->values, field.values, bytes, field.type);
    return true;
}

bool exif_parse(Exif *exif, const Buffer *structure, Error *error)
{
    if (structure->length < HEADER_BYTES)
        return true;
    exif->big_endian = structure->data[0] == 'M';
    Parser parser = {exif, structure, .bytes_left = 2 * structure->length};
    if (get_number(&parser, 2, 2) != TIFF_VERSION)
        return true;
    parser.offsets[EXIF_IMAGE] = get_number(&parser, 4, 4);
    for (ExifDirectory directory = EXIF_IMAGE; directory < EXIF_DIRECTORIES; directory++) {
        const int64_t offset = parser.offsets[directory];
        const int64_t entries = offset ? min64(get_number(&parser, offset, 2), MOST_FIELDS) : 0;
        for (int64_t i = 0; i < entries; i++)
            if (!parse_entry(&parser, directory, offset + 2 + i * ENTRY_BYTES, error))
                return false;
    }
    return true;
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
    put_number(&builder, 2, 2, TIFF_VERSION);
    put_directories(&builder);
    for (int i = 0; i < exif->count; i++)
        put_entry(&builder, &exif->fields[i]);
    structure->capacity = most_bytes;
    structure->length = max64(builder.next, builder.note_end);
    return true;
}
