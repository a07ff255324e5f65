/* One kernel from a part for each channel. */
#include "base/memory.h"
#include "base/span.h"
#include "kernel/builder.h"

#include <string.h>

int colour_named(const char *channel_name)
{
    static const char *const names[] = {"R", "G", "B", "red", "green", "blue"};
    const char *point = strrchr(channel_name, '.');
    for (size_t n = 0; n < COUNT_OF(names); n++)
        if (spans_match_in_any_case(span_of(point ? point + 1 : channel_name), span_of(names[n])))
            return (int)n % 3;
    return -1;
}

/* A part as it will lie in the joined kernel. */
typedef struct {
    const Kernel *kernel;         /* finished */
    Kernel made;                  /* for this part, if it had to be */
    int first_plane, plane_count; /* it is the mean of these */
    bool is_flipped;              /* top to bottom */
    int64_t origin[AXES];         /* after that */
} Placed;

static const Kernel *finish_part(Placed *placed, const KernelPart *parts, int n, const KernelOptions *options,
                                 Error *error)
{
    static double one = 1;
    static KernelPlane identity = {.across = &one, .down = &one, .is_absent = true};
    static const Kernel absent = {1, 1, 1, &identity, 1, .has_origin = true, .keeps_origin = true};
    if (n > 0 && parts[n].kernel == parts[n - 1].kernel && parts[n].index == parts[n - 1].index)
        return placed[n - 1].kernel;
    return parts[n].kernel
               ? kernel_for_image(&placed[n].made, parts[n].kernel, parts[n].index, options, error)
               : &absent;
}

static void place_part(Placed *placed, int plane, const Origin *origin, const KernelOptions *options)
{
    const Kernel *kernel = placed->kernel;
    const bool is_mean = plane == kernel->plane_count;
    placed->first_plane = is_mean ? 0 : plane;
    placed->plane_count = is_mean ? kernel->plane_count : 1;
    placed->is_flipped = kernel->generated && options->image_is_bottom_up;
    kernel_find_origin(kernel, origin, placed->origin);
    if (placed->is_flipped)
        placed->origin[AXIS_Y] = kernel->height - 1 - placed->origin[AXIS_Y];
}

/* Where the part's column, row or slice n goes. */
static int64_t joined_place(const Kernel *joined, const Placed *placed, int axis, int64_t n)
{
    const int64_t turned = axis == AXIS_Y && placed->is_flipped ? placed->kernel->height - 1 - n : n;
    return turned - placed->origin[axis] + joined->origin[axis];
}

static void copy_factor(double *to, const double *from, const Kernel *joined, const Placed *placed, int axis)
{
    for (int64_t n = 0; to && n < kernel_side(placed->kernel, axis); n++)
        to[joined_place(joined, placed, axis, n)] = from ? from[n] : 1;
}

static void copy_factors(const Kernel *joined, const KernelPlane *plane, const Placed *placed)
{
    const KernelPlane *from = &placed->kernel->planes[placed->first_plane];
    for (int axis = 0; axis < AXES; axis++) {
        copy_factor(plane_factor(plane, axis), plane_factor(from, axis), joined, placed, axis);
        for (int n = 0; n < 2 && axis != AXIS_Z; n++)
            copy_factor(plane->products[n][axis], from->products[n][axis], joined, placed, axis);
    }
}

static void copy_grid(const Kernel *joined, const KernelPlane *plane, const Placed *placed)
{
    const Kernel *kernel = placed->kernel;
    for (int64_t j = 0; j < kernel->height * kernel->depth; j++) {
        const int64_t y = joined_place(joined, placed, AXIS_Y, j % kernel->height);
        const int64_t z = joined_place(joined, placed, AXIS_Z, j / kernel->height);
        double *row =
            plane->grid + (z * joined->height + y) * joined->width + joined_place(joined, placed, AXIS_X, 0);
        kernel_get_weights(row, kernel, placed->first_plane, 0, j, kernel->width);
        for (int n = 1; n < placed->plane_count; n++)
            for (int64_t i = 0; i < kernel->width; i++)
                row[i] += kernel_weight(kernel, placed->first_plane + n, i, j);
        weights_divide(row, kernel->width, placed->plane_count);
    }
}

static bool add_plane(KernelBuilder *builder, int index, const Placed *placed, Error *error)
{
    const KernelPlane *from = &placed->kernel->planes[placed->first_plane];
    KernelPlane *plane = &builder->kernel.planes[index];
    const bool has_grid =
        from->grid || placed->plane_count > 1 || (has_two_products(from) && builder->kernel.depth > 1);
    const WeightForm form = has_grid ? AS_GRID : has_two_products(from) ? AS_TWO_PRODUCTS : AS_FACTORS;
    if (!builder_add_weights(builder, index, form, error))
        return false;
    (has_grid ? copy_grid : copy_factors)(&builder->kernel, plane, placed);
    plane->is_absent = from->is_absent;
    plane_measure(&builder->kernel, plane);
    return plane_find_factors(&builder->kernel, plane, error);
}

/* Just large enough for all parts, with their origins on one another. */
static bool set_extent(KernelBuilder *builder, const Placed *placed, int count, Error *error)
{
    Kernel *joined = &builder->kernel;
    double size[AXES];
    joined->has_origin = joined->keeps_origin = true;
    for (int axis = 0; axis < AXES; axis++) {
        int64_t before = INT64_MIN, rest = INT64_MIN;
        for (int n = 0; n < count; n++) {
            before = max64(before, placed[n].origin[axis]);
            rest = max64(rest, kernel_side(placed[n].kernel, axis) - placed[n].origin[axis]);
        }
        joined->origin[axis] = before;
        size[axis] = (double)(before + rest);
    }
    return builder_set_size(builder, size, count, error);
}

static bool join(KernelBuilder *builder, const Placed *placed, int count, Error *error)
{
    if (!set_extent(builder, placed, count, error))
        return false;
    builder->kernel.offset = placed->kernel->offset;
    for (int n = 0; n < count; n++) {
        if (placed[n].kernel->offset != builder->kernel.offset)
            return FAIL(error, "a libvips matrix's offset cannot differ from channel to channel; remove it");
        if (!add_plane(builder, n, &placed[n], error))
            return false;
    }
    return true;
}

bool kernel_join(Kernel *joined, const KernelPart *parts, int count, const Origin *origin,
                 const KernelOptions *options, Error *error)
{
    KernelBuilder builder = builder_start(options);
    Placed *placed = ALLOCATE(Placed, count, error);
    bool ok = placed;
    for (int n = 0; ok && n < count; n++)
        if ((ok = (placed[n].kernel = finish_part(placed, parts, n, options, error))))
            place_part(&placed[n], parts[n].plane, origin, options);
    ok = ok && join(&builder, placed, count, error);
    for (int n = 0; placed && n < count; n++)
        kernel_free(&placed[n].made);
    free(placed);
    return builder_finish(&builder, ok, joined);
}
