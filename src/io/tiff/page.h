/* The pages of a TIFF input and of a TIFF output, and their tags. */
#pragma once

#include "io/directory.h"
#include "io/format.h"
#include "io/tiff/decode.h"

/* Several programs record the structure of a file in its ImageDescription tag. */
typedef enum {
    DIALECT_PLAIN,
    DIALECT_IMAGEJ,
    DIALECT_OME,
    DIALECT_SHAPED, /* tifffile's, which gives the shape of an array */
} TiffDialect;

/* Which plane of OME-XML a page is. */
enum { OME_Z, OME_C, OME_T, OME_AXES };
typedef struct {
    int64_t image; /* from 1; 0 if the page is none of them */
    int64_t at[OME_AXES];
    int64_t slices, channels; /* of the whole image */
} OmePlane;

/* Of an input. It is the page's `native` metadata, for a writer of TIFF. */
typedef struct {
    int64_t number;      /* of its directory, from 0 */
    TiffDialect dialect; /* of the first page, which speaks for all */
    OmePlane plane;
    TiffLayer image, mask;
    uint32_t flipped_bits; /* of the channels from `first_flipped` on, alpha aside: they invert or re-sign */
    int first_flipped;
    Exif kept;       /* the tags that a writer of TIFF will want as they are */
    bool is_copy;    /* it borrows the chunks, the palette and the tags of an earlier page */
    bool is_stacked; /* a copy that is a further plane of the first page's directory, and has no tags */
} TiffPage;

static inline TiffPage *page_at(const Reader *reader, int64_t index)
{
    return reader->pages[index].metadata.native;
}

/* NULL if it has none. */
static inline const char *page_description(const TiffPage *page)
{
    return field_text(&page->kept, TIFFTAG_IMAGEDESCRIPTION);
}

/* How many of the first channels a colour model takes. */
static inline int colour_channels(ColourModel colour)
{
    return colour == COLOUR_CMYK ? 4 : colour == COLOUR_RGB ? 3 : 1;
}

bool tags_read(const Directory *directory, Exif *kept, Metadata *metadata, Error *error);

/* Says what the samples of the reader's last page mean, once it has its image and its tags. */
bool page_interpret(Reader *reader, TIFF *tiff, Error *error);

/* The memory that a page holds while its file is open. `page` is NULL if that is no TIFF. */
int64_t page_bytes(const InputPage *input, const TiffPage *page);

/* How a page of an output will be stored. */
typedef struct {
    const Writer *writer;
    const OutputPage *page;
    const TiffPage *source;
    TiffLayer image, mask; /* a mask has the image's chunk size */
    bool is_raw;           /* uncompressed strips in one run, so every sample has a known place */
    bool one_directory;    /* the first page's stands before the samples, and speaks for all pages */
    uint32_t flipped_bits; /* of all channels but the first and alpha: they sign CIELAB's a* and b* */
    const ExifField *display_table; /* a palette, or else ImageJ's table for deeper samples */
} PagePlan;

/* The page's source if that is TIFF, else NULL. */
static inline const TiffPage *page_source(const Writer *writer, int64_t page)
{
    const InputPage *source = writer->pages[page].source;
    return source && writer->origin && writer->origin->format == FORMAT_TIFF ? source->metadata.native : NULL;
}

static inline bool rasters_are_alike(const Raster *a, const Raster *b)
{
    return a->width == b->width && a->height == b->height && a->channels == b->channels && a->type == b->type;
}

/* Leaves the tables of chunks NULL. */
PagePlan plan_page(const Writer *writer, int64_t page);

/* Fills `directories`, which has its offset and error. They are BigTIFF's only if classic TIFF cannot reach
 * their end. */
void plan_directories(DirectoryWriter *directories, const PagePlan *plans, int64_t count);

/* Adds the metadata of the page's source, as it is true of the result. Comes before the directory's other
 * tags. */
void tags_write(DirectoryWriter *writer, const PagePlan *plan);
