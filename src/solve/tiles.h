/* The cheapest tiling of a volume that fits in memory. */
#pragma once

#include "base/error.h"
#include "plan/tiling.h"

typedef struct {
    int64_t shared, workspace, thread;
} TileMemory;

typedef struct TileRequest {
    const Convolution *convolution;
    int64_t depth; /* of the results */
    int64_t most_tile_depth;
    const EngineSettings *settings;
    Backend backend;
    int real_bytes, threads;
    int64_t memory_bytes;
    TileMemory (*measure)(const struct TileRequest *request, const Tiling *tiling);
} TileRequest;

typedef struct {
    Tiling tiling;
    int workspaces; /* tiles in progress at once */
    int64_t bytes;  /* over the request's if nothing fits; it is then a small plan that is not too slow */
    double nanoseconds;
} TilePlan;

bool plan_tiles(TilePlan *plan, const TileRequest *request, Error *error);
