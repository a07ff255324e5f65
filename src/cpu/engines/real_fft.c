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

/* The complex line z is correlated with one kernel, and its conjugate with another, since an odd tap takes a
 * sample from a real part to an imaginary one or back. */
static void fill_complex_taps(const RealFft *fft, void *line, const Factor *factor, int64_t taps,
                              bool is_for_conjugate)
{
    const double scale = 1 / (double)fft->length;
    for (int64_t j = 0; j < fft->length; j++) {
        const int64_t places[] = {(j > 0 ? 2 * j : 2 * fft->length) - 1, 2 * j, 2 * j + 1};
        double near[3];
        for (int n = 0; n < 3; n++)
            near[n] = places[n] < taps ? factor_at(factor, places[n]) * scale : 0;
        put_real(line, fft->loops, 2 * j, is_for_conjugate ? 0 : near[1]);
        put_real(line, fft->loops, 2 * j + 1, (near[0] + (is_for_conjugate ? near[2] : -near[2])) / 2);
    }
}

void real_fft_fold(const RealFft *fft, void *weights, const Factor *factor, int64_t taps, void *spare,
                   void *other_spare)
{
    const Loops *loops = fft->loops;
    const SampleType type = real_sample_type(loops->real_bytes);
    const int64_t reals = 2 * fft->length;
    for (int is_opposite = 0; is_opposite < 2; is_opposite++) {
        fill_complex_taps(fft, spare, factor, taps, !is_opposite);
        line_fft_run(&fft->half, other_spare, spare);
        for (int64_t i = 0, first = 2 * reals * is_opposite; i < reals; i++) {
            const double sign = i % 2 ? -1 : 1, real = sample_get(other_spare, type, i & ~1),
                         imaginary = sample_get(other_spare, type, i | 1);
            put_real(weights, loops, first + i, is_opposite ? real : sign * real);
            put_real(weights, loops, first + reals + i, is_opposite ? sign * imaginary : imaginary);
        }
    }
}
