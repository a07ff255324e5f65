#include "plan/geometry.h"

#include <inttypes.h>

/* Whether all weights are 0 that have this place along the axis. */
static bool section_is_zero(const Kernel *kernel, const int64_t size[AXES], int axis, int64_t place)
{
    const int one = (axis + 1) % AXES, other = (axis + 2) % AXES;
    int64_t at[AXES];
    at[axis] = place;
    for (int plane = 0; plane < kernel->plane_count; plane++)
        for (int64_t m = 0; m < size[one]; m++)
            for (int64_t n = 0; n < size[other]; n++) {
                at[one] = (m + size[one] / 2) % size[one]; /* weights gather in the middle */
                at[other] = (n + size[other] / 2) % size[other];
                if (kernel_weight(kernel, plane, at[AXIS_X], at[AXIS_Z] * kernel->height + at[AXIS_Y]))
                    return false;
            }
    return true;
}

KernelExtent kernel_extent(const Kernel *kernel, const Origin *origin)
{
    KernelExtent extent = {.size = {kernel->width, kernel->height, max64(kernel->depth, 1)}};
    kernel_find_origin(kernel, origin, extent.origin);
    if (extent.size[AXIS_Z] == 1)
        extent.origin[AXIS_Z] = 0;
    for (int axis = 0; axis < AXES; axis++) {
        int64_t first = 0, last = extent.size[axis] - 1;
        while (first < last && section_is_zero(kernel, extent.size, axis, first))
            first++;
        while (first < last && section_is_zero(kernel, extent.size, axis, last))
            last--;
        extent.first_weight[axis] = first;
        extent.last_weight[axis] = last;
    }
    return extent;
}

/* How the stored axes run in the picture as it is seen, by EXIF orientation. */
static const struct {
    bool transposed, reversed[AXES];
} turns[9] = {
    [2] = {false, {true, false}}, [3] = {false, {true, true}}, [4] = {false, {false, true}},
    [5] = {true, {false, false}}, [6] = {true, {false, true}}, [7] = {true, {true, true}},
    [8] = {true, {true, false}},
};

/* Lays the whole kernel along the axis, with taps in the order of the samples that they read. */
static void lay_kernel(Axis *axis, const KernelExtent *kernel, int kernel_axis, bool flipped, Mode mode)
{
    const int64_t taps = max64(kernel->size[kernel_axis], 1);
    axis->fold = (Fold){
        .kernel_axis = kernel_axis,
        .first_weight = kernel->first_weight[kernel_axis],
        .last_weight = kernel->last_weight[kernel_axis],
        .step = flipped ? -1 : 1,
        .shift = flipped ? taps - 1 : 0,
    };
    const int64_t origin_tap = axis->fold.step * kernel->origin[kernel_axis] + axis->fold.shift;
    axis->first = mode == MODE_SAME ? -origin_tap : mode == MODE_FULL ? 1 - taps : 0;
    axis->origin = axis->first + origin_tap;
    axis->result_size = axis->source_size + (mode == MODE_SAME ? 0 : mode == MODE_FULL ? taps - 1 : 1 - taps);
}

static void crop_result(Axis *axis, int64_t start, int64_t size)
{
    axis->first += start;
    axis->origin += start;
    axis->result_size = size;
}

/* Images of about the same size are folded for as if they had one size, so that they share a stencil. */
static int64_t rounded_size(int64_t size)
{
    int64_t unit = 1;
    while (unit < 64 && 4 * unit <= size)
        unit *= 2;
    return round_up(size, unit);
}

/* Drops the zero margins, and merges the taps that lie beyond the image for every result. */
static void fold_kernel(Axis *axis, bool merges)
{
    Fold *fold = &axis->fold;
    const int64_t one_end = fold->step * fold->first_weight + fold->shift;
    const int64_t other_end = fold->step * fold->last_weight + fold->shift;
    int64_t low = min64(one_end, other_end), high = max64(one_end, other_end);

    const int64_t period = boundary_period(axis->boundary.rule, axis->source_size);
    if (merges && period == 0) {
        const int64_t always_before = -axis->first - rounded_size(axis->result_size);
        const int64_t always_after = rounded_size(axis->source_size) - axis->first;
        low = clamp64(low, always_before, always_after);
        high = clamp64(high, always_before, always_after);
    } else if (merges && high - low >= period) {
        fold->period = period;
        high = low + period - 1;
    }
    fold->shift -= low;
    fold->size = high - low + 1;
    axis->first += low;
}

static bool apply_region(Geometry *geometry, Rect region, Error *error)
{
    Axis *x = &geometry->axes[AXIS_X], *y = &geometry->axes[AXIS_Y];
    if (region.x < 0 || region.y < 0 || region.width > x->result_size - region.x ||
        region.height > y->result_size - region.y)
        return FAIL_ADVISING(error, REMEDY_OTHER_REGION,
                             "the region is not inside the result, which is %" PRId64 "x%" PRId64,
                             x->result_size, y->result_size);
    crop_result(x, region.x, region.width);
    crop_result(y, region.y, region.height);
    return true;
}

static bool apply_shard(Axis *y, int shard, int shards, Error *error)
{
    if (shards > y->result_size)
        return FAIL_ADVISING(error, REMEDY_FEWER_SHARDS, "cannot cut %" PRId64 " rows into %d bands",
                             y->result_size, shards);
    const int64_t start = y->result_size * (shard - 1) / shards;
    crop_result(y, start, y->result_size * shard / shards - start);
    return true;
}

bool geometry_plan_volume(Geometry *geometry, const KernelExtent *kernel, const GeometrySettings *settings,
                          const int64_t source_size[AXES], int orientation, bool folds, Error *error)
{
    const Boundary usual = {settings->mode == MODE_FULL ? BOUNDARY_ZERO : BOUNDARY_REPLICATE, 0};
    const int turn = orientation >= 1 && orientation <= 8 ? orientation : 1;
    for (int a = AXIS_X; a < AXES; a++) {
        Axis *axis = &geometry->axes[a];
        axis->source_size = source_size[a];
        axis->boundary = settings->has_boundary ? settings->boundary[a] : usual;
        lay_kernel(axis, kernel, turns[turn].transposed && a != AXIS_Z ? 1 - a : a,
                   turns[turn].reversed[a] == settings->correlate, settings->mode);
        if (axis->result_size < 1)
            return FAIL_ADVISING(error, REMEDY_OTHER_MODE,
                                 "nothing is valid: the kernel (%" PRId64 "x%" PRId64
                                 ") is larger than the image (%" PRId64 "x%" PRId64 ")",
                                 kernel->size[AXIS_X], kernel->size[AXIS_Y], source_size[AXIS_X],
                                 source_size[AXIS_Y]);
    }
    if (settings->region.width > 0 && !apply_region(geometry, settings->region, error))
        return false;
    if (settings->shards > 0 &&
        !apply_shard(&geometry->axes[AXIS_Y], settings->shard, settings->shards, error))
        return false;
    for (int a = AXIS_X; a < AXES; a++) {
        if (geometry->axes[a].result_size > MAX_SIDE)
            return FAIL(error, "the result would pass the limit of %" PRId64 " pixels a side", MAX_SIDE);
        fold_kernel(&geometry->axes[a], folds);
    }
    return true;
}

bool geometry_plan(Geometry *geometry, const KernelExtent *kernel, const GeometrySettings *settings,
                   const int64_t source_size[2], int orientation, Error *error)
{
    return geometry_plan_volume(geometry, kernel, settings,
                                (int64_t[]){source_size[AXIS_X], source_size[AXIS_Y], 1}, orientation, true,
                                error);
}
