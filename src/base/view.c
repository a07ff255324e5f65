#include "base/view.h"

#include <string.h>

View view_interleaved(void *data, SampleType type, int64_t width, int64_t height, int planes)
{
    const int64_t bytes = sample_bytes(type);
    return (View){data, type, width, height, planes, bytes * planes, bytes * planes * width, bytes};
}

View view_by_lines(void *data, SampleType type, int64_t width, int64_t height, int planes)
{
    const int64_t bytes = sample_bytes(type);
    return (View){data, type, width, height, planes, bytes, bytes * planes * width, bytes * width};
}

View view_crop(View view, Rect part)
{
    view.data += part.y * view.y_stride + part.x * view.x_stride;
    view.width = part.width;
    view.height = part.height;
    return view;
}

View view_planes(View view, int first, int count)
{
    view.data += first * view.plane_stride;
    view.planes = count;
    return view;
}

static bool has_packed_pixels(const View *view)
{
    const int64_t bytes = sample_bytes(view->type);
    return view->x_stride == bytes * view->planes && (view->planes == 1 || view->plane_stride == bytes);
}

static bool has_packed_lines(const View *view)
{
    return view->x_stride == sample_bytes(view->type);
}

bool view_is_packed(const View *view)
{
    return has_packed_pixels(view) && (view->height == 1 || view->y_stride == view->x_stride * view->width);
}

typedef struct {
    int64_t x, plane;
} Strides;

/* With constant sizes and strides the compiler turns this into vector shuffles. */
ALWAYS_INLINE void copy_pixels(uint8_t *restrict to, Strides to_step, const uint8_t *restrict from,
                               Strides from_step, int64_t width, int planes, int bytes)
{
#pragma omp simd
    for (int64_t x = 0; x < width; x++)
#pragma GCC unroll 4
        for (int plane = 0; plane < planes; plane++)
            memcpy(to + x * to_step.x + plane * to_step.plane,
                   from + x * from_step.x + plane * from_step.plane, (size_t)bytes);
}

/* Short runs of pixels keep both sides in cache, however many planes there are. */
ALWAYS_INLINE void copy_any_row(const View *to, const View *from, int64_t y, int bytes)
{
    enum { RUN = 64 };
    const Strides to_step = {to->x_stride, 0}, from_step = {from->x_stride, 0};
    for (int64_t x = 0; x < to->width; x += RUN)
        for (int plane = 0; plane < to->planes; plane++)
            copy_pixels(view_line(to, y, plane) + x * to_step.x, to_step,
                        view_line(from, y, plane) + x * from_step.x, from_step, min64(RUN, to->width - x), 1,
                        bytes);
}

ALWAYS_INLINE void copy_row_of_few_planes(const View *to, const View *from, int64_t y, int planes, int bytes)
{
    const Strides pixels = {(int64_t)planes * bytes, bytes};
    uint8_t *to_row = view_line(to, y, 0);
    const uint8_t *from_row = view_line(from, y, 0);
    if (has_packed_pixels(to))
        copy_pixels(to_row, pixels, from_row, (Strides){bytes, from->plane_stride}, to->width, planes, bytes);
    else
        copy_pixels(to_row, (Strides){bytes, to->plane_stride}, from_row, pixels, to->width, planes, bytes);
}

ALWAYS_INLINE void transpose_row(const View *to, const View *from, int64_t y, int bytes)
{
    const bool between_usual_layouts = (has_packed_pixels(to) && has_packed_lines(from)) ||
                                       (has_packed_lines(to) && has_packed_pixels(from));
    const int planes = between_usual_layouts ? to->planes : 0;
    if (planes == 2)
        copy_row_of_few_planes(to, from, y, 2, bytes);
    else if (planes == 3)
        copy_row_of_few_planes(to, from, y, 3, bytes);
    else if (planes == 4)
        copy_row_of_few_planes(to, from, y, 4, bytes);
    else
        copy_any_row(to, from, y, bytes);
}

VECTORISED void view_copy(const View *to, const View *from)
{
    const int bytes = sample_bytes(to->type);
    for (int64_t y = 0; y < to->height; y++) {
        if (has_packed_pixels(to) && has_packed_pixels(from))
            memcpy(view_line(to, y, 0), view_line(from, y, 0), (size_t)(to->width * to->x_stride));
        else if (has_packed_lines(to) && has_packed_lines(from))
            for (int plane = 0; plane < to->planes; plane++)
                memcpy(view_line(to, y, plane), view_line(from, y, plane), (size_t)(to->width * bytes));
        else if (bytes == 1)
            transpose_row(to, from, y, 1);
        else if (bytes == 2)
            transpose_row(to, from, y, 2);
        else if (bytes == 4)
            transpose_row(to, from, y, 4);
        else
            transpose_row(to, from, y, 8);
    }
}

void view_fill(const View *view, double value)
{
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++)
            for (int64_t x = 0; x < view->width; x++)
                sample_put(view_line(view, y, plane) + x * view->x_stride, view->type, 0, value);
}
