#include "solve/tiles.h"

#include "plan/candidates.h"
#include "plan/cost.h"
#include "plan/gpu_cost.h"

#include <math.h>

/* Workers share a large tile well enough, so it is not worth having many of them at once. */
#define ALL_WORKSPACES_BYTES (96 * MIB)

typedef struct {
    const TileRequest *request;
    TilePlan best;
    bool fits;
} Search;

static int64_t bytes_with(const TileRequest *request, const Tiling *tiling, int workspaces)
{
    if (!request->measure)
        return 0;
    const TileMemory memory = request->measure(request, tiling);
    return size_sum(size_sum(memory.shared, size_product(memory.workspace, workspaces)),
                    size_product(memory.thread, request->threads));
}

/* Ranks plans that do not fit. The very smallest can be a hundred times as slow as one a little larger. */
static double size_and_time(const TilePlan *plan)
{
    return (double)plan->bytes * pow(plan->nanoseconds, 0.5);
}

static void try_tiling(Search *search, const Tiling *tiling)
{
    const TileRequest *request = search->request;
    const int64_t slabs = divide_up(request->depth, max64(tiling->depth, 1));
    TilePlan plan = {*tiling, 1, bytes_with(request, tiling, 1), 0};
    plan.nanoseconds =
        request->backend == BACKEND_CUDA
            ? (double)slabs * gpu_field_nanoseconds(request->convolution, tiling, request->real_bytes)
            : (double)slabs * cpu_nanoseconds(request->convolution, tiling, request->real_bytes) +
                  fresh_memory_nanoseconds(block_bytes(tiling, request->real_bytes));
    const bool fits = plan.bytes <= request->memory_bytes;
    const TilePlan *best = &search->best;
    if (fits ? !search->fits || plan.nanoseconds < best->nanoseconds
             : !search->fits && size_and_time(&plan) <= size_and_time(best)) {
        search->best = plan;
        search->fits = fits;
    }
}

static void try_depths(void *context, const Tiling *flat)
{
    Search *search = context;
    const TileRequest *request = search->request;
    const Stencil *stencil = request->convolution->stencils;
    Tiling tiling = *flat;
    tiling.sums_slices_first = stencil->through[STENCIL_WEIGHTS];
    if (stencil->depth == 1 && !tiling.sums_slices_first) {
        try_tiling(search, &tiling);
        return;
    }
    if (!tiling.sums_slices_first && tiling.method != METHOD_FFT)
        return;
    tiling.is_factored &= tiling.sums_slices_first;
    tiling.margin_slices = stencil->depth - 1;
    for (int64_t slabs = divide_up(request->depth, request->most_tile_depth); tiling.depth != 1;
         slabs += 1 + slabs / 3) {
        tiling.depth = divide_up(request->depth, slabs);
        try_tiling(search, &tiling);
    }
}

bool plan_tiles(TilePlan *plan, const TileRequest *request, Error *error)
{
    const Stencil *stencil = request->convolution->stencils;
    const Method method = request->settings->method;
    if (stencil->depth > 1 && !stencil->through[STENCIL_WEIGHTS] && method != METHOD_AUTO &&
        method != METHOD_FFT)
        return FAIL_ADVISING(error, REMEDY_ANY_METHOD,
                             "a kernel whose slices are not multiples of one can only be transformed");
    Search search = {request, {.bytes = INT64_MAX, .nanoseconds = INFINITY}, false};
    if (!visit_tilings(request->convolution, request->settings, request->backend, try_depths, &search, error))
        return false;
    *plan = search.best;
    const int64_t most_bytes = min64(
        request->memory_bytes, size_sum(bytes_with(request, &plan->tiling, 0),
                                        ALL_WORKSPACES_BYTES * (int64_t)max64(request->threads / 4, 1)));
    while (plan->workspaces < request->threads &&
           bytes_with(request, &plan->tiling, plan->workspaces + 1) <= most_bytes)
        plan->bytes = bytes_with(request, &plan->tiling, ++plan->workspaces);
    return true;
}
