/* One image of a file, and how its samples are best moved. */
#pragma once

#include "base/convolution.h"
#include "io/metadata.h"

typedef enum {
    FORMAT_AUTO,
    FORMAT_PNG,
    FORMAT_TIFF,
    FORMAT_FITS,
    FORMAT_JPEG,
    FORMAT_PNM,
    FORMAT_NPY
} FormatId;

/* As --format spells them, by FormatId: "auto", "png" and so on, then NULL. */
extern const char *const format_names[];

typedef enum { COLOUR_GREY, COLOUR_RGB, COLOUR_CMYK, COLOUR_OTHER } ColourModel;
typedef enum { TRANSPARENCY_NONE, TRANSPARENCY_STRAIGHT, TRANSPARENCY_PREMULTIPLIED } Transparency;

typedef struct {
    int64_t width, height;
    int channels;
    SampleType type;
    ColourModel colour; /* of the first channels; any others, alpha aside, are further bands */
    Transparency transparency;
    int alpha_channel; /* unless TRANSPARENCY_NONE */
    double opaque;     /* alpha's highest value; 0 if that is the type's full scale */
    Marking marking;
} Raster;

static inline double raster_opaque(const Raster *raster)
{
    return raster->opaque > 0 ? raster->opaque : sample_full_scale(raster->type);
}

/* GDAL, and so every map, keeps the alpha of wide types between 0 and 255. */
static inline double geotiff_opaque(SampleType type)
{
    return sample_bytes(type) > 2 ? UINT8_MAX : 0;
}

/* The planes of a view of this raster: the channels, then the mask. */
static inline int raster_planes(const Raster *raster)
{
    return raster->channels + raster->marking.has_mask;
}

/* Rectangles start on multiples of the block size, and end on one or at the page's edge. */
typedef struct {
    int64_t width, height; /* 1 x 1 where any rectangle is cheap; the page's width where only rows are */
    bool sequential;       /* reading: whole rows, downward (skips allowed), one call at a time */
    bool any_order;        /* writing: pieces may be appended in any order */
    bool coded;            /* a codec is at work, so calls are worth spreading over threads */
    int64_t fixed_bytes;   /* memory that the codec holds for the page */
    int64_t worker_bytes;  /* and for each worker that calls it */
} Blocking;

typedef struct {
    Raster raster;
    /* One of each for every channel, or both NULL: number = stored * scale + offset. From malloc. */
    double *scales, *offsets;
    bool holds_integers; /* although the raster's type is f64 */
    int hdu;             /* of FITS */
    Blocking blocking;
    Metadata metadata;
} InputPage;

typedef struct {
    Raster raster;
    const InputPage *source;  /* NULL for a picture of our own */
    int64_t shift_x, shift_y; /* pixel (0, 0) lies on this pixel of the source: georeference moves by it */
} OutputPage;

/* Of a page that has a source. */
static inline bool page_is_resized(const OutputPage *page)
{
    const Raster *before = &page->source->raster;
    return page->raster.width != before->width || page->raster.height != before->height;
}
