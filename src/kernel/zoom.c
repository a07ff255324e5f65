/* Resamples a kernel to another pixel size. */
#include "base/memory.h"
#include "kernel/builder.h"

#include <string.h>

#define SLIVER 1e-9 /* of a pixel: what 0.1 * 30 exceeds 3 by must not earn a column */

/* Old pixel n covers start + n * zoom to start + (n + 1) * zoom in new pixels. */
typedef struct {
    double zoom, start, size;
    int64_t old_size;
    double origin;
} Scaling;

/* The kernel to zoom. Of a kernel for each plane this is one slice, so each grid starts `skip` weights in. */
typedef struct {
    Kernel kernel;
    int64_t skip;
} Original;

static KernelPlane original_plane(const Original *old, int number)
{
    KernelPlane plane = old->kernel.planes[number];
    plane.grid = plane.grid ? plane.grid + old->skip : NULL;
    return plane;
}

/* A side of even length has its centre between two pixels, or on the later one, as FFT libraries put it. The
 * centroid of the squared weights tells which; squares keep a PSF's background from deciding. */
static double find_centre(const Original *old, int axis)
{
    const int64_t size = kernel_side(&old->kernel, axis);
    double centroid = 0;
    for (int n = 0; size % 2 == 0 && n < old->kernel.plane_count; n++) {
        const KernelPlane plane = original_plane(old, n);
        centroid += plane_centroid(&old->kernel, &plane, MASS_OF_SQUARES, axis) / old->kernel.plane_count;
    }
    return (double)(centroid > 0.25 ? size : size - 1) / 2;
}

static Scaling plan_axis(const Original *old, int axis, double zoom)
{
    const bool is_centred = zoom != 1 && !old->kernel.has_origin;
    const double centre = is_centred ? find_centre(old, axis) : (double)old->kernel.origin[axis];
    Scaling scaling = {.zoom = zoom, .old_size = kernel_side(&old->kernel, axis)};
    const double before = (centre + 0.5) * zoom, after = (double)scaling.old_size * zoom - before;
    scaling.origin = fmax(ceil(before - 0.5 - SLIVER), 0);
    /* Equal sides let every origin rule find the centre. */
    scaling.size = scaling.origin + 1 + (is_centred ? scaling.origin : fmax(ceil(after - 0.5 - SLIVER), 0));
    scaling.start = scaling.origin + 0.5 - before;
    return scaling;
}

/* Shares old pixel n, which is `lanes` weights wide, among the new pixels that it covers. */
ALWAYS_INLINE void spread(const Scaling *scaling, int64_t n, const double *restrict from, double *restrict to,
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
        spread(scaling, n, from + n, to, 1);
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
            spread(y, j, row, slice, width);
        }
        if (area > 0)
            spread(z, n, slice, to, area);
    }
    free(row);
    return true;
}

static bool zoom_plane(KernelBuilder *builder, int index, KernelPlane old, const Scaling scalings[AXES],
                       Error *error)
{
    const KernelPlane *plane = &builder->kernel.planes[index];
    if (!builder_add_weights(builder, index, old.grid ? AS_GRID : AS_FACTORS, error))
        return false;
    if (old.grid)
        return zoom_grid(scalings, old.grid, plane->grid, error);
    for (int axis = 0; axis < AXES && plane_factor(plane, axis); axis++)
        zoom_line(&scalings[axis], plane_factor(&old, axis), plane_factor(plane, axis));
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

void zoom_check_pixel_size(const Kernel *kernel, const KernelOptions *options)
{
    for (int axis = 0; options->image && axis < axis_count(kernel); axis++) {
        const double ratio = pixel_size_ratio(kernel, options, axis);
        if (ratio > 0 && fabs(ratio - 1) > 0.01) {
            warn_advising(options->warnings, kernel->spec, (Advice){.remedy = REMEDY_ZOOM_TO_IMAGE},
                          "the kernel's pixel size along %c is %.4g times the image's", "xyz"[axis], ratio);
            return;
        }
    }
}

static bool choose_zoom(double *zoom, const Kernel *old, int axis, const KernelOptions *options, Error *error)
{
    *zoom = axis >= axis_count(old)   ? 1
            : options->zooms_to_image ? pixel_size_ratio(old, options, axis)
                                      : options->zoom;
    if (options->zooms_to_image && fabs(*zoom - 1) < 1e-4) /* headers round their numbers */
        *zoom = 1;
    return *zoom > 0 ||
           FAIL_ADVISING(error, REMEDY_GIVE_ZOOM,
                         "the kernel and the image do not both state a pixel size of one kind along %c",
                         "xyz"[axis]);
}

bool zoom_kernel(KernelBuilder *builder, const Kernel *old, int64_t index, const KernelOptions *options,
                 Error *error)
{
    Original original = {*old, index * old->width * old->height};
    original.kernel.depth = old->is_per_plane ? 1 : old->depth;
    Kernel *kernel = &builder->kernel;
    *kernel = (Kernel){.has_origin = old->has_origin,
                       .offset = old->offset,
                       .generated = old->generated,
                       .is_gaussian = old->is_gaussian,
                       .calibration.unit = old->calibration.unit,
                       .source = old->source,
                       .spec = old->spec};
    Scaling scalings[AXES];
    double size[AXES], zoom[AXES];
    for (int axis = 0; axis < AXES; axis++) {
        if (!choose_zoom(&zoom[axis], &original.kernel, axis, options, error))
            return false;
        scalings[axis] = plan_axis(&original, axis, zoom[axis]);
        size[axis] = scalings[axis].size;
        kernel->origin[axis] = (int64_t)fmin(scalings[axis].origin, MAX_SIDE);
        kernel->calibration.pixel_size[axis] = old->calibration.pixel_size[axis] / zoom[axis];
    }
    const double square = zoom[AXIS_X] * zoom[AXIS_Y]; /* a generator is zoomed alike on all axes */
    kernel->covariance =
        (Covariance){old->covariance.xx * square, old->covariance.xy * square, old->covariance.yy * square};
    bool ok = builder_set_size(builder, size, old->plane_count, error);
    for (int n = 0; ok && n < old->plane_count; n++)
        ok = zoom_plane(builder, n, original_plane(&original, n), scalings, error);
    return ok;
}
