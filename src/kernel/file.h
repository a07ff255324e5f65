/* Kernels in files and pipes, be they text or images. */
#pragma once

#include "kernel/builder.h"

/* Whether `FILE`, or the FILE of `FILE[N]`, is anything but absent. */
bool kernel_file_exists(const char *spec);

/* Reads `FILE`, `FILE[PAGE]`, `FILE[HDU]` or `FILE[HDU][PLANE]`, where a page or plane may be `each`, and
 * sets the kernel's path. Errors name the file. With `as_seen`, an orientation tag turns an image. */
bool kernel_file_read(KernelBuilder *builder, const char *spec, bool as_seen, Error *error);
