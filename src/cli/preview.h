/* The kernels that --explain and --plot-kernel show. One that depends on the image is made for the first. */
#pragma once

#include "cli/batch.h"

typedef struct {
    Kernel *shown; /* by spec; each borrows from a loaded kernel or from `made` */
    Kernel *made;
    int count;
} Preview;

/* For --explain alone, a kernel that cannot be made is left unfinished, since its job will tell why.
 * Call preview_free even after a failure. */
bool preview_make(Preview *preview, const KernelSet *kernels, const Batch *batch, const Options *options,
                  Error *error);
void preview_free(Preview *preview);
