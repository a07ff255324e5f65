/* Which back end an output runs on, and how its bands get there. */
#pragma once

#include "stream/pipeline.h"

/* The plan for the back end that was asked for, or that ends the whole run sooner. CUDA starts, in the
 * background, when the first plan needs it. */
bool backend_plan(Plan *plan, const ActiveJob *job, PlanRequest request, Error *error);

/* Before the page's first band, while its rows are read. */
bool backend_warm_up(ActivePage *page, ActiveOutput *output, const CpuContext *cpu, Error *error);

/* Into how many units, which may run at once, a band is cut. */
int64_t backend_unit_count(const ActiveBand *active);

bool backend_convolve(const ActivePage *page, ActiveBand *active, int64_t unit, const CpuContext *cpu,
                      Tally *tally, Error *error);

static inline int64_t band_samples(const ActiveBand *active)
{
    return active->band.area.width * active->band.area.height * active->output->convolution.channel_count;
}
