/* The directories of TIFF and EXIF, byte by byte. libtiff is not used for tags: it rounds fractions to
 * floats, forgets the tags that it does not know, and takes far longer over a directory than we do over a
 * small page. */
#pragma once

#include "io/exif.h"
#include "io/infile.h"

#include <tiff.h>

enum { TIFF_HEADER_BYTES = 16 }; /* room for either kind */

/* A text of the image's own directory, or NULL. */
const char *field_text(const Exif *fields, int tag);

/* Reading */

/* All zero but `infile` is a new one. Free `window` after the last use.
 * Without an infile, the window is a whole structure in memory, and belongs to the caller. */
typedef struct Directory {
    Infile *infile;
    bool swapped, is_big;
    int64_t offset, next; /* its own, and that of the next directory or 0 */
    int count;
    Buffer window; /* bytes of the file, which may hold many directories */
    int64_t window_offset;
    Buffer entries;      /* a part of the window */
    int64_t value_bytes; /* that lie outside the entries */
    int64_t chunk_count;
    int64_t end; /* of its entries and values */
} Directory;

/* Learns the file's form from the header at this offset, and sets `next`. */
bool directory_read_header(Directory *directory, int64_t offset, Error *error);
bool directory_read(Directory *directory, int64_t offset, Error *error);

/* Whether it has these entries, apart from the place of its only strip. */
bool directory_repeats(const Directory *directory, const Buffer *entries);

/* Its `values` are NULL. */
ExifField directory_entry(const Directory *directory, int index);

/* One of a tag's values; 0 if there is none. */
double directory_number(const Directory *directory, int tag, int64_t index);

/* Where the values of an entry lie, unless they fit in it. */
int64_t directory_value_offset(const Directory *directory, int index);

/* These pass over damaged values, so only a lack of memory fails. The first adds an entry to the fields,
 * unless they have its tag; the second fills an empty buffer with a tag's bytes as they are stored. */
bool directory_keep(const Directory *directory, int index, ExifDirectory kind, Exif *fields, Error *error);
bool directory_copy(const Directory *directory, int tag, Buffer *bytes, Error *error);

/* Writing */

/* Directories and their values, in this machine's byte order. After a failure further calls do nothing. */
typedef struct {
    int64_t offset; /* of `bytes` in the file */
    bool is_big;
    Error *error;
    bool failed;
    Buffer bytes;
    Buffer entries; /* of the directory that is being filled */
    uint8_t header[TIFF_HEADER_BYTES];
    int64_t last_link; /* its place in `bytes`; 0 before the first page */
} DirectoryWriter;

/* In any order. */
void directory_add(DirectoryWriter *writer, int tag, int type, int64_t count, const void *values);
void directory_add_number(DirectoryWriter *writer, int tag, int type, int64_t value);
void directory_add_fractions(DirectoryWriter *writer, int tag, int count, const double *values);

/* These complete a directory. The first returns its offset; the second makes it the file's next page. */
int64_t directory_end(DirectoryWriter *writer);
void directory_end_page(DirectoryWriter *writer);
