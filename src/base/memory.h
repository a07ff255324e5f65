/* Every allocation of ours goes through here: sizes are checked, and failure is an Error. */
#pragma once

#include "base/error.h"
#include "base/size.h"

#include <stdint.h>
#include <stdlib.h>

#define HUGE_PAGE_BYTES (2 * MIB)

/* Zeroed; release with free(). */
void *allocate(int64_t count, int64_t item_bytes, Error *error);
#define ALLOCATE(type, count, error) ((type *)allocate(count, sizeof(type), error))

/* Gives a large array that will be filled in order huge pages, which fault in faster. Returns `memory`. */
void *with_huge_pages(void *memory, int64_t bytes);

/* allocate(), with huge pages. */
void *allocate_dense(int64_t count, int64_t item_bytes, Error *error);

/* On failure `items` stays valid. */
void *reallocate(void *items, int64_t count, int64_t item_bytes, Error *error);

/* A copy with a NUL after it; release with free(). */
void *duplicate(const void *bytes, int64_t length, Error *error);

/* Whole pages for pixels, huge ones where they pay: aligned, zeroed, resident only once touched. */
typedef struct {
    uint8_t *data;
    int64_t bytes;
    void (*unlock)(void *data); /* set by whoever locks the pages; called before they are freed */
} Slab;

/* Makes the slab at least this large. Its contents are lost if it has to grow. */
bool slab_reserve(Slab *slab, int64_t bytes, Error *error);
void slab_free(Slab *slab);

/* Bytes that grow at the end. All zero is an empty buffer. */
typedef struct {
    uint8_t *data;
    int64_t length, capacity;
} Buffer;

/* Makes room for `more` bytes after `length`. */
bool buffer_reserve(Buffer *buffer, int64_t more, Error *error);
/* Gives it this length, for contents that are yet to be written. */
bool buffer_resize(Buffer *buffer, int64_t length, Error *error);
bool buffer_append(Buffer *buffer, const void *bytes, int64_t length, Error *error);
/* Appends text as printf would. A NUL follows it, beyond `length`. */
PRINTF_LIKE(3, 4) bool buffer_print(Buffer *buffer, Error *error, const char *format, ...);
void buffer_free(Buffer *buffer);
