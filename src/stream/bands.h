/* Starts a page's bands once their rows are there, hands out their units, and retires them in order. */
#pragma once

#include "stream/pipeline.h"

/* What the bands of a plan take, beside the back end's memory. */
int64_t bands_bytes(const Convolution *convolution, const Plan *plan, int input_count);

bool bands_create(ActivePage *page, Error *error);
void bands_destroy(Bands *bands);

bool bands_try_warming_up(ActivePage *page, Worker *worker);
bool bands_try_convolving(ActivePage *page, Worker *worker);
