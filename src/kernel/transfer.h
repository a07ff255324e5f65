/* From a frequency response to its kernel. */
#pragma once

#include "kernel/sketch.h"

/* Replaces each grid, a real response in the order of numpy.fft.fftfreq, by the real part of its inverse
 * transform, and sets the origin. Plans with FFTW, so no other thread may be doing so. */
bool transfer_to_kernel(Sketch *sketch, Error *error);
