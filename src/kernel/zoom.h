/* Resamples a kernel to another pixel size. */
#pragma once

#include "kernel/builder.h"

/* Replaces the builder's kernel by `old`, resampled by area as the options say; of a kernel for each plane,
 * by number `index`. `old` has grids or factors, not both. The sum is kept, and the centre or the kernel's
 * own origin ends up in the middle of a pixel. */
bool zoom_kernel(KernelBuilder *builder, const Kernel *old, int64_t index, const KernelOptions *options,
                 Error *error);
