#include "io/outfile.h"

#include "base/descriptor.h"
#include "base/memory.h"
#include "base/size.h"
#include "io/deflate.h"
#include "io/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_LINKS 40
#define SMALL_WRITE_BYTES (4 * KIB)
#define GATHERED_BYTES (32 * KIB)
#define COPY_BYTES (256 * KIB)

struct Outfile {
    Draft *draft;        /* of a file */
    int stream;          /* of anything else */
    DeflateStream *gzip; /* if set, bytes go through it, in order, to either of them */
    int spool;           /* holds the stream's bytes back, or -1 */
    int64_t streamed;    /* how many bytes the stream or gzip has got */
    int64_t size;
    Buffer gathered; /* small writes that follow one another, or gzip's bytes, which are not written yet */
    int64_t gathered_offset;
};

/* Where a path leads. */
typedef struct {
    enum { TARGET_FILE, TARGET_DEVICE, TARGET_DESCRIPTOR } kind;
    int descriptor;
    char path[PATH_MAX];
} Target;

/* Links such as /dev/stdout end in /proc/self/fd. Opening one would lose the shell's offset or its `>>`. */
static bool is_own_descriptor(const char *name, const struct stat *link, int *descriptor)
{
    struct stat own;
    *descriptor = (int)clamp64(strtol(name, NULL, 10), 0, INT_MAX);
    return lstat(descriptor_path(*descriptor).text, &own) == 0 && own.st_dev == link->st_dev &&
           own.st_ino == link->st_ino;
}

/* Follows the last part of the path, also to a file that does not exist yet. Sets errno on failure. */
static bool follow_links(Target *target)
{
    for (int links = 0; links < MOST_LINKS; links++) {
        struct stat link;
        if (lstat(target->path, &link) != 0 || !S_ISLNK(link.st_mode))
            return true;
        char *slash = strrchr(target->path, '/'), *name = slash ? slash + 1 : target->path;
        if (is_own_descriptor(name, &link, &target->descriptor)) {
            target->kind = TARGET_DESCRIPTOR;
            return true;
        }
        char text[PATH_MAX] = "";
        if (readlink(target->path, text, sizeof text - 1) < 0)
            return false;
        char *start = text[0] == '/' ? target->path : name;
        const int room = (int)(target->path + sizeof target->path - start);
        if (snprintf(start, (size_t)room, "%s", text) >= room) {
            errno = ENAMETOOLONG;
            return false;
        }
    }
    errno = ELOOP;
    return false;
}

static bool find_target(const char *path, Target *target, Error *error)
{
    target->kind = TARGET_DESCRIPTOR;
    target->descriptor = STDOUT_FILENO;
    if (strcmp(path, "-") == 0)
        return true;
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    const bool is_link = exists && S_ISLNK(status.st_mode);
    if (is_link) /* this also fails for a link that the system forbids us to follow */
        exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return FAIL_ERRNO(error, "cannot create");
    if (exists && S_ISDIR(status.st_mode))
        return FAIL(error, "is a directory");
    target->kind = exists && !S_ISREG(status.st_mode) ? TARGET_DEVICE : TARGET_FILE;
    snprintf(target->path, sizeof target->path, "%s", path);
    return !is_link || follow_links(target) || FAIL_ERRNO(error, "cannot follow the link");
}

bool outfile_would_seek(const char *path)
{
    Target target;
    Error ignored; /* outfile_open will meet it again */
    return find_target(path, &target, &ignored) && target.kind == TARGET_FILE;
}

bool outfile_destination(const char *path, char destination[PATH_MAX], Error *error)
{
    Target target = {0};
    if (!find_target(path, &target, error))
        return false;
    memcpy(destination, target.path, PATH_MAX);
    return true;
}

static bool open_target(Outfile *outfile, const char *path, Error *error)
{
    Target target;
    if (!find_target(path, &target, error))
        return false;
    if (target.kind == TARGET_FILE) {
        outfile->draft = draft_create(target.path, error);
        return outfile->draft;
    }
    outfile->stream = target.kind == TARGET_DEVICE
                          ? open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)
                          : fcntl(target.descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (outfile->stream < 0)
        return FAIL_ERRNO(error, "cannot open");
    descriptor_widen_pipe(outfile->stream);
    return true;
}

Outfile *outfile_open(const char *path, Error *error)
{
    Outfile *outfile = ALLOCATE(Outfile, 1, error);
    if (!outfile)
        return NULL;
    outfile->stream = outfile->spool = -1;
    if (path ? open_target(outfile, path, error) : outfile_make_seekable(outfile, error))
        return outfile;
    outfile_close(outfile);
    return NULL;
}

static bool is_plain_file(const Outfile *outfile)
{
    return outfile->draft && !outfile->gzip;
}

Infile *outfile_reread(Outfile *temporary, Error *error)
{
    const int descriptor = temporary->spool;
    temporary->spool = -1;
    return infile_adopt(descriptor, error);
}

