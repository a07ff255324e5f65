#include "kernel/zoom.h"

#include "base/memory.h"
#include "kernel/weights.h"

#include <math.h>
#include <string.h>

#define SLIVER 1e-9 /* of a pixel: what 0.1 * 30 exceeds 3 by must not earn a column */

/* Old pixel n covers start + n * zoom to start + (n + 1) * zoom in new pixels. */
typedef struct {
    double zoom, start, size;
    int64_t old_size;
    double origin;
} Scaling;

/* `centre` is in old pixels, from the middle of the first. */
static Scaling plan_axis(int64_t size, double centre, double zoom)
{
    Scaling scaling = {.zoom = zoom, .old_size = size};
    const double length = (double)size * zoom, before = (centre + 0.5) * zoom;
    scaling.origin = fmax(ceil(before - 0.5 - SLIVER), 0);
    scaling.size = scaling.origin + 1 + fmax(ceil(length - before - 0.5 - SLIVER), 0);
    scaling.start = scaling.origin + 0.5 - before;
    return scaling;
}

/* A side of even length has its centre between two pixels, or on the later one, as FFT libraries put it. The
 * centroid of the squared weights tells which; squares keep a PSF's background from deciding. */
static Scaling plan_centred_axis(int64_t size, double centroid, double zoom)
{
    const double middle = (double)(size - 1) / 2;
    Scaling scaling = plan_axis(size, size % 2 == 0 && centroid > 0.25 ? middle + 0.5 : middle, zoom);
    scaling.size = 2 * scaling.origin + 1; /* so that every origin rule finds the centre */
    return scaling;
}

static void plan_axes(Scaling scalings[AXES], const Kernel *old, const double zoom[AXES])
{
    double centroid[AXES] = {0};
    for (int plane = 0; plane < old->plane_count; plane++) {
        double own[AXES];
        plane_centroid(old, &old->planes[plane], MASS_OF_SQUARES, own);
        for (int axis = 0; axis < AXES; axis++)
            centroid[axis] += own[axis] / old->plane_count;
    }
    for (int axis = 0; axis < AXES; axis++) {
        const int64_t size = kernel_side(old, axis);
        scalings[axis] = zoom[axis] == 1 || old->has_origin
                             ? plan_axis(size, (double)old->origin[axis], zoom[axis])
                             : plan_centred_axis(size, centroid[axis], zoom[axis]);
    }
}

/* Deals old pixel n, which is `lanes` weights wide, out to the new pixels that it covers. */
ALWAYS_INLINE void deal(const Scaling *scaling, int64_t n, const double *restrict from, double *restrict to,
                        int64_t lanes)
{
    const double low = scaling->start + (double)n * scaling->zoom, high = low + scaling->zoom;
    const int64_t size = (int64_t)scaling->size;
    const int64_t first = clamp64((int64_t)(low + SLIVER), 0, size - 1);
    const int64_t last = clamp64((int64_t)(high - SLIVER), first, size - 1);
    double left = 1;
    for (int64_t m = first; m <= last; m++) {
        const double share = m == last ? left : (m == first ? (double)(m + 1) - low : 1) / scaling->zoom;
        left -= share;
        for (int64_t lane = 0; lane < lanes; lane++)
            to[m * lanes + lane] += share * from[lane];
    }
}

static void zoom_line(const Scaling *scaling, const double *from, double *to)
{
    for (int64_t n = 0; n < scaling->old_size; n++)
        deal(scaling, n, from + n, to, 1);
}

/* One old row and one old slice at a time, so that only those need room beside the two grids. */
static bool zoom_grid(const Scaling scalings[AXES], const double *from, double *to, Error *error)
{
    const Scaling *x = &scalings[AXIS_X], *y = &scalings[AXIS_Y], *z = &scalings[AXIS_Z];
    const int64_t width = (int64_t)x->size, area = z->old_size > 1 ? width * (int64_t)y->size : 0;
    double *row = ALLOCATE(double, width + area, error);
    if (!row)
        return false;
    double *slice = area > 0 ? row + width : to;
    for (int64_t n = 0; n < z->old_size; n++) {
        memset(slice, 0, (size_t)area * sizeof *slice);
        for (int64_t j = 0; j < y->old_size; j++, from += x->old_size) {
            memset(row, 0, (size_t)width * sizeof *row);
            zoom_line(x, from, row);
            deal(y, j, row, slice, width);
        }
        if (area > 0)
            deal(z, n, slice, to, area);
    }
    free(row);
    return true;
}

