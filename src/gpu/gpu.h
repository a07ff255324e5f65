/* The GPU back end: the process's cards, started in the background, behind the CUDA module. Any thread may
 * call. After one failure every call fails for the same cause. */
#pragma once

#include "base/memory.h"
#include "gpu/module.h"
#include "plan/tiling.h"

/* Before there are other threads. Starts CUDA if it was asked for by name, and is to be used. */
bool gpu_begin(const EngineSettings *settings, bool plans_only, Error *error);

/* Whether a GPU may work, as far as can be told without starting CUDA. */
bool gpu_is_possible(Error *error);

/* If it is possible, begins to start CUDA and returns. */
bool gpu_start(Error *error);

/* Starts likewise, but waits until the driver can say what the first card is. */
bool gpu_describe(CardTraits *traits, Error *error);

/* Waits for a start that nobody has needed, since the process must not end in the middle of it. */
void gpu_finish(void);

/* One set of stencils and one tile size on every card. All zero is none yet. */
typedef struct {
    GpuFilter *on_card[MAX_DEVICES];
} GpuFilters;

/* Waits for the start, and opens the filters that are not open yet. */
bool gpu_prepare(GpuFilters *filters, const Convolution *convolution, const Tiling *tiling, Error *error);
void gpu_release(GpuFilters *filters);

/* After gpu_prepare(): lets the cards reach the slab directly until it is freed, if the system allows. */
void gpu_lock_slab(Slab *slab);

/* Consecutive turns go to different cards. Adds to `tally` only if it succeeds. */
bool gpu_convolve(const GpuFilters *filters, int64_t turn, const Convolution *convolution, const Band *band,
                  const GpuHandback *handback, Tally *tally, Error *error);

/* Waits for the start. `card` counts the devices that were asked for. */
FieldDevice *gpu_open_fields(int card, const FieldShape *shape, const Tiling *tiling, int sharers,
                             Error *error);
