/* Kernels that are images. */
#pragma once

#include "io/reader.h"
#include "kernel/builder.h"

typedef struct {
    int64_t first, count;
} PageRange;

/* Reads the pages as slices, with a plane for each colour channel unless they are equal. Alpha and the file's
 * own scale are applied; nodata and hidden pixels weigh 0. With `as_seen`, an orientation tag turns them. */
bool kernel_image_read(KernelBuilder *builder, Reader *reader, PageRange pages, bool as_seen, Error *error);
