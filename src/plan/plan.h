/* How a page runs on one back end: the cheapest tiling that fits in memory, and the buffers around it. */
#pragma once

#include "base/error.h"
#include "base/raster.h"
#include "plan/tiling.h"

typedef struct {
    const Convolution *convolution;
    const EngineSettings *settings;
    Backend backend; /* the CPU, unless it is BACKEND_CUDA */
    Blocking reading, writing;
    int source_planes; /* as the reader gives them: an ignored mask counts */
    bool allows_panels;
    int threads;
    int64_t memory_bytes; /* that the page may use */
} PlanRequest;

/* Rows are kept in chunks, which are read or written in pieces from left to right. */
typedef struct {
    int64_t rows, piece_width;
    int64_t slots; /* chunks in memory at once */
} Chunking;

typedef struct {
    Backend backend;
    Tiling tiling;       /* a GPU's serves the CPU too, for the tiles that the GPU leaves */
    int64_t panel_width; /* a very wide result is made in vertical panels, one after the other */
    Chunking source, result;
    int bands;      /* in progress at once */
    int workspaces; /* groups of tiles in progress at once */
    int coders;     /* workers that decode at once, and that encode at once */
    int64_t memory_bytes;
    double nanoseconds; /* of one core */
} Plan;

/* If nothing fits, the plan is a small one that is not too slow, and its `memory_bytes` is over the
 * request's. The tiling does not depend on the number of threads while memory allows. */
bool choose_plan(Plan *plan, const PlanRequest *request, Error *error);
