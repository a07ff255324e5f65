/* Which files a run reads and writes. */
#pragma once

#include "cli/options.h"
#include "job/job.h"

typedef struct {
    Job *jobs; /* this shard's `job_count` come first, in order; then those of the other shards */
    int64_t job_count, all_job_count;
    int kernel_count;
    char **paths; /* owns the outputs */
    int64_t path_count;
} Batch;

/* Refuses an OUTPUT that does not suit the inputs, the kernels or the shard. There are no jobs if only the
 * kernel is to be shown. Call batch_free even after a failure. */
bool batch_make(Batch *batch, const Options *options, Error *error);
void batch_free(Batch *batch);

/* Whether --shard cuts one image into bands, rather than dealing out files. */
bool shards_are_bands(const Options *options);

/* False for --explain without -o, whose jobs all say "-" for want of a name. */
bool has_outputs(const Options *options);
