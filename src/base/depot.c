#include "base/depot.h"

#include "base/size.h"

#include <string.h>

int64_t depot_slab_bytes(int64_t bytes)
{
    if (bytes > INT64_MAX / 4)
        return bytes;
    int64_t step = 64 * KIB;
    while (step * 16 < bytes)
        step *= 2;
    return round_up(bytes, step);
}

static Slab take_from_shelf(Depot *depot, int shelf)
{
    const Slab slab = depot->idle[shelf];
    depot->idle_count--;
    depot->idle_bytes -= slab.bytes;
    memmove(&depot->idle[shelf], &depot->idle[shelf + 1], (size_t)(depot->idle_count - shelf) * sizeof slab);
    return slab;
}

static void free_oldest(Depot *depot, int64_t idle_bytes)
{
    while (depot->idle_count > 0 && depot->idle_bytes > idle_bytes) {
        Slab slab = take_from_shelf(depot, 0);
        slab_free(&slab);
    }
}

bool depot_reserve(Depot *depot, Slab *slab, int64_t bytes, Error *error)
{
    if (slab->data && slab->bytes >= bytes)
        return true;
    slab_free(slab);
    bytes = depot_slab_bytes(bytes);
    pthread_mutex_lock(&depot->lock);
    int shelf = depot->idle_count - 1;
    while (shelf >= 0 && depot->idle[shelf].bytes != bytes)
        shelf--;
    if (shelf >= 0)
        *slab = take_from_shelf(depot, shelf);
    else
        free_oldest(depot, depot->idle_bytes - bytes);
    pthread_mutex_unlock(&depot->lock);
    return slab_reserve(slab, bytes, error);
}

void depot_return(Depot *depot, Slab *slab)
{
    if (!slab->data)
        return;
    pthread_mutex_lock(&depot->lock);
    if (depot->idle_count == DEPOT_SHELVES)
        free_oldest(depot, depot->idle_bytes - 1);
    depot->idle[depot->idle_count++] = *slab;
    depot->idle_bytes += slab->bytes;
    pthread_mutex_unlock(&depot->lock);
    *slab = (Slab){0};
}

void depot_trim(Depot *depot, int64_t idle_bytes)
{
    pthread_mutex_lock(&depot->lock);
    free_oldest(depot, idle_bytes);
    pthread_mutex_unlock(&depot->lock);
}
