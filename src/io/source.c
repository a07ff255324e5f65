#include "io/source.h"

#include "base/memory.h"
#include "base/size.h"
#include "io/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_BYTES (16 * KIB)
#define COPY_BYTES (256 * KIB)

struct Source {
    int descriptor;
    int alarm;    /* of a pipe: becomes readable when the source is interrupted */
    int64_t size; /* -1 for a pipe */
    int64_t position;
    int64_t buffer_start, buffer_end; /* offsets of the buffered bytes; `position` lies between them */
    uint8_t buffer[BUFFER_BYTES];
};

static bool examine(Source *source, Error *error)
{
    struct stat status;
    if (fstat(source->descriptor, &status) != 0)
        return FAIL_ERRNO(error, "cannot read");
    if (S_ISDIR(status.st_mode))
        return FAIL(error, "is a directory; name the files in it");
    /* Standard input may be a file of which another program has read the start. */
    if (S_ISREG(status.st_mode) && lseek(source->descriptor, 0, SEEK_CUR) == 0) {
        source->size = status.st_size;
        return true;
    }
    descriptor_widen_pipe(source->descriptor);
    source->alarm = eventfd(0, EFD_CLOEXEC);
    return source->alarm >= 0 || FAIL_ERRNO(error, "cannot read");
}

Source *source_adopt(int descriptor, Error *error)
{
    Source *source = ALLOCATE(Source, 1, error);
    if (!source) {
        close(descriptor);
        return NULL;
    }
    source->descriptor = descriptor;
    source->alarm = -1;
    source->size = -1;
    if (examine(source, error))
        return source;
    source_close(source);
    return NULL;
}

Source *source_open(const char *path, Error *error)
{
    const int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                                  : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor >= 0)
        return source_adopt(descriptor, error);
    error_set_errno(error, "cannot open");
    return NULL;
}

void source_close(Source *source)
{
    if (!source)
        return;
    close(source->descriptor);
    if (source->alarm >= 0)
        close(source->alarm);
    free(source);
}

int64_t source_size(const Source *source)
{
    return source->size;
}

int64_t source_position(const Source *source)
{
    return source->position;
}

int source_descriptor(const Source *source)
{
    return source->descriptor;
}

void source_interrupt(Source *source)
{
    if (source->alarm >= 0)
        eventfd_write(source->alarm, 1);
}

bool fail_truncated(Error *error)
{
    return FAIL(error, "truncated: the file ends too early");
}

static int64_t read_pipe(const Source *source, void *bytes, int64_t length)
{
    for (;;) {
        struct pollfd events[] = {{.fd = source->descriptor, .events = POLLIN},
                                  {.fd = source->alarm, .events = POLLIN}};
        const int ready = poll(events, COUNT_OF(events), -1);
        if (events[1].revents) {
            errno = ECANCELED;
            return -1;
        }
        const int64_t count = ready > 0 ? read(source->descriptor, bytes, (size_t)length) : -1;
        if (count >= 0 || (errno != EINTR && errno != EAGAIN))
            return count;
    }
}

/* Some bytes from `offset`, where a pipe must stand. Returns how many: 0 at the end, or -1. */
static int64_t fetch(const Source *source, int64_t offset, void *bytes, int64_t length, Error *error)
{
    const bool is_pipe = source->size < 0;
    if (!is_pipe)
        length = clamp64(source->size - offset, 0, length);
    const int64_t count = is_pipe ? read_pipe(source, bytes, length)
                                  : descriptor_read_at(source->descriptor, offset, bytes, length);
    if (count < 0) {
        error_set_errno(error, "cannot read");
    } else if (!is_pipe && count < length) {
        error_set(error, "truncated: the file shrank while it was read");
        return -1;
    }
    return count;
}

static uint8_t *unread_bytes(Source *source)
{
    return source->buffer + (source->position - source->buffer_start);
}

/* Returns how many bytes are buffered and unread: fewer than `wanted` only at the end, or -1. */
static int64_t fill_buffer(Source *source, int64_t wanted, Error *error)
{
    while (source->buffer_end - source->position < wanted) {
        const int64_t kept = source->buffer_end - source->position;
        memmove(source->buffer, unread_bytes(source), (size_t)kept);
        source->buffer_start = source->position;
        const int64_t count =
            fetch(source, source->buffer_end, source->buffer + kept, BUFFER_BYTES - kept, error);
        if (count <= 0)
            return count < 0 ? -1 : kept;
        source->buffer_end += count;
    }
    return source->buffer_end - source->position;
}

