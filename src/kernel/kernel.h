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
    int64_t memory_bytes;     /* a kernel that needs more is refused before it is made; 0: no cap */
    int64_t taken_bytes;      /* of the cap, by the rest of the process */
    const Warnings *warnings;
} KernelOptions;

/* Has a grid, factors, or both. */
typedef struct {
    double *grid;          /* row by row. NULL for a generated kernel of rank 1, which is never expanded */
    double *across, *down; /* weight (i, j) is across[i] * down[j]. NULL unless the grid has rank 1 */
    /* Of a kernel with depth whose slices are all multiples of one: the multipliers. The grid and the factors
     * are then that one slice. Otherwise NULL, and the grid holds all slices in turn. */
    double *through;
    double misfit;         /* the largest error of such a product relative to its weight; under 1e-6 */
    double sum, magnitude; /* of k and of |k| */
    bool has_negative;
    bool is_absent; /* a channel that was given no kernel, and is left as it is */
} KernelPlane;

typedef struct {
    int64_t width, height, depth;
    KernelPlane *planes; /* one for all channels, or one for each colour channel */
    int plane_count;
    bool has_origin; /* ImageMagick's syntax and `transfer:` bring their own */
    int64_t origin_x, origin_y, origin_z;
    double offset;  /* libvips adds it to the result */
    bool generated; /* drawn for the eye, so it turns over for an image that is seen bottom up */
    char *path;     /* the file that it came from, or NULL */
} Kernel;

static inline double kernel_weight(const Kernel *kernel, int plane, int64_t i, int64_t j)
{
    const KernelPlane *weights = &kernel->planes[plane];
    return weights->grid ? weights->grid[j * kernel->width + i] : weights->across[i] * weights->down[j];
}

bool kernel_sums_to_zero(const KernelPlane *plane);

/* From a generator, an inline matrix or a file; zoomed and normalised. */
bool kernel_load(Kernel *kernel, const char *spec, const KernelOptions *options, Error *error);

/* The origin that the rule picks, in the kernel's own columns and rows. */
void kernel_origin(const Kernel *kernel, const Origin *origin, int64_t *x, int64_t *y);

/* How far the centre of mass lies from (x, y); of |k| if the kernel sums to 0. */
void kernel_centroid_offset(const Kernel *kernel, int64_t x, int64_t y, double offset[2]);

void kernel_free(Kernel *kernel);
