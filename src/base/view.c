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

void view_convert_int64(const View *view, Int64Kind kind)
{
    for (int64_t y = 0; kind != INT64_NONE && y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++)
            for (int64_t x = 0; x < view->width; x++) {
                uint8_t *sample = view_line(view, y, plane) + x * view->x_stride;
                uint64_t bits;
                memcpy(&bits, sample, sizeof bits);
                sample_put(sample, SAMPLE_F64, 0, double_from_int64(bits, kind));
            }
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

enum { SQUARE_BYTES = 16 };
typedef uint8_t SquareLine __attribute__((vector_size(SQUARE_BYTES)));

/* The byte indices of a shuffle must be constants, so macros spell them out. */
#define PLACE(i, half, bytes) \
    ((i) / (bytes) % 2 * SQUARE_BYTES + (half)*SQUARE_BYTES / 2 + (i) / (2 * (bytes)) * (bytes) + \
     (i) % (bytes))
#define PLACES_4(i, ...) \
    PLACE(i, __VA_ARGS__), PLACE((i) + 1, __VA_ARGS__), PLACE((i) + 2, __VA_ARGS__), \
        PLACE((i) + 3, __VA_ARGS__)
#define ZIP_HALF(a, b, ...) \
    __builtin_shufflevector(a, b, PLACES_4(0, __VA_ARGS__), PLACES_4(4, __VA_ARGS__), \
                            PLACES_4(8, __VA_ARGS__), PLACES_4(12, __VA_ARGS__))
#define ZIP(a, b, half, bytes) ((half) ? ZIP_HALF(a, b, 1, bytes) : ZIP_HALF(a, b, 0, bytes))

/* Takes samples from `a` and `b` in turn, from their first or their second halves. */
ALWAYS_INLINE SquareLine zip(SquareLine a, SquareLine b, int half, int bytes)
{
    switch (bytes) {
    case 1:
        return ZIP(a, b, half, 1);
    case 2:
        return ZIP(a, b, half, 2);
    case 4:
        return ZIP(a, b, half, 4);
    default:
        return ZIP(a, b, half, 8);
    }
}

/* Zipping the first half of the lines with the second, once for each halving, transposes them. */
ALWAYS_INLINE void transpose_square(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride,
                                    int bytes)
{
    const int side = SQUARE_BYTES / bytes;
    SquareLine lines[SQUARE_BYTES], zipped[SQUARE_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(&lines[i], from + i * from_stride, SQUARE_BYTES);
#pragma GCC unroll 4
    for (int halves = side; halves > 1; halves /= 2) {
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            zipped[i] = zip(lines[i / 2], lines[(i + side) / 2], i % 2, bytes);
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            lines[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(to + i * to_stride, &lines[i], SQUARE_BYTES);
}

/* Each plane contributes only a short run of samples, too short for the processor to prefetch by itself. */
ALWAYS_INLINE void prefetch_runs(const View *lines, int64_t y, int64_t x, int64_t end, int plane, int count)
{
    for (int n = plane; n < min64(plane + count, lines->planes); n++)
        for (int64_t offset = x * lines->x_stride; offset < end * lines->x_stride; offset += 64)
            __builtin_prefetch(view_line(lines, y, n) + offset, 0, 2);
}

/* In squares of pixels and planes; the last ones overlap their neighbours. A run of pixels stays in cache. */
ALWAYS_INLINE void copy_row_of_many_planes(const View *to, const View *from, int64_t y, int bytes)
{
    enum { RUN_BYTES = 512 };
    const int side = SQUARE_BYTES / bytes;
    const bool to_lines = has_packed_lines(to);
    const int64_t to_stride = to_lines ? to->plane_stride : to->x_stride;
    const int64_t from_stride = to_lines ? from->x_stride : from->plane_stride;
    for (int64_t start = 0, end; start < to->width; start = end) {
        end = min64(start + RUN_BYTES / bytes, to->width);
        for (int planes_done = 0; planes_done < to->planes; planes_done += side) {
            const int plane = (int)min64(planes_done, to->planes - side);
            prefetch_runs(to_lines ? to : from, y, start, end, plane + side, side);
            uint8_t *to_line = view_line(to, y, plane);
            const uint8_t *from_line = view_line(from, y, plane);
            const int64_t to_step = to->x_stride, from_step = from->x_stride, last = to->width - side;
            for (int64_t x = start; x < end; x += side)
                transpose_square(to_line + min64(x, last) * to_step, to_stride,
                                 from_line + min64(x, last) * from_step, from_stride, bytes);
        }
    }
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
    else if (min64(planes, to->width) * bytes >= SQUARE_BYTES)
        copy_row_of_many_planes(to, from, y, bytes);
    else
        copy_any_row(to, from, y, bytes);
}

void view_prefetch_after(const View *view, int64_t y)
{
    enum { ROWS_AHEAD = 2, SHORT_ROW_BYTES = 4096 };
    const int64_t bytes = view->width * view->x_stride * view->planes;
    if (y + ROWS_AHEAD < view->height && has_packed_lines(view) && bytes <= SHORT_ROW_BYTES &&
        view->y_stride > SHORT_ROW_BYTES)
        prefetch_runs(view, y + ROWS_AHEAD, 0, view->width, 0, view->planes);
}

VECTORISED void view_copy(const View *to, const View *from)
{
    const int bytes = sample_bytes(to->type);
    for (int64_t y = 0; y < to->height; y++) {
        view_prefetch_after(to, y);
        view_prefetch_after(from, y);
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
