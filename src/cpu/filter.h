/* A filter as the rest of the CPU back end uses it. */
#pragma once

#include "cpu/core.h"
#include "cpu/cpu.h"
#include "cpu/engines/engine.h"

const Tiling *filter_tiling(const Filter *filter);

/* A workspace's notes: a list of spots for each signal that has them, then a survey of each line. */
#define SPOT_BYTES ((int64_t)sizeof(Spot) * (SIGNAL_HOLES + 1) * MOST_SPOTS)
int64_t notes_bytes(const Tiling *tiling);

/* Sets the engine up in this precision, and returns the stencil's form, made ready. Making it
 * overwrites the setup's block and scratch. */
const void *filter_prepare(EngineSetup *setup, const CpuContext *context, const Loops *loops, int stencil,
                           StencilForm form, Error *error);

/* For the precision of `loops`. */
bool filter_round_off(RoundOff *round_off, const CpuContext *context, const Loops *loops, int stencil,
                      Error *error);

const Core *filter_core(Filter *filter, int stencil);
