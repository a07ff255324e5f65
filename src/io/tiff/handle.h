/* libtiff on our own bytes, with its complaints turned into an Error. One thread uses a handle at a time. */
#pragma once

#include "base/memory.h"
#include "base/size.h"
#include "io/infile.h"

#include <tiffio.h>

enum { TIFF_HEADER_BYTES = 16 }; /* room for either kind */

/* A TIFF file under construction, without the samples in its middle. */
typedef struct {
    uint8_t header[TIFF_HEADER_BYTES];
    int64_t tail_offset;
    Buffer *tail;
} TiffDraft;

/* Where the next directory or value goes. */
static inline int64_t draft_even_end(const TiffDraft *draft)
{
    return round_up(draft->tail_offset + draft->tail->length, 2);
}

/* Must not move while it is open. */
typedef struct {
    TIFF *tiff;
    Infile *infile;
    TiffDraft *draft;
    int64_t position, bytes_moved;
    bool decoding; /* codecs report damage with mere warnings, so these now count as failures */
    bool failed;
    Error cause;
} TiffHandle;

/* At the directory with this offset, or with 0 at the first. Close the handle even if this fails. */
bool handle_open_infile(TiffHandle *handle, Infile *infile, int64_t directory, Error *error);

/* Writes in this machine's byte order. Close the handle even if this fails. */
bool handle_open_draft(TiffHandle *handle, TiffDraft *draft, bool bigtiff, Error *error);

/* Whether a call both returned success and raised no complaint. */
bool handle_check(const TiffHandle *handle, bool succeeded, Error *error);

/* Writes nothing more. */
void handle_close(TiffHandle *handle);
