/* What --explain and --stats print. */
#pragma once

#include "cli/batch.h"
#include "cli/json.h"
#include "cli/options.h"
#include "job/job.h"

/* On standard output: the kernels, then each plan as it is made. */
Json explain_begin(const Options *options, const Kernel *kernels);
void explain_plan(Json *json, const PlanReport *plan);
void explain_end(Json *json);

/* "-" is standard error. It is one line, so that it can be told from the warnings before it. */
bool write_stats(const char *path, const RunStats *stats, const Batch *batch, const Buffer *divergences,
                 double kernel_seconds, double total_seconds, Error *error);
