/* Fields are whole arrays of float or double, in memory or on a card, that deconvolution passes over many
 * times. A back end offers one operation on them: a convolution that ends in a pointwise step. */
#pragma once

#include "base/convolution.h"
#include "base/error.h"

SHARED_RULE double weight_in_depth(const Stencil *stencil, int64_t i, int64_t j)
{
    const StencilRow row = stencil_row_in_depth(stencil, STENCIL_WEIGHTS, j);
    return row_weight(&row, i);
}

typedef struct {
    void *values; /* x runs fastest, then y; there are no gaps */
    int64_t size[AXES];
} Field;

SHARED_RULE int64_t volume_of(const int64_t size[AXES])
{
    return size[AXIS_X] * size[AXIS_Y] * size[AXIS_Z];
}

/* The steps of Richardson-Lucy. H is the blur, H' its adjoint, d the data, w their weights, b the background.
 * The data are scaled so that the largest is about 1, and the blur sums to 1. */
typedef enum {
    STEP_SENSITIVITY, /* H'w: makes `per_sensitivity`, its reciprocal, or 0 where nothing is seen */
    STEP_START,       /* H'(w max(d - b, 0)): makes the first `estimate` and `guess` */
    STEP_RATIO,       /* H guess: makes `ratio`, w (d / (H guess + b) - 1) */
    STEP_UPDATE,      /* H' ratio: makes the next `estimate`, and the `guess` that momentum leads to */
    STEP_MODEL,       /* H estimate: puts H estimate + b in `ratio` */
} StepKind;

/* sum[z][y][x] = sum of stencil[k][j][i] * from[first + (k, j, i) + (z, y, x)], then the step at (x, y, z).
 */
typedef struct {
    StepKind kind;
    Field from; /* beyond its ends it repeats if the axis is periodic, and is 0 if not */
    bool is_periodic[AXES];
    int64_t first[AXES], size[AXES];

    void *data, *weights, *ratio; /* without weights, all are 1 */
    void *estimate, *guess;
    /* It may be shorter than the estimate along y and z: its middle row or slice then stands for many. */
    Field per_sensitivity;
    double background, momentum;
} FieldStep;

SHARED_RULE bool step_is_adjoint(StepKind kind)
{
    return kind != STEP_RATIO && kind != STEP_MODEL;
}

/* The sample of `from` at this position, or OUTSIDE. */
SHARED_RULE int64_t step_source_index(const FieldStep *step, int axis, int64_t position)
{
    return boundary_index(step->is_periodic[axis] ? BOUNDARY_WRAP : BOUNDARY_ZERO, position,
                          step->from.size[axis]);
}

/* Of `count` source slices for the results from slice `z` on, those from `*first` to `*end` are not 0. */
SHARED_RULE void step_source_slices(const FieldStep *step, int64_t z, int64_t count, int64_t *first,
                                    int64_t *end)
{
    const int64_t start = step->first[AXIS_Z] + z;
    *first = step->is_periodic[AXIS_Z] ? 0 : clamp64(-start, 0, count);
    *end = step->is_periodic[AXIS_Z] ? count : clamp64(step->from.size[AXIS_Z] - start, 0, count);
}

/* Where row y of slice z of an estimate of this size begins in its `per_sensitivity`. */
SHARED_RULE int64_t sensitivity_row(const Field *per_sensitivity, const int64_t size[AXES], int64_t y,
                                    int64_t z)
{
    const int64_t *kept = per_sensitivity->size;
    const int64_t row = max64(min64(y, kept[AXIS_Y] / 2), y - (size[AXIS_Y] - kept[AXIS_Y]));
    const int64_t slice = max64(min64(z, kept[AXIS_Z] / 2), z - (size[AXIS_Z] - kept[AXIS_Z]));
    return (slice * kept[AXIS_Y] + row) * kept[AXIS_X];
}

/* What a back end is made ready for. */
typedef struct {
    const Stencil *stencils;     /* H, then H' */
    int real_bytes;              /* of float or double */
    int64_t estimate_size[AXES]; /* the largest, and of the data likewise */
    int64_t data_size[AXES];
} FieldShape;

/* A back end at work on one FieldShape. A failure is an Error, after which only `close` may be called. */
typedef struct FieldDevice FieldDevice;
struct FieldDevice {
    int64_t room_bytes; /* that the fields may take together */
    /* The values last until the device is closed. */
    void *(*allocate)(FieldDevice *device, int64_t bytes, Error *error);
    /* Between the host and a field, either way, after all earlier steps. Several threads may call at once. */
    bool (*copy)(FieldDevice *device, void *to, const void *from, int64_t bytes, Error *error);
    bool (*run)(FieldDevice *device, const FieldStep *step, Error *error);
    void (*close)(FieldDevice *device);
};
