#include "stream/cache.h"

#include <string.h>

static bool matches(const CacheEntry *entry, const CacheEntry *wanted)
{
    if (!wanted->parent)
        return !entry->parent && entry->kernel_id == wanted->kernel_id &&
               memcmp(&entry->key, &wanted->key, sizeof wanted->key) == 0;
    return entry->parent == wanted->parent && entry->tiling.method == wanted->tiling.method &&
           entry->tiling.transforms_rows_only == wanted->tiling.transforms_rows_only &&
           memcmp(entry->tiling.tile, wanted->tiling.tile, sizeof wanted->tiling.tile) == 0;
}

static CacheEntry *add(FilterCache *cache, const CacheEntry *wanted, Error *error)
{
    CacheEntry *entry = duplicate(wanted, sizeof *wanted, error);
    if (!entry)
        return NULL;
    if (entry->parent)
        entry->filter =
            filter_create(entry->parent->stencils, (int)entry->parent->key.count, &entry->tiling, error);
    else
        entry->stencils = stencils_build(&entry->key, error);
    if (!entry->filter && !entry->stencils) {
        free(entry);
        return NULL;
    }
    if (entry->parent)
        entry->parent->users++;
    entry->next = cache->entries;
    return cache->entries = entry;
}

static CacheEntry *acquire(FilterCache *cache, const CacheEntry *wanted, Error *error)
{
    pthread_mutex_lock(&cache->lock);
    CacheEntry *entry = cache->entries;
    while (entry && !matches(entry, wanted))
        entry = entry->next;
    if (!entry)
        entry = add(cache, wanted, error);
    if (entry)
        entry->users++;
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

CacheEntry *cache_stencils(FilterCache *cache, const StencilKey *key, uint64_t kernel_id, Error *error)
{
    return acquire(cache,
                   &(CacheEntry){.key = *key, .kernel_id = kernel_id, .bytes = stencils_bytes(key) + 2 * KIB},
                   error);
}

CacheEntry *cache_filter(FilterCache *cache, CacheEntry *stencils, const Tiling *tiling, Error *error)
{
    const Tiling largest = tiling_for_form(tiling, STENCIL_MAGNITUDES);
    const int64_t each =
        filter_bytes(&largest, sizeof(float)) + filter_bytes(&largest, sizeof(double)) + 64 * KIB;
    return acquire(cache,
                   &(CacheEntry){.parent = stencils,
                                 .tiling = *tiling,
                                 .bytes = each * STENCIL_FORMS * stencils->key.count},
                   error);
}

bool cache_find_plan(FilterCache *cache, const CacheEntry *stencils, const PlanKey *key, Plan *plan)
{
    pthread_mutex_lock(&cache->lock);
    const bool found = memcmp(&stencils->plan_key, key, sizeof *key) == 0;
    if (found)
        *plan = stencils->plan;
    pthread_mutex_unlock(&cache->lock);
    return found;
}

void cache_keep_plan(FilterCache *cache, CacheEntry *stencils, const PlanKey *key, const Plan *plan)
{
    pthread_mutex_lock(&cache->lock);
    stencils->plan_key = *key;
    stencils->plan = *plan;
    pthread_mutex_unlock(&cache->lock);
}

void cache_release(FilterCache *cache, CacheEntry *entry)
{
    if (!entry)
        return;
    pthread_mutex_lock(&cache->lock);
    entry->users--;
    pthread_mutex_unlock(&cache->lock);
}

/* A filter is newer than its stencils, so one walk can free both. */
void cache_trim(FilterCache *cache, int64_t idle_bytes)
{
    pthread_mutex_lock(&cache->lock);
    for (CacheEntry **link = &cache->entries; *link;) {
        CacheEntry *entry = *link;
        idle_bytes -= entry->users == 0 ? entry->bytes : 0;
        if (entry->users > 0 || idle_bytes >= 0) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        if (entry->parent)
            entry->parent->users--;
        filter_destroy(entry->filter);
        gpu_release(&entry->gpu_filters);
        stencils_free(entry->stencils, entry->key.count);
        free(entry);
    }
    pthread_mutex_unlock(&cache->lock);
}
