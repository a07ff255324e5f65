/* The bytes of an input: a file, or a pipe that can be made to seek. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct Source Source;

/* "-" is standard input. */
Source *source_open(const char *path, Error *error);

/* Takes over a file that we wrote ourselves, even on failure. */
Source *source_adopt(int descriptor, Error *error);

void source_close(Source *source);

/* The size in bytes, or -1 for a pipe that has not been spooled. */
int64_t source_size(const Source *source);

/* Up to `length` (at most 64) of the next bytes, which stay unread. Returns how many, or -1. */
int64_t source_peek(Source *source, void *bytes, int64_t length, Error *error);

/* Reads on, buffered. Returns fewer than `length` only at the end of the file, or -1. */
int64_t source_read_some(Source *source, void *bytes, int64_t length, Error *error);

/* The same, but the end of the file is the error "truncated". */
bool source_read(Source *source, void *bytes, int64_t length, Error *error);

/* The next byte, or one of these. */
enum { SOURCE_END = -1, SOURCE_FAILED = -2 };
int source_read_byte(Source *source, Error *error);

/* How many bytes have been read in turn. */
int64_t source_position(const Source *source);

/* Copies the rest of a pipe to a nameless temporary file, at its own offsets. A file is left as it is. */
bool source_make_seekable(Source *source, Error *error);

/* Reading in turn goes on from here. A pipe only skips forward. */
bool source_seek(Source *source, int64_t offset, Error *error);

/* From a seekable source on any thread, or from a pipe in rising order. The end of the file is the error
 * "truncated". */
bool source_read_at(Source *source, int64_t offset, void *bytes, int64_t length, Error *error);

/* Sets the error "truncated", and is false. */
bool fail_truncated(Error *error);

/* The error "truncated" if the source is known to end before offset + length. */
bool source_check_holds(const Source *source, int64_t offset, int64_t length, Error *error);

/* Of a seekable source, for a library that reads by itself. It stays the source's. */
int source_descriptor(const Source *source);

/* From any thread: a read that waits on a pipe fails now, and so do later ones. */
void source_interrupt(Source *source);
