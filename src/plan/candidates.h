/* The tilings that are worth costing. */
#pragma once

#include "base/error.h"
#include "plan/tiling.h"

#define LEAST_BAND_SAMPLES (384 * KIB)

typedef void TilingVisitor(void *context, const Tiling *tiling);

/* Visits at least one, method by method, unless the settings ask for what cannot be done. */
bool visit_tilings(const Convolution *convolution, const EngineSettings *settings, Backend backend,
                   TilingVisitor *visit, void *context, Error *error);