int64_t source_peek(Source *source, void *bytes, int64_t length, Error *error)
{
    const int64_t count = min64(fill_buffer(source, length, error), length);
    if (count > 0)
        memcpy(bytes, unread_bytes(source), (size_t)count);
    return count;
}

static void empty_buffer_at(Source *source, int64_t offset)
{
    source->position = source->buffer_start = source->buffer_end = offset;
}

static int64_t read_once(Source *source, void *bytes, int64_t length, Error *error)
{
    if (source->position == source->buffer_end && length >= BUFFER_BYTES) {
        const int64_t count = fetch(source, source->position, bytes, length, error);
        empty_buffer_at(source, source->position + max64(count, 0));
        return count;
    }
    const int64_t count = min64(fill_buffer(source, 1, error), length);
    if (count > 0) {
        memcpy(bytes, unread_bytes(source), (size_t)count);
        source->position += count;
    }
    return count;
}

int64_t source_read_some(Source *source, void *bytes, int64_t length, Error *error)
{
    int64_t done = 0;
    while (done < length) {
        const int64_t count = read_once(source, (uint8_t *)bytes + done, length - done, error);
        if (count <= 0)
            return count < 0 ? -1 : done;
        done += count;
    }
    return done;
}

int source_read_byte(Source *source, Error *error)
{
    if (source->position == source->buffer_end) {
        const int64_t count = fill_buffer(source, 1, error);
        if (count <= 0)
            return count < 0 ? SOURCE_FAILED : SOURCE_END;
    }
    return source->buffer[source->position++ - source->buffer_start];
}

static bool got_all(int64_t count, int64_t length, Error *error)
{
    return count == length || (count >= 0 && fail_truncated(error));
}

bool source_read(Source *source, void *bytes, int64_t length, Error *error)
{
    return got_all(source_read_some(source, bytes, length, error), length, error);
}

bool source_seek(Source *source, int64_t offset, Error *error)
{
    if (offset < source->buffer_start || offset > source->buffer_end) {
        if (source->size >= 0)
            empty_buffer_at(source, offset);
        else if (offset < source->buffer_start)
            return FAIL(error, "cannot go back in a pipe");
    }
    while (offset > source->buffer_end) {
        source->position = source->buffer_end;
        if (!got_all(min64(fill_buffer(source, 1, error), 1), 1, error))
            return false;
    }
    source->position = offset;
    return true;
}

bool source_read_at(Source *source, int64_t offset, void *bytes, int64_t length, Error *error)
{
    if (offset < 0)
        return fail_truncated(error);
    if (source->size < 0)
        return source_seek(source, offset, error) && source_read(source, bytes, length, error);
    return got_all(fetch(source, offset, bytes, length, error), length, error);
}

bool source_check_holds(const Source *source, int64_t offset, int64_t length, Error *error)
{
    const int64_t end = size_sum(offset, length);
    if (source->size >= 0 && end > source->size)
        return FAIL(error, "truncated: the header promises %" PRId64 " bytes, and the file has %" PRId64, end,
                    source->size);
    return true;
}

/* Returns the size of the whole input, or -1. */
static int64_t copy_rest(const Source *source, int copy, uint8_t *chunk, Error *error)
{
    int64_t end = source->buffer_end;
    if (!temporary_write(copy, source->buffer_start, source->buffer, end - source->buffer_start, error))
        return -1;
    for (int64_t count; (count = fetch(source, end, chunk, COPY_BYTES, error)) != 0; end += count)
        if (count < 0 || !temporary_write(copy, end, chunk, count, error))
            return -1;
    return end;
}

bool source_make_seekable(Source *source, Error *error)
{
    if (source->size >= 0)
        return true;
    const int copy = temporary_open(error);
    if (copy < 0)
        return false;
    uint8_t *chunk = allocate(COPY_BYTES, 1, error);
    const int64_t size = chunk ? copy_rest(source, copy, chunk, error) : -1;
    free(chunk);
    if (size < 0) {
        close(copy);
        return false;
    }
    close(source->descriptor);
    source->descriptor = copy;
    source->size = size;
    return true;
}
