/* A picture of a kernel and of its frequency response. */
#pragma once

#include "kernel/kernel.h"

/* Draws each kernel, origin marked, beside its frequency response, one under the other. The format follows
 * the path's suffix and is otherwise PNG. Plans with FFTW, so call it before any thread starts. */
bool kernel_plot(const Kernel *kernels, int kernel_count, const Origin *origin, const char *path,
                 Error *error);
