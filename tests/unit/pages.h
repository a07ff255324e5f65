/* Random convolutions for the planner, which needs their sizes but no weights and no samples. */
#pragma once

#include "base/convolution.h"
#include "plan/geometry.h"
#include "sweep.h"

#include <math.h>

typedef struct {
    Convolution convolution;
    Channel channels[4];
    Stencil stencil;
} Page;

static inline Axis random_axis(int64_t size, int kernel_bits)
{
    const int64_t taps = random_size(kernel_bits);
    const int64_t origin = random_below(4) ? taps / 2 : random_between(-2 * size, 2 * size);
    const KernelExtent kernel = {{taps, 1}, {origin, 0}, {0, 0}, {taps - 1, 0}};
    const GeometrySettings settings = {
        .mode = (Mode)random_below(taps <= size ? MODE_VALID + 1 : MODE_VALID),
        .has_boundary = true,
        .boundary = {{(BoundaryRule)random_below(BOUNDARY_RENORMALIZE + 1), 0}},
    };
    Geometry geometry;
    assert_true(geometry_plan(&geometry, &kernel, &settings, (int64_t[]){size, 1}, 0, &(Error){0}));
    return geometry.axes[AXIS_X];
}

static inline void random_page(Page *page, int64_t width, int64_t height, int kernel_bits)
{
    const Axis x = random_axis(width, kernel_bits), y = random_axis(height, kernel_bits);
    const int64_t weights = x.fold.size * y.fold.size;
    page->stencil = (Stencil){.width = x.fold.size,
                              .height = y.fold.size,
                              .depth = 1,
                              .sum = 1,
                              .magnitude = 1,
                              .peakedness = 1 / sqrt((double)weights),
                              .nonzero = weights,
                              .has_negative = random_below(2)};
    const Missing missing = (Missing)random_between(MISSING_KEEP, MISSING_ZERO);
    for (size_t c = 0; c < COUNT_OF(page->channels); c++)
        page->channels[c] = (Channel){.missing = missing, .scale = 1, .gain = 1};
    page->convolution = (Convolution){
        .source_width = width,
        .source_height = height,
        .width = x.result_size,
        .height = y.result_size,
        .left = x.first,
        .top = y.first,
        .origin_x = x.origin,
        .origin_y = y.origin,
        .boundary = {x.boundary, y.boundary},
        .source_type = (SampleType)random_below(SAMPLE_F64 + 1),
        .result_type = (SampleType)random_below(SAMPLE_F64 + 1),
        .alpha_channel = -1,
        .channel_count = (int)random_between(1, COUNT_OF(page->channels)),
        .stencil_count = 1,
        .channels = page->channels,
        .stencils = &page->stencil,
    };
}
