/* How a page runs on one back end: the cheapest tiling that fits in memory. */
#pragma once

#include "base/error.h"
#include "base/raster.h"
#include "plan/passes.h"
#include "plan/tiling.h"

typedef struct {
    Backend backend;
    Tiling tiling;       /* a GPU's serves the CPU too, for the tiles that the GPU leaves */
    int64_t panel_width; /* a very wide result is made in vertical panels, one after the other */
    int bands;           /* in progress at once */
    int workspaces;      /* tiles in progress at once */
    int coders;          /* workers that decode at once, and that encode at once */
    int64_t memory_bytes;
    double nanoseconds; /* of one core */
} Plan;

/* In bytes: the most that a plan can come to use, and how much of that an ordinary image touches. */
typedef struct {
    int64_t most, touched;
} PlanMemory;

typedef struct PlanRequest {
    const Convolution *convolution;
    const EngineSettings *settings;
    Backend backend; /* the CPU, unless it is BACKEND_CUDA */
    Blocking reading, writing;
    bool allows_panels;
    bool advises; /* for a message: if nothing fits, give the smallest plan that is nearly the fastest */
    int threads;
    int64_t memory_bytes; /* that the page may use */
    /* Whoever will make a plan's buffers says how large they are. */
    PlanMemory (*measure)(const struct PlanRequest *request, const Plan *plan,
                          const ExpectedPasses *expected);
    const void *context;
} PlanRequest;

/* If nothing fits, the plan is the smallest, and its `memory_bytes` is over the
 * request's. The tiling does not depend on the number of threads while memory allows. */
bool choose_plan(Plan *plan, const PlanRequest *request, Error *error);
