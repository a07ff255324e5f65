/* From a spec to a kernel that is ready for use. */
#include "kernel/generators.h"
#include "kernel/spectrum.h"
#include "kernel/text.h"

#include <inttypes.h>
#include <string.h>

static bool read_transfer(KernelBuilder *builder, const Generator *generator, const char *spec, Error *error)
{
    const char *colon = strchr(spec, ':');
    if (!colon || !colon[1])
        return FAIL_USAGE(error, "too few arguments; write %s", generator->usage);
    return kernel_file_read(builder, colon + 1, false, error) && transfer_to_kernel(builder, error);
}

/* Nothing in it but what a matrix is made of, or it starts like one and has no suffix. */
static bool was_meant_as_matrix(const char *spec)
{
    const char *point = strrchr(spec, '.');
    const bool has_suffix = point && is_letter(point[1]);
    return !spec[strspn(spec, "0123456789+-.,;[] ")] ||
           (!has_suffix && strspn(spec, "0123456789+-[ ") > 0 && strpbrk(spec, ",;: ")) ||
           (!has_suffix && spec[0] == '.' && is_digit(spec[1]));
}

static bool was_meant_as_generator(const char *spec)
{
    return strcspn(spec, "./") >= strcspn(spec, ":");
}

static bool read_spec(KernelBuilder *builder, const char *spec, Error *error)
{
    const Generator *generator = generator_find(spec);
    if (generator)
        return generator->arguments ? generator_draw(generator, spec, NULL, builder, error)
                                    : read_transfer(builder, generator, spec, error);
    if (text_parse_inline(builder, spec, error))
        return true;
    if (error->lacks_memory)
        return false;
    if (!kernel_file_exists(spec) && was_meant_as_matrix(spec)) {
        error->is_usage = true;
        return false;
    }
    if (!kernel_file_exists(spec) && was_meant_as_generator(spec)) {
        generator_refuse_unknown(error);
        return false;
    }
    kernel_free(&builder->kernel);
    return kernel_file_read(builder, spec, true, error);
}

static Normalization choose_normalization(const Kernel *kernel, const KernelOptions *options)
{
    if (options->normalization != NORMALIZE_BY_SOURCE)
        return options->normalization;
    if (kernel->source != KERNEL_INTEGER_IMAGE)
        return kernel->source == KERNEL_BY_MAGNITUDE ? NORMALIZE_ABS : NORMALIZE_NONE;
    for (int plane = 0; plane < kernel->plane_count; plane++)
        if (kernel->planes[plane].has_negative)
            return NORMALIZE_NONE;
    return NORMALIZE_SUM;
}

/* A channel of zeros beside others stays as it is. */
static bool normalize(Kernel *kernel, Normalization how, Error *error)
{
    if (how == NORMALIZE_NONE)
        return true;
    bool has_weight = false;
    for (KernelPlane *plane = kernel->planes; plane < kernel->planes + kernel->plane_count; plane++) {
        if (plane->magnitude == 0)
            continue;
        if (how == NORMALIZE_SUM && kernel_sums_to_zero(plane))
            return FAIL_ADVISING(error, REMEDY_NORMALIZE_ABS,
                                 "the weights sum to 0, so they cannot be divided by their sum");
        plane_divide(kernel, plane,
                     how == NORMALIZE_SUM   ? plane->sum
                     : how == NORMALIZE_ABS ? plane->magnitude
                                            : totals_peak(plane_measure(kernel, plane)));
        has_weight = true;
    }
    return has_weight ||
           FAIL(error, "all weights are 0, so they cannot be normalised; in a picture, black is 0");
}

static bool finish(Kernel *kernel, const KernelOptions *options, Error *error)
{
    for (int plane = 0; plane < kernel->plane_count; plane++)
        if (!isfinite(plane_measure(kernel, &kernel->planes[plane]).magnitude))
            return FAIL(error, "the weights are too large to add up");
    if (!normalize(kernel, choose_normalization(kernel, options), error))
        return false;
    for (int plane = 0; plane < kernel->plane_count; plane++)
        if (!plane_find_factors(kernel, &kernel->planes[plane], error))
            return false;
    return true;
}

