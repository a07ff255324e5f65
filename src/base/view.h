/* A rectangle of samples in memory that someone else owns, in any layout. */
#pragma once

#include "base/sample.h"
#include "base/size.h"

typedef struct {
    uint8_t *data; /* aligned for the type */
    SampleType type;
    int64_t width, height;
    int planes;
    int64_t x_stride, y_stride, plane_stride; /* in bytes; y_stride may be negative */
} View;

/* RGBRGB..., as most files have it. */
View view_interleaved(void *data, SampleType type, int64_t width, int64_t height, int planes);

/* Each row is RR...GG...BB..., as the engines have it. With one plane the two layouts are the same. */
View view_by_lines(void *data, SampleType type, int64_t width, int64_t height, int planes);

View view_crop(View view, Rect part);
View view_planes(View view, int first, int count);

static inline uint8_t *view_line(const View *view, int64_t y, int plane)
{
    return view->data + y * view->y_stride + plane * view->plane_stride;
}

static inline View view_row(const View *view, int64_t y)
{
    return view_crop(*view, (Rect){0, y, view->width, 1});
}

/* Whether the samples are interleaved, top row first, with no gaps. */
bool view_is_packed(const View *view);

/* Between views of one type and size that do not overlap. */
void view_copy(const View *to, const View *from);

/* At row `y` of a tile, asks for a later one. The processor does not see short rows coming. */
void view_prefetch_after(const View *view, int64_t y);

void view_fill(const View *view, double value);

/* How the 8 bytes of a sample of type f64 are stored. A biased integer has 2^63 taken off, as in FITS. */
typedef enum { INT64_NONE, INT64_SIGNED, INT64_UNSIGNED, INT64_BIASED } Int64Kind;

static inline double double_from_int64(uint64_t bits, Int64Kind kind)
{
    return kind == INT64_SIGNED ? (double)(int64_t)bits
                                : (double)(bits ^ (uint64_t)(kind == INT64_BIASED) << 63);
}

/* In place. Does nothing for INT64_NONE. */
void view_convert_int64(const View *view, Int64Kind kind);
