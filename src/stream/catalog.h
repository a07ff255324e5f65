/* Stencils and their filters, made once and shared by the pages and files of a run. Any thread may call. */
#pragma once

#include "cpu/cpu.h"
#include "gpu/gpu.h"
#include "plan/stencil.h"

/* A set of stencils, or one filter for such a set. */
typedef struct CatalogEntry {
    struct CatalogEntry *next;
    StencilKey key;
    Stencil *stencils;
    struct CatalogEntry *parent; /* of a filter: its stencils */
    Tiling tiling;
    Filter *filter;
    GpuFilters gpu_filters;
    int64_t bytes; /* at most */
    int users;
} CatalogEntry;

typedef struct {
    pthread_mutex_t lock;
    CatalogEntry *entries; /* newest first */
} Catalog;

#define CATALOG_INITIALIZER \
    { \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

CatalogEntry *catalog_stencils(Catalog *catalog, const StencilKey *key, Error *error);
CatalogEntry *catalog_filter(Catalog *catalog, CatalogEntry *stencils, const Tiling *tiling, Error *error);

/* `entry` may be NULL. */
void catalog_release(Catalog *catalog, CatalogEntry *entry);

/* Frees the oldest entries that nobody uses, until such entries take at most this much. */
void catalog_trim(Catalog *catalog, int64_t idle_bytes);
