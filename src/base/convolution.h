/* One page's convolution as every engine sees it. Mode, origin, correlation, orientation and region are
 * already folded in, which leaves
 *
 *     result[y][x] = sum of stencil[j][i] * source[top + y + j][left + x + i]
 *
 * with the source extended by the boundary rules, x first. A volume has one more index, for z. */
#pragma once

#include "base/settings.h"

#include <math.h>
#include <stddef.h>

typedef enum {
    STENCIL_WEIGHTS,    /* k */
    STENCIL_MAGNITUDES, /* |k| */
    STENCIL_SUPPORT,    /* 1 where k is not 0 */
    STENCIL_FORMS
} StencilForm;

typedef struct {
    int64_t width, height, depth;
    /* By form, k and |k| only: as a grid, row by row; and as the factors of a grid of rank 1. Either the
     * grids or the factors may be NULL. */
    double *grid[2], *across[2], *down[2];
    /* A grid holds `depth` slices in turn, unless they are all multiples of one: then the grid and the
     * factors are that slice, and these are its multipliers. */
    double *through[2];
    /* Of a k that is the sum of two kernels of rank 1: their factors, by product and axis, in one allocation.
     * There are then no other factors, and at most a grid of |k|. */
    double *products[2][2];
    double misfit;         /* the largest error of a product of factors, relative to its weight */
    double sum, magnitude; /* of k and of |k| */
    double peakedness;     /* sqrt(sum(k^2)) / sum(|k|): 1 for a single weight, near 0 for a broad blur */
    int64_t nonzero;       /* how many weights are not 0 */
    bool has_negative;
    bool is_squared; /* for variances: STENCIL_WEIGHTS and `sum` are those of k^2, and nothing is negative */
} Stencil;

/* The sum of the magnitudes of STENCIL_WEIGHTS. */
SHARED_RULE double stencil_gain(const Stencil *stencil)
{
    return stencil->is_squared ? stencil->sum : stencil->magnitude;
}

SHARED_RULE bool stencil_has_two_products(const Stencil *stencil)
{
    return stencil->products[0][AXIS_X];
}

/* Row j of k or |k| is `weights` times `factor`, plus the same of any second product. */
typedef struct {
    const double *weights;
    double factor;
    const double *second;
    double second_factor;
    bool drops_sign; /* of the sum of the two */
} StencilRow;

SHARED_RULE double row_weight(const StencilRow *row, int64_t i)
{
    const double weight = row->weights[i] * row->factor;
    if (!row->second)
        return weight;
    const double sum = weight + row->second[i] * row->second_factor;
    return row->drops_sign ? fabs(sum) : sum;
}

SHARED_RULE StencilRow stencil_row(const Stencil *stencil, StencilForm form, int64_t j)
{
    const int kept = form != STENCIL_WEIGHTS;
    StencilRow row = {stencil->grid[kept], 1, NULL, 0, form != STENCIL_WEIGHTS};
    if (row.weights) {
        row.weights += j * stencil->width;
    } else if (stencil_has_two_products(stencil)) {
        row.weights = stencil->products[0][AXIS_X];
        row.factor = stencil->products[0][AXIS_Y][j];
        row.second = stencil->products[1][AXIS_X];
        row.second_factor = stencil->products[1][AXIS_Y][j];
    } else {
        row.weights = stencil->across[kept];
        row.factor = stencil->down[kept][j];
    }
    return row;
}

/* The same with the multiplier of its slice. Row j of slice k is row k * height + j. */
SHARED_RULE StencilRow stencil_row_in_depth(const Stencil *stencil, StencilForm form, int64_t j)
{
    const double *through = stencil->through[form != STENCIL_WEIGHTS];
    StencilRow row = stencil_row(stencil, form, through ? j % stencil->height : j);
    row.factor *= through ? through[j / stencil->height] : 1;
    return row;
}

SHARED_RULE double stencil_at(const Stencil *stencil, StencilForm form, int64_t i, int64_t j)
{
    const StencilRow row = stencil_row(stencil, form, j);
    return form == STENCIL_SUPPORT ? row_weight(&row, i) != 0 : row_weight(&row, i);
}

/* Along an axis on which a stencil is one weight long there is nothing to do. A single weight is a row. */
SHARED_RULE bool stencil_extends(const Stencil *stencil, int axis)
{
    return axis == AXIS_Y ? stencil->height > 1 : stencil->width > 1 || stencil->height == 1;
}

typedef enum {
    ROLE_COLOUR,       /* weighted by holes alone */
    ROLE_COVERED,      /* colour under straight alpha: weighted by alpha too */
    ROLE_ALPHA,        /* convolved, opaque beyond a constant edge */
    ROLE_ALPHA_COPIED, /* taken from under the origin */
    ROLE_COPIED,       /* likewise, but not alpha: a channel without a kernel, or of labels */
} ChannelRole;

