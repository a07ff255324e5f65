/* From a spec to a kernel that is ready for use. */
#include "kernel/kernel.h"

#include "kernel/file.h"
#include "kernel/generators.h"
#include "kernel/text.h"
#include "kernel/transfer.h"
#include "kernel/weights.h"
#include "kernel/zoom.h"

#include <math.h>
#include <string.h>

static bool read_transfer(Sketch *sketch, const Generator *generator, const char *spec, Error *error)
{
    const char *colon = strchr(spec, ':');
    if (!colon || !colon[1])
        return FAIL_USAGE(error, "too few arguments; write %s", generator->usage);
    if (!kernel_file_read(sketch, colon + 1, false, error))
        return false;
    sketch->source = SKETCH_AS_WRITTEN;
    return transfer_to_kernel(sketch, error);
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

static bool read_spec(Sketch *sketch, const char *spec, Error *error)
{
    const Generator *generator = generator_find(spec);
    if (generator)
        return generator->draw ? generator_draw(generator, spec, sketch, error)
                               : read_transfer(sketch, generator, spec, error);
    if (text_parse_inline(sketch, spec, error))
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
    kernel_free(&sketch->kernel);
    return kernel_file_read(sketch, spec, true, error);
}

static bool measure(Kernel *kernel, Error *error)
{
    for (int plane = 0; plane < kernel->plane_count; plane++) {
        plane_measure(kernel, &kernel->planes[plane]);
        if (!isfinite(kernel->planes[plane].magnitude))
            return FAIL(error, "the weights are too large to add up");
        if (!plane_find_factors(kernel, &kernel->planes[plane], error))
            return false;
    }
    return true;
}

static bool has_negative(const Kernel *kernel)
{
    for (int plane = 0; plane < kernel->plane_count; plane++)
        if (kernel->planes[plane].has_negative)
            return true;
    return false;
}

static Normalization natural_normalization(Sketch *sketch)
{
    if (sketch->source == SKETCH_INTEGER_IMAGE)
        return has_negative(&sketch->kernel) ? NORMALIZE_NONE : NORMALIZE_SUM;
    return sketch->source == SKETCH_BY_MAGNITUDE ? NORMALIZE_ABS : NORMALIZE_NONE;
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
            return FAIL(error,
                        "the weights sum to 0, so they cannot be divided by their sum; try --normalize=abs");
        plane_divide(kernel, plane, how == NORMALIZE_SUM ? plane->sum : plane->magnitude);
        has_weight = true;
    }
    return has_weight ||
           FAIL(error, "all weights are 0, so they cannot be normalised; in a picture, black is 0");
}

static void warn_of_gain(const Kernel *kernel, const Warnings *warnings)
{
    for (int plane = 0; plane < kernel->plane_count && !has_negative(kernel); plane++)
        if (fabs(kernel->planes[plane].sum - 1) > 0.01) {
            warn_about(warnings, kernel->path,
                       "the kernel sums to %.6g, which scales the image; --normalize makes that 1, and "
                       "--normalize=none keeps it",
                       kernel->planes[plane].sum);
            return;
        }
}

static bool prepare(Sketch *sketch, const KernelOptions *options, Error *error)
{
    if ((options->zoom != 1 && !zoom_sketch(sketch, options->zoom, error)) ||
        !measure(&sketch->kernel, error))
        return false;
    if (options->normalization != NORMALIZE_BY_SOURCE)
        return normalize(&sketch->kernel, options->normalization, error);
    if (sketch->source == SKETCH_FLOAT_IMAGE)
        warn_of_gain(&sketch->kernel, options->warnings);
    return normalize(&sketch->kernel, natural_normalization(sketch), error);
}

bool kernel_load(Kernel *kernel, const char *spec, const KernelOptions *options, Error *error)
{
    Sketch sketch = {.memory_bytes = options->memory_bytes, .taken_bytes = options->taken_bytes};
    const bool loaded = read_spec(&sketch, spec, error) && prepare(&sketch, options, error);
    if (!loaded) {
        error_name_file(error, *spec ? spec : "--kernel");
        kernel_free(&sketch.kernel);
    }
    *kernel = sketch.kernel;
    kernel->depth = 1;
    return loaded;
}
