/* The images of a FITS file. Each is an HDU (a header and its data), and each plane of one is a page. */
#pragma once

#include "io/fits/cards.h"
#include "io/format.h"

#define FITS_MOST_AXES 16

/* The reader leaves one of these in each page's metadata, as `native`. */
typedef struct {
    int hdu;
    CardValue name; /* EXTNAME */
    int version;    /* EXTVER */
    int64_t header_offset, data_offset, end_offset;
    int axis_count;
    int64_t axes[FITS_MOST_AXES]; /* 1 beyond `axis_count` */
    int64_t first_page, page_count;
    Raster raster;
    double scale, offset; /* what is left of BSCALE and BZERO beside the raster's type */
    Int64Kind int64;
    bool is_picked;
    bool was_primary;               /* before it was compressed */
    struct TileFormat *tile_format; /* NULL unless the image is compressed */
} FitsImage;

typedef struct {
    Infile *infile;    /* the reader's, or what it inflates to */
    FitsImage *images; /* all that have pixels, picked or not */
    int image_count, picked_count;
    Cards primary;      /* the first header, whose cards an extension may inherit */
    int64_t end_offset; /* of the last HDU, as far as the file has its padding */
} FitsContents;

/* Checks that every HDU is whole, lists the images, and marks those that the options pick. */
bool fits_list_images(FitsContents *contents, const ReadOptions *options, Error *error);

/* Fills in the rest of a picked image from its header: how the samples are stored. */
bool fits_read_storage(Cards *cards, FitsImage *image);

/* Of a reader of FITS. */
static inline const FitsContents *fits_contents(const Reader *reader)
{
    return reader->state;
}

static inline int fits_bitpix(SampleType type)
{
    return (sample_is_float(type) ? -8 : 8) * sample_bytes(type);
}

/* FITS has unsigned bytes and signed wider integers. This BZERO makes the others of them. */
static inline double fits_sign_offset(SampleType type)
{
    if (type == SAMPLE_U16 || type == SAMPLE_U32)
        return (sample_highest(type) + 1) / 2;
    return type == SAMPLE_I8 ? INT8_MIN : 0;
}

/* Of a page of an image whose data start at `offset`. Channels follow one another. */
static inline RawLayout fits_layout(const Raster *raster, int64_t offset, int64_t page)
{
    RawLayout layout = {offset + page * raw_bytes(raster), sample_bytes(raster->type),
                        .swapped = !HOST_IS_BIG_ENDIAN, .sign_flipped = fits_sign_offset(raster->type) != 0};
    layout.y_stride = layout.x_stride * raster->width;
    layout.plane_stride = layout.y_stride * raster->height;
    return layout;
}
