/* A page of a TIFF input. It is also the page's `native` metadata, for a writer of TIFF. */
#pragma once

#include "io/exif.h"
#include "io/page.h"
#include "io/sidecar/sidecar.h"
#include "io/tiff/description.h"
#include "io/tiff/unpack.h"

/* What the first page's description says of all pages. */
typedef struct {
    TiffDialect dialect;
    double scale, offset;
} FileFacts;

/* Which plane of OME-XML a page is. */
enum { OME_Z, OME_C, OME_T, OME_AXES };
typedef struct {
    int64_t image; /* from 1; 0 if the page is none of them */
    int64_t at[OME_AXES];
} OmePlane;

typedef struct TiffPage {
    int64_t number; /* of its directory, from 0 */
    OmePlane plane;
    TiffLayer image, mask; /* the mask has no chunks if there is none */
    Meaning meaning;
    uint32_t flipped_bits; /* of the channels from `first_flipped` on, alpha aside: they invert or re-sign */
    int first_flipped;
    int photometric; /* of the samples as they are read */
    FileFacts file;
    bool is_stacked; /* a further plane of the first page's directory */
    Exif kept;       /* tags that only TIFF holds */
} TiffPage;

/* Adds the pages of a file, each with a TiffPage that the caller frees even after a failure. */
bool walk_directories(Reader *reader, Error *error);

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

/* Fills in the raster, the scales and `page`'s meaning from the handle's directory, once `page` has its
 * image, file facts and kept tags. `sidecars` may be NULL. */
bool page_interpret(TiffPage *page, InputPage *input, TIFF *tiff, const Sidecars *sidecars, Error *error);

/* How many of the first channels a colour model takes. */
static inline int colour_channels(ColourModel colour)
{
    return colour == COLOUR_CMYK ? 4 : colour == COLOUR_RGB ? 3 : 1;
}

/* Flips these bits in a view of the raster, as `flipped_bits` describes. */
void page_flip_channels(const Raster *raster, int first, uint32_t bits, const View *view);

/* NULL if it has none. */
const char *page_description(const TiffPage *page);

/* The memory that a page holds while its file is open. `page` is NULL if that is no TIFF. */
int64_t page_bytes(const InputPage *input, const TiffPage *page);

void page_free(TiffPage *page);
