/* A kernel as the user gave it. */
#pragma once

#include "base/calibration.h"
#include "base/error.h"
#include "base/settings.h"

typedef enum {
    NORMALIZE_BY_SOURCE,
    NORMALIZE_SUM,
    NORMALIZE_ABS,
    NORMALIZE_PEAK,
    NORMALIZE_NONE
} Normalization;

typedef struct {
    Normalization normalization;
    double zoom;              /* finite and above 0; 1: none */
    bool zooms_to_image;      /* instead: to the pixel size of `image` */
    const Calibration *image; /* of the image that the kernel is for, or NULL while there is none */
    bool image_is_transposed; /* its orientation tag shows its rows as columns */
    bool image_is_bottom_up;
    int64_t memory_bytes; /* a kernel that needs more is refused before it is made; 0: no cap */
    int64_t taken_bytes;  /* of the cap, by the rest of the process */
    const Warnings *warnings;
} KernelOptions;

/* Decides the default normalisation. */
typedef enum {
    KERNEL_AS_WRITTEN,
    KERNEL_BY_MAGNITUDE, /* SExtractor's NORM */
    KERNEL_INTEGER_IMAGE,
    KERNEL_FLOAT_IMAGE,
} KernelSource;

/* Has a grid, factors, or both; or else two products. */
typedef struct {
    double *grid;          /* row by row. NULL for a kernel that is made as factors, and never expanded */
    double *across, *down; /* weight (i, j) is across[i] * down[j]. NULL unless the grid has rank 1 */
    /* Of a kernel with depth whose slices are all multiples of one: the multipliers. The grid and the factors
     * are then that one slice. Otherwise NULL, and the grid holds all slices in turn. */
    double *through;
    /* A large flat kernel that is the sum of two of rank 1: their factors, by product and axis, in one
     * allocation. The magnitudes of the two add up to at most twice the kernel's. */
    double *products[2][2];
    double misfit;         /* the largest error of across[i] * down[j] relative to its weight; under 1e-6 */
    double sum, magnitude; /* of k and of |k|, over all slices */
    bool has_negative;
    bool is_absent; /* a channel that was given no kernel, and is left as it is; its weights are a lone 1 */
} KernelPlane;

typedef struct {
    int64_t width, height, depth;
    KernelPlane *planes; /* one for all channels, or one for each colour channel */
    int plane_count;
    bool has_origin;   /* ImageMagick's syntax and `transfer:` bring their own */
    bool keeps_origin; /* a joined kernel has followed the origin rule already */
    int64_t origin[AXES];
    double offset;  /* libvips adds it to the result */
    bool generated; /* drawn for the eye, so it turns over for an image that is seen bottom up */
    char *path;     /* the file that it came from, or NULL */
    bool is_gaussian;
    Covariance covariance;   /* of a Gaussian, in the kernel's own columns and rows */
    Calibration calibration; /* the pixel size that its file states, or the beam that `beam:` asks for */
    KernelSource source;
    /* A kernel with either of these is unfinished, and serves only kernel_for_image and kernel_join. */
    bool needs_image;  /* it has a length in units, a beam, or a zoom to the image's pixel size */
    bool is_per_plane; /* FILE[each]: `depth` counts the kernels */
    const char *spec;  /* the caller's */
} Kernel;

static inline bool has_two_products(const KernelPlane *plane)
{
    return plane->products[0][AXIS_X];
}

/* Puts `count` weights of row j, from column i on, into `to`. Row j of slice z is row z * height + j. */
void kernel_get_weights(double *to, const Kernel *kernel, int plane, int64_t i, int64_t j, int64_t count);

static inline double kernel_weight(const Kernel *kernel, int plane, int64_t i, int64_t j)
{
    double weight;
    kernel_get_weights(&weight, kernel, plane, i, j, 1);
    return weight;
}

/* Also of an unfinished kernel, although its `z=` may then turn out to be less than a slice. */
static inline bool kernel_has_depth(const Kernel *kernel)
{
    return kernel->depth > 1 && !kernel->is_per_plane;
}

static inline bool kernel_is_finished(const Kernel *kernel)
{
    return !kernel->needs_image && !kernel->is_per_plane;
}

bool kernel_sums_to_zero(const KernelPlane *plane);

/* From a generator, an inline matrix or a file; zoomed and normalised, unless it is left unfinished. Reads
 * any file once, and finds every fault that does not depend on the image. `spec` must outlive the kernel. */
bool kernel_load(Kernel *kernel, const char *spec, const KernelOptions *options, Error *error);

/* The finished kernel for `options->image`: `loaded` itself if that is finished, else `made`; NULL after a
 * failure. Of a kernel for each plane it takes number `index`. Warns if the kernel's file and the image state
 * pixel sizes over 1% apart. Errors name the spec in their text, so that the caller can put the image first.
 */
const Kernel *kernel_for_image(Kernel *made, const Kernel *loaded, int64_t index,
                               const KernelOptions *options, Error *error);

/* The beam of `options->image` after a Gaussian kernel, and its area over the area before. False for any
 * other kernel, and for an image that lacks a beam or a scale. */
bool kernel_convolved_beam(const Kernel *kernel, const KernelOptions *options, Beam *beam,
                           double *area_ratio);

/* What one channel of an image takes from a loaded kernel. It has no padding. */
typedef struct {
    const Kernel *kernel; /* NULL: the channel is left as it is */
    int32_t plane;        /* `plane_count` stands for the mean of the planes */
    int32_t index;        /* as in kernel_for_image */
} KernelPart;

/* 0, 1 or 2 for a channel whose name, after any layer's, says red, green or blue; otherwise -1. */
int colour_named(const char *channel_name);

/* A new kernel with a plane for each part. The parts may differ in size; the origins that the rule picks in
 * them come to lie on one another, and factors stay factors. */
bool kernel_join(Kernel *joined, const KernelPart *parts, int count, const Origin *origin,
                 const KernelOptions *options, Error *error);

/* The origin that the rule picks, in the kernel's own columns, rows and slices. */
void kernel_find_origin(const Kernel *kernel, const Origin *origin, int64_t at[AXES]);

/* The centre of mass along an axis, likewise; of |k| if the kernel sums to 0. */
double kernel_centroid(const Kernel *kernel, int axis);

/* Draws each kernel, origin marked, beside its frequency response, one under the other. The format follows
 * the path's suffix and is otherwise PNG. Plans with FFTW, so call it before any thread starts. */
bool kernel_plot(const Kernel *kernels, int kernel_count, const Origin *origin, const char *path,
                 Error *error);

void kernel_free(Kernel *kernel);
