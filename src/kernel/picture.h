/* Kernels that are images. */
#pragma once

#include "io/reader.h"
#include "kernel/sketch.h"

/* Reads one page, with a plane for each colour channel unless they are equal. Alpha and the file's own scale
 * are applied; nodata and hidden pixels weigh 0. With `as_seen`, an orientation tag turns the picture. */
bool picture_read(Sketch *sketch, Reader *reader, int64_t page, bool as_seen, Error *error);
