#include "io/mapped_file.h"

#include "base/memory.h"
#include "base/source.h"

#include <errno.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* a system that lacks it loads each page when it is touched */
#endif

struct MappedFile {
    MappedFile *next;
    int descriptor;
    uint8_t *bytes;
    int64_t size;
    bool has_lost_bytes;
    int loans[]; /* by block */
};

/* The signal's handler may wait for this lock, because no thread touches a mapping while it holds it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static MappedFile *mapped_files;

static bool is_on_local_disk(int descriptor)
{
    struct statfs system;
    return fstatfs(descriptor, &system) == 0 &&
           (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
            system.f_type == BTRFS_SUPER_MAGIC || system.f_type == TMPFS_MAGIC ||
            system.f_type == OVERLAYFS_SUPER_MAGIC);
}

/* Judged by the middle byte. An uncached file is faster read than mapped: the system looks further ahead. */
static bool is_in_cache(int descriptor, int64_t size)
{
    uint8_t byte;
    return preadv2(descriptor, &(struct iovec){&byte, 1}, 1, size / 2, RWF_NOWAIT) >= 0 || errno != EAGAIN;
}

MappedFile *mapped_file_open(int descriptor, int64_t size)
{
    struct rlimit address_space;
    if (!is_on_local_disk(descriptor) || !is_in_cache(descriptor, size) ||
        getrlimit(RLIMIT_AS, &address_space) != 0 || address_space.rlim_cur != RLIM_INFINITY)
        return NULL;
    const int64_t blocks = size / LOAN_BLOCK_BYTES + 2;
    MappedFile *file = allocate(1, (int64_t)sizeof *file + blocks * (int64_t)sizeof(int), &(Error){0});
    void *bytes = file ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, descriptor, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        free(file);
        return NULL;
    }
    pthread_mutex_lock(&lock);
    *file = (MappedFile){mapped_files, descriptor, bytes, size, false};
    mapped_files = file;
    pthread_mutex_unlock(&lock);
    return file;
}

void mapped_file_close(MappedFile *file)
{
    if (!file)
        return;
    pthread_mutex_lock(&lock);
    MappedFile **link = &mapped_files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;
    pthread_mutex_unlock(&lock);
    munmap(file->bytes, (size_t)file->size);
    free(file);
}

/* Blocks are aligned in memory, as the huge pages and page tables that hold them are. */
static int64_t block_lead(const MappedFile *file)
{
    return (int64_t)((uintptr_t)file->bytes % LOAN_BLOCK_BYTES);
}

static int64_t block_of(const MappedFile *file, int64_t offset)
{
    return (offset + block_lead(file)) / LOAN_BLOCK_BYTES;
}

static int64_t block_offset(const MappedFile *file, int64_t block)
{
    return clamp64(block * LOAN_BLOCK_BYTES - block_lead(file), 0, file->size);
}

const uint8_t *mapped_file_borrow(MappedFile *file, int64_t offset, int64_t length)
{
    for (int64_t block = block_of(file, offset); block <= block_of(file, offset + length - 1); block++) {
        pthread_mutex_lock(&lock);
        const bool is_first = file->loans[block]++ == 0;
        pthread_mutex_unlock(&lock);
        const int64_t start = block_offset(file, block);
        if (is_first)
            madvise(file->bytes + start, (size_t)(block_offset(file, block + 1) - start), MADV_POPULATE_READ);
    }
    return file->bytes + offset;
}

/* Unlike MADV_DONTNEED, a fresh mapping frees the page tables too. */
static bool drop_block(const MappedFile *file, int64_t block)
{
    const int64_t start = block_offset(file, block);
    return mmap(file->bytes + start, (size_t)(block_offset(file, block + 1) - start), PROT_READ,
                MAP_SHARED | MAP_FIXED, file->descriptor, start) != MAP_FAILED;
}

bool mapped_file_give_back(MappedFile *file, int64_t offset, int64_t length, Error *error)
{
    pthread_mutex_lock(&lock);
    for (int64_t block = block_of(file, offset); block <= block_of(file, offset + length - 1); block++)
        if (--file->loans[block] == 0 && !drop_block(file, block))
            file->has_lost_bytes = true;
    const bool is_whole = !file->has_lost_bytes;
    pthread_mutex_unlock(&lock);
    return is_whole || FAIL(error, "cannot read: the file shrank, or its disk failed");
}

bool mapped_files_recover(const void *address)
{
    pthread_mutex_lock(&lock);
    MappedFile *file = mapped_files;
    while (file && (uintptr_t)address - (uintptr_t)file->bytes >= (uintptr_t)file->size)
        file = file->next;
    if (file)
        file->has_lost_bytes = true;
    const bool is_readable = file && mmap(file->bytes, (size_t)file->size, PROT_READ,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    pthread_mutex_unlock(&lock);
    return is_readable;
}
