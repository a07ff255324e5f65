/* Convolves files: opens each input and its outputs, and describes their pages to the pipeline. */
#pragma once

#include "io/writer.h"
#include "job/kernels.h"
#include "stream/stream.h"

/* `FILE`, or `FILE[HDU]`. */
typedef struct {
    const char *path; /* "-" is standard input; NULL for a weight or a mask that was not given */
    const char *hdu;  /* or NULL */
} ImageName;

typedef struct {
    ImageName inputs[INPUTS];
    const char **outputs; /* by output of the KernelSet; "-" is standard output, and NULL is skipped */
    int replaced_by;      /* the output, from 1, that replaces the input; or 0 */
} Job;

typedef struct {
    Settings settings;
    KernelSet *kernels;
    const Job *jobs;
    int64_t job_count;
    ReadOptions read_options;     /* `workers`, `memory_bytes` and `warnings` are filled in */
    WriteOptions write_options;   /* likewise */
    const char *const *histories; /* WriteOptions.history, by output; or NULL */
    bool plan_only;               /* report the plans in order and write nothing */
    Buffer *divergences;          /* as solve_run has them */
    const Warnings *warnings;
    Observer observer;
} Request;

/* A failed job is reported and the others go on. Returns whether all succeeded. */
bool jobs_run(const Request *request, RunStats *stats);

/* For Observer.planned. */
const struct OpenFile *planned_file(const PlanReport *report);
