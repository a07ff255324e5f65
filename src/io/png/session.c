#include "io/png/session.h"

#include "base/memory.h"
#include "base/size.h"

#include <stdio.h>
#include <string.h>

#define MOST_ALLOCATED_BYTES (128 * MIB) /* a few compressed text chunks can inflate to any size */

static void on_error(png_structp png, const char *message)
{
    PngSession *session = png_get_error_ptr(png);
    if (!session->failed)
        error_set(session->error, "%s: %s", session->options ? "corrupt PNG" : "cannot write PNG", message);
    session->failed = true;
    png_longjmp(png, 1);
}

/* Warnings are about faults in chunks that libpng then passes over. Only two of those can change pixels. */
static void on_warning(png_structp png, const char *message)
{
    PngSession *session = png_get_error_ptr(png);
    if (strlen(message) < 4 || strcmp(message + 4, ": CRC error") != 0)
        return;
    if (strncmp(message, "tRNS", 4) == 0 || strncmp(message, "acTL", 4) == 0)
        png_error(png, message);
    char *names = session->damaged_chunks;
    const size_t used = strlen(names);
    if (!memmem(names, used, message, 4))
        snprintf(names + used, sizeof session->damaged_chunks - used, " %.4s", message);
}

/* libpng would drop a chunk that it has no memory for, so the failure is remembered here. */
static void *on_allocate(png_structp png, png_alloc_size_t bytes)
{
    PngSession *session = png_get_mem_ptr(png);
    if (session->failed)
        return NULL;
    void *memory = NULL;
    if (bytes > (png_alloc_size_t)(MOST_ALLOCATED_BYTES - session->allocated_bytes))
        error_set(session->error, "the text and profiles are past the limit of 128 MiB");
    else if (!session->options ||
             reader_check_header_bytes(session->options, session->allocated_bytes + (int64_t)bytes,
                                       session->error))
        memory = allocate((int64_t)bytes, 1, session->error);
    session->allocated_bytes += memory ? (int64_t)bytes : 0;
    session->failed = !memory;
    return memory;
}

static void on_free(png_structp png, void *memory)
{
    (void)png;
    free(memory);
}

bool png_session_open(PngSession *session, const ReadOptions *options, Error *error)
{
    const bool writes = !options;
    *session = (PngSession){.options = options, .error = error};
    session->png = (writes ? png_create_write_struct_2 : png_create_read_struct_2)(
        PNG_LIBPNG_VER_STRING, session, on_error, on_warning, session, on_allocate, on_free);
    session->info = png_create_info_struct(session->png);
    if (!session->info)
        return !session->failed && FAIL(error, "this libpng is not the one that fftconv was built with");
    png_set_user_limits(session->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    png_set_benign_errors(session->png, true);
    png_set_option(session->png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
    return true;
}

bool png_session_run(PngSession *session, void (*step)(void *context), void *context, Error *error)
{
    session->error = error;
    session->failed = false;
    if (setjmp(png_jmpbuf(session->png)) == 0) /* NOLINT(cert-err52-cpp) */
        step(context);
    return !session->failed;
}

void png_session_require(PngSession *session, bool succeeded)
{
    if (succeeded)
        return;
    session->failed = true;
    png_longjmp(session->png, 1);
}

void png_session_close(PngSession *session)
{
    if (!session->options)
        png_destroy_write_struct(&session->png, &session->info);
    else
        png_destroy_read_struct(&session->png, &session->info, NULL);
}
