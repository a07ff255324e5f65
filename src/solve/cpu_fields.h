/* Fields in memory, on the CPU's engines. */
#pragma once

#include "base/field.h"
#include "base/pool.h"
#include "solve/tiles.h"

/* The tiling of the steps of H (0) or H' (1). `request` has the settings, back end, threads and memory. */
bool plan_field_tiles(TilePlan *plan, const FieldShape *shape, int adjoint, TileRequest request,
                      Error *error);

/* Only `worker` may run its steps. */
FieldDevice *open_cpu_fields(const FieldShape *shape, const TilePlan plans[2], Worker *worker, Error *error);
