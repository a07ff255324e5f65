/* The command line. Parsing it prints nothing, touches no file and never exits. */
#pragma once

#include "cli/console.h"
#include "io/writer.h"
#include "job/kernels.h"

/* Texts point into argv. */
typedef struct {
    KernelSpec *kernels;
    const char **inputs; /* no input at all means standard input */
    int kernel_count, input_count;
    const char **hdus;                              /* owns read.hdus */
    const char *output, *weight, *mask, *plot_path; /* NULL if not given */
    const char *stats_path;                         /* likewise; "-" is standard error */
    KernelOptions kernel;
    Settings settings; /* without the shard, whose meaning depends on the number of inputs */
    ReadOptions read;
    WriteOptions write;
    Buffer history;    /* the options that change pixels, but for the kernels, each after a blank */
    int shard, shards; /* 1 of 1 by default */
    ProgressWhen progress;
    bool in_place, explain, quiet, help, version;
} Options;

/* `argv` ends with NULL. Stops at --help or --version. Not for two threads at once. Call options_free even
 * after a failure. */
bool options_parse(Options *options, int argc, char *const *argv, Error *error);
void options_free(Options *options);

/* On standard output. */
void print_help(void);
void print_version(void);
