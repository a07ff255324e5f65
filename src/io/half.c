#include "io/half.h"

#include <math.h>
#include <string.h>

enum { HALF_SIGN = 0x8000, HALF_HIGHEST = 0x7bff, HALF_INFINITY = 0x7c00, HALF_NAN = 0x7e00 };

ALWAYS_INLINE uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Has no branch, so that loops over it are vectorised. */
ALWAYS_INLINE uint16_t half_from_float(float value)
{
    const uint32_t magnitude = bits_of(fabsf(value));
    /* Floats from 0.5 to 1 are as far apart as subnormal halves, so the addition does the rounding. */
    const uint32_t subnormal = bits_of(fabsf(value) + 0.5F) - bits_of(0.5F);
    const uint32_t normal = (magnitude - ((127U - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    const uint32_t is_subnormal = -(uint32_t)(magnitude < bits_of(0x1p-14F));
    const uint32_t rounded = (subnormal & is_subnormal) | (normal & ~is_subnormal);
    const uint32_t finite = rounded < HALF_HIGHEST ? rounded : HALF_HIGHEST;
    return (uint16_t)((magnitude > bits_of(INFINITY) ? HALF_NAN : finite) |
                      (bits_of(value) >> 16 & HALF_SIGN));
}

bool half_holds(double value)
{
    return !isfinite(value) ||
           (fabs(value) <= 65504 && float_from_half(half_from_float((float)value)) == value);
}

static void keep_off_nodata(uint16_t *halves, const float *floats, int64_t count, float nodata)
{
    const uint16_t mark = isinf(nodata) ? HALF_INFINITY : half_from_float(fabsf(nodata));
    for (int64_t i = 0; i < count; i++) {
        const uint16_t sign = halves[i] & HALF_SIGN;
        if (floats[i] == nodata) {
            halves[i] = sign | mark;
        } else if ((halves[i] ^ sign) == mark && float_from_half(halves[i]) == nodata) {
            const bool outward = fabsf(floats[i]) > fabsf(nodata) && mark != HALF_HIGHEST;
            halves[i] = (uint16_t)(halves[i] + (outward ? 1 : -1));
        }
    }
}

VECTORISED void halves_from_floats(void *to, const void *from, int64_t count, float nodata)
{
    enum { BLOCK = 512 };
    uint16_t halves[BLOCK]; /* apart from the floats, which they may overwrite */
    for (int64_t done = 0; done < count; done += BLOCK) {
        const float *floats = (const float *)from + done;
        const int64_t length = min64(BLOCK, count - done);
        for (int64_t i = 0; i < length; i++)
            halves[i] = half_from_float(floats[i]);
        if (!isnan(nodata))
            keep_off_nodata(halves, floats, length, nodata);
        memcpy((uint16_t *)to + done, halves, (size_t)length * sizeof *halves);
    }
}

void view_narrow_to_half(View *view, float nodata)
{
    /* Samples move only within a run, because the gaps between runs may belong to another view. */
    const int planes = view->x_stride > (int64_t)sizeof(float) ? view->planes : 1;
    const int64_t rows = view_is_packed(view) && planes == view->planes ? view->height : 1;
    for (int64_t y = 0; y < view->height; y += rows)
        for (int plane = 0; plane < view->planes; plane += planes) {
            uint8_t *run = view_line(view, y, plane);
            halves_from_floats(run, run, rows * view->width * planes, nodata);
        }
    view->type = SAMPLE_F16;
    view->x_stride /= 2;
    view->y_stride /= rows == view->height ? 2 : 1;
    view->plane_stride /= planes == view->planes ? 2 : 1;
}
