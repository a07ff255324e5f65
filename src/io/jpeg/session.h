/* Turns libjpeg's errors, and its warnings of damaged data, into ours. */
#pragma once

#include "base/error.h"
#include "base/view.h"

#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs it */

#include <jpeglib.h>

typedef struct {
    struct jpeg_error_mgr manager; /* first, so that a handle's `err` leads here */
    jmp_buf escape;
    Error *error; /* of the call under way */
    bool has_spare_bytes;
} JpegSession;

/* Returns a handle's `err`. The session must stay where it is. */
struct jpeg_error_mgr *jpeg_session_open(JpegSession *session);

/* libjpeg leaves by longjmp, so its calls that can fail belong in a `step`, which must own no memory. */
bool jpeg_session_run(JpegSession *session, void (*step)(void *context), void *context, Error *error);

/* Within a step: leaves it, unless `succeeded`. The cause is already in the session's error. */
void jpeg_session_require(JpegSession *session, bool succeeded);

static inline bool jpeg_is_restart(int marker)
{
    return (marker & ~7) == JPEG_RST0;
}

/* Adobe's CMYK files hold 255 minus the ink. The row is packed. */
void jpeg_invert_ink(const View *row);
