#include "kernel/response.h"

#include "kernel/spectrum.h"

#include <math.h>

/* The sum of the steps between neighbours along one axis, from 0 before the kernel to 0 after it. */
static double variation(const Kernel *kernel, int plane, int64_t step_x, int64_t step_y)
{
    double total = 0;
    for (int64_t j = 0; j < kernel->height + step_y; j++)
        for (int64_t i = 0; i < kernel->width + step_x; i++) {
            const double here =
                i < kernel->width && j < kernel->height ? kernel_weight(kernel, plane, i, j) : 0;
            const double before =
                i >= step_x && j >= step_y ? kernel_weight(kernel, plane, i - step_x, j - step_y) : 0;
            total += fabs(here - before);
        }
    return total;
}

/* A power of two by which the low frequencies can be enlarged. |H| is at most the variation over
 * 2 sin(pi f), so what is cut off stays under a tenth of sum(|k|). */
static int64_t choose_magnification(const Kernel *kernel, int plane)
{
    const double roughness = fmax(kernel->width > 1 ? variation(kernel, plane, 1, 0) : 0,
                                  kernel->height > 1 ? variation(kernel, plane, 0, 1) : 0);
    int64_t magnification = 1;
    while (roughness > 0 && 8 * (double)magnification * roughness <= kernel->planes[plane].magnitude)
        magnification *= 2;
    return magnification;
}

/* Wrapping a kernel round a period leaves its response at that period's frequencies as it is. */
static void wrap_and_bin(const Kernel *kernel, int plane, int64_t bin, int64_t period, double *grid)
{
    for (int64_t j = 0; j < kernel->height; j++) {
        double *row = grid + j / bin % period * period;
        for (int64_t start = 0; start < kernel->width; start += bin) {
            double *cell = row + start / bin % period;
            for (int64_t i = start; i < min64(start + bin, kernel->width); i++)
                *cell += kernel_weight(kernel, plane, i, j);
        }
    }
}

static void take_gains(const Spectrum *spectrum, int64_t side, double *gains)
{
    for (int64_t y = 0; y < side; y++)
        for (int64_t x = 0; x < side; x++) {
            const double *value = spectrum_at(spectrum, x - side / 2, y - side / 2);
            gains[y * side + x] = hypot(value[0], value[1]);
        }
}

bool response_of(Response *response, const Kernel *kernel, int plane, int64_t side, Error *error)
{
    /* Bins of an eighth of the shortest wavelength shown change its gain by under 3%. */
    const int64_t magnification = choose_magnification(kernel, plane), bin = max64(magnification / 4, 1);
    const int64_t period = side * magnification / bin;
    *response = (Response){.reach = 0.5 / (double)magnification};
    double *grid = allocate(period * period, sizeof *grid, error);
    if (!grid)
        return false;
    wrap_and_bin(kernel, plane, bin, period, grid);
    Spectrum spectrum;
    if (!spectrum_of(&spectrum, grid, period, period, error)) {
        free(grid);
        return false;
    }
    take_gains(&spectrum, side, grid);
    spectrum_free(&spectrum);
    response->gains = grid;
    return true;
}
