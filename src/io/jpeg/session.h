/* What reading and writing JPEG share. */
#pragma once

#include "io/format.h"

#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs it */

#include <jpeglib.h>

/* Turns libjpeg's errors, and its warnings of damaged data, into ours. */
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

/* Between a page's Metadata and the marker segments. All are called within a step. */

/* Before jpeg_read_header. */
void jpeg_request_markers(j_decompress_ptr decoder);

/* After it. Returns how many bytes libjpeg keeps of them. */
int64_t jpeg_read_markers(j_decompress_ptr decoder, Metadata *metadata);

/* After it: the most pictures that follow this one and belong to it, such as previews and gain maps. */
int jpeg_count_attachments(j_decompress_ptr decoder);

/* Before jpeg_start_compress. */
void jpeg_set_resolution(j_compress_ptr encoder, const Metadata *metadata);

/* After it, for a page that has a source. Blocks are put together in `scratch`. */
void jpeg_write_markers(j_compress_ptr encoder, const Writer *writer, Buffer *scratch);
