#include "io/infile.h"

#include "base/descriptor.h"
#include "base/memory.h"
#include "base/size.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_BYTES (64 * KIB)
#define UNBUFFERED_BYTES (16 * KIB) /* a read of this size goes straight to its caller */
#define TINY_READ_BYTES (4 * KIB)
#define AHEAD_BYTES (32 * KIB)

struct Infile {
    int descriptor;
    int interruption;   /* of a pipe: becomes readable when the infile is interrupted */
    int64_t size;       /* -1 for a pipe */
    struct stat status; /* when it was opened */
    char *path;         /* NULL unless it is a file that was opened by name */
    int64_t position;
    int64_t buffer_start, buffer_end; /* offsets of the buffered bytes; `position` lies between them */
    /* For tiny reads at offsets that follow one another, as those of tiny pages do. */
    pthread_mutex_t ahead_lock;
    int64_t ahead_start, ahead_end;
    uint8_t buffer[]; /* BUFFER_BYTES, then AHEAD_BYTES */
};

static bool examine(Infile *infile, bool is_inherited, Error *error)
{
    const struct stat *status = &infile->status;
    if (fstat(infile->descriptor, &infile->status) != 0)
        return FAIL_ERRNO(error, "cannot read");
    if (S_ISDIR(status->st_mode))
        return FAIL(error, "is a directory; name the files in it");
    /* Standard input may be a file of which another program has read the start. */
    if (S_ISREG(status->st_mode) && (!is_inherited || lseek(infile->descriptor, 0, SEEK_CUR) == 0)) {
        infile->size = status->st_size;
        return true;
    }
    descriptor_widen_pipe(infile->descriptor);
    infile->interruption = eventfd(0, EFD_CLOEXEC);
    return infile->interruption >= 0 || FAIL_ERRNO(error, "cannot read");
}

static Infile *create(int descriptor, const char *path, Error *error)
{
    Infile *infile =
        reallocate(NULL, 1, sizeof *infile + BUFFER_BYTES + AHEAD_BYTES, error); /* needs no zeroing */
    if (!infile) {
        close(descriptor);
        return NULL;
    }
    *infile = (Infile){
        .descriptor = descriptor, .interruption = -1, .size = -1, .ahead_lock = PTHREAD_MUTEX_INITIALIZER};
    if (examine(infile, !path, error) &&
        (!path || infile->size < 0 || (infile->path = duplicate(path, (int64_t)strlen(path), error))))
        return infile;
    infile_close(infile);
    return NULL;
}

Infile *infile_adopt(int descriptor, Error *error)
{
    return create(descriptor, NULL, error);
}

Infile *infile_open(const char *path, Error *error)
{
    const bool is_named = strcmp(path, "-") != 0;
    const int descriptor = is_named ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC)
                                    : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (descriptor >= 0)
        return create(descriptor, is_named ? path : NULL, error);
    error_set_errno(error, "cannot open");
    return NULL;
}

void infile_close(Infile *infile)
{
    if (!infile)
        return;
    close(infile->descriptor);
    if (infile->interruption >= 0)
        close(infile->interruption);
    free(infile->path);
    free(infile);
}

int64_t infile_size(const Infile *infile)
{
    return infile->size;
}

int64_t infile_position(const Infile *infile)
{
    return infile->position;
}

int infile_descriptor(const Infile *infile)
{
    return infile->descriptor;
}

bool infile_is(const Infile *infile, const struct stat *file)
{
    return file->st_dev == infile->status.st_dev && file->st_ino == infile->status.st_ino;
}

bool infile_check_unchanged(const Infile *infile, Error *error)
{
    const struct stat *before = &infile->status;
    struct stat now;
    if (infile->interruption >= 0) /* a pipe */
        return true;
    if ((!infile->path || stat(infile->path, &now) != 0) && fstat(infile->descriptor, &now) != 0)
        return FAIL_ERRNO(error, "cannot read");
    return (infile_is(infile, &now) && now.st_size == before->st_size &&
            now.st_mtim.tv_sec == before->st_mtim.tv_sec && now.st_mtim.tv_nsec == before->st_mtim.tv_nsec) ||
           FAIL(error, "changed while it was read; run fftconv again once it is complete");
}

