/* A step of deconvolution on a line of sums. */
#pragma once

#include "cpu/loops/target.h"

#include "base/field_rules.h"

INLINE_LOOP void step_samples(StepKind kind, bool has_weights, FieldStep step, const Real *sums,
                              int64_t count, int64_t at, int64_t short_at)
{
#ifdef __clang__
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; i++) {
        Real operands[STEP_OPERANDS] = {0};
        load_step_operands(operands, kind, has_weights, &step, at + i, short_at + i);
        store_step(sums[i], operands, kind, &step, at + i);
    }
    if (kind == STEP_RATIO || kind == STEP_UPDATE) {
        const int64_t below = at + step.size[AXIS_X];
        prefetch((const Real *)(kind == STEP_RATIO ? step.data : step.guess) + below, BYTES_IN_FLIGHT / 2);
        prefetch((const Real *)(kind == STEP_RATIO ? step.ratio : step.estimate) + below,
                 BYTES_IN_FLIGHT / 2);
    }
}

LOOP void step_line(const FieldStep *step, const void *sums, int64_t count, int64_t at, int64_t short_at)
{
    if (step->kind == STEP_UPDATE)
        step_samples(STEP_UPDATE, false, *step, sums, count, at, short_at);
    else if (step->kind == STEP_RATIO && !step->weights)
        step_samples(STEP_RATIO, false, *step, sums, count, at, short_at);
    else if (step->kind == STEP_RATIO)
        step_samples(STEP_RATIO, true, *step, sums, count, at, short_at);
    else if (step->kind == STEP_START)
        step_samples(STEP_START, false, *step, sums, count, at, short_at);
    else
        step_samples(step->kind, false, *step, sums, count, at, short_at);
}
