#include "base/descriptor.h"

#include "base/size.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int64_t descriptor_read_at(int descriptor, int64_t offset, void *bytes, int64_t length)
{
    int64_t done = 0;
    while (done < length) {
        const ssize_t count = pread(descriptor, (char *)bytes + done, (size_t)(length - done), offset + done);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return -1;
        done += max64(count, 0);
    }
    return done;
}

bool descriptor_write(int descriptor, int64_t offset, const void *bytes, int64_t length)
{
    for (int64_t done = 0; done < length;) {
        const char *rest = (const char *)bytes + done;
        const size_t left = (size_t)(length - done);
        const ssize_t count = offset == AT_CURRENT_OFFSET ? write(descriptor, rest, left)
                                                          : pwrite(descriptor, rest, left, offset + done);
        if (count >= 0)
            done += count;
        else if (errno == EAGAIN) /* an inherited descriptor may be non-blocking */
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

void descriptor_widen_pipe(int descriptor)
{
    fcntl(descriptor, F_SETPIPE_SZ, (int)MIB);
}

DescriptorPath descriptor_path(int descriptor)
{
    DescriptorPath path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

static const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

static bool fail_in_temporary_directory(Error *error)
{
    return FAIL(error, "cannot write a temporary file in %s: %s; set TMPDIR to another directory",
                temporary_directory(), strerror(errno));
}

static int create_and_unlink(const char *directory)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/.fftconv-XXXXXX", directory) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    const int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

int temporary_open(Error *error)
{
    int descriptor = open(temporary_directory(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (descriptor < 0)
        descriptor = create_and_unlink(temporary_directory());
    if (descriptor < 0)
        fail_in_temporary_directory(error);
    return descriptor;
}

bool temporary_write(int descriptor, int64_t offset, const void *bytes, int64_t length, Error *error)
{
    return descriptor_write(descriptor, offset, bytes, length) || fail_in_temporary_directory(error);
}
