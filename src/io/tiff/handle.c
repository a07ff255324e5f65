#include "io/tiff/handle.h"

#include <fcntl.h>
#include <string.h>

/* Messages */

/* Only the first cause is kept: later ones are its consequences. */
static void note_failure(TiffHandle *handle, const Error *cause)
{
    if (!handle->failed)
        handle->cause = *cause;
    handle->failed = true;
}

static bool mentions_any(const char *text, const char *const *phrases)
{
    while (*phrases && !strstr(text, *phrases))
        phrases++;
    return *phrases;
}

/* libtiff drops a tag that it has no memory for, with only a warning. */
static bool means_shortage(const char *text)
{
    return mentions_any(text, (const char *const[]){"memory", "No space", "Registering anonymous", NULL});
}

/* Some writers make the JPEG of an edge tile only as large as the image needs. */
static bool is_short_but_whole(const TiffHandle *handle, const char *text)
{
    const char *size = strstr(text, "Improper JPEG strip/tile size") ? strstr(text, "got ") : NULL;
    char *rest = NULL;
    return size && strtol(size + strlen("got "), &rest, 10) >= handle->needed.width && *rest == 'x' &&
           strtol(rest + 1, NULL, 10) >= handle->needed.height;
}

static bool means_damage(const TiffHandle *handle, const char *text, bool is_warning)
{
    /* A directory's warnings are about tags that we can do without, except these. libtiff pads a short
     * table of chunks with zeros, which would pass for sparse chunks. */
    static const char *const fatal[] = {"count for \"Strip", "count for \"Tile", "for \"Predictor", NULL};
    /* Mistakes of some writers that change no pixel. */
    static const char *const harmless[] = {"Old-style LZW",
                                           "old-style JPEG",
                                           "strip size exceeds",
                                           "progressive mode",
                                           "Subsampling tag",
                                           "\"Orientation\"",
                                           "Resolution",
                                           "NumberOfInks",
                                           "InkNames",
                                           "value 0 for \"FillOrder",
                                           "tag is not read",
                                           "Null count",
                                           "extraneous bytes before marker 0xd9",
                                           NULL};
    if (is_warning && !handle->decoding)
        return mentions_any(text, fatal);
    return !mentions_any(text, harmless) && !is_short_but_whole(handle, text);
}

PRINTF_LIKE(3, 0)
static int judge_message(TiffHandle *handle, bool is_warning, const char *format, va_list arguments)
{
    char text[256];
    vsnprintf(text, sizeof text, format, arguments);
    text[strcspn(text, "\r\n")] = '\0';
    const bool is_shortage = means_shortage(text);
    if (is_shortage || means_damage(handle, text, is_warning)) {
        const bool may_be_sound = is_shortage || strstr(text, "Unsupported");
        const char *reading_fault = may_be_sound ? "cannot read TIFF" : "corrupt TIFF";
        Error cause;
        error_set(&cause, "%s: %s", handle->infile ? reading_fault : "cannot write TIFF", text);
        note_failure(handle, &cause);
    }
    return 1; /* so that libtiff prints nothing */
}

PRINTF_LIKE(4, 0)
static int on_error(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments)
{
    (void)tiff, (void)module;
    return judge_message(handle, false, format, arguments);
}

PRINTF_LIKE(4, 0)
static int on_warning(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments)
{
    (void)tiff, (void)module;
    return judge_message(handle, true, format, arguments);
}

bool handle_check(const TiffHandle *handle, bool succeeded, Error *error)
{
    if (handle->failed) {
        *error = handle->cause;
        return false;
    }
    return succeeded || FAIL(error, "%s", handle->infile ? "corrupt TIFF" : "cannot write TIFF");
}

/* Bytes */

static toff_t file_size(thandle_t context)
{
    const TiffHandle *handle = context;
    return handle->infile ? infile_size(handle->infile) : handle->position;
}

static toff_t seek(thandle_t context, toff_t offset, int whence)
{
    TiffHandle *handle = context;
    offset += whence == SEEK_END ? file_size(handle) : whence == SEEK_CUR ? (toff_t)handle->position : 0;
    handle->position = offset > INT64_MAX / 2 ? INT64_MAX / 2 : (int64_t)offset;
    return offset;
}

static tmsize_t advance(TiffHandle *handle, tmsize_t length, bool moved, const Error *cause)
{
    if (!moved) {
        note_failure(handle, cause);
        return 0;
    }
    handle->position += length;
    return length;
}

/* libtiff passes over a tag that lies beyond the end of the file. For us the file is then truncated. */
static tmsize_t read_infile(thandle_t context, void *bytes, tmsize_t length)
{
    TiffHandle *handle = context;
    Error cause;
    return advance(handle, length, infile_read_at(handle->infile, handle->position, bytes, length, &cause),
                   &cause);
}

static tmsize_t write_encoded(thandle_t context, void *bytes, tmsize_t length)
{
    TiffHandle *handle = context;
    Error cause;
    return advance(handle, length, !handle->encoded || buffer_append(handle->encoded, bytes, length, &cause),
                   &cause);
}

static int close_nothing(thandle_t handle)
{
    (void)handle;
    return 0;
}

/* Opening */

static bool open_in_mode(TiffHandle *handle, const char *mode, Error *error)
{
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return FAIL(error, "out of memory");
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, handle);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, handle);
    handle->tiff = TIFFClientOpenExt("TIFF", mode, handle, read_infile, write_encoded, seek, close_nothing,
                                     file_size, NULL, NULL, options);
    TIFFOpenOptionsFree(options);
    return handle_check(handle, handle->tiff, error);
}

bool handle_open_infile(TiffHandle *handle, Infile *infile, int64_t directory, bool is_lazy, Error *error)
{
    *handle = (TiffHandle){.infile = infile};
    /* m: no mapping, which counts as memory. c: strips as they are. h: only the header. */
    return open_in_mode(handle, is_lazy ? "rmchO" : "rmch", error) &&
           handle_check(handle, TIFFSetSubDirectory(handle->tiff, (uint64_t)directory), error);
}

bool handle_open_encoder(TiffHandle *handle, Error *error)
{
    *handle = (TiffHandle){0};
    return open_in_mode(handle, "w8", error);
}

void handle_close(TiffHandle *handle)
{
    if (!handle->tiff)
        return;
    TIFFSetMode(handle->tiff, O_RDONLY); /* or libtiff would flush a directory */
    TIFFClose(handle->tiff);
    handle->tiff = NULL;
}
