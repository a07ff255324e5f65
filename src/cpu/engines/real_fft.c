#include "cpu/engines/real_fft.h"

#include <math.h>

bool real_fft_create(RealFft *fft, int64_t length, const Loops *loops, Error *error)
{
    fft->loops = loops;
    fft->length = length;
    if (!line_fft_create(&fft->half, length, loops->real_bytes, error) ||
        !slab_reserve(&fft->twiddles, 2 * length * loops->real_bytes, error))
        return false;
    for (int64_t k = 0; k < length / 2; k++) {
        const double angle = M_PI * (double)k / (double)length;
        const double real = -sin(angle), imaginary = -cos(angle);
        put_real(fft->twiddles.data, loops, 2 * k, real);
        put_real(fft->twiddles.data, loops, 2 * k + 1, real);
        put_real(fft->twiddles.data, loops, length + 2 * k, -imaginary);
        put_real(fft->twiddles.data, loops, length + 2 * k + 1, imaginary);
    }
    return true;
}

void real_fft_destroy(RealFft *fft)
{
    line_fft_destroy(&fft->half);
    slab_free(&fft->twiddles);
}

/* Both spectra of a product are twice their size, and the inverse gives 2 * length times the row. */
double real_fft_scale(const RealFft *fft)
{
    return 1 / (8 * (double)fft->length);
}

void real_fft_forward(const RealFft *fft, void *spectrum, void *row, void *spare)
{
    line_fft_run(&fft->half, spare, row);
    fft->loops->untangle(spectrum, spare, fft->twiddles.data, fft->length);
}

void real_fft_inverse(const RealFft *fft, void *row, const void *conjugate, void *spare)
{
    fft->loops->tangle(spare, conjugate, fft->twiddles.data, fft->length);
    line_fft_run(&fft->half, row, spare);
}
