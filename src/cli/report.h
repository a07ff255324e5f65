/* What --explain, --plot-kernel and --stats show. */
#pragma once

#include "cli/batch.h"

#include <stdio.h>

/* JSON that is being written, valid whatever the texts and numbers hold. Write errors stay in the stream. */
typedef struct {
    FILE *stream;
    int spread_depth; /* members down to this depth get a line each; 0 makes one line of it all */
    int depth;
    bool after_member;
} Json;

/* Draws the plot and begins the explanation, as far as the options ask for them. */
bool show_kernels(Json *explanation, const KernelSet *kernels, const Batch *batch, const Options *options,
                  Error *error);

/* The rest of the explanation: each plan as it is made. */
void explain_plan(Json *json, const PlanReport *plan);
void explain_end(Json *json);

/* "-" is standard error. It is one line, so that it can be told from the warnings before it. */
bool write_stats(const char *path, const RunStats *stats, const Batch *batch, const Buffer *divergences,
                 double kernel_seconds, double total_seconds, Error *error);
