/* The entries of directories, byte by byte, where libtiff would change or drop them: it rounds fractions
 * to floats, forgets the tags that it does not know, and takes a ColorMap of one length only. */
#pragma once

#include "io/exif.h"
#include "io/tiff/handle.h"

/* The EXIF and GPS directories that hang from the handle's own; and one tag of that directory itself.
 * Damaged fields are passed over, so only a lack of memory fails. */
bool entries_read_exif(const TiffHandle *handle, Exif *exif, Error *error);
bool entries_read_tag(const TiffHandle *handle, int tag, Exif *fields, Error *error);

/* Appends the EXIF and GPS directories to the draft, and links them from the handle's next directory. */
bool entries_write_exif(TiffHandle *handle, const Exif *exif, Error *error);

/* These two correct the draft's directory at this offset, if it has the tag. */

/* No other tag may lie between the two. */
void entries_rename_tag(const TiffHandle *handle, int64_t directory, uint16_t from, uint16_t to);

/* Of a tag that holds one positive rational. */
void entries_refine_fraction(const TiffHandle *handle, int64_t directory, uint16_t tag, double value);
