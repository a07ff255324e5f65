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

/* Each copy doubles what is filled. */
static void fill_packed_line(uint8_t *line, const View *view, double value)
{
    const int64_t length = view->width * view->x_stride;
    sample_put(line, view->type, 0, value);
    for (int64_t filled = view->x_stride; filled < length; filled *= 2)
        memcpy(line + filled, line, (size_t)min64(filled, length - filled));
}

void view_fill(const View *view, double value)
{
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++)
            if (view->x_stride == sample_bytes(view->type) && view->width > 0)
                fill_packed_line(view_line(view, y, plane), view, value);
            else
                for (int64_t x = 0; x < view->width; x++)
                    sample_put(view_line(view, y, plane) + x * view->x_stride, view->type, 0, value);
}
