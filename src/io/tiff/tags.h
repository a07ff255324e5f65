/* Between a directory's tags and a page's metadata. */
#pragma once

#include "io/tiff/description.h"
#include "io/tiff/handle.h"

/* `kept` takes the tags that a writer of TIFF will want as they are. */
bool tags_read(TiffHandle *handle, Exif *kept, Metadata *metadata, Error *error);

/* Sets the metadata of the handle's next directory, as it is true of the page. */
bool tags_write(TiffHandle *handle, const Restatement *change, Error *error);

/* The text tags that other formats have too. Where two keys share a tag, the first is the one it reads as. */
typedef struct {
    int tag;
    const char *key;
} TextTag;
extern const TextTag text_tags[]; /* ends with a tag of 0 */

/* The tags of the image's own directory that belong to EXIF. */
extern const int camera_tags[]; /* likewise */
