/* One pass of a kernel over a volume, a slab of slices at a time, on the CPU back end's tiles. */
#pragma once

#include "solve/volume.h"

bool plan_slabs(VolumePlan *plan, const Volume *volume, Error *error);

/* `z` is a multiple of the plan's slab depth. */
bool convolve_slab(const Volume *volume, int64_t z, int64_t depth, Worker *worker, Tally *tally,
                   Error *error);
