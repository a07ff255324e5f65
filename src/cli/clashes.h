/* Finds, before any work, the outputs that would destroy something. */
#pragma once

#include "cli/batch.h"

/* Refuses two outputs that are one file, an output that is an input or a kernel file (but see --in-place),
 * and an output whose directory is missing. Files are compared by identity, so links and spellings make no
 * difference. The outputs of the other shards count too. */
bool check_clashes(const Batch *batch, const Options *options, const Kernel *kernels, Error *error);