SHARED_RULE bool role_is_copied(ChannelRole role)
{
    return role >= ROLE_ALPHA_COPIED;
}

SHARED_RULE bool role_is_alpha(ChannelRole role)
{
    return role == ROLE_ALPHA || role == ROLE_ALPHA_COPIED;
}

typedef struct {
    ChannelRole role;
    int stencil;
    Missing missing;      /* never MISSING_AUTO */
    double missing_share; /* of MISSING_PROPAGATE */
    Quantity quantity;
    Combine combine;
    double scale, offset;  /* number = stored * scale + offset */
    bool decodes, encodes; /* sRGB, before the sum and after it */
    bool premultiplied;    /* alpha is divided out for those curves, */
    bool sums_alpha;       /* and is convolved, not copied */
    bool alpha_is_binary;  /* any alpha above 0 gives the full weight */
    bool absolute;
    double gain, bias; /* result = gain * sum + bias; alpha's gain holds 1 / sum(k) and the change of type */
} Channel;

SHARED_RULE bool channel_is_variance(const Channel *channel)
{
    return channel->quantity == QUANTITY_SIGMA || channel->quantity == QUANTITY_VARIANCE;
}

/* A band with magnitudes over this many times opaque is hardly alpha. */
enum { STRAY_ALPHA = 4 };

/* How an image marks missing samples, beside NaN and infinities. */
typedef struct {
    bool has_nodata;
    double nodata; /* a value that the sample type holds, or NaN */
    bool has_mask; /* one more plane after the channels, of the same type: 0 hides the pixel, 1 shows it */
} Marking;

/* As GDAL's mask has it: a float matches within a few round-offs, and also wherever the sum overflows. */
SHARED_RULE bool float_is_nodata(float value, float nodata)
{
    return (value == nodata) | (fabsf(value - nodata) < 2 * FLT_EPSILON * fabsf(value + nodata));
}

SHARED_RULE bool double_is_nodata(double value, double nodata)
{
    return (value == nodata) | (fabs(value - nodata) < 2 * FLT_EPSILON * fabs(value + nodata));
}

#define IS_NODATA(value, nodata, type) \
    ((type) == SAMPLE_F32   ? float_is_nodata((float)(value), (float)(nodata)) \
     : (type) == SAMPLE_F64 ? double_is_nodata((double)(value), (double)(nodata)) \
                            : (value) == (nodata))

/* The images that results are made from, all of one size. */
typedef enum { INPUT_IMAGE, INPUT_WEIGHT, INPUT_MASK, INPUTS } Input;

/* A weight image or a mask. */
typedef struct {
    int planes; /* 0 if there is none, 1 for all channels, or else one for each */
    SampleType type;
    Marking marking;
    double scale, offset;
    double largest; /* the weight that counts in full; if 0, each tile takes its own largest */
} Companion;

typedef struct {
    int64_t source_width, source_height, source_depth, width, height;
    int64_t left, top, front;
    int64_t origin_x, origin_y, origin_z; /* the source pixel under the origin for result (0, 0) */
    Boundary boundary[AXES];
    SampleType source_type, result_type;
    Marking source_marking, result_marking;
    Companion weight, mask;
    Precision precision;
    bool is_variance;  /* the stencils are squared */
    int alpha_channel; /* -1 if no channel acts as alpha */
    double source_opaque, result_opaque;
    double white;        /* of the sRGB curve */
    double result_white; /* such as a PGM's maxval; 0 if results may fill their type */
    int channel_count, stencil_count;
    Channel *channels;
    Stencil *stencils; /* all of one size */
} Convolution;

SHARED_RULE double highest_result(const Convolution *convolution)
{
    return convolution->result_white > 0 ? convolution->result_white
                                         : sample_highest(convolution->result_type);
}

/* Any input, described as a companion is. */
SHARED_RULE Companion input_samples(const Convolution *convolution, Input input)
{
    const Companion image = {
        convolution->channel_count, convolution->source_type, convolution->source_marking, 1, 0, 0};
    return input == INPUT_IMAGE ? image : input == INPUT_WEIGHT ? convolution->weight : convolution->mask;
}

/* Beyond a zero or constant edge, a weight is that of the edge. */
SHARED_RULE BoundaryRule input_rule(const Convolution *convolution, Input input, int axis)
{
    const BoundaryRule rule = convolution->boundary[axis].rule;
    return input == INPUT_WEIGHT && (rule == BOUNDARY_ZERO || rule == BOUNDARY_CONSTANT) ? BOUNDARY_REPLICATE
                                                                                         : rule;
}

/* Weight images and masks act on colour that is convolved. */
SHARED_RULE bool channel_takes(const Channel *channel, const Companion *companion)
{
    return companion->planes > 0 && channel->role <= ROLE_COVERED;
}

