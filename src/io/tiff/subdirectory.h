/* The EXIF and GPS directories that hang from a page's own. They are moved field by field, since libtiff
 * would round their fractions and drop the tags that it does not know. */
#pragma once

#include "io/exif.h"
#include "io/tiff/handle.h"

/* Damaged fields are passed over, so only a lack of memory fails. */
bool subdirectories_read(const TiffHandle *handle, Exif *exif, Error *error);

/* Appends them to the draft, and links them from the handle's next directory. */
bool subdirectories_write(TiffHandle *handle, const Exif *exif, Error *error);
