#include "job/job.h"

#include "job/file_ends.h"
#include "job/output_page.h"
#include "job/saturation.h"

#include <string.h>

typedef struct {
    const Request *request;
    KernelExtent *extents; /* by kernel */
    int64_t kernel_bytes;
} Shared;

typedef struct {
    OutputPage *pages;
    Writer *writer;
    Tally tally;
} OutputFile;

typedef struct {
    const Request *request;
    const KernelExtent *extents;
    const Job *job;
    InputFile input;
    OutputFile outputs[]; /* by kernel */
} OpenJob;

static bool page_geometry(Geometry *geometry, const OpenJob *files, int64_t page, int kernel, Error *error)
{
    enum { BOTTOM_UP = 4 }; /* as an EXIF orientation */
    const InputPage *input = &files->input.reader->pages[page];
    const bool seen_bottom_up = input->is_bottom_up && files->request->kernels[kernel].generated;
    return geometry_plan(geometry, &files->extents[kernel], &files->request->settings.geometry,
                         (int64_t[]){input->raster.width, input->raster.height},
                         seen_bottom_up ? BOTTOM_UP : input->metadata.orientation, error);
}

static bool prepare_output(StreamJob *job, int kernel, Error *error)
{
    OpenJob *files = job->state;
    const Request *request = files->request;
    Reader *reader = files->input.reader;
    OutputFile *output = &files->outputs[kernel];
    const char *path = files->job->outputs[kernel];
    const FormatId format = writer_format(path, request->write_options.format, reader->format);
    const Formats formats = {reader->format, format, format_holds_mask(format)};
    output->pages = ALLOCATE(OutputPage, reader->page_count, error);
    if (!output->pages)
        return false;
    for (int64_t page = 0; page < reader->page_count; page++) {
        Geometry geometry;
        OutputPage *result = &output->pages[page];
        if (!page_geometry(&geometry, files, page, kernel, error) ||
            !plan_output_page(result, &reader->pages[page], &geometry, &request->settings.samples, formats,
                              error))
            return false;
        job->pixels = size_sum(job->pixels, result->raster.width * result->raster.height);
    }
    WriteOptions options = request->write_options;
    options.workers = job->threads;
    options.warnings = request->warnings;
    output->writer = writer_prepare(path, output->pages, reader->page_count, reader, &options, error);
    return output->writer;
}

/* Reads the headers and checks that every page can be written. Creates no file. */
static bool open_files(StreamJob *job, Error *error)
{
    const Shared *shared = job->context;
    const Request *request = shared->request;
    const Job *paths = &request->jobs[job->index];
    job->name = strcmp(paths->input, "-") == 0 ? "standard input" : paths->input;
    job->output_count = request->kernel_count;
    OpenJob *files = job->state =
        allocate(1, (int64_t)(sizeof(OpenJob) + (size_t)job->output_count * sizeof(OutputFile)), error);
    if (!files)
        return false;
    ReadOptions options = request->read_options;
    options.workers = job->threads;
    options.warnings = request->warnings;
    *files =
        (OpenJob){request, shared->extents, paths, {.reader = reader_open(paths->input, &options, error)}};
    if (!files->input.reader)
        return false;
    job->page_count = files->input.reader->page_count;
    for (int kernel = 0; kernel < request->kernel_count; kernel++)
        if (!prepare_output(job, kernel, error))
            return false;
    return true;
}

static bool describe_page(StreamJob *job, int64_t number, StreamPage *page, Error *error)
{
    OpenJob *files = job->state;
    page->inputs[INPUT_IMAGE] = file_source(&files->input, number);
    for (int kernel = 0; kernel < job->output_count; kernel++) {
        StreamOutput *output = &page->outputs[kernel];
        output->sink = file_sink(files->outputs[kernel].writer, number);
        output->kernel = &files->request->kernels[kernel];
        output->settings = files->request->settings;
        if (!page_geometry(&output->geometry, files, number, kernel, error))
            return false;
    }
    return true;
}

static bool end_page(StreamJob *job, int64_t number, const Tally *tallies, Error *error)
{
    (void)number;
    (void)error;
    OpenJob *files = job->state;
    for (int kernel = 0; kernel < job->output_count; kernel++)
        tally_add(&files->outputs[kernel].tally, &tallies[kernel]);
    return true;
}

static void interrupt_reading(StreamJob *job)
{
    const OpenJob *files = job->state;
    reader_interrupt(files->input.reader);
}

/* Gives the outputs their names. */
static bool commit_files(StreamJob *job, Error *error)
{
    const OpenJob *files = job->state;
    if (!reader_finish(files->input.reader, error))
        return false;
    for (int kernel = 0; kernel < job->output_count; kernel++) {
        Writer *writer = files->outputs[kernel].writer;
        if (!writer_commit(writer, error))
            return false;
        warn_about_saturation(writer, &files->outputs[kernel].tally, &files->request->kernels[kernel],
                              &files->request->settings.samples);
    }
    return true;
}

/* Whatever is not committed vanishes. */
static void close_files(StreamJob *job)
{
    OpenJob *files = job->state;
    if (!files)
        return;
    for (int kernel = 0; kernel < job->output_count; kernel++) {
        writer_close(files->outputs[kernel].writer);
        free(files->outputs[kernel].pages);
    }
    input_file_close(&files->input);
    free(files);
}

static int64_t shared_bytes(void *context)
{
    const Shared *shared = context;
    return shared->kernel_bytes + loaded_library_bytes;
}

int64_t jobs_base_bytes(const Kernel *kernels, int count)
{
    int64_t weights = 0;
    for (const Kernel *kernel = kernels; kernel < kernels + count; kernel++)
        for (int plane = 0; plane < kernel->plane_count; plane++)
            weights += kernel->width + kernel->height +
                       (kernel->planes[plane].grid ? kernel->width * kernel->height : 0);
    return PROGRAM_BYTES + weights * (int64_t)sizeof(double);
}

bool jobs_run(const Request *request, RunStats *stats)
{
    static const JobFunctions functions = {.open = open_files,
                                           .describe = describe_page,
                                           .end_page = end_page,
                                           .interrupt = interrupt_reading,
                                           .commit = commit_files,
                                           .close = close_files,
                                           .shared_bytes = shared_bytes};
    Error error;
    Shared shared = {request, ALLOCATE(KernelExtent, request->kernel_count, &error),
                     jobs_base_bytes(request->kernels, request->kernel_count) - PROGRAM_BYTES};
    if (!shared.extents) {
        request->observer.failed(request->observer.context, &error);
        return false;
    }
    for (int n = 0; n < request->kernel_count; n++)
        shared.extents[n] = kernel_extent(&request->kernels[n], &request->settings.geometry.origin);
    const StreamRequest stream = {
        .functions = &functions,
        .context = &shared,
        .job_count = request->job_count,
        /* Those of the input, and for each output a draft and its directory. */
        .descriptors_per_job = 4 + 2 * request->kernel_count,
        .engine = request->settings.engine,
        .plan_only = request->plan_only,
        .observer = request->observer,
    };
    const bool succeeded = stream_run(&stream, stats);
    free(shared.extents);
    return succeeded;
}

PlannedFiles planned_files(const PlanReport *report)
{
    const OpenJob *files = report->job->state;
    return (PlannedFiles){files->input.reader, files->outputs[report->output_index].writer, files->job};
}
