/* The transform of a row of real samples. FFTW takes the row as a complex line of half the length, with the
 * even samples as real parts, and one more pass makes the row's spectrum of that line's. */
#pragma once

#include "base/memory.h"
#include "cpu/engines/factors.h"
#include "cpu/engines/line_fft.h"
#include "cpu/loops/loops.h"

typedef struct {
    LineFft half;
    const Loops *loops;
    int64_t length; /* of the complex line; a spectrum has one sample more */
    Slab twiddles;
} RealFft;

bool real_fft_create(RealFft *fft, int64_t length, const Loops *loops, Error *error);
void real_fft_destroy(RealFft *fft);

/* What a stencil's weights must be multiplied by, since no transform scales. */
double real_fft_scale(const RealFft *fft);

/* Both overwrite `spare`, and their other two lines may be the same. The inverse takes the conjugate of a
 * spectrum, which is what Loops.multiply gives. */
void real_fft_forward(const RealFft *fft, void *spectrum, void *row, void *spare);
void real_fft_inverse(const RealFft *fft, void *row, const void *conjugate, void *spare);

/* For a row that meets just one factor, untangling, multiplying and tangling fold into Loops.mix_opposites
 * between two of FFTW's transforms. This makes its weights, and overwrites two spare lines. */
void real_fft_fold(const RealFft *fft, void *weights, const Factor *factor, int64_t taps, void *spare,
                   void *other_spare);
