/* The CPU back end: convolves tiles to the accuracy that the manual promises. */
#pragma once

#include "base/buffer_pool.h"
#include "base/pool.h"
#include "plan/passes.h"
#include "plan/tiling.h"

/* Stencils made ready for one tiling: spectra or taps, each made when it is first needed. Any number of
 * threads and pages may share a filter. The stencils must outlive it. */
typedef struct Filter Filter;

Filter *filter_create(const Stencil *stencils, int stencil_count, const Tiling *tiling, Error *error);
void filter_destroy(Filter *filter);

/* The memory of one tile in progress. All zero, but for the pool, is an empty one. */
typedef struct {
    BufferPool *buffers;
    Slab block, notes, terms[TERM_COUNT];
    bool was_plain; /* the latest tile took one pass, over all its data in single precision */
} Workspace;

void workspace_release(Workspace *workspace);

/* In bytes: for each workspace, for the filter, and for each thread. */
typedef struct {
    int64_t workspace, filter, thread;
} CpuMemory;

/* What the CPU takes `at_worst`, or else what an ordinary image touches of it. */
CpuMemory cpu_memory(const Convolution *convolution, const Tiling *tiling, const ExpectedPasses *expected,
                     bool at_worst);

typedef struct {
    const Convolution *convolution;
    Filter *filter;
    Workspace *workspace;
    Worker *worker;
} CpuContext;

/* Makes what the first tiles will most likely need, so that idle workers can help with it. */
bool cpu_warm_up(const CpuContext *context, Error *error);

/* Whether a pixel's channels have to go through one call: they share a mask, or gain by sharing their
 * weights. */
bool cpu_joins_channels(const Convolution *convolution);

/* Convolves some channels of an area of the band, which is no larger than the tiling's step. */
bool cpu_convolve(const CpuContext *context, const Band *band, Rect area, int first_channel,
                  int channel_count, Tally *tally, Error *error);
