/* CFITSIO reads a header as soon as it gets there, and some damaged values make it crash. */
#pragma once

#include "io/source.h"

/* Refuses those values in the header that starts at `offset`. */
bool screen_header(Source *source, int64_t offset, Error *error);
