/* The general way between samples and planes, for any type, hole, alpha or edge: survey the pairs, fill a
 * plane for each term of base/guard.h, and, once those are convolved, put the terms together. */
#pragma once

#include "batch.cuh"

/* By term: a complex tile for each pair, or NULL if no pair of the batch needs it. */
template <typename Real> struct Terms {
    Complex<Real> *planes[TERM_COUNT];
};

void survey_pairs(const Stream &stream, const Batch &batch);

template <typename Real> void fill_terms(const Stream &stream, const Batch &batch, const Terms<Real> &terms);

/* Notes each pair's tally, or declines a pair that does not meet its limits. A copy needs no terms. */
template <typename Real>
void finish_pairs(const Stream &stream, const Batch &batch, const Terms<Real> &terms);
