#include "io/jpeg/session.h"

#include <jerror.h>

static void on_error(j_common_ptr handle)
{
    JpegSession *session = (JpegSession *)handle->err;
    char message[JMSG_LENGTH_MAX];
    handle->err->format_message(handle, message);
    if (handle->err->msg_code == JERR_OUT_OF_MEMORY)
        error_set(session->error, "out of memory");
    else
        error_set(session->error, "cannot %s JPEG: %s", handle->is_decompressor ? "read" : "write", message);
    longjmp(session->escape, 1);
}

/* libjpeg only warns of damage, and goes on with grey rows. Spare bytes after a scan come from cameras that
 * pad it; before a restart marker, they show that the decoder lost its way. */
static void on_message(j_common_ptr handle, int level)
{
    enum { FEW_BYTES = 3 };
    const int code = handle->err->msg_code, *details = handle->err->msg_parm.i;
    if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
        code == JWRN_BOGUS_ICC)
        return;
    if (code != JWRN_EXTRANEOUS_DATA || (jpeg_is_restart(details[1]) && details[0] > FEW_BYTES))
        on_error(handle);
    if (((j_decompress_ptr)handle)->input_scan_number > 0 && details[0] > FEW_BYTES)
        ((JpegSession *)handle->err)->has_spare_bytes = true;
}

struct jpeg_error_mgr *jpeg_session_open(JpegSession *session)
{
    jpeg_std_error(&session->manager);
    session->manager.error_exit = on_error;
    session->manager.emit_message = on_message;
    return &session->manager;
}

bool jpeg_session_run(JpegSession *session, void (*step)(void *context), void *context, Error *error)
{
    session->error = error;
    if (setjmp(session->escape) != 0)
        return false;
    step(context);
    return true;
}

void jpeg_session_require(JpegSession *session, bool succeeded)
{
    if (!succeeded)
        longjmp(session->escape, 1);
}

void jpeg_invert_ink(const View *row)
{
    uint8_t *samples = row->data;
    for (int64_t i = 0, count = row->width * row->planes; i < count; i++)
        samples[i] = UINT8_MAX - samples[i];
}