/* A measured PSF has a few negative weights of noise, but its sum is most of its magnitude. */
static void warn_of_gain(const Kernel *kernel, const Warnings *warnings)
{
    const int64_t kernels = kernel->is_per_plane ? kernel->depth : 1;
    const int64_t count = kernel->width * kernel->height * kernel->depth / kernels;
    for (int64_t n = 0; n < kernel->plane_count * kernels; n++) {
        const Totals totals = weights_total(kernel->planes[n / kernels].grid + n % kernels * count, count);
        if (totals.sum > totals.magnitude / 2 && fabs(totals.sum - 1) > 0.01) {
            warn_advising(warnings, kernel->path, (Advice){REMEDY_NORMALIZE, .alternative = REMEDY_KEEP_SUM},
                          "the kernel sums to %.6g, which scales the image", totals.sum);
            return;
        }
    }
}

static bool zoom_in_place(KernelBuilder *builder, const KernelOptions *options, Error *error)
{
    if (options->zooms_to_image || options->zoom == 1)
        return true;
    if (!builder_expand_products(builder, error))
        return false;
    Kernel old = builder->kernel;
    const bool zoomed = zoom_kernel(builder, &old, 0, options, error);
    builder->kernel.path = old.path;
    old.path = NULL;
    kernel_free(&old);
    return zoomed;
}

static bool load(KernelBuilder *builder, const char *spec, const KernelOptions *options, Error *error)
{
    Kernel *kernel = &builder->kernel;
    if (!read_spec(builder, spec, error))
        return false;
    kernel->spec = spec;
    if (kernel->source == KERNEL_FLOAT_IMAGE && options->normalization == NORMALIZE_BY_SOURCE)
        warn_of_gain(kernel, options->warnings);
    if (options->zooms_to_image && !kernel->generated) {
        if (pixel_size_as_seen(&kernel->calibration, false, AXIS_X) == 0)
            return FAIL_ADVISING(error, REMEDY_GIVE_ZOOM, "states no pixel size to zoom from");
        kernel->needs_image = true;
    }
    return !kernel_is_finished(kernel) ||
           (zoom_in_place(builder, options, error) && finish(kernel, options, error));
}

bool kernel_load(Kernel *kernel, const char *spec, const KernelOptions *options, Error *error)
{
    KernelBuilder builder = builder_start(options);
    return builder_finish(&builder, load(&builder, spec, options, error), kernel) ||
           FAIL_IN(error, *spec ? spec : "kernel");
}

static bool derive(KernelBuilder *builder, const Kernel *loaded, int64_t index, const KernelOptions *options,
                   Error *error)
{
    if (loaded->is_per_plane && index >= loaded->depth)
        return FAIL(error, "has %" PRId64 " planes, too few for the image", loaded->depth);
    if (loaded->needs_image && !options->image)
        return FAIL(error, "needs an image's pixel size");
    builder->kernel.spec = loaded->spec;
    const bool has_weights =
        loaded->generated
            ? generator_draw(generator_find(loaded->spec), loaded->spec, options, builder, error) &&
                  zoom_in_place(builder, options, error)
            : zoom_kernel(builder, loaded, loaded->is_per_plane ? index : 0, options, error);
    return has_weights && finish(&builder->kernel, options, error);
}

const Kernel *kernel_for_image(Kernel *made, const Kernel *loaded, int64_t index,
                               const KernelOptions *options, Error *error)
{
    const Kernel *kernel = kernel_is_finished(loaded) ? loaded : made;
    KernelBuilder builder = builder_start(options);
    if (!builder_finish(&builder, kernel == loaded || derive(&builder, loaded, index, options, error),
                        made)) {
        error_prefix(error, loaded->spec);
        return NULL;
    }
    if (index == 0)
        zoom_check_pixel_size(kernel, options);
    return kernel;
}