static bool zoom_plane(KernelBuilder *builder, int index, const KernelPlane *old,
                       const Scaling scalings[AXES], Error *error)
{
    const KernelPlane *plane = &builder->kernel.planes[index];
    if (old->grid)
        return builder_add_grid(builder, index, error) && zoom_grid(scalings, old->grid, plane->grid, error);
    if (!builder_add_factors(builder, index, error))
        return false;
    for (int axis = 0; axis < AXES && plane_factor(plane, axis); axis++)
        zoom_line(&scalings[axis], plane_factor(old, axis), plane_factor(plane, axis));
    return true;
}

/* The kernel's pixel size over the image's; 0 if one is not stated, or they are of different kinds. */
static double pixel_size_ratio(const Kernel *kernel, const KernelOptions *options, int axis)
{
    const double size = pixel_size_as_seen(options->image, options->image_is_transposed, axis);
    return size > 0 && kernel->calibration.unit == options->image->unit
               ? kernel->calibration.pixel_size[axis] / size
               : 0;
}

static int axis_count(const Kernel *kernel)
{
    return kernel->depth > 1 ? 3 : 2;
}

void kernel_check_pixel_size(const Kernel *kernel, const KernelOptions *options)
{
    for (int axis = 0; options->image && axis < axis_count(kernel); axis++) {
        const double ratio = pixel_size_ratio(kernel, options, axis);
        if (ratio > 0 && fabs(ratio - 1) > 0.01) {
            warn_advising(options->warnings, kernel->path, (Advice){.remedy = REMEDY_ZOOM_TO_IMAGE},
                          "the kernel's pixel size along %c is %.4g times the image's", "xyz"[axis], ratio);
            return;
        }
    }
}

static bool choose_zoom(double zoom[AXES], const Kernel *old, const KernelOptions *options, Error *error)
{
    zoom[AXIS_Z] = 1;
    for (int axis = 0; axis < axis_count(old); axis++) {
        zoom[axis] = options->zooms_to_image ? pixel_size_ratio(old, options, axis) : options->zoom;
        if (!(zoom[axis] > 0))
            return FAIL_ADVISING(
                error, REMEDY_GIVE_ZOOM,
                "the kernel and the image do not both state a pixel size of one kind along %c", "xyz"[axis]);
        if (options->zooms_to_image && fabs(zoom[axis] - 1) < 1e-4) /* headers round their numbers */
            zoom[axis] = 1;
    }
    return true;
}

static bool zoom_planes(KernelBuilder *builder, const Kernel *old, const KernelOptions *options, Error *error)
{
    Kernel *kernel = &builder->kernel;
    double zoom[AXES];
    Scaling scalings[AXES];
    if (!choose_zoom(zoom, old, options, error))
        return false;
    plan_axes(scalings, old, zoom);
    const double size[] = {scalings[AXIS_X].size, scalings[AXIS_Y].size, scalings[AXIS_Z].size};
    if (!builder_set_size(builder, size, old->plane_count, error))
        return false;
    for (int axis = 0; axis < AXES; axis++) {
        kernel->origin[axis] = (int64_t)scalings[axis].origin;
        kernel->calibration.pixel_size[axis] /= zoom[axis];
    }
    const double square = zoom[AXIS_X] * zoom[AXIS_Y]; /* a generator is zoomed alike on all axes */
    kernel->covariance =
        (Covariance){old->covariance.xx * square, old->covariance.xy * square, old->covariance.yy * square};
    kernel->calibration.beam = (Beam){0};
    for (int plane = 0; plane < old->plane_count; plane++)
        if (!zoom_plane(builder, plane, &old->planes[plane], scalings, error))
            return false;
    return true;
}

bool zoom_kernel(KernelBuilder *builder, const Kernel *old, int64_t index, const KernelOptions *options,
                 Error *error)
{
    Kernel chosen = *old, *kernel = &builder->kernel;
    *kernel = *old;
    kernel->planes = NULL;
    kernel->plane_count = 0;
    kernel->needs_image = kernel->is_per_plane = false;
    kernel->path = old->path ? duplicate(old->path, (int64_t)strlen(old->path), error) : NULL;
    chosen.planes = duplicate(old->planes, old->plane_count * (int64_t)sizeof *old->planes, error);
    for (int plane = 0; chosen.planes && old->is_per_plane && plane < old->plane_count; plane++)
        chosen.planes[plane].grid += index * old->width * old->height;
    chosen.depth = old->is_per_plane ? 1 : old->depth;
    const bool zoomed =
        chosen.planes && (kernel->path || !old->path) && zoom_planes(builder, &chosen, options, error);
    free(chosen.planes);
    return zoomed;
}
