#include "base/buffer_pool.h"

#include "base/size.h"

#include <string.h>

int64_t buffer_pool_slab_bytes(int64_t bytes)
{
    if (bytes > INT64_MAX / 4)
        return bytes;
    int64_t step = 64 * KIB;
    while (step * 16 < bytes)
        step *= 2;
    return round_up(bytes, step);
}

static Slab take_idle(BufferPool *buffers, int index)
{
    const Slab slab = buffers->idle[index];
    buffers->idle_count--;
    buffers->idle_bytes -= slab.bytes;
    memmove(&buffers->idle[index], &buffers->idle[index + 1],
            (size_t)(buffers->idle_count - index) * sizeof slab);
    return slab;
}

static void free_oldest(BufferPool *buffers, int64_t idle_bytes)
{
    while (buffers->idle_count > 0 && buffers->idle_bytes > idle_bytes) {
        Slab slab = take_idle(buffers, 0);
        slab_free(&slab);
    }
}

bool buffer_pool_reserve(BufferPool *buffers, Slab *slab, int64_t bytes, Error *error)
{
    if (slab->data && slab->bytes >= bytes)
        return true;
    slab_free(slab);
    bytes = buffer_pool_slab_bytes(bytes);
    pthread_mutex_lock(&buffers->lock);
    int index = buffers->idle_count - 1;
    while (index >= 0 && buffers->idle[index].bytes != bytes)
        index--;
    if (index >= 0)
        *slab = take_idle(buffers, index);
    else
        free_oldest(buffers, buffers->idle_bytes - bytes);
    pthread_mutex_unlock(&buffers->lock);
    return slab_reserve(slab, bytes, error);
}

void buffer_pool_return(BufferPool *buffers, Slab *slab)
{
    if (!slab->data)
        return;
    pthread_mutex_lock(&buffers->lock);
    if (buffers->idle_count == MOST_IDLE_BUFFERS)
        free_oldest(buffers, buffers->idle_bytes - 1);
    buffers->idle[buffers->idle_count++] = *slab;
    buffers->idle_bytes += slab->bytes;
    pthread_mutex_unlock(&buffers->lock);
    *slab = (Slab){0};
}

void buffer_pool_trim(BufferPool *buffers, int64_t idle_bytes)
{
    pthread_mutex_lock(&buffers->lock);
    free_oldest(buffers, idle_bytes);
    pthread_mutex_unlock(&buffers->lock);
}
