#include "kernel/spectrum.h"

#include <fftw3.h>

int64_t spectrum_bytes(int64_t width, int64_t height)
{
    return (width / 2 + 1) * height * (int64_t)sizeof(fftw_complex);
}

bool spectrum_of(Spectrum *spectrum, double *grid, int64_t width, int64_t height, Error *error)
{
    *spectrum = (Spectrum){.width = width, .height = height};
    if (!slab_reserve(&spectrum->half, spectrum_bytes(width, height), error))
        return false;
    fftw_plan plan = fftw_plan_dft_r2c_2d((int)height, (int)width, grid, (void *)spectrum->half.data,
                                          FFTW_ESTIMATE | FFTW_PRESERVE_INPUT);
    if (!plan) {
        spectrum_free(spectrum);
        return FAIL(error, "FFTW cannot transform a grid of this size");
    }
    fftw_execute(plan);
    fftw_destroy_plan(plan);
    return true;
}

void spectrum_free(Spectrum *spectrum)
{
    slab_free(&spectrum->half);
}
