/* Between a directory's tags and a page's metadata. */
#pragma once

#include "io/directory.h"
#include "io/tiff/description.h"

/* `kept` takes the tags that a writer of TIFF will want as they are. */
bool tags_read(const Directory *directory, Exif *kept, Metadata *metadata, Error *error);

/* Adds the page's metadata, as it is true of the result. Comes before the directory's other tags. */
void tags_write(DirectoryWriter *writer, const PageChange *change);
