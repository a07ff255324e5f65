/* Which files a run reads and writes. */
#pragma once

#include "cli/options.h"
#include "job/job.h"

typedef struct {
    Job *jobs; /* this shard's `job_count` come first, in order; then those of the other shards */
    int64_t job_count, all_job_count;
    int output_count;       /* of each job */
    const char **outputs;   /* those of all jobs */
    const char **histories; /* by output */
    Buffer texts;           /* a pointer to each text that the batch owns */
} Batch;

/* Refuses an OUTPUT that does not suit the inputs, the kernels or the shard. There are no jobs if only the
 * kernel is to be shown. Call batch_free even after a failure. */
bool batch_make(Batch *batch, const Options *options, Error *error);
void batch_free(Batch *batch);

/* Refuses two outputs that are one file, an output that is a file to be read (but see --in-place),
 * and an output whose directory is missing. Files are compared by identity, so links and spellings make no
 * difference. The outputs of the other shards count too. Sets Job.replaced_by. */
bool check_clashes(Batch *batch, const Options *options, const Kernel *kernels, Error *error);

/* For --no-clobber: drops the outputs that exist, and the jobs that are left with none. */
void batch_skip_existing(Batch *batch);

/* Whether --no-clobber spares the path. Writing to a pipe or a device replaces nothing. */
bool is_existing_file(const char *path);

/* Whether --shard cuts one image into bands, rather than dealing out files. */
bool shards_are_bands(const Options *options);

/* False for --explain without -o, whose jobs all say "-" for want of a name. */
bool has_outputs(const Options *options);