/* Whether a channel's numbers are its stored samples, nodata aside. */
SHARED_RULE bool channel_loads_plainly(const Convolution *convolution, const Channel *channel)
{
    return channel->role == ROLE_COLOUR && channel->scale == 1 && channel->offset == 0 && !channel->decodes &&
           !channel->premultiplied && channel->quantity != QUANTITY_SIGMA &&
           !convolution->source_marking.has_mask && !convolution->weight.planes && !convolution->mask.planes;
}

/* Whether results depend on the sample under the origin even where it is no hole. Alpha is read there to see
 * if it strays from its range, where its type lets it. */
SHARED_RULE bool channel_uses_origin(const Convolution *convolution, const Channel *channel)
{
    if (channel->role == ROLE_ALPHA)
        return sample_highest(convolution->source_type) > STRAY_ALPHA * convolution->source_opaque;
    return role_is_copied(channel->role) || channel->combine != COMBINE_NONE ||
           channel->missing == MISSING_FILL || (channel->premultiplied && !channel->sums_alpha);
}

/* Whether a stored result can itself say that it is missing. If so, a mask shows a pixel that has any
 * channel; if not, only one that has all. */
SHARED_RULE bool samples_mark_holes(const Convolution *convolution)
{
    return convolution->result_marking.has_nodata || sample_is_float(convolution->result_type);
}

/* Whether the sample under the origin is one of those that a result is summed from. */
SHARED_RULE bool origin_is_in_stencil(const Convolution *convolution)
{
    const int64_t i = convolution->origin_x - convolution->left, j = convolution->origin_y - convolution->top;
    const int64_t k = convolution->origin_z - convolution->front;
    const Stencil *stencil = convolution->stencils;
    return i >= 0 && i < stencil->width && j >= 0 && j < stencil->height && k >= 0 && k < stencil->depth;
}

/* What a band needs of one input. */
typedef struct {
    int64_t x, span; /* the columns that the rows hold */
    /* area.height + stencil height - 1 rows from top + area.y on, with the y rule applied: NULL is OUTSIDE */
    const uint8_t *const *rows;
    /* area.height rows from origin_y + area.y on, likewise; NULL unless convolution_reads_origin() */
    const uint8_t *const *origin_rows;
} InputRows;

/* Some rows of the result and the source rows that they need. A row holds one line for each plane, one
 * after the other (view_by_lines). Neighbouring rows are mostly, but not always, adjacent in memory. */
typedef struct {
    Rect area; /* of the result */
    InputRows inputs[INPUTS];
    uint8_t *const *result_rows;
    /* Of a volume: the first slice of results, and how many follow. Each table then goes on from slice to
     * slice, and so does y. Tiles have the band's height. */
    int64_t z, more_slices;
} Band;

/* One channel of one row of a band's inputs. */
typedef struct {
    const Convolution *convolution;
    const Band *band;
    int channel;
    bool is_origin; /* `index` counts `origin_rows`, not `rows` */
    int64_t index;
    double weight_scale; /* times the samples of a weight image, which makes them 1 at most */
} SourceRow;

/* NULL is OUTSIDE. */
SHARED_RULE const uint8_t *source_samples(const SourceRow *row, Input input)
{
    const InputRows *rows = &row->band->inputs[input];
    return (row->is_origin ? rows->origin_rows : rows->rows)[row->index];
}

/* The boundary that stands in for a row which is OUTSIDE. */
SHARED_RULE const Boundary *edge_of_row(const SourceRow *row)
{
    const Convolution *convolution = row->convolution;
    if (convolution->source_depth <= 1)
        return &convolution->boundary[AXIS_Y];
    const int64_t rows = row->band->area.height + (row->is_origin ? 0 : convolution->stencils->height - 1);
    const int64_t z =
        (row->is_origin ? convolution->origin_z : convolution->front) + row->band->z + row->index / rows;
    const Boundary *beyond = &convolution->boundary[AXIS_Z];
    return boundary_index(beyond->rule, z, convolution->source_depth) == OUTSIDE
               ? beyond
               : &convolution->boundary[AXIS_Y];
}

SHARED_RULE uint8_t *result_at_pixel(const Band *band, SampleType type, int plane, int64_t x, int64_t y)
{
    return band->result_rows[y - band->area.y] +
           (plane * band->area.width + x - band->area.x) * sample_bytes(type);
}

/* What an engine found while it worked. */
typedef struct {
    int64_t tiles, double_tiles;
    int64_t too_low, too_high; /* samples that saturated */
    int64_t stray_alpha;       /* alpha samples far outside their range */
    int64_t unwritable;        /* missing samples that the result has no way to mark */
} Tally;

SHARED_RULE void tally_add(Tally *total, const Tally *part)
{
    total->tiles += part->tiles;
    total->double_tiles += part->double_tiles;
    total->too_low += part->too_low;
    total->too_high += part->too_high;
    total->stray_alpha += part->stray_alpha;
    total->unwritable += part->unwritable;
}
