/* What lies beyond an image's edge. */
#pragma once

#include "base/size.h"

typedef enum {
    BOUNDARY_REPLICATE,
    BOUNDARY_ZERO,
    BOUNDARY_CONSTANT,
    BOUNDARY_SYMMETRIC,
    BOUNDARY_REFLECT101,
    BOUNDARY_WRAP,
    BOUNDARY_RENORMALIZE,
} BoundaryRule;

typedef struct {
    BoundaryRule rule;
    double value; /* of BOUNDARY_CONSTANT; otherwise 0 */
} Boundary;

enum { OUTSIDE = -1 };

/* After how many samples the extended axis repeats; 0 if it never does. */
SHARED_RULE int64_t boundary_period(BoundaryRule rule, int64_t size)
{
    return rule == BOUNDARY_WRAP         ? size
           : rule == BOUNDARY_SYMMETRIC  ? 2 * size
           : rule == BOUNDARY_REFLECT101 ? max64(2 * size - 2, 1)
                                         : 0;
}

/* The sample that stands at `position` on an axis of `size` samples, or OUTSIDE if the rule copies none. */
SHARED_RULE int64_t boundary_index(BoundaryRule rule, int64_t position, int64_t size)
{
    if (position >= 0 && position < size)
        return position;
    if (rule == BOUNDARY_REPLICATE)
        return position < 0 ? 0 : size - 1;
    const int64_t period = boundary_period(rule, size);
    if (period == 0)
        return OUTSIDE;
    const int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase - (rule == BOUNDARY_SYMMETRIC);
}

/* From a position on, `length` samples stand at `index`, `index + step`, and so on. */
typedef struct {
    int64_t index, length;
    int step; /* 1, -1, or 0 for a repeated sample and for OUTSIDE */
} BoundaryRun;

SHARED_RULE BoundaryRun boundary_run(BoundaryRule rule, int64_t position, int64_t size)
{
    BoundaryRun run = {boundary_index(rule, position, size), 0, 1};
    const int64_t period = boundary_period(rule, size);
    if (position >= 0 && position < size) {
        run.length = size - position;
    } else if (period == 0) {
        run.step = 0;
        run.length = position < 0 ? -position : INT64_MAX;
    } else {
        const int64_t phase = (position % period + period) % period;
        run.step = phase < size ? 1 : -1;
        run.length = (phase < size ? size : period) - phase;
    }
    return run;
}
