/* One kernel's work on one volume, which may be a single page. */
#pragma once

#include "base/field.h"
#include "plan/geometry.h"
#include "plan/tiling.h"
#include "solve/store.h"

typedef struct Volume {
    Convolution convolution;
    Stencil *unit_stencils; /* as many as it has, each a single weight */
    Geometry geometry;
    DeconvolutionSettings deconvolution;
    bool reads_all; /* of every slice, whatever the region */
    int64_t depth;
    int64_t stencil_bytes;

    const EngineSettings *engine;
    int threads;
    int copy_threads;     /* threads that move samples at once, each with buffers of its own */
    int64_t memory_bytes; /* for the work, beside stencils and stores */
    Backend backend;
    StoreSpace *space;

    const Store *(*input)(const struct Volume *volume, int64_t z, Input input);
    const Store *(*result)(const struct Volume *volume, int64_t z);
    void (*progressed)(const struct Volume *volume, double slices); /* from any thread */
    bool (*measured)(const struct Volume *volume, int channel, double divergence,
                     Error *error); /* may be NULL */
} Volume;

/* How a volume would be done within its `memory_bytes`. If `bytes` is more than that, it is the least. */
typedef struct {
    int64_t bytes;
    int64_t slab_depth; /* slices of results that are made together */
    Tiling tiling;
    double nanoseconds; /* of one core */
} VolumePlan;

/* One pass of the kernel, in slabs.c. `z` is a multiple of the plan's slab depth. */
bool plan_slabs(VolumePlan *plan, const Volume *volume, Error *error);
bool convolve_slab(const Volume *volume, int64_t z, int64_t depth, Worker *worker, Tally *tally,
                   Error *error);

/* Or deconvolution.c. Planning fails if the kernel is no PSF. `*used` is set if a GPU did the work. */
bool plan_deconvolution(VolumePlan *plan, const Volume *volume, Error *error);
bool deconvolve(const Volume *volume, Worker *worker, Tally *tally, Backend *used, Error *error);

/* Copies of the rows that some results need, and room for those. All zero is none yet. */
typedef struct {
    Band band;
    Slab memory;
} VolumeRows;

/* `convolution` is the volume's, or one that differs from it in its geometry and stencils. */
int64_t volume_rows_bytes(const Convolution *convolution, int64_t width, int64_t height, int64_t depth);

/* For the results in `area` of `depth` slices from `z` on. Only what `channel` needs is read, unless that is
 * ALL_CHANNELS. */
bool volume_read_rows(const Volume *volume, const Convolution *convolution, VolumeRows *rows, Rect area,
                      int64_t z, int64_t depth, int channel, Error *error);

/* Moves one plane of the rows' results, or all, to or from the result stores. */
bool volume_move_results(const Volume *volume, const VolumeRows *rows, int plane, bool writes, Error *error);