void infile_interrupt(Infile *infile)
{
    if (infile->interruption >= 0)
        eventfd_write(infile->interruption, 1);
}

bool fail_truncated(Error *error)
{
    return FAIL(error, "truncated: the file ends too early");
}

static int64_t read_pipe(const Infile *infile, void *bytes, int64_t length)
{
    for (;;) {
        struct pollfd events[] = {{.fd = infile->descriptor, .events = POLLIN},
                                  {.fd = infile->interruption, .events = POLLIN}};
        const int ready = poll(events, COUNT_OF(events), -1);
        if (events[1].revents) {
            errno = ECANCELED;
            return -1;
        }
        const int64_t count = ready > 0 ? read(infile->descriptor, bytes, (size_t)length) : -1;
        if (count >= 0 || (errno != EINTR && errno != EAGAIN))
            return count;
    }
}

/* Some bytes from `offset`, where a pipe must stand. Returns how many: 0 at the end, or -1. */
static int64_t fetch(const Infile *infile, int64_t offset, void *bytes, int64_t length, Error *error)
{
    const bool is_pipe = infile->size < 0;
    if (!is_pipe)
        length = clamp64(infile->size - offset, 0, length);
    const int64_t count = is_pipe ? read_pipe(infile, bytes, length)
                                  : descriptor_read_at(infile->descriptor, offset, bytes, length);
    if (count < 0) {
        error_set_errno(error, "cannot read");
    } else if (!is_pipe && count < length) {
        error_set(error, "truncated: the file shrank while it was read");
        return -1;
    }
    return count;
}

static uint8_t *unread_bytes(Infile *infile)
{
    return infile->buffer + (infile->position - infile->buffer_start);
}

/* Returns how many bytes are buffered and unread: fewer than `wanted` only at the end, or -1. */
static int64_t fill_buffer(Infile *infile, int64_t wanted, Error *error)
{
    while (infile->buffer_end - infile->position < wanted) {
        const int64_t unread = infile->buffer_end - infile->position;
        if (infile->buffer_end - infile->buffer_start == BUFFER_BYTES) {
            memmove(infile->buffer, unread_bytes(infile), (size_t)unread);
            infile->buffer_start = infile->position;
        }
        const int64_t held = infile->buffer_end - infile->buffer_start;
        const int64_t count =
            fetch(infile, infile->buffer_end, infile->buffer + held, BUFFER_BYTES - held, error);
        if (count <= 0)
            return count < 0 ? -1 : unread;
        infile->buffer_end += count;
    }
    return infile->buffer_end - infile->position;
}

int64_t infile_peek(Infile *infile, void *bytes, int64_t length, Error *error)
{
    const int64_t count = min64(fill_buffer(infile, length, error), length);
    if (count > 0)
        memcpy(bytes, unread_bytes(infile), (size_t)count);
    return count;
}

int64_t infile_borrow(Infile *infile, const uint8_t **bytes, Error *error)
{
    const int64_t count = fill_buffer(infile, 1, error);
    *bytes = unread_bytes(infile);
    infile->position += max64(count, 0);
    return count;
}

static void empty_buffer_at(Infile *infile, int64_t offset)
{
    infile->position = infile->buffer_start = infile->buffer_end = offset;
}

int64_t infile_read_some(Infile *infile, void *bytes, int64_t length, Error *error)
{
    int64_t done = 0;
    for (int64_t count = 1; count > 0 && done < length; done += count) {
        const bool is_direct = infile->position == infile->buffer_end && length - done >= UNBUFFERED_BYTES;
        count = is_direct ? fetch(infile, infile->position, (uint8_t *)bytes + done, length - done, error)
                          : min64(fill_buffer(infile, 1, error), length - done);
        if (count < 0)
            return -1;
        if (!is_direct)
            memcpy((uint8_t *)bytes + done, unread_bytes(infile), (size_t)count);
        infile->position += count;
        if (is_direct)
            empty_buffer_at(infile, infile->position);
    }
    return done;
}

