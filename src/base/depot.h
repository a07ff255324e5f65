/* Slabs kept for the next page or file, because fresh pages are costly. Any thread may call. */
#pragma once

#include "base/memory.h"

#include <pthread.h>

enum { DEPOT_SHELVES = 256 };

typedef struct {
    pthread_mutex_t lock;
    Slab idle[DEPOT_SHELVES]; /* oldest first */
    int idle_count;
    int64_t idle_bytes;
} Depot;

#define DEPOT_INITIALIZER \
    { \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* What a request is rounded up to, so that pages of similar sizes can share slabs. */
int64_t depot_slab_bytes(int64_t bytes);

/* Like slab_reserve, but the contents are arbitrary. A new slab displaces as many idle bytes, so the depot
 * never adds to the peak. */
bool depot_reserve(Depot *depot, Slab *slab, int64_t bytes, Error *error);

/* Empties `slab`. */
void depot_return(Depot *depot, Slab *slab);

/* Frees idle slabs until at most this much is idle. */
void depot_trim(Depot *depot, int64_t idle_bytes);
