#include "kernel/spectrum.h"

#include "base/memory.h"

#include <fftw3.h>

/* The Fourier transform of a real grid. */
typedef struct {
    int64_t width, height;
    fftw_complex *half; /* the columns up to width / 2; release with free(), even after a failure */
} Spectrum;

/* Leaves the grid as it is. */
static bool spectrum_of(Spectrum *spectrum, double *grid, int64_t width, int64_t height, Error *error)
{
    *spectrum =
        (Spectrum){width, height, allocate_dense((width / 2 + 1) * height, sizeof(fftw_complex), error)};
    if (!spectrum->half)
        return false;
    fftw_plan plan = fftw_plan_dft_r2c_2d((int)height, (int)width, grid, spectrum->half,
                                          FFTW_ESTIMATE | FFTW_PRESERVE_INPUT);
    if (!plan)
        return FAIL(error, "FFTW cannot transform a grid of this size");
    fftw_execute(plan);
    fftw_destroy_plan(plan);
    return true;
}

/* The real and imaginary part at u and v cycles across and down, which are at most half the size from 0.
 * The imaginary part has the wrong sign where u is negative. */
static const double *spectrum_at(const Spectrum *spectrum, int64_t u, int64_t v)
{
    const int64_t column = u < 0 ? -u : u, row = u < 0 ? -v : v;
    return spectrum->half[(row < 0 ? row + spectrum->height : row) * (spectrum->width / 2 + 1) + column];
}

/* Weights that are only round-off would make every kernel signed, and as large as the response. */
static void clear_round_off(double *grid, int64_t count)
{
    const double noise = DBL_EPSILON * totals_peak(weights_total(grid, count));
    for (int64_t n = 0; n < count; n++)
        grid[n] = fabs(grid[n]) < noise ? 0 : grid[n];
}

/* For real data the inverse transform has the real part of the forward one. */
static bool transform_grid(const Kernel *kernel, double *grid, Error *error)
{
    const int64_t width = kernel->width, height = kernel->height;
    Spectrum spectrum;
    const bool ok = spectrum_of(&spectrum, grid, width, height, error);
    for (int64_t j = 0; ok && j < height; j++)
        for (int64_t i = 0; i < width; i++)
            grid[j * width + i] =
                spectrum_at(&spectrum, i - kernel->origin[AXIS_X], j - kernel->origin[AXIS_Y])[0] /
                (double)(width * height);
    free(spectrum.half);
    clear_round_off(grid, width * height);
    return ok;
}

bool transfer_to_kernel(KernelBuilder *builder, Error *error)
{
    Kernel *kernel = &builder->kernel;
    if (kernel->depth > 1 && !kernel->is_per_plane)
        return FAIL(error, "holds several responses; choose one with FILE[N], or write FILE[each]");
    if (!builder_claim(builder, (double)((kernel->width + 2) * kernel->height) * sizeof(double), error))
        return false;
    kernel->source = KERNEL_AS_WRITTEN;
    kernel->calibration = (Calibration){0};
    kernel->has_origin = true;
    kernel->origin[AXIS_X] = kernel->width / 2;
    kernel->origin[AXIS_Y] = kernel->height / 2;
    for (int plane = 0; plane < kernel->plane_count; plane++)
        for (int64_t z = 0; z < kernel->depth; z++)
            if (!transform_grid(kernel, kernel->planes[plane].grid + z * kernel->width * kernel->height,
                                error))
                return false;
    return true;
}

/* The sum of the steps between neighbours, from 0 before the first weight to 0 after the last. */
static double variation(const double *weights, int64_t count, int64_t step)
{
    double total = fabs(weights[0]) + fabs(weights[(count - 1) * step]);
    for (int64_t n = 1; n < count; n++)
        total += fabs(weights[n * step] - weights[(n - 1) * step]);
    return total;
}

/* The variation of all rows, or of all columns, over sum(|k|). */
static double roughness(const Kernel *kernel, int axis)
{
    const KernelPlane *plane = kernel->planes;
    const int64_t count = kernel_side(kernel, axis), steps[] = {1, kernel->width};
    if (count == 1 || plane->magnitude == 0)
        return 0;
    if (!plane->grid)
        return variation(plane_factor(plane, axis), count, 1) /
               weights_total(plane_factor(plane, axis), count).magnitude;
    double total = 0;
    for (int64_t line = 0; line < kernel_side(kernel, 1 - axis); line++)
        total += variation(plane->grid + line * steps[1 - axis], count, steps[axis]);
    return total / plane->magnitude;
}

/* A power of two by which the low frequencies can be enlarged. |H| is at most the variation over
 * 2 sin(pi f), so what is cut off stays under a tenth of sum(|k|). */
static int64_t choose_magnification(const Kernel *kernel)
{
    const double roughest = fmax(roughness(kernel, AXIS_X), roughness(kernel, AXIS_Y));
    int64_t magnification = 1;
    while (roughest > 0 && 8 * (double)magnification * roughest <= 1)
        magnification *= 2;
    return magnification;
}

static void wrap_line(const double *weights, int64_t count, int64_t bin, int64_t period, double *line)
{
    for (int64_t start = 0; start < count; start += bin)
        for (int64_t n = start; n < min64(start + bin, count); n++)
            line[start / bin % period] += weights[n];
}

/* Wrapping a kernel round a period leaves its response at that period's frequencies as it is. `grid` has two
 * spare rows, for factors. */
static void wrap_and_bin(const Kernel *kernel, int64_t bin, int64_t period, double *grid)
{
    const KernelPlane *plane = kernel->planes;
    if (plane->grid) {
        for (int64_t j = 0; j < kernel->height; j++)
            wrap_line(plane->grid + j * kernel->width, kernel->width, bin, period,
                      grid + j / bin % period * period);
        return;
    }
    double *across = grid + period * period, *down = across + period;
    wrap_line(plane->across, kernel->width, bin, period, across);
    wrap_line(plane->down, kernel->height, bin, period, down);
    for (int64_t n = 0; n < period * period; n++)
        grid[n] = across[n % period] * down[n / period];
}

bool response_of(Response *response, const Kernel *kernel, int64_t side, Error *error)
{
    /* Bins of an eighth of the shortest wavelength shown change its gain by under 3%. */
    const int64_t magnification = choose_magnification(kernel), bin = max64(magnification / 4, 1);
    const int64_t period = side * magnification / bin;
    *response = (Response){ALLOCATE(double, (period + 2) * period, error), 0.5 / (double)magnification};
    if (!response->gains)
        return false;
    wrap_and_bin(kernel, bin, period, response->gains);
    Spectrum spectrum;
    const bool ok = spectrum_of(&spectrum, response->gains, period, period, error);
    for (int64_t n = 0; ok && n < side * side; n++) {
        const double *value = spectrum_at(&spectrum, n % side - side / 2, n / side - side / 2);
        response->gains[n] = hypot(value[0], value[1]);
    }
    free(spectrum.half);
    return ok;
}
