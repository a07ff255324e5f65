/* The bytes of an input: a file, or a pipe that can be made to seek. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/stat.h>

typedef struct Infile Infile;

/* "-" is standard input. */
Infile *infile_open(const char *path, Error *error);

/* Takes over a file that we wrote ourselves, even on failure. */
Infile *infile_adopt(int descriptor, Error *error);

void infile_close(Infile *infile);

/* The size in bytes, or -1 for a pipe that has not been spooled. */
int64_t infile_size(const Infile *infile);

/* Up to `length` (at most 64) of the next bytes, which stay unread. Returns how many, or -1. */
int64_t infile_peek(Infile *infile, void *bytes, int64_t length, Error *error);

/* Reads some bytes without a copy; they are valid until the next call, and infile_seek gives back the unused
 * ones. Returns how many: 0 at the end, or -1. */
int64_t infile_borrow(Infile *infile, const uint8_t **bytes, Error *error);

/* Reads on, buffered. Returns fewer than `length` only at the end of the file, or -1. */
int64_t infile_read_some(Infile *infile, void *bytes, int64_t length, Error *error);

/* The same, but the end of the file is the error "truncated". */
bool infile_read(Infile *infile, void *bytes, int64_t length, Error *error);

/* The next byte, or one of these. */
enum { INFILE_END = -1, INFILE_FAILED = -2 };
int infile_read_byte(Infile *infile, Error *error);

/* How many bytes have been read in turn. */
int64_t infile_position(const Infile *infile);

/* Copies the rest of a pipe to a nameless temporary file, at its own offsets. A file is left as it is. */
bool infile_make_seekable(Infile *infile, Error *error);

/* Reads on to `end`, and returns a seekable infile that has those bytes at the same offsets. */
Infile *infile_spool_up_to(Infile *infile, int64_t end, Error *error);

/* Reading in turn goes on from here. A pipe only skips forward. */
bool infile_seek(Infile *infile, int64_t offset, Error *error);

/* From a seekable infile on any thread, or from a pipe in rising order. The end of the file is the error
 * "truncated". */
bool infile_read_at(Infile *infile, int64_t offset, void *bytes, int64_t length, Error *error);

/* Sets the error "truncated", and is false. */
bool fail_truncated(Error *error);

/* The error "truncated" if the infile is known to end before offset + length. */
bool infile_check_holds(const Infile *infile, int64_t offset, int64_t length, Error *error);

/* Of a seekable infile, for a library that reads by itself. It stays the infile's. */
int infile_descriptor(const Infile *infile);

bool infile_is(const Infile *infile, const struct stat *file);

/* Fails if the file has been written to since it was opened, or another has taken its name. */
bool infile_check_unchanged(const Infile *infile, Error *error);

/* From any thread: a read that waits on a pipe fails now, and so do later ones. */
void infile_interrupt(Infile *infile);
