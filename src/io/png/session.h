/* A libpng handle whose errors and allocations are ours. libpng reads and writes every chunk but the image
 * data, which reader.c and writer.c handle several times faster. */
#pragma once

#include "io/format.h"

#include <png.h>
#include <stdint.h>

typedef struct {
    png_structp png;
    png_infop info;
    const ReadOptions *options; /* NULL if it writes */
    char damaged_chunks[64];    /* the names of those with a wrong CRC, each after a blank */
    int64_t allocated_bytes;    /* in all, freed or not */
    Error *error;               /* of the call under way */
    bool failed;                /* `error` holds the cause */
} PngSession;

/* The session must stay where it is, and be closed even if this fails. */
bool png_session_open(PngSession *session, const ReadOptions *options, Error *error);

/* libpng leaves by longjmp, so its calls that can fail belong in a `step`, which must own no memory. */
bool png_session_run(PngSession *session, void (*step)(void *context), void *context, Error *error);

/* Within a step: leaves it, unless `succeeded`. The cause is already in the session's error. */
void png_session_require(PngSession *session, bool succeeded);

void png_session_close(PngSession *session);
