#include "io/png/chunks.h"

#include <isa-l/crc.h>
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

/* Reading */

static const uint8_t data_name[] = "IDAT";

static bool is_data(const uint8_t *header)
{
    return memcmp(header + CHUNK_WORD_BYTES, data_name, CHUNK_WORD_BYTES) == 0;
}

static uint32_t crc_of_data_name(void)
{
    return crc32_gzip_refl(0, data_name, CHUNK_WORD_BYTES);
}

static void feed_libpng(png_structp png, uint8_t *bytes, size_t length)
{
    PngChunks *chunks = png_get_io_ptr(png);
    if (chunks->owes_crc) {
        png_save_uint_32(bytes, crc_of_data_name());
        chunks->owes_crc = false;
        return;
    }
    PngSession *session = &chunks->session;
    if (!(png_get_io_state(png) & PNG_IO_CHUNK_HDR)) {
        png_session_require(session, infile_read(chunks->infile, bytes, (int64_t)length, session->error));
        return;
    }
    /* A peek first, so that even a pipe can step back over the header. */
    const int64_t offset = infile_position(chunks->infile);
    png_session_require(session,
                        infile_peek(chunks->infile, bytes, CHUNK_HEADER_BYTES, session->error) >= 0 &&
                            infile_read(chunks->infile, bytes, CHUNK_HEADER_BYTES, session->error));
    if (!is_data(bytes))
        return;
    if (chunks->data_offset)
        png_error(png, "other chunks interrupt the image data");
    png_save_uint_32(bytes, 0);
    chunks->data_offset = offset;
    chunks->owes_crc = true;
}

static void read_header(void *context)
{
    PngChunks *chunks = context;
    png_structp png = chunks->session.png;
    png_set_read_fn(png, chunks, feed_libpng);
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_WARN_DISCARD);
    png_set_chunk_cache_max(png, 0); /* the session has a limit that drops nothing in silence */
    png_set_chunk_malloc_max(png, 0);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, data_name, 1);
    png_request_annotations(png);
    png_read_info(png, chunks->session.info);
}

static void read_trailer(void *context)
{
    PngChunks *chunks = context;
    chunks->trailer = png_create_info_struct(chunks->session.png);
    png_session_require(&chunks->session, chunks->trailer);
    png_read_end(chunks->session.png, chunks->trailer);
    chunks->end_offset = infile_position(chunks->infile);
}

bool png_chunks_read_trailer(PngChunks *chunks, Error *error)
{
    return png_session_run(&chunks->session, read_trailer, chunks, error);
}

/* From the start of a chunk to the first that is not image data. */
static bool skip_data(Infile *infile, int64_t offset, int64_t *data_bytes, Error *error)
{
    for (*data_bytes = 0;;) {
        uint8_t header[CHUNK_HEADER_BYTES] = {0};
        if (!infile_seek(infile, offset, error) || infile_peek(infile, header, sizeof header, error) < 0)
            return false;
        if (!is_data(header))
            return true;
        *data_bytes += png_get_uint_32(header);
        offset += CHUNK_FRAME_BYTES + (int64_t)png_get_uint_32(header);
    }
}

bool png_chunks_skip_to_end(PngChunks *chunks, Error *error)
{
    Infile *infile = chunks->infile;
    if (chunks->trailer)
        return infile_seek(infile, chunks->end_offset, error);
    int64_t data_bytes;
    return png_chunks_finish_chunk(chunks, error) &&
           skip_data(infile, infile_position(infile), &data_bytes, error) &&
           png_chunks_read_trailer(chunks, error);
}

bool png_chunks_open(PngChunks *chunks, const Reader *reader, int64_t *data_bytes, Error *error)
{
    Infile *infile = chunks->infile = reader->infile;
    chunks->options = reader->options;
    *data_bytes = -1;
    if (!png_session_open(&chunks->session, &chunks->options, error) ||
        !png_session_run(&chunks->session, read_header, chunks, error))
        return false;
    if (infile_size(infile) >= 0 && !(skip_data(infile, chunks->data_offset, data_bytes, error) &&
                                      png_chunks_read_trailer(chunks, error)))
        return false;
    return infile_seek(infile, chunks->data_offset, error);
}

/* Leaves `in_chunk` false if the next chunk is not image data. */
static bool begin_chunk(PngChunks *chunks, Error *error)
{
    uint8_t header[CHUNK_HEADER_BYTES];
    const int64_t count = infile_peek(chunks->infile, header, sizeof header, error);
    if (count < 0 || (count == sizeof header && !is_data(header)))
        return count > 0;
    if (!infile_read(chunks->infile, header, sizeof header, error))
        return false;
    chunks->in_chunk = true;
    chunks->bytes_left = png_get_uint_32(header);
    chunks->crc = crc_of_data_name();
    return true;
}

static bool end_chunk(PngChunks *chunks, Error *error)
{
    uint8_t crc[CHUNK_WORD_BYTES];
    chunks->in_chunk = false;
    return infile_read(chunks->infile, crc, sizeof crc, error) &&
           (png_get_uint_32(crc) == chunks->crc || FAIL(error, "corrupt PNG: IDAT: CRC error"));
}

int64_t png_chunks_read_data(PngChunks *chunks, uint8_t *bytes, int64_t length, Error *error)
{
    int64_t done = 0;
    while (done < length) {
        if (!chunks->in_chunk && !begin_chunk(chunks, error))
            return -1;
        if (!chunks->in_chunk)
            break;
        const int64_t count = min64(length - done, chunks->bytes_left);
        if (!infile_read(chunks->infile, bytes + done, count, error))
            return -1;
        chunks->crc = crc32_gzip_refl(chunks->crc, bytes + done, (uint64_t)count);
        chunks->bytes_left -= count;
        done += count;
        if (chunks->bytes_left == 0 && !end_chunk(chunks, error))
            return -1;
    }
    return done;
}

bool png_chunks_finish_chunk(PngChunks *chunks, Error *error)
{
    uint8_t bytes[16 * KIB];
    while (chunks->in_chunk)
        if (png_chunks_read_data(chunks, bytes, min64(chunks->bytes_left, sizeof bytes), error) < 0)
            return false;
    return true;
}

void png_chunks_close(PngChunks *chunks)
{
    metadata_free(&chunks->late);
    png_destroy_info_struct(chunks->session.png, &chunks->trailer);
    png_session_close(&chunks->session);
}
