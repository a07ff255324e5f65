#include "stream/catalog.h"

#include <string.h>

static bool matches(const CatalogEntry *entry, const CatalogEntry *wanted)
{
    if (!wanted->parent)
        return !entry->parent && memcmp(&entry->key, &wanted->key, sizeof wanted->key) == 0;
    return entry->parent == wanted->parent && entry->tiling.method == wanted->tiling.method &&
           memcmp(entry->tiling.tile, wanted->tiling.tile, sizeof wanted->tiling.tile) == 0;
}

static CatalogEntry *add(Catalog *catalog, const CatalogEntry *wanted, Error *error)
{
    CatalogEntry *entry = duplicate(wanted, sizeof *wanted, error);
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
    entry->next = catalog->entries;
    return catalog->entries = entry;
}

static CatalogEntry *acquire(Catalog *catalog, const CatalogEntry *wanted, Error *error)
{
    pthread_mutex_lock(&catalog->lock);
    CatalogEntry *entry = catalog->entries;
    while (entry && !matches(entry, wanted))
        entry = entry->next;
    if (!entry)
        entry = add(catalog, wanted, error);
    if (entry)
        entry->users++;
    pthread_mutex_unlock(&catalog->lock);
    return entry;
}

CatalogEntry *catalog_stencils(Catalog *catalog, const StencilKey *key, Error *error)
{
    return acquire(catalog, &(CatalogEntry){.key = *key, .bytes = stencils_bytes(key) + KIB}, error);
}

CatalogEntry *catalog_filter(Catalog *catalog, CatalogEntry *stencils, const Tiling *tiling, Error *error)
{
    const int64_t each =
        filter_bytes(tiling, sizeof(float)) + filter_bytes(tiling, sizeof(double)) + 64 * KIB;
    return acquire(catalog,
                   &(CatalogEntry){.parent = stencils,
                                   .tiling = *tiling,
                                   .bytes = each * STENCIL_FORMS * stencils->key.count},
                   error);
}

void catalog_release(Catalog *catalog, CatalogEntry *entry)
{
    if (!entry)
        return;
    pthread_mutex_lock(&catalog->lock);
    entry->users--;
    pthread_mutex_unlock(&catalog->lock);
}

/* A filter is newer than its stencils, so one walk can free both. */
void catalog_trim(Catalog *catalog, int64_t idle_bytes)
{
    pthread_mutex_lock(&catalog->lock);
    for (CatalogEntry **link = &catalog->entries; *link;) {
        CatalogEntry *entry = *link;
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
    pthread_mutex_unlock(&catalog->lock);
}
