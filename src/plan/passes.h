/* What can be said of a convolution's passes before any sample is seen. */
#pragma once

#include "base/guard.h"

/* A survey that covers every tile, if the channel's samples are integers and all count fully. */
bool survey_from_type(const Convolution *convolution, const Channel *channel, Survey *survey);

typedef struct {
    bool likely_double, maybe_double;
    int most_terms; /* whose results are kept while another is convolved */
    int most_forms; /* of each stencil */
} ExpectedPasses;

ExpectedPasses expected_passes(const Convolution *convolution, Method method);

/* Whether the stencils' factors are near enough to their weights for this result. */
bool factors_are_accurate(const Convolution *convolution);

/* Whether every stencil is a row, a column, exactly the product of the two, or two such products. */
bool stencils_are_factored(const Convolution *convolution);
bool stencils_have_two_products(const Convolution *convolution);

/* Direct sums add about this many taps in registers before they add to the total, which keeps round-off
 * from growing with the kernel. */
enum { TAPS_PER_SUBTOTAL = 16 };

/* In round-offs, of a direct sum of so many evenly spread weights. */
double tap_round_off(int64_t taps);
