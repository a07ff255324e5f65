/* Stencils and their filters, made once and shared by the pages and jobs of a run. Any thread may call. */
#pragma once

#include "cpu/cpu.h"
#include "gpu/gpu.h"
#include "plan/stencil.h"

/* A set of stencils, or one filter for such a set. */
typedef struct CacheEntry {
    struct CacheEntry *next;
    StencilKey key;
    uint64_t kernel_id;
    Stencil *stencils;
    struct CacheEntry *parent; /* of a filter: its stencils */
    Tiling tiling;
    Filter *filter;
    GpuFilters gpu_filters;
    int64_t bytes; /* at most */
    int users;
} CacheEntry;

typedef struct {
    pthread_mutex_t lock;
    CacheEntry *entries; /* newest first */
} FilterCache;

#define FILTER_CACHE_INITIALIZER \
    { \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

CacheEntry *cache_stencils(FilterCache *cache, const StencilKey *key, uint64_t kernel_id, Error *error);
CacheEntry *cache_filter(FilterCache *cache, CacheEntry *stencils, const Tiling *tiling, Error *error);

/* `entry` may be NULL. */
void cache_release(FilterCache *cache, CacheEntry *entry);

/* Frees the oldest entries that nobody uses, until such entries take at most this much. */
void cache_trim(FilterCache *cache, int64_t idle_bytes);
