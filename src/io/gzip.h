/* Whole files in gzip's format. */
#pragma once

#include "io/infile.h"

#define GZIP_SIGNATURE "\x1f\x8b"

/* Inflates a seekable infile into a nameless temporary file. Fails at once unless what comes out starts with
 * `signature`. */
Infile *gzip_inflate_file(Infile *infile, const char *signature, Error *error);

/* Deflates what it is given into a single gzip member, since CFITSIO reads no more than the first. */
typedef struct Gzip Gzip;
typedef bool GzipSink(void *context, int64_t offset, const void *bytes, int64_t length, Error *error);

enum { GZIP_MEMORY_BYTES = 1 << 20 };

/* Level 0 is the default. Release with free(). */
Gzip *gzip_open(int level, GzipSink *sink, void *context, Error *error);
bool gzip_write(Gzip *gzip, const void *bytes, int64_t length, Error *error);
bool gzip_finish(Gzip *gzip, Error *error);
