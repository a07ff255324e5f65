/* Finds, before any work, the outputs that would destroy something. */
#pragma once

#include "cli/batch.h"

/* Refuses two outputs that are one file, an output that is a file to be read (but see --in-place),
 * and an output whose directory is missing. Files are compared by identity, so links and spellings make no
 * difference. The outputs of the other shards count too. Sets Job.replaced_by. */
bool check_clashes(Batch *batch, const Options *options, const Kernel *kernels, Error *error);
