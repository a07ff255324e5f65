/* Slabs kept for the next page or file, because fresh pages are costly. Any thread may call. */
#pragma once

#include "base/memory.h"

#include <pthread.h>

enum { MOST_IDLE_BUFFERS = 256 };

typedef struct {
    pthread_mutex_t lock;
    Slab idle[MOST_IDLE_BUFFERS]; /* oldest first */
    int idle_count;
    int64_t idle_bytes;
} BufferPool;

#define BUFFER_POOL_INITIALIZER \
    { \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* What a request is rounded up to, so that pages of similar sizes can share slabs. */
int64_t buffer_pool_slab_bytes(int64_t bytes);

/* Like slab_reserve, but the contents are arbitrary. A new slab displaces as many idle bytes, so the pool
 * never adds to the peak. */
bool buffer_pool_reserve(BufferPool *buffers, Slab *slab, int64_t bytes, Error *error);

/* Empties `slab`. */
void buffer_pool_return(BufferPool *buffers, Slab *slab);

/* Frees idle slabs until at most this much is idle. */
void buffer_pool_trim(BufferPool *buffers, int64_t idle_bytes);
