/* The entries of directories, byte by byte, where libtiff would change or drop them: it rounds the fractions
 * of EXIF and GPS, forgets the tags that it does not know, and takes a ColorMap of one length only. */
#pragma once

#include "io/exif.h"
#include "io/tiff/handle.h"

/* The EXIF and GPS directories that hang from the handle's own; and one tag of that directory itself.
 * Damaged fields are passed over, so only a lack of memory fails. */
bool entries_read_exif(const TiffHandle *handle, Exif *exif, Error *error);
bool entries_read_tag(const TiffHandle *handle, int tag, Exif *fields, Error *error);

/* Appends the EXIF and GPS directories to the draft, and links them from the handle's next directory. */
bool entries_write_exif(TiffHandle *handle, const Exif *exif, Error *error);

/* In the draft's directory at this offset. No tag of it may lie between the two. */
void entries_rename_tag(const TiffHandle *handle, int64_t directory, uint16_t from, uint16_t to);
