/* Deconvolution, and kernels with depth: work that comes back to a page, or needs several pages at once.
 * The solver stands between the jobs and the pipeline. It takes the pages from the jobs' sources, keeps them,
 * and gives the pipeline finished results to copy to the sinks. */
#pragma once

#include "stream/stream.h"

/* How far a deconvolved plane or volume, blurred again, is from its data. */
typedef struct {
    int64_t job, page; /* of a volume, its first slice */
    int output, channel;
    double per_sample; /* Csiszar's I-divergence */
} Divergence;

/* In place of stream_run. Appends a Divergence for each plane, unless `divergences` is NULL, which saves one
 * convolution of each. */
bool solve_run(const StreamRequest *request, Buffer *divergences, RunStats *stats);
