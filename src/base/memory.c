#include "base/memory.h"

#include "base/size.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_BYTES (64 * KIB)  /* a multiple of every system's page */
#define THREAD_CACHE_BYTES KIB /* up to here glibc's malloc uses a quick cache, which its calloc skips */
#define MOST_BYTES (PTRDIFF_MAX / 2)

static void *checked(void *memory, int64_t bytes, Error *error)
{
    if (!memory) {
        error_set(error, "out of memory (%" PRId64 " bytes wanted)", bytes);
        error->lacks_memory = true;
    }
    return memory;
}

void *allocate(int64_t count, int64_t item_bytes, Error *error)
{
    const int64_t bytes = max64(size_product(count, item_bytes), 1);
    if (bytes > THREAD_CACHE_BYTES)
        return checked(bytes > MOST_BYTES ? NULL : calloc(1, (size_t)bytes), bytes, error);
    void *memory = malloc((size_t)bytes);
    if (memory)
        explicit_bzero(memory, (size_t)bytes); /* the compiler would join memset and malloc into calloc */
    return checked(memory, bytes, error);
}

static void prefer_huge_pages(void *memory, int64_t bytes)
{
#ifdef MADV_HUGEPAGE
    madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
#endif
}

/* Advice for a part would split the mapping, which realloc could then no longer move. */
void *with_huge_pages(void *memory, int64_t bytes)
{
    if (memory && bytes >= 2 * HUGE_PAGE_BYTES) {
        const int64_t lead = (int64_t)((uintptr_t)memory % (uintptr_t)getpagesize());
        prefer_huge_pages((uint8_t *)memory - lead, lead + bytes);
    }
    return memory;
}

void *allocate_dense(int64_t count, int64_t item_bytes, Error *error)
{
    return with_huge_pages(allocate(count, item_bytes, error), size_product(count, item_bytes));
}

void *reallocate(void *items, int64_t count, int64_t item_bytes, Error *error)
{
    const int64_t bytes = max64(size_product(count, item_bytes), 1);
    return checked(bytes > MOST_BYTES ? NULL : realloc(items, (size_t)bytes), bytes, error);
}

void *duplicate(const void *bytes, int64_t length, Error *error)
{
    void *copy = allocate(size_sum(length, 1), 1, error);
    if (copy && length > 0)
        memcpy(copy, bytes, (size_t)length);
    return copy;
}

static uint8_t *map_pages(int64_t bytes)
{
    void *pages = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Only aligned stretches become huge pages, so map too much and give back both ends. */
static uint8_t *map_huge_pages(int64_t bytes)
{
    uint8_t *pages = map_pages(bytes + HUGE_PAGE_BYTES);
    if (!pages)
        return NULL;
    const int64_t lead = (int64_t)(-(uintptr_t)pages % HUGE_PAGE_BYTES);
    if (lead > 0)
        munmap(pages, (size_t)lead);
    munmap(pages + lead + bytes, (size_t)(HUGE_PAGE_BYTES - lead));
    prefer_huge_pages(pages + lead, bytes);
    return pages + lead;
}

bool slab_reserve(Slab *slab, int64_t bytes, Error *error)
{
    if (slab->data && bytes <= slab->bytes)
        return true;
    slab_free(slab);
    if (bytes > MOST_BYTES)
        return checked(NULL, bytes, error);
    bytes = round_up(max64(bytes, 1), PAGE_BYTES);
    slab->data = checked(bytes >= HUGE_PAGE_BYTES ? map_huge_pages(bytes) : map_pages(bytes), bytes, error);
    slab->bytes = slab->data ? bytes : 0;
    return slab->data;
}

void slab_free(Slab *slab)
{
    if (slab->unlock)
        slab->unlock(slab->data);
    if (slab->data)
        munmap(slab->data, (size_t)slab->bytes);
    *slab = (Slab){0};
}

bool buffer_reserve(Buffer *buffer, int64_t more, Error *error)
{
    const int64_t needed = size_sum(buffer->length, more);
    if (buffer->data && needed <= buffer->capacity)
        return true;
    const int64_t capacity = max64(needed, buffer->capacity + buffer->capacity / 2);
    uint8_t *data = reallocate(buffer->data, capacity, 1, error);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_resize(Buffer *buffer, int64_t length, Error *error)
{
    buffer->length = 0;
    if (!buffer_reserve(buffer, length, error))
        return false;
    buffer->length = length;
    return true;
}

bool buffer_append(Buffer *buffer, const void *bytes, int64_t length, Error *error)
{
    if (!buffer_reserve(buffer, length, error))
        return false;
    if (length > 0)
        memcpy(buffer->data + buffer->length, bytes, (size_t)length);
    buffer->length += length;
    return true;
}

bool buffer_print(Buffer *buffer, Error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int64_t length = max64(vsnprintf(NULL, 0, format, arguments), 0);
    va_end(arguments);
    if (!buffer_reserve(buffer, length + 1, error))
        return false;
    va_start(arguments, format);
    vsnprintf((char *)buffer->data + buffer->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->length += length;
    return true;
}

void buffer_free(Buffer *buffer)
{
    free(buffer->data);
    *buffer = (Buffer){0};
}
