/* Sizes are int64_t throughout. Within the limits below a page's bytes stay under 2^63. */
#pragma once

#include "base/compiler.h"

#include <stdint.h>

#define KIB INT64_C(1024)
#define MIB (KIB * KIB)

#define MAX_SIDE (INT64_C(1) << 24)
#define MAX_CHANNELS 4096
#define MAX_PAGES (INT64_C(1) << 20)
#define MAX_KERNEL_WEIGHTS (INT64_C(1) << 28)

typedef struct {
    int64_t x, y, width, height;
} Rect;

SHARED_RULE int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

SHARED_RULE int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

SHARED_RULE int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return min64(max64(value, low), high);
}

SHARED_RULE int64_t divide_up(int64_t count, int64_t step)
{
    return (count + step - 1) / step;
}

SHARED_RULE int64_t round_up(int64_t count, int64_t step)
{
    return divide_up(count, step) * step;
}

/* For sizes that are not negative. Overflow gives INT64_MAX, which every limit and allocation refuses. */
static inline int64_t size_product(int64_t a, int64_t b)
{
    return b != 0 && a > INT64_MAX / b ? INT64_MAX : a * b;
}

static inline int64_t size_sum(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}
