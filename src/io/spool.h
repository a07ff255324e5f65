/* A page decoded once into a nameless temporary file, from which any rectangle can be read. */
#pragma once

#include "io/reader.h"

typedef struct Spool Spool;

/* Reads the whole of the reader's current page, as `worker`, a block or about 1 MiB of rows at a time. */
Spool *spool_page(Reader *reader, int worker, Error *error);

/* On any thread. */
bool spool_read(Spool *spool, int64_t x, int64_t y, const View *into, Error *error);

void spool_close(Spool *spool);
