/* What a GPU says about its speed. */
#pragma once

#include <stdint.h>

typedef struct {
    int multiprocessors, lanes; /* single-precision ones in each */
    double hertz, memory_bytes_per_second;
    int double_ratio;     /* how many times as long double precision takes */
    int64_t shared_bytes; /* of a multiprocessor */
} CardTraits;
