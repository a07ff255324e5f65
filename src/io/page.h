/* One image of a file, and how its samples are best moved. */
#pragma once

#include "base/calibration.h"
#include "base/raster.h"
#include "io/metadata.h"

typedef enum {
    FORMAT_AUTO,
    FORMAT_PNG,
    FORMAT_TIFF,
    FORMAT_FITS,
    FORMAT_JPEG,
    FORMAT_PNM,
    FORMAT_NPY,
    FORMAT_EXR
} FormatId;

/* As users spell them, by FormatId: "auto", "png" and so on, then NULL. */
extern const char *const format_names[];

/* GDAL, and so every map, keeps the alpha of wide types between 0 and 255. */
static inline double geotiff_opaque(SampleType type)
{
    return sample_bytes(type) > 2 ? UINT8_MAX : 0;
}

typedef struct {
    Raster raster; /* its scales and offsets are from malloc */
    StackPlace place;
    Calibration calibration;
    const char *const *channel_names; /* of a format that has them, else NULL; the reader's */
    bool is_bottom_up;                /* row 0 is seen at the bottom, as in most FITS files */
    bool is_per_beam;                 /* the samples' unit, as in Jy/beam */
    bool holds_integers;              /* although the raster's type is f64 */
    int hdu, extver;                  /* of FITS */
    int64_t plain_offset; /* where the infile has the samples as memory would, without gaps; else 0 */
    Blocking blocking;
    Metadata metadata;
} InputPage;

typedef struct {
    Raster raster;
    const InputPage *source;  /* NULL for a picture of our own */
    int64_t shift_x, shift_y; /* pixel (0, 0) lies on this pixel of the source: georeference moves by it */
    Beam beam;                /* replaces the source's, unless it is all zero */
} OutputPage;

/* Of a page that has a source. */
static inline bool page_is_resized(const OutputPage *page)
{
    const Raster *before = &page->source->raster;
    return page->raster.width != before->width || page->raster.height != before->height;
}
