/* Finds the CUDA module: beside the program, as in a build tree, or where it is installed. */
#pragma once

#include "gpu/module.h"

/* Takes a few milliseconds, and does not start CUDA. Fails if there is no driver for the module to use. The
 * module stays loaded: CUDA's runtime leaves handlers to be run at exit. */
const GpuModule *load_gpu_module(Error *error);
