/* What a page of samples holds, and how they are best moved. */
#pragma once

#include "base/convolution.h"

enum { ALL_CHANNELS = -1 };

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
    double white;      /* an unsigned colour sample's highest value, such as a PGM's maxval; likewise */
    Marking marking;
    /* One of each for every channel, or both NULL: number = stored * scale + offset. A result has them only
     * if it keeps its source's. */
    double *scales, *offsets;
    Quantity quantity;        /* QUANTITY_AUTO unless the file says that the samples are uncertainties */
    bool holds_light;         /* by its format's definition, and never sRGB codes */
    bool alpha_is_doubtful;   /* the band that is labelled alpha may well be data */
    const bool *holds_labels; /* by channel, or NULL: object numbers and the like, which are only copied */
} Raster;

static inline double raster_opaque(const Raster *raster)
{
    return raster->opaque > 0 ? raster->opaque : sample_full_scale(raster->type);
}

static inline double raster_white(const Raster *raster)
{
    return raster->white > 0 ? raster->white : sample_full_scale(raster->type);
}

/* The planes of a view of this raster: the channels, then the mask. */
static inline int raster_planes(const Raster *raster)
{
    return raster->channels + raster->marking.has_mask;
}

/* Where a page lies in a hyperstack or a cube. The pages of one volume are its slices, in any order. */
typedef struct {
    int64_t volume; /* the number of its first page */
    int64_t z;      /* from 0 */
    int channel;    /* what the file calls the page's first channel, from 0 */
    /* The image may go on in other files of a set. */
    int set_channels;  /* in all of them; else 0 */
    bool lacks_slices; /* some of this volume's lie in another */
} StackPlace;

/* Rectangles start on multiples of the block size, and end on one or at the page's edge. */
typedef struct {
    int64_t width, height; /* 1 x 1 where any rectangle is cheap; the page's width where only rows are */
    bool sequential;       /* reading: whole rows, downward (skips allowed), one call at a time */
    bool any_order;        /* writing: pieces may be appended in any order */
    bool coded;            /* a codec is at work, so calls are worth spreading over threads */
    int64_t fixed_bytes;   /* memory that the codec holds for the page */
    int64_t worker_bytes;  /* and for each worker that calls it */
} Blocking;

/* A companion is a weight image or a mask. */
static inline Companion describe_companion(const Raster *raster)
{
    return (Companion){.planes = raster->channels,
                       .type = raster->type,
                       .marking = raster->marking,
                       .scale = raster->scales ? raster->scales[0] : 1,
                       .offset = raster->offsets ? raster->offsets[0] : 0};
}

/* What keeps one Convolution from describing both rasters, or NULL. */
static inline const char *raster_difference(const Raster *one, const Raster *other)
{
    const Companion a = describe_companion(one), b = describe_companion(other);
    if (one->width != other->width || one->height != other->height)
        return "size";
    if (a.planes != b.planes || a.type != b.type || a.marking.has_mask != b.marking.has_mask ||
        one->quantity != other->quantity)
        return "type or channels";
    const double nodata[] = {a.marking.has_nodata ? a.marking.nodata : NAN,
                             b.marking.has_nodata ? b.marking.nodata : NAN};
    const bool shares_nodata = nodata[0] == nodata[1] || (isnan(nodata[0]) && isnan(nodata[1]));
    return shares_nodata && a.scale == b.scale && a.offset == b.offset && one->white == other->white
               ? NULL
               : "scale or nodata";
}
