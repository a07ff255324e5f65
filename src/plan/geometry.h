/* Where a kernel lies on an image: mode, origin, correlation, orientation, region and shard. */
#pragma once

#include "kernel/kernel.h"

/* What geometry needs to know of a kernel, by the kernel's own axes. */
typedef struct {
    int64_t size[AXES], origin[AXES];
    int64_t first_weight[AXES], last_weight[AXES]; /* beyond these all weights are 0 */
} KernelExtent;

KernelExtent kernel_extent(const Kernel *kernel, const Origin *origin);

/* How a kernel's weights land in a stencil along one stored axis. Weights that can only ever meet the same
 * sample, because the kernel outreaches the image, share a place. Equal folds give equal stencils. */
typedef struct {
    int64_t kernel_axis;
    int64_t first_weight, last_weight;
    int64_t step, shift; /* weight i has the place step * i + shift, */
    int64_t period;      /* taken modulo this if it is not 0, */
    int64_t size;        /* and otherwise clamped to the stencil's size */
} Fold;

static inline int64_t fold_place(const Fold *fold, int64_t weight)
{
    const int64_t place = fold->step * weight + fold->shift;
    return fold->period ? place % fold->period : clamp64(place, 0, fold->size - 1);
}

typedef struct {
    int64_t source_size, result_size;
    int64_t first;  /* the source position that the stencil's first place reads for result 0 */
    int64_t origin; /* the source position under the origin for result 0 */
    Boundary boundary;
    Fold fold;
} Axis;

typedef struct {
    Axis axes[AXES];
} Geometry;

/* `orientation` is as in EXIF, or 0. */
bool geometry_plan(Geometry *geometry, const KernelExtent *kernel, const GeometrySettings *settings,
                   const int64_t source_size[2], int orientation, Error *error);

/* The same for a volume. Deconvolution estimates what lies beyond the edge, so it wants no weights folded. */
bool geometry_plan_volume(Geometry *geometry, const KernelExtent *kernel, const GeometrySettings *settings,
                          const int64_t source_size[AXES], int orientation, bool folds, Error *error);
