/* A loop that idle workers join, and whose parts can fail. */
#pragma once

#include "base/pool.h"

/* Parts that run at once have different `slot`s, from 0, so a slot can own buffers. */
typedef bool Part(void *context, Worker *worker, int slot, int64_t index, Error *error);

/* Starts the parts in order, and no more of them after one has failed. */
bool run_parts(Worker *worker, int64_t count, int slots, Part *part, void *context, Error *error);
