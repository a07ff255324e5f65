/* Between rounds, `estimate` and `guess` are kept as the two planes of a store, slice under slice. */
#pragma once

#include "solve/samples.h"

bool create_estimate_store(Store *store, const Iteration *iteration, StoreSpace *space, Error *error);

/* From the block's fields to the store if it `keeps`, and otherwise back. */
bool move_estimate(const ChannelSamples *samples, const Iteration *iteration, const Store *store, bool keeps,
                   Worker *worker, Error *error);
