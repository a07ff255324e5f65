#pragma once

#include <time.h>

/* From some fixed moment; never runs backward. */
static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double clock_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}