int infile_read_byte(Infile *infile, Error *error)
{
    if (infile->position == infile->buffer_end) {
        const int64_t count = fill_buffer(infile, 1, error);
        if (count <= 0)
            return count < 0 ? INFILE_FAILED : INFILE_END;
    }
    return infile->buffer[infile->position++ - infile->buffer_start];
}

static bool got_all(int64_t count, int64_t length, Error *error)
{
    return count == length || (count >= 0 && fail_truncated(error));
}

bool infile_read(Infile *infile, void *bytes, int64_t length, Error *error)
{
    return got_all(infile_read_some(infile, bytes, length, error), length, error);
}

bool infile_seek(Infile *infile, int64_t offset, Error *error)
{
    if (offset < infile->buffer_start || offset > infile->buffer_end) {
        if (infile->size >= 0)
            empty_buffer_at(infile, offset);
        else if (offset < infile->buffer_start)
            return FAIL(error, "cannot go back in a pipe");
    }
    while (offset > infile->buffer_end) {
        infile->position = infile->buffer_end;
        if (!got_all(min64(fill_buffer(infile, 1, error), 1), 1, error))
            return false;
    }
    infile->position = offset;
    return true;
}

/* False if the bytes have to be fetched on their own. */
static bool read_ahead(Infile *infile, int64_t offset, void *bytes, int64_t length)
{
    if (length > TINY_READ_BYTES || offset >= infile->size || pthread_mutex_trylock(&infile->ahead_lock) != 0)
        return false;
    uint8_t *ahead = infile->buffer + BUFFER_BYTES;
    const bool follows = offset >= infile->ahead_start && offset <= infile->ahead_end;
    if (follows && offset + length > infile->ahead_end) {
        infile->ahead_start = offset;
        infile->ahead_end = offset + max64(fetch(infile, offset, ahead, AHEAD_BYTES, &(Error){0}), 0);
    }
    const bool has_all = follows && offset + length <= infile->ahead_end;
    if (has_all)
        memcpy(bytes, ahead + (offset - infile->ahead_start), (size_t)length);
    else
        infile->ahead_start = infile->ahead_end = offset + length;
    pthread_mutex_unlock(&infile->ahead_lock);
    return has_all;
}

bool infile_read_at(Infile *infile, int64_t offset, void *bytes, int64_t length, Error *error)
{
    if (offset < 0)
        return fail_truncated(error);
    if (infile->size < 0)
        return infile_seek(infile, offset, error) && infile_read(infile, bytes, length, error);
    return read_ahead(infile, offset, bytes, length) ||
           got_all(fetch(infile, offset, bytes, length, error), length, error);
}

bool infile_check_holds(const Infile *infile, int64_t offset, int64_t length, Error *error)
{
    const int64_t end = size_sum(offset, length);
    if (infile->size >= 0 && end > infile->size)
        return FAIL(error, "truncated: the header promises %" PRId64 " bytes, and the file has %" PRId64, end,
                    infile->size);
    return true;
}

/* Reads on to `end`, or as far as the infile goes, into a temporary file at the same offsets. -1 on failure.
 */
static int copy_up_to(Infile *infile, int64_t end, Error *error)
{
    const int copy = temporary_open(error);
    for (int64_t count = 1; copy >= 0 && count > 0 && infile->position < end; infile->position += count) {
        count = min64(fill_buffer(infile, 1, error), end - infile->position);
        if (count < 0 || !temporary_write(copy, infile->position, unread_bytes(infile), count, error)) {
            close(copy);
            return -1;
        }
    }
    return copy;
}

Infile *infile_spool_up_to(Infile *infile, int64_t end, Error *error)
{
    const int copy = copy_up_to(infile, end, error);
    return copy < 0 ? NULL : infile_adopt(copy, error);
}

bool infile_make_seekable(Infile *infile, Error *error)
{
    if (infile->size >= 0)
        return true;
    const int64_t position = infile->position;
    infile->position = infile->buffer_start;
    const int copy = copy_up_to(infile, INT64_MAX, error);
    if (copy < 0)
        return false;
    close(infile->descriptor);
    infile->descriptor = copy;
    infile->size = infile->position;
    empty_buffer_at(infile, position);
    return true;
}
