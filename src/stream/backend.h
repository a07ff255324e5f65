/* Which back end a page runs on. */
#pragma once

#include "plan/plan.h"
#include "stream/run.h"

/* Before there are other threads. Refuses a --backend that cannot work. */
bool backend_begin(Run *run, Error *error);

/* The plan for the back end that was asked for, or that ends the whole run sooner. CUDA starts, in the
 * background, when the first plan needs it. */
bool backend_plan(Plan *plan, const File *file, PlanRequest request, Error *error);
