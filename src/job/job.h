/* Convolves files: opens each input and its outputs, and describes their pages to the pipeline. */
#pragma once

#include "io/writer.h"
#include "stream/stream.h"

typedef struct {
    const char *input;          /* "-" is standard input */
    const char *const *outputs; /* one for each kernel; "-" is standard output */
} Job;

typedef struct {
    Settings settings;
    const Kernel *kernels;
    int kernel_count;
    const Job *jobs;
    int64_t job_count;
    ReadOptions read_options;   /* `workers` and `warnings` are filled in */
    WriteOptions write_options; /* likewise */
    bool plan_only;             /* report the plans in order and write nothing */
    const Warnings *warnings;
    Observer observer;
} Request;

/* A failed job is reported and the others go on. Returns whether all succeeded. */
bool jobs_run(const Request *request, RunStats *stats);

/* What the process holds with these kernels loaded, before any thread or image. */
int64_t jobs_base_bytes(const Kernel *kernels, int count);

typedef struct {
    const Reader *reader;
    const Writer *writer;
    const Job *job;
} PlannedFiles;

/* For Observer.planned. */
PlannedFiles planned_files(const PlanReport *report);
