/* Convolves files: the one entry to the core. */
#pragma once

#include "io/writer.h"
#include "kernel/kernel.h"

typedef struct {
    const char *input;          /* "-" is standard input */
    const char *const *outputs; /* one for each kernel; "-" is standard output */
} Job;

/* How one page is convolved with one kernel. */
typedef struct {
    const Job *job;
    int64_t page;
    int kernel;
    FormatId input_format, output_format;
    Raster input, output;
    int64_t stencil_width, stencil_height; /* what is left of the kernel without weights that do nothing */
    int64_t pad_left, pad_top, pad_right, pad_bottom;
    Backend backend;
    Method method;
    int64_t tile_width, tile_height, tile_count;
    int threads;
    int64_t memory_bytes; /* at most, for the whole process */
} PlanReport;

typedef enum { STAGE_PLAN, STAGE_READ, STAGE_CONVOLVE, STAGE_ENCODE, STAGE_WRITE, STAGE_COUNT } Stage;

typedef struct {
    Backend backend; /* of the most samples */
    Method method;   /* likewise */
    int threads;
    int64_t files, failed_files, pages, samples;
    Tally tally;
    double stage_seconds[STAGE_COUNT]; /* summed over threads */
} RunStats;

/* Called from any thread, but one at a time. All but `failed` may be NULL. */
typedef struct {
    void *context;
    void (*failed)(void *context, const Error *error);
    void (*planned)(void *context, const PlanReport *report);
    /* `share` of the whole run, from 0 to 1, and the result pixels so far. Called often. */
    void (*progressed)(void *context, double share, int64_t pixels);
} Observer;

typedef struct {
    Settings settings;
    const Kernel *kernels;
    int kernel_count;
    const Job *jobs;
    int64_t job_count;
    ReadOptions read_options;   /* `workers` and `warnings` are filled in */
    WriteOptions write_options; /* `workers` and `warnings` are filled in */
    bool plan_only;             /* report the plans in order and write nothing */
    const Warnings *warnings;
    Observer observer;
} Request;

/* A failed job is reported and the others go on. Returns whether all succeeded. */
bool stream_run(const Request *request, RunStats *stats);

/* What --memory is when it is not given. */
int64_t stream_default_memory(void);

/* What the process holds with these kernels loaded, before any thread or image. */
int64_t stream_base_bytes(const Kernel *kernels, int count);
