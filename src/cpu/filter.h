/* A filter as the rest of the CPU back end uses it. */
#pragma once

#include "cpu/core.h"
#include "cpu/cpu.h"
#include "cpu/engines/engine.h"

const Tiling *filter_tiling(const Filter *filter);
const Engine *filter_engine(const Filter *filter);

/* Reserves the memory that an engine needs in this precision. */
bool filter_workplace(Workplace *place, const CpuContext *context, const Loops *loops, Error *error);

/* May overwrite the workplace's block and scratch. */
const void *filter_prepared(Filter *filter, const Workplace *place, int stencil, StencilForm form,
                            Error *error);

/* For the precision of `loops`. */
bool filter_round_off(RoundOff *round_off, const CpuContext *context, const Loops *loops, int stencil,
                      Error *error);

const Core *filter_core(Filter *filter, int stencil);
