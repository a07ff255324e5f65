/* The Fourier transform of a real grid. */
#pragma once

#include "base/memory.h"

typedef struct {
    int64_t width, height;
    Slab half; /* the columns up to width / 2 */
} Spectrum;

int64_t spectrum_bytes(int64_t width, int64_t height);

/* Leaves the grid as it is. Plans with FFTW, so no other thread may be doing so. */
bool spectrum_of(Spectrum *spectrum, double *grid, int64_t width, int64_t height, Error *error);

/* The real and imaginary part at u and v cycles across and down, which are at most half the size from 0.
 * The imaginary part has the wrong sign where u is negative. */
static inline const double *spectrum_at(const Spectrum *spectrum, int64_t u, int64_t v)
{
    const int64_t column = u < 0 ? -u : u, row = u < 0 ? -v : v;
    const int64_t place = (row < 0 ? row + spectrum->height : row) * (spectrum->width / 2 + 1) + column;
    return (const double *)(const void *)spectrum->half.data + 2 * place;
}

void spectrum_free(Spectrum *spectrum);
