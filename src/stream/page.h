/* Plans a page within the memory that its job may use, and makes its buffers. These run outside the lock. */
#pragma once

#include "stream/pipeline.h"

/* For the job's latest description, from result column `x` on. The result holds little memory. */
ActivePage *page_plan(ActiveJob *job, int64_t number, int64_t x, Error *error);

/* Once the page's memory is reserved: makes its buffers and begins its sources. */
bool page_open(ActivePage *page, Worker *worker, Error *error);

void page_destroy(ActivePage *page);
