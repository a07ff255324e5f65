/* The general way between samples and planes, for any type, hole, alpha or edge: survey the pairs, fill a
 * plane for each term of base/guard.h, and, once those are convolved, put the terms together. */
#pragma once

#include "batch.cuh"

/* One more term, (w |x|) * |k|, shows single precision to be enough where the sum itself cancels. */
enum { TERM_SCALE = TERM_COUNT, MOST_TERMS };

/* By term: a complex tile for each pair, or NULL if no pair of the batch needs it. */
template <typename Real> struct Terms {
    Complex<Real> *planes[MOST_TERMS];
};

void survey_pairs(const Stream &stream, const Batch &batch);

template <typename Real> void fill_terms(const Stream &stream, const Batch &batch, const Terms<Real> &terms);

/* Also notes each pair's least sum, least cover and tally. Copied alpha needs no terms. */
template <typename Real>
void store_results(const Stream &stream, const Batch &batch, const Terms<Real> &terms);
