/* The bytes of an output. A file appears under its name only when committed; a pipe or device is
 * written directly. */
#pragma once

#include "io/source.h"

#include <limits.h>
#include <stdint.h>

typedef struct Sink Sink;

/* "-" is standard output. */
Sink *sink_open(const char *path, Error *error);

/* Whether a sink for this path would take sink_write_at without a spool. */
bool sink_would_seek(const char *path);

/* The name under which the file would appear, once symbolic links are followed. */
bool sink_destination(const char *path, char destination[PATH_MAX], Error *error);

/* A pipe gets all further bytes through a nameless temporary file, at the commit. */
bool sink_make_seekable(Sink *sink, Error *error);

/* After the furthest byte so far. */
bool sink_write(Sink *sink, const void *bytes, int64_t length, Error *error);

/* For a seekable sink; any sink takes a write at sink_size. */
bool sink_write_at(Sink *sink, int64_t offset, const void *bytes, int64_t length, Error *error);
bool sink_read_at(Sink *sink, int64_t offset, void *bytes, int64_t length, Error *error);

int64_t sink_size(const Sink *sink);

/* A file that replaces `input` (which may be NULL) reaches the disk first: it will be the only copy. */
bool sink_commit(Sink *sink, const Source *input, Error *error);
void sink_close(Sink *sink);

/* Removes the temporary names of all open sinks. Safe in a signal handler. */
void sinks_abandon(void);
