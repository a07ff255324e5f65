/* EXIF: a small TIFF structure that JPEG and PNG embed, taken apart into fields and put together again. */
#pragma once

#include "base/memory.h"

typedef enum { EXIF_IMAGE, EXIF_PHOTO, EXIF_GPS, EXIF_INTEROPERABILITY, EXIF_DIRECTORIES } ExifDirectory;
enum { EXIF_SHORT = 3, EXIF_LONG = 4, EXIF_RATIONAL = 5, EXIF_SIGNED_RATIONAL = 10 }; /* types */
enum { EXIF_MAKER_NOTE = 37500 };                                                     /* a tag */

typedef struct {
    ExifDirectory directory; /* EXIF_IMAGE is the first IFD, which in a TIFF file is the page's own */
    int tag, type;           /* TIFF's numbers; types 1 to 12 */
    int64_t count;
    void *values; /* in this machine's byte order, with a NUL after them; a rational is two 32-bit words */
} ExifField;

/* All zero is an empty list. It never holds the tags that link directories, nor a thumbnail. */
typedef struct {
    ExifField *fields; /* sorted by directory, then tag */
    int count;
    /* A maker's note is opaque and may hold absolute offsets, so it keeps its byte order and its place. */
    bool big_endian;
    int64_t maker_note_offset;
} Exif;

/* The size of one value; 0 for an unknown type. */
int exif_type_bytes(int type);

/* Copies the values, and replaces a field of that directory and tag. Tags that only say where pixels or
 * other directories lie are passed over, and so are unknown types. */
bool exif_set(Exif *exif, const ExifField *field, Error *error);

const ExifField *exif_find(const Exif *exif, ExifDirectory directory, int tag);

/* The image's own directory, which has no entries if the structure is damaged. */
struct Directory exif_image_directory(const Buffer *structure);

/* Adds what can be read: damaged fields are passed over, so only a lack of memory fails. */
bool exif_parse(Exif *exif, const Buffer *structure, Error *error);

/* The same for the directories that hang from an image's own. */
bool exif_read_linked(Exif *exif, const struct Directory *image, Error *error);

/* Fills an empty buffer, which stays empty if there are no fields. */
bool exif_build(const Exif *exif, Buffer *structure, Error *error);

void exif_free(Exif *exif);
