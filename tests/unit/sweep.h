/* cmocka, and random numbers that are the same in every run. */
#pragma once

#include "base/size.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static inline int64_t random_below(int64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % limit;
}

/* Both ends included. */
static inline int64_t random_between(int64_t least, int64_t most)
{
    return least + random_below(most - least + 1);
}

/* From 1 to 2^bits, small sizes as often as large ones. */
static inline int64_t random_size(int bits)
{
    return random_between(1, INT64_C(1) << random_between(0, bits));
}
