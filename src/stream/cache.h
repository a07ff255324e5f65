/* Stencils and their filters, made once and shared by the pages and jobs of a run. Any thread may call. */
#pragma once

#include "cpu/cpu.h"
#include "gpu/gpu.h"
#include "plan/plan.h"
#include "plan/stencil.h"

/* What decides a plan, beside the stencils and the run's settings. Equal keys give equal plans. */
typedef struct {
    int64_t page[18];
    int64_t by_method[METHODS];
    int64_t by_source_or_sink[INPUTS + 1][8]; /* the sources, then the sink */
} PlanKey;

/* A set of stencils, or one filter for such a set. */
typedef struct CacheEntry {
    struct CacheEntry *next;
    StencilKey key;
    uint64_t kernel_id;
    Stencil *stencils;
    PlanKey plan_key; /* of the latest plan for these stencils */
    Plan plan;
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

CacheEntry *cache_stencils(FilterCache *cache, const StencilKey *key, uint64_t kernel_id, Error *error);
CacheEntry *cache_filter(FilterCache *cache, CacheEntry *stencils, const Tiling *tiling, Error *error);

/* A search for a plan takes longer than a small page does, so like pages share one. */
bool cache_find_plan(FilterCache *cache, const CacheEntry *stencils, const PlanKey *key, Plan *plan);
void cache_keep_plan(FilterCache *cache, CacheEntry *stencils, const PlanKey *key, const Plan *plan);

/* `entry` may be NULL. */
void cache_release(FilterCache *cache, CacheEntry *entry);

/* Frees the oldest entries that nobody uses, until such entries take at most this much. */
void cache_trim(FilterCache *cache, int64_t idle_bytes);
