#include "io/tiff/predictor.h"

#include "io/raw.h"

#include <string.h>

#define WORD_BITS(X) X(8) X(16) X(32) X(64)

/* Running sums along a line whose words are `step` words apart. With a step of 1 the scan is vectorised. */
#define DEFINE_ACCUMULATE(bits) \
    VECTORISED static void accumulate_##bits(uint##bits##_t *line, int64_t count, int64_t step) \
    { \
        uint##bits##_t sum = 0; \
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
    }
WORD_BITS(DEFINE_ACCUMULATE)

#define DEFINE_DIFFERENCE(bits) \
    VECTORISED static void difference_##bits( \
        uint##bits##_t *restrict to, const uint##bits##_t *restrict from, int64_t count, int64_t step) \
    { \
        memcpy(to, from, (size_t)step * sizeof *to); \
        for (int64_t i = step; i < count; i++) \
            to[i] = (uint##bits##_t)(from[i] - from[i - step]); \
    }
WORD_BITS(DEFINE_DIFFERENCE)

void predictor_undo(const View *view)
{
    const int bytes = sample_bytes(view->type);
    for (int64_t y = 0; y < view->height; y++)
        for (int plane = 0; plane < view->planes; plane++)
            switch (8 * bytes) {
#define ACCUMULATE(bits) \
    case bits: \
        accumulate_##bits((void *)view_line(view, y, plane), view->width, view->x_stride / bytes); \
        break;
                WORD_BITS(ACCUMULATE)
            }
}

void predictor_apply(uint8_t *to, const uint8_t *from, int64_t count, int samples_per_pixel, int bytes_each)
{
    switch (8 * bytes_each) {
#define DIFFERENCE(bits) \
    case bits: \
        difference_##bits((void *)to, (const void *)from, count, samples_per_pixel); \
        break;
        WORD_BITS(DIFFERENCE)
    }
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
