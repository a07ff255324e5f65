#include "io/gzip.h"

#include "base/descriptor.h"
#include "base/memory.h"
#include "io/inflate.h"

#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES (256 * KIB)

typedef struct {
    Inflater inflater;
    uint8_t chunk[CHUNK_BYTES];
} Gunzip;

static int64_t supply(void *infile, uint8_t *bytes, int64_t length, Error *error)
{
    return infile_read_some(infile, bytes, length, error);
}

/* Appends one member's bytes to `file`, and leaves the infile at the member's end. */
static bool inflate_member(Gunzip *gunzip, Infile *infile, const char *signature, int file, Error *error)
{
    inflater_start(&gunzip->inflater, supply, infile, "the gzip stream");
    gunzip->inflater.state.crc_flag = ISAL_GZIP;
    for (int64_t count; (count = inflater_read(&gunzip->inflater, gunzip->chunk, CHUNK_BYTES, error)) != 0;) {
        if (count < 0)
            return false;
        if (memcmp(gunzip->chunk, signature, strlen(signature)) != 0)
            return FAIL(error, "is compressed with gzip; pipe it in through zcat");
        signature = "";
        if (!temporary_write(file, AT_CURRENT_OFFSET, gunzip->chunk, count, error))
            return false;
    }
    return infile_seek(infile, infile_position(infile) - gunzip->inflater.state.avail_in, error);
}

/* Some programs write several members, and tapes pad the last. */
static bool inflate_members(Gunzip *gunzip, Infile *infile, const char *signature, int file, Error *error)
{
    for (;; signature = "") {
        char start[2] = "";
        if (infile_peek(infile, start, sizeof start, error) < 0)
            return false;
        if (memcmp(start, GZIP_SIGNATURE, sizeof start) != 0)
            return lseek(file, 0, SEEK_SET) == 0 || FAIL_ERRNO(error, "cannot read");
        if (!inflate_member(gunzip, infile, signature, file, error))
            return false;
    }
}

Infile *gzip_inflate_file(Infile *infile, const char *signature, Error *error)
{
    const int file = temporary_open(error);
    if (file < 0)
        return NULL;
    Gunzip *gunzip = ALLOCATE(Gunzip, 1, error);
    const bool ok = gunzip && inflate_members(gunzip, infile, signature, file, error);
    free(gunzip);
    if (ok)
        return infile_adopt(file, error);
    close(file);
    return NULL;
}

struct Gzip {
    struct isal_zstream stream;
    GzipSink *sink;
    void *context;
    int64_t size; /* that the sink has got */
    uint8_t memory[ISAL_DEF_LVL3_DEFAULT], chunk[CHUNK_BYTES];
};
_Static_assert(sizeof(Gzip) <= GZIP_MEMORY_BYTES, "writers count on this much memory");

Gzip *gzip_open(int level, GzipSink *sink, void *context, Error *error)
{
    Gzip *gzip = ALLOCATE(Gzip, 1, error);
    if (!gzip)
        return NULL;
    isal_deflate_init(&gzip->stream);
    gzip->stream.level = (uint32_t)clamp64(level, 1, ISAL_DEF_MAX_LEVEL);
    gzip->stream.level_buf = gzip->memory;
    gzip->stream.level_buf_size = sizeof gzip->memory;
    gzip->stream.gzip_flag = IGZIP_GZIP;
    gzip->sink = sink;
    gzip->context = context;
    return gzip;
}

static bool deflate_input(Gzip *gzip, Error *error)
{
    struct isal_zstream *stream = &gzip->stream;
    while (stream->end_of_stream ? stream->internal_state.state != ZSTATE_END : stream->avail_in > 0) {
        stream->next_out = gzip->chunk;
        stream->avail_out = CHUNK_BYTES;
        if (isal_deflate(stream) != COMP_OK)
            return FAIL(error, "cannot deflate");
        const int64_t length = CHUNK_BYTES - stream->avail_out;
        if (!gzip->sink(gzip->context, gzip->size, gzip->chunk, length, error))
            return false;
        gzip->size += length;
    }
    return true;
}

bool gzip_write(Gzip *gzip, const void *bytes, int64_t length, Error *error)
{
    bool ok = true;
    for (int64_t done = 0; ok && done < length; done += 64 * MIB) { /* ISA-L counts in 32 bits */
        gzip->stream.next_in = (uint8_t *)bytes + done;
        gzip->stream.avail_in = (uint32_t)min64(length - done, 64 * MIB);
        ok = deflate_input(gzip, error);
    }
    return ok;
}

bool gzip_finish(Gzip *gzip, Error *error)
{
    gzip->stream.end_of_stream = true;
    return deflate_input(gzip, error);
}
