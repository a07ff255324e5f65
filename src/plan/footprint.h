/* The buffers that a plan needs. */
#pragma once

#include "plan/outlook.h"
#include "plan/plan.h"

typedef struct {
    int64_t first, count;
} Columns;

/* The source columns that the results from `x` on need, widened to whole blocks of the reader. */
Columns source_columns(const Convolution *convolution, const Blocking *reading, int64_t x, int64_t width);

/* Encoded pieces that may wait for their turn. */
static inline int packet_count(int coders)
{
    return 2 * coders + 1;
}

/* From the plan's tiling, panel width, bands, workspaces and coders: sets its chunkings and the most memory
 * that it can come to use. Returns how much of that an ordinary image touches. */
int64_t plan_buffers(Plan *plan, const PlanRequest *request, const Outlook *outlook);
