/* What reading and writing OpenEXR share. A file has parts, which are our pages. A part is cut into chunks:
 * tiles, or runs of rows. Each row of a chunk holds one line of little-endian samples for each channel. */
#pragma once

#include "io/format.h"

#include <OpenEXRConfig.h>
#include <openexr.h>

#define EXR_IS_AT_LEAST(major, minor, patch) \
    (OPENEXR_VERSION_MAJOR * 10000 + OPENEXR_VERSION_MINOR * 100 + OPENEXR_VERSION_PATCH >= \
     (major)*10000 + (minor)*100 + (patch))

typedef struct {
    exr_context_t context;
    int index;
    exr_storage_t storage;
    exr_compression_t compression;
    exr_attr_box2i_t window; /* the data window */
    int64_t width, height, chunk_width, chunk_height;
    const exr_attr_chlist_t *channels; /* as stored: sorted by name */
    int *planes;                       /* the page's plane for each of those */
    const char **names;                /* by plane */
    bool *holds_labels;                /* by plane */
} ExrPart;

/* String attributes that other formats have a key for. */
static const struct {
    const char *attribute, *key;
} exr_texts[] = {{"owner", "Copyright"}, {"comments", "Description"}};

/* For a context whose callbacks get `user_data`, and whose errors go to exr_check. */
exr_context_initializer_t exr_initializer(void *user_data);

/* Where a callback puts the cause of its failure. */
Error *exr_callback_error(void);

/* Whether the library's last call on this thread succeeded. */
bool exr_check(exr_result_t result, Error *error);

/* Of a context that has read or written its header. Leaves the arrays zeroed. */
bool part_open(ExrPart *part, exr_context_t context, int index, Error *error);
void part_close(ExrPart *part);

/* NULL if the part has none of this name and type. */
const exr_attribute_t *part_attribute(const ExrPart *part, const char *name, exr_attribute_type_t type);

Blocking part_blocking(const ExrPart *part);

/* The chunk whose corner is pixel (x, y) of the page. */
bool part_find_chunk(const ExrPart *part, bool to_write, int64_t x, int64_t y, exr_chunk_info_t *chunk,
                     Error *error);

/* The library of Debian 12 does ZIP with zlib, several times slower than the deflaters that we link. */
static inline bool part_is_zipped(const ExrPart *part)
{
    return part->compression == EXR_COMPRESSION_ZIP || part->compression == EXR_COMPRESSION_ZIPS;
}

static inline int stored_bytes(const exr_attr_chlist_entry_t *channel)
{
    return channel->pixel_type == EXR_PIXEL_HALF ? 2 : 4;
}

/* The header of an output */

typedef struct {
    char text[16];
} ChannelName;

/* The name of a plane: the source's, or else one made in `made`. */
const char *header_channel_name(const OutputPage *page, int plane, ChannelName *made);

bool header_add_part(exr_context_t context, const Writer *writer, int page, Error *error);
