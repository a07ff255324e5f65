/* CFITSIO reads a header as soon as it gets there, and some damaged values make it crash. */
#pragma once

#include "io/infile.h"

/* Refuses those values in the header that starts at `offset`. */
bool screen_header(Infile *infile, int64_t offset, Error *error);
