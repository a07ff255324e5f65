/* Inflates zlib streams piece by piece, and whole gzip files. Checksums are checked. */
#pragma once

#include "base/size.h"
#include "io/infile.h"

#include <isa-l/igzip_lib.h>

/* Gives up to `length` further bytes of the stream. Returns how many: 0 at its end, or -1. */
typedef int64_t InflaterSupply(void *context, uint8_t *bytes, int64_t length, Error *error);

/* It serves one thread at a time, and needs no zeroing. */
typedef struct {
    InflaterSupply *supply;
    void *context;
    const char *subject;
    struct inflate_state state;
    uint8_t input[64 * KIB];
} Inflater;

/* Messages about damage begin with `subject`, which must outlive the stream. */
void inflater_start(Inflater *inflater, InflaterSupply *supply, void *context, const char *subject);

/* Returns fewer than `length` only at the end of the stream, or -1. ISA-L copies 32 KiB of history at every
 * call, so calls should be large. */
int64_t inflater_read(Inflater *inflater, uint8_t *bytes, int64_t length, Error *error);

/* The same, but the end of the stream is an error. */
bool inflater_read_rows(Inflater *inflater, uint8_t *bytes, int64_t length, Error *error);

/* A nameless temporary file with what a seekable infile inflates to, or the infile itself if it is no gzip
 * file. Fails at once unless what comes out starts with `signature`. */
Infile *inflate_file(Infile *infile, const char *signature, Error *error);