bool outfile_make_seekable(Outfile *outfile, Error *error)
{
    if (!is_plain_file(outfile) && outfile->spool < 0)
        outfile->spool = temporary_open(error);
    return is_plain_file(outfile) || outfile->spool >= 0;
}

bool outfile_gzip(Outfile *outfile, int level, Error *error)
{
    outfile->gzip = deflate_stream_open(true, level > 0 ? level : FAST_DEFLATE, error);
    return outfile->gzip;
}

static bool write_target(const Outfile *outfile, int64_t offset, const void *bytes, int64_t length,
                         Error *error)
{
    if (outfile->draft)
        return draft_write(outfile->draft, offset, bytes, length, error);
    return descriptor_write(outfile->stream, AT_CURRENT_OFFSET, bytes, length) ||
           FAIL_ERRNO(error, "cannot write");
}

static bool write_gathered(Outfile *outfile, Error *error)
{
    const int64_t offset = outfile->gathered_offset, length = outfile->gathered.length;
    outfile->gathered.length = 0;
    outfile->gathered_offset += length;
    return length == 0 || write_target(outfile, offset, outfile->gathered.data, length, error);
}

static bool write_stream(Outfile *outfile, int64_t offset, const uint8_t *bytes, int64_t length, Error *error)
{
    if (offset != outfile->streamed)
        return FAIL(error, "cannot seek in a pipe");
    outfile->streamed += length;
    if (!outfile->gzip)
        return write_target(outfile, offset, bytes, length, error);
    for (int64_t done = 0; done < length; done += COPY_BYTES)
        if (!deflate_stream_write(outfile->gzip, bytes + done, min64(length - done, COPY_BYTES), FLUSH_NONE,
                                  &outfile->gathered, error) ||
            !write_gathered(outfile, error))
            return false;
    return true;
}

static bool write_file(Outfile *outfile, int64_t offset, const void *bytes, int64_t length, Error *error)
{
    Buffer *gathered = &outfile->gathered;
    const bool joins =
        offset == outfile->gathered_offset + gathered->length && gathered->length < GATHERED_BYTES;
    if ((!joins || length > SMALL_WRITE_BYTES) && !write_gathered(outfile, error))
        return false;
    if (length > SMALL_WRITE_BYTES)
        return draft_write(outfile->draft, offset, bytes, length, error);
    outfile->gathered_offset = offset - gathered->length;
    return buffer_append(gathered, bytes, length, error);
}

bool outfile_write_at(Outfile *outfile, int64_t offset, const void *bytes, int64_t length, Error *error)
{
    outfile->size = max64(outfile->size, size_sum(offset, length));
    if (is_plain_file(outfile))
        return write_file(outfile, offset, bytes, length, error);
    if (outfile->spool >= 0)
        return temporary_write(outfile->spool, offset, bytes, length, error);
    return write_stream(outfile, offset, bytes, length, error);
}

bool outfile_write(Outfile *outfile, const void *bytes, int64_t length, Error *error)
{
    return outfile_write_at(outfile, outfile->size, bytes, length, error);
}

int64_t outfile_size(const Outfile *outfile)
{
    return outfile->size;
}

bool outfile_flush(Outfile *outfile, Error *error)
{
    if (outfile->spool < 0)
        return write_gathered(outfile, error);
    uint8_t *chunk = allocate(COPY_BYTES, 1, error);
    bool ok = chunk;
    while (ok && outfile->streamed < outfile->size) {
        const int64_t length = min64(COPY_BYTES, outfile->size - outfile->streamed);
        ok = (descriptor_read_at(outfile->spool, outfile->streamed, chunk, length) == length ||
              FAIL_ERRNO(error, "cannot read a temporary file")) &&
             write_stream(outfile, outfile->streamed, chunk, length, error);
    }
    free(chunk);
    close(outfile->spool);
    outfile->spool = -1;
    return ok;
}

bool outfile_commit(Outfile *outfile, const Infile *input, bool *gave_way, Error *error)
{
    if (!outfile_flush(outfile, error))
        return false;
    if (outfile->gzip &&
        !(deflate_stream_write(outfile->gzip, "", 0, FLUSH_TO_END, &outfile->gathered, error) &&
          write_gathered(outfile, error)))
        return false;
    if (outfile->draft)
        return draft_publish(outfile->draft, input, gave_way, error);
    const int stream = outfile->stream;
    outfile->stream = -1;
    return close(stream) == 0 || FAIL_ERRNO(error, "cannot write");
}

void outfile_close(Outfile *outfile)
{
    if (!outfile)
        return;
    draft_close(outfile->draft);
    if (outfile->stream >= 0)
        close(outfile->stream);
    if (outfile->spool >= 0)
        close(outfile->spool);
    buffer_free(&outfile->gathered);
    deflate_stream_close(outfile->gzip);
    free(outfile);
}
