/* libtiff on our own bytes, with its messages turned into an Error. One thread uses a handle at a time. */
#pragma once

#include "base/memory.h"
#include "base/size.h"
#include "io/infile.h"

#include <tiffio.h>

/* Must not move while it is open. */
typedef struct {
    TIFF *tiff;
    Infile *infile;
    Buffer *encoded; /* takes what libtiff writes, once it is set */
    int64_t position;
    bool decoding; /* codecs report damage with mere warnings, so these now count as failures */
    Rect needed;   /* the part of the chunk being decoded that lies in the image */
    bool failed;
    Error cause;
} TiffHandle;

/* Close the handle even if one of these fails. The first reads the directory at this offset; if `is_lazy`,
 * its table of chunks only as far as that is used. The second writes in this machine's byte order. */
bool handle_open_infile(TiffHandle *handle, Infile *infile, int64_t directory, bool is_lazy, Error *error);
bool handle_open_encoder(TiffHandle *handle, Error *error);

/* Whether a call both returned success and raised no complaint. */
bool handle_check(const TiffHandle *handle, bool succeeded, Error *error);

/* Writes nothing more. */
void handle_close(TiffHandle *handle);
