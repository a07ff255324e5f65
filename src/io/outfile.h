/* The bytes of an output. A file appears under its name only when committed; a pipe or device is
 * written directly. */
#pragma once

#include "io/infile.h"

#include <limits.h>
#include <stdint.h>

typedef struct Outfile Outfile;

/* "-" is standard output, and NULL a seekable temporary file. */
Outfile *outfile_open(const char *path, Error *error);

/* Hands over what has been written to a temporary outfile, which must still be closed. */
Infile *outfile_reread(Outfile *temporary, Error *error);

/* Whether an outfile for this path would take outfile_write_at without a spool. */
bool outfile_would_seek(const char *path);

/* The name under which the file would appear, once symbolic links are followed. */
bool outfile_destination(const char *path, char destination[PATH_MAX], Error *error);

/* Before the first write: the bytes become one gzip member, since CFITSIO reads no more than the first. A
 * file then seeks no more than a pipe does. Level 0 is the default. */
bool outfile_gzip(Outfile *outfile, int level, Error *error);

/* A pipe gets all further bytes through a nameless temporary file, at the next flush or the commit. */
bool outfile_make_seekable(Outfile *outfile, Error *error);

/* After the furthest byte so far. */
bool outfile_write(Outfile *outfile, const void *bytes, int64_t length, Error *error);

/* For a seekable outfile; any outfile takes a write at outfile_size. */
bool outfile_write_at(Outfile *outfile, int64_t offset, const void *bytes, int64_t length, Error *error);

int64_t outfile_size(const Outfile *outfile);

bool outfile_flush(Outfile *outfile, Error *error);

/* A file that replaces `input` (which may be NULL) reaches the disk first, since it will be the only copy,
 * and fails if the input has changed. Unless `gave_way` is NULL, a file that already has the name stays,
 * and `*gave_way` is set. */
bool outfile_commit(Outfile *outfile, const Infile *input, bool *gave_way, Error *error);
void outfile_close(Outfile *outfile);
