/* Linked into a copy of the program with --wrap, this refuses memory and threads on demand.
 *
 * FAULT_FIRST, FAULT_LAST  the requests to refuse, counted from 1. If there are none, the count is printed.
 *
 * It also looks for leaked mappings, which the sanitizers do not see. */
#include <errno.h>
#include <libdeflate.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { STATUS_LEAK = 99 };

static long first_refused, last_refused;
static _Atomic long requests, mapped_bytes;

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void begin(void)
{
    first_refused = number_in("FAULT_FIRST");
    last_refused = number_in("FAULT_LAST");
}

__attribute__((destructor)) static void end(void)
{
    if (first_refused == 0)
        fprintf(stderr, "%ld\n", (long)requests);
    if (mapped_bytes != 0) {
        fprintf(stderr, "%ld bytes are still mapped\n", (long)mapped_bytes);
        _exit(STATUS_LEAK);
    }
}

static bool refuses(void)
{
    const long request = ++requests;
    if (request < first_refused || request > last_refused)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names */
#define WRAPPED(function) __typeof__(function) __real_##function, __wrap_##function
WRAPPED(malloc);
WRAPPED(calloc);
WRAPPED(realloc);
WRAPPED(mmap);
WRAPPED(munmap);
WRAPPED(pthread_create);
WRAPPED(libdeflate_alloc_compressor);
WRAPPED(libdeflate_alloc_decompressor);

void *__wrap_malloc(size_t bytes)
{
    return refuses() ? NULL : __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t item_bytes)
{
    return refuses() ? NULL : __real_calloc(count, item_bytes);
}

void *__wrap_realloc(void *memory, size_t bytes)
{
    return refuses() ? NULL : __real_realloc(memory, bytes);
}

void *__wrap_mmap(void *address, size_t bytes, int protection, int flags, int descriptor, off_t offset)
{
    void *pages = refuses() ? MAP_FAILED : __real_mmap(address, bytes, protection, flags, descriptor, offset);
    mapped_bytes += pages == MAP_FAILED ? 0 : (long)bytes;
    return pages;
}

int __wrap_munmap(void *pages, size_t bytes)
{
    mapped_bytes -= (long)bytes;
    return __real_munmap(pages, bytes);
}

int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*body)(void *),
                          void *argument)
{
    return refuses() ? EAGAIN : __real_pthread_create(id, attributes, body, argument);
}

struct libdeflate_compressor *__wrap_libdeflate_alloc_compressor(int level)
{
    return refuses() ? NULL : __real_libdeflate_alloc_compressor(level);
}

struct libdeflate_decompressor *__wrap_libdeflate_alloc_decompressor(void)
{
    return refuses() ? NULL : __real_libdeflate_alloc_decompressor();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
