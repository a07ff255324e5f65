#include "io/tiff/predictor.h"

#include "io/raw.h"

#include <string.h>

/* Running sums and differences along a line, between words that are `step` words apart. With a step of 1 the
 * sums are a vectorised scan. */
#define DEFINE_LOOPS(bits) \
    VECTORISED static void accumulate_##bits(void *words, int64_t count, int64_t step) \
    { \
        uint##bits##_t *line = words, sum = 0; \
        if (step > 1) { \
            for (int64_t i = 0; i < count; i++) \
                line[i * step] = sum += line[i * step]; \
            return; \
        } \
        _Pragma("omp simd reduction(inscan, + : sum)") for (int64_t i = 0; i < count; i++) \
        { \
            sum += line[i]; \
            _Pragma("omp scan inclusive(sum)") line[i] = sum; \
        } \
    } \
    VECTORISED static void difference_##bits(void *restrict to, const void *restrict from, int64_t count, \
                                             int64_t step) \
    { \
        const uint##bits##_t *line = from; \
        for (int64_t i = step; i < count; i++) \
            ((uint##bits##_t *)to)[i] = (uint##bits##_t)(line[i] - line[i - step]); \
    }
DEFINE_LOOPS(8)
DEFINE_LOOPS(16)
DEFINE_LOOPS(32)
DEFINE_LOOPS(64)

#define BY_BYTES(loop, bytes) \
    ((bytes) == 1 ? loop##_8 : (bytes) == 2 ? loop##_16 : (bytes) == 4 ? loop##_32 : loop##_64)

void predictor_undo(const View *view)
{
    const int bytes = sample_bytes(view->type);
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++)
            BY_BYTES(accumulate, bytes)(view_line(view, y, plane), view->width, view->x_stride / bytes);
}

void predictor_apply(uint8_t *to, const uint8_t *from, int64_t count, int samples_per_pixel, int bytes_each)
{
    memcpy(to, from, (size_t)samples_per_pixel * (size_t)bytes_each);
    BY_BYTES(difference, bytes_each)(to, from, count, samples_per_pixel);
}

/* The predicted row holds all the highest bytes first, then all the next. This sees it as words of this
 * machine, a byte in each plane. */
static View byte_planes(uint8_t *row, int64_t count, int bytes_each)
{
    View planes = view_by_lines(row, SAMPLE_U8, count, 1, bytes_each);
    if (!HOST_IS_BIG_ENDIAN) {
        planes.data = view_line(&planes, 0, bytes_each - 1);
        planes.plane_stride = -planes.plane_stride;
    }
    return planes;
}

void predictor_undo_float(uint8_t *row, uint8_t *scratch, int64_t count, int samples_per_pixel,
                          int bytes_each)
{
    const int64_t bytes = count * bytes_each;
    memcpy(scratch, row, (size_t)bytes);
    const View differences =
        view_interleaved(scratch, SAMPLE_U8, bytes / samples_per_pixel, 1, samples_per_pixel);
    predictor_undo(&differences);
    const View planes = byte_planes(scratch, count, bytes_each);
    const View words = view_interleaved(row, SAMPLE_U8, count, 1, bytes_each);
    view_copy(&words, &planes);
}

void predictor_apply_float(uint8_t *row, uint8_t *scratch, int64_t count, int samples_per_pixel,
                           int bytes_each)
{
    const View planes = byte_planes(scratch, count, bytes_each);
    const View words = view_interleaved(row, SAMPLE_U8, count, 1, bytes_each);
    view_copy(&planes, &words);
    predictor_apply(row, scratch, count * bytes_each, samples_per_pixel, 1);
}
