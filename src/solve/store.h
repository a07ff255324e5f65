/* A rectangle of a page's samples that the solver comes back to: in memory while there is room, and otherwise
 * in a temporary file. Any thread may read, and write where no other does. */
#pragma once

#include "base/pool.h"
#include "base/source.h"

/* What the stores of one job share. Only one thread at a time creates and frees them. */
typedef struct {
    int64_t free_bytes; /* of memory */
    int file;           /* -1 until it is needed */
    int64_t file_bytes;
    int stores_in_file;
} StoreSpace;

/* All zero is none. */
typedef struct {
    StoreSpace *space;
    int64_t x, y; /* of its corner in the page */
    View view;    /* by lines; without data if it is in the file */
    Slab slab;
    int64_t file_offset;
} Store;

bool store_create(Store *store, StoreSpace *space, Rect area, SampleType type, int planes, Error *error);
void store_free(Store *store);

/* Creates a store of at least `area` of a source, whose page it begins and ends. */
bool store_source(Store *store, StoreSpace *space, const Source *source, Rect area, Worker *worker,
                  int threads, Error *error);

/* The memory that this takes beside the store. */
int64_t store_source_bytes(const Source *source, int threads);

/* Of a weight image. */
bool store_largest_weight(const Store *store, const Companion *weight, double *largest, Error *error);

/* The view is by lines, and its corner and first plane are at this place of the page. */
bool store_move(const Store *store, int64_t x, int64_t y, int plane, const View *view, bool writes,
                Error *error);

static inline bool store_read(const Store *store, int64_t x, int64_t y, int plane, const View *into,
                              Error *error)
{
    return store_move(store, x, y, plane, into, false, error);
}

void store_space_close(StoreSpace *space);
