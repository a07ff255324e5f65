/* How long the CPU takes, in nanoseconds of one core. Only the ratios decide anything. */
#pragma once

#include "plan/tiling.h"

/* The next transform length above `length` at which FFTW is fast. */
int64_t next_fft_length(int64_t length);

/* The arithmetic of a whole page, or of as many slices as a tile is deep. */
double cpu_nanoseconds(const Convolution *convolution, const Tiling *tiling, int real_bytes);

/* Of touching this much memory for the first time. */
double fresh_memory_nanoseconds(int64_t bytes);
