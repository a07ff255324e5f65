/* A page of a TIFF input. It is also the page's `native` metadata, for a writer of TIFF. */
#pragma once

#include "io/exif.h"
#include "io/page.h"
#include "io/sidecar/sidecar.h"
#include "io/tiff/decode.h"
#include "io/tiff/description.h"

/* Which plane of OME-XML a page is. */
enum { OME_Z, OME_C, OME_T, OME_AXES };
typedef struct {
    int64_t image; /* from 1; 0 if the page is none of them */
    int64_t at[OME_AXES];
} OmePlane;

typedef struct TiffPage {
    int64_t number; /* of its directory, from 0 */
    OmePlane plane;
    TiffDialect dialect; /* of the first page, which speaks for all */
    TiffLayer image, mask;
    uint32_t flipped_bits; /* of the channels from `first_flipped` on, alpha aside: they invert or re-sign */
    int first_flipped;
    Exif kept;       /* tags that only TIFF holds */
    bool is_copy;    /* it borrows the chunks, the palette and the tags of an earlier page */
    bool is_stacked; /* a copy that is a further plane of the first page's directory, and has no tags */
} TiffPage;

static inline TiffPage *page_at(const Reader *reader, int64_t index)
{
    return reader->pages[index].metadata.native;
}

/* The page's source if that is TIFF, else NULL. */
static inline const TiffPage *page_source(const Writer *writer, int64_t page)
{
    const InputPage *source = writer->pages[page].source;
    return source && writer->origin && writer->origin->format == FORMAT_TIFF ? source->metadata.native : NULL;
}

/* Says what the samples of the reader's last page mean, once it has its image and its kept tags. */
bool page_interpret(Reader *reader, TIFF *tiff, Error *error);

/* How many of the first channels a colour model takes. */
static inline int colour_channels(ColourModel colour)
{
    return colour == COLOUR_CMYK ? 4 : colour == COLOUR_RGB ? 3 : 1;
}

/* NULL if it has none. */
const char *page_description(const TiffPage *page);

/* The memory that a page holds while its file is open. `page` is NULL if that is no TIFF. */
int64_t page_bytes(const InputPage *input, const TiffPage *page);
