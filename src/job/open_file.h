/* An input whose headers are read, and the plan of each of its outputs. Each frame of a pipe is one. */
#pragma once

#include "job/adapters.h"
#include "job/job.h"

typedef struct {
    int number;           /* among the outputs of the KernelSet */
    PageKernel **kernels; /* by page */
    OutputPage *pages;
    Writer *writer;
} OutputFile;

typedef struct OpenFile {
    const Request *request;
    const Job *job;
    InputFile image;
    InputFile *inputs[INPUTS];        /* `image`, and the job's weight and mask or NULL */
    int64_t *companion_pages[INPUTS]; /* by page of the image */
    struct OpenFile *next_frame;
    int output_count; /* without those that are skipped */
    OutputFile outputs[];
} OpenFile;

/* Takes over the reader, even on failure. Checks that every page can be written, and creates no file.
 * `companions` is by Input. `first_frame` is NULL, or has the outputs that this frame is to continue. */
OpenFile *open_file_create(const Request *request, const Job *job, Reader *reader, InputFile *companions,
                           const OpenFile *first_frame, Error *error);

bool open_file_describe(const OpenFile *file, int64_t number, StreamPage *page, Error *error);

/* Whatever is not committed vanishes. */
void open_file_close(OpenFile *file);
