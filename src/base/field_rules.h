/* The pointwise steps of base/field.h, for the CPU and the GPU alike. A step is cut in two so that a GPU can
 * have the operands of many samples under way at once. */
#pragma once

#include "base/field.h"
#include "base/sample_rules.h"

enum { STEP_OPERANDS = 3 };

/* `at` is the sample's index in the step's results, and `sensitivity_at` that in `per_sensitivity`. */
REAL_RULE void load_step_operands(Real operands[STEP_OPERANDS], StepKind kind, bool has_weights,
                                  const FieldStep *step, int64_t at, int64_t sensitivity_at)
{
    if (kind == STEP_RATIO) {
        operands[0] = ((const Real *)step->data)[at];
        operands[1] = has_weights ? ((const Real *)step->weights)[at] : 1;
    }
    if (kind == STEP_START || kind == STEP_UPDATE)
        operands[0] = ((const Real *)step->per_sensitivity.values)[sensitivity_at];
    if (kind == STEP_UPDATE) {
        operands[1] = ((const Real *)step->guess)[at];
        operands[2] = ((const Real *)step->estimate)[at];
    }
}

REAL_RULE void store_step(Real sum, const Real operands[STEP_OPERANDS], StepKind kind, const FieldStep *step,
                          int64_t at)
{
    const bool is_single = sizeof(Real) == sizeof(float);
    const Real noise = (Real)(8 * (is_single ? SINGLE_ROUND_OFF : DOUBLE_ROUND_OFF));
    const Real vanishing =
        (Real)(is_single ? 1e-25 : 1e-200); /* what fades further turns denormal, and slow */
    const Real model = sum + (Real)step->background;
    if (kind == STEP_SENSITIVITY) {
        ((Real *)step->per_sensitivity.values)[at] = sum > (Real)LEAST_COVER ? 1 / sum : 0;
    } else if (kind == STEP_START) {
        const Real estimate = sum * operands[0];
        ((Real *)step->estimate)[at] = ((Real *)step->guess)[at] = estimate > noise ? estimate : 0;
    } else if (kind == STEP_RATIO) {
        ((Real *)step->ratio)[at] = operands[1] * (model > noise ? (operands[0] - model) / model : -1);
    } else if (kind == STEP_UPDATE) {
        const Real product = operands[1] * (1 + sum * operands[0]),
                   estimate = product > vanishing ? product : 0;
        const Real ahead = estimate + (Real)step->momentum * (estimate - operands[2]);
        ((Real *)step->estimate)[at] = estimate;
        ((Real *)step->guess)[at] = ahead > estimate / 2 ? ahead : estimate / 2;
    } else {
        ((Real *)step->ratio)[at] = model;
    }
}
