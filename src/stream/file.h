/* An input file and its outputs, from opening to commit. These run outside the pool's lock. */
#pragma once

#include "stream/run.h"

/* Reads the headers and checks that every page can be convolved and written. Creates no file. */
bool file_open(File *file, Error *error);

bool file_geometry(Geometry *geometry, const File *file, int64_t page, int kernel, Error *error);

/* Gives the outputs their names. */
bool file_commit(File *file, Error *error);

/* Whatever is not committed vanishes. */
void file_close(File *file);
