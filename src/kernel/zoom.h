/* --kernel-zoom. */
#pragma once

#include "kernel/sketch.h"

/* Resamples by area. The sum is kept; so is the centre, or the kernel's own origin, which stays in the
 * middle of a pixel if it was. Factors stay factors. */
bool zoom_sketch(Sketch *sketch, double zoom, Error *error);
