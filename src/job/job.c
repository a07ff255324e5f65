#include "job/job.h"

#include "io/fits/image.h"
#include "job/bundles.h"
#include "job/output_page.h"
#include "solve/solve.h"

#include <fcntl.h>
#include <string.h>

typedef struct {
    InputFile companions[INPUTS]; /* all zero for the image itself, and for one that was not given */
    const char **hdus;
    /* Frames are linked from the first. All three are the file itself, unless frames follow. */
    OpenFile *first, *last_ended, *last_described;
    Saturation saturations[]; /* by output that is written */
} JobState;

static ReadOptions read_options(const StreamJob *job)
{
    const Request *request = job->context;
    ReadOptions options = request->read_options;
    options.workers = job->threads;
    options.memory_bytes = max64(job->free_bytes, 1);
    options.warnings = request->warnings;
    return options;
}

/* Another HDU of the input is read through its descriptor, since a pipe or a gzip file is spooled already. */
static Reader *open_beside(const Reader *image, const ReadOptions *options, Error *error)
{
    if (image->format != FORMAT_FITS) {
        error_set(error, "is not FITS, so it has no HDU [%s]", options->hdus[0]);
        return NULL;
    }
    const int descriptor = fcntl(infile_descriptor(fits_contents(image)->infile), F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        error_set_errno(error, "cannot open");
    Infile *infile = descriptor < 0 ? NULL : infile_adopt(descriptor, error);
    return infile ? reader_open_infile(infile, image->name, options, error) : NULL;
}

static bool is_hdu_of_input(const Job *names, Input kind)
{
    const ImageName *name = &names->inputs[kind];
    return name->path && name->hdu && strcmp(name->path, names->inputs->path) == 0;
}

/* Those in files of their own, or else those that are HDUs of `image`. */
static bool open_companions(const StreamJob *job, const Job *names, const Reader *image, Error *error)
{
    JobState *state = job->state;
    for (Input kind = INPUT_WEIGHT; kind < INPUTS; kind++) {
        const ImageName *name = &names->inputs[kind];
        if (!name->path || is_hdu_of_input(names, kind) != (image != NULL))
            continue;
        ReadOptions options = read_options(job);
        options.is_companion = true;
        options.hdus = &name->hdu;
        options.hdu_count = name->hdu != NULL;
        state->companions[kind].reader =
            image ? open_beside(image, &options, error) : reader_open(name->path, &options, error);
        if (!state->companions[kind].reader)
            return false;
    }
    return true;
}

/* Images that follow one another are written as they come, unless something needs to know them all first. */
static bool takes_frames(const Request *request, const Job *names, const InputFile *companions)
{
    bool takes = !request->read_options.axes && !kernels_have_depth(request->kernels);
    for (Input kind = INPUT_WEIGHT; kind < INPUTS; kind++)
        takes = takes && (!companions[kind].reader || companions[kind].reader->page_count == 1);
    for (int spec = 0; spec < request->kernels->count; spec++)
        takes = takes && !request->kernels->loaded[spec].is_per_plane;
    for (int n = 0; n < request->kernels->output_count; n++)
        takes =
            takes && (!names->outputs[n] ||
                      format_has(writer_format(names->outputs[n], request->write_options.format, FORMAT_PNG),
                                 HOLDS_FRAMES));
    return takes;
}

static Reader *open_image(const StreamJob *job, const Job *names, Error *error)
{
    JobState *state = job->state;
    const ImageName *name = &names->inputs[INPUT_IMAGE];
    ReadOptions options = read_options(job);
    options.frame_by_frame = takes_frames(job->context, names, state->companions);
    for (Input kind = INPUT_WEIGHT; kind < INPUTS; kind++)
        options.side_hdus[kind - INPUT_WEIGHT] =
            is_hdu_of_input(names, kind) ? names->inputs[kind].hdu : NULL;
    if (name->hdu) {
        if (!(state->hdus = ALLOCATE(const char *, options.hdu_count + 1, error)))
            return NULL;
        for (int n = 0; n < options.hdu_count; n++)
            state->hdus[n] = options.hdus[n];
        state->hdus[options.hdu_count++] = name->hdu;
        options.hdus = state->hdus;
    }
    return reader_open(name->path, &options, error);
}

static bool needs_solver(const Request *request)
{
    return request->settings.deconvolution.method != DECONVOLVE_NONE || kernels_have_depth(request->kernels);
}

static void size_job(StreamJob *job)
{
    const Request *request = job->context;
    JobState *state = job->state;
    const OpenFile *file = state->first;
    const Reader *reader = file->image.reader;
    const bool has_frames = reader->options.frame_by_frame && format_has(reader->format, HOLDS_FRAMES);
    job->page_count = has_frames && !request->plan_only ? UNKNOWN_PAGE_COUNT : reader->page_count;
    job->output_count = file->output_count;
    job->bundle_size = needs_solver(request) ? 0 : choose_bundle_size(file, job->free_bytes);
    if (job->bundle_size > 0)
        job->page_count = divide_up(job->page_count, job->bundle_size);
    /* Each page has a kernel for each output, and a page of each companion. */
    job->held_bytes = reader->page_count * (file->output_count + INPUTS - 1) * (int64_t)sizeof(int64_t);
    for (const OutputFile *output = file->outputs; output < file->outputs + file->output_count; output++)
        for (const OutputPage *page = output->pages; page < output->pages + reader->page_count; page++)
            job->pixels = size_sum(job->pixels, page->raster.width * page->raster.height);
    for (Input kind = INPUT_WEIGHT; kind < INPUTS; kind++)
        state->companions[kind].is_read_again =
            job->page_count != 1 && file->inputs[kind] && file->inputs[kind]->reader->page_count == 1;
}

static bool open_job(StreamJob *job, Error *error)
{
    const Request *request = job->context;
    const Job *names = &request->jobs[job->index];
    const char *path = names->inputs[INPUT_IMAGE].path;
    job->name = strcmp(path, "-") == 0 ? "standard input" : path;
    const size_t outputs = (size_t)request->kernels->output_count;
    JobState *state = job->state =
        allocate(1, (int64_t)(sizeof(JobState) + outputs * sizeof(Saturation)), error);
    Reader *reader = state && open_companions(job, names, NULL, error) ? open_image(job, names, error) : NULL;
    if (!reader || !open_companions(job, names, reader, error)) {
        reader_close(reader);
        return false;
    }
    const int64_t kernel_bytes = request->kernels->bytes;
    if (!(state->first = open_file_create(request, names, reader, state->companions, NULL, error)))
        return false;
    state->last_ended = state->last_described = state->first;
    job->free_bytes -= max64(request->kernels->bytes - kernel_bytes, 0); /* those made for this file */
    size_job(job);
    return true;
}

static bool open_next_frame(JobState *state, bool *is_past_end, Error *error)
{
    OpenFile *before = state->last_described;
    Reader *reader = NULL;
    if (!reader_next_frame(before->image.reader, &reader, error))
        return false;
    *is_past_end = !reader;
    if (*is_past_end)
        return true;
    before->next_frame =
        open_file_create(before->request, before->job, reader, state->companions, state->first, error);
    if (before->next_frame)
        state->last_described = before->next_frame;
    return before->next_frame;
}

/* The file's pages that one page of the pipeline stands for. */
typedef struct {
    int64_t first, count;
} PageRange;

static PageRange real_pages(const StreamJob *job, int64_t number)
{
    const JobState *state = job->state;
    const int64_t size = max64(job->bundle_size, 1),
                  first = job->page_count == UNKNOWN_PAGE_COUNT ? 0 : number * size;
    return (PageRange){first, min64(size, state->first->image.reader->page_count - first)};
}

static bool describe_frame(JobState *state, int64_t number, StreamPage *page, Error *error)
{
    if (number > 0 && !open_next_frame(state, &page->is_past_end, error))
        return false;
    if (page->is_past_end)
        return true;
    const bool ok = open_file_describe(state->last_described, 0, page, error);
    page->inputs[INPUT_IMAGE].end = file_source_finish;
    return ok;
}

static bool describe_page(StreamJob *job, int64_t number, StreamPage *page, Error *error)
{
    JobState *state = job->state;
    if (job->page_count == UNKNOWN_PAGE_COUNT)
        return describe_frame(state, number, page, error);
    const PageRange pages = real_pages(job, number);
    if (!open_file_describe(state->first, pages.first, page, error))
        return false;
    if (job->bundle_size > 0)
        describe_bundle(page, job->output_count, (int)pages.count);
    return true;
}

/* A frame is closed when the next one has ended, since that is described from it. The first owns the files.
 */
static void close_ended_frame(JobState *state)
{
    OpenFile *before = state->last_ended;
    state->last_ended = before->next_frame;
    if (before != state->first)
        open_file_close(before);
}

static bool end_page(StreamJob *job, int64_t number, const Tally *tallies, Error *error)
{
    JobState *state = job->state;
    const bool is_frame = job->page_count == UNKNOWN_PAGE_COUNT;
    if (is_frame && number > 0)
        close_ended_frame(state);
    const OpenFile *file = state->last_ended;
    const SampleSettings *settings = &file->request->settings.samples;
    const PageRange pages = real_pages(job, number);
    for (int n = 0; n < file->output_count; n++) {
        const OutputFile *output = &file->outputs[n];
        if (tallies[n].stray_alpha > 0 && !settings->has_alpha)
            return FAIL_ADVISING(error, REMEDY_NAME_ALPHA,
                                 "its alpha lies far outside the range of alpha, so it may well be data");
        saturation_add(&state->saturations[n], &output->pages[pages.first], pages.count, &tallies[n],
                       &output->kernels[pages.first]->kernel, settings);
        if (is_frame && !writer_finish(output->writer, error))
            return false;
    }
    return true;
}

static void interrupt_reading(StreamJob *job)
{
    const JobState *state = job->state;
    for (Input kind = INPUT_IMAGE; kind < INPUTS; kind++)
        if (state->first->inputs[kind])
            reader_interrupt(state->first->inputs[kind]->reader);
}

/* Gives the outputs their names. */
static bool commit_job(StreamJob *job, Error *error)
{
    const JobState *state = job->state;
    const OpenFile *file = state->first;
    for (Input kind = job->page_count == UNKNOWN_PAGE_COUNT ? INPUT_WEIGHT : INPUT_IMAGE; kind < INPUTS;
         kind++)
        if (file->inputs[kind] && !reader_finish(file->inputs[kind]->reader, error))
            return false;
    for (int n = 0; n < file->output_count; n++) {
        if (!writer_commit(file->outputs[n].writer, error))
            return false;
        saturation_warn(&state->saturations[n], file->outputs[n].writer);
    }
    return true;
}

static void close_job(StreamJob *job)
{
    JobState *state = job->state;
    if (!state)
        return;
    while (state->last_ended)
        close_ended_frame(state);
    open_file_close(state->first);
    for (Input kind = INPUT_WEIGHT; kind < INPUTS; kind++)
        input_file_close(&state->companions[kind]);
    free(state->hdus);
    free(state);
}

static int64_t shared_bytes(void *context)
{
    const Request *request = context;
    return request->kernels->bytes;
}

bool jobs_run(const Request *request, RunStats *stats)
{
    static const JobFunctions functions = {.open = open_job,
                                           .describe = describe_page,
                                           .end_page = end_page,
                                           .interrupt = interrupt_reading,
                                           .commit = commit_job,
                                           .close = close_job,
                                           .shared_bytes = shared_bytes};
    const ImageName *inputs = request->jobs->inputs;
    const int input_count = 1 + (inputs[INPUT_WEIGHT].path != NULL) + (inputs[INPUT_MASK].path != NULL);
    Request context = *request;
    const StreamRequest stream = {
        .functions = &functions,
        .context = &context,
        .job_count = request->job_count,
        /* An input may need spools and files beside it; an output has a draft and its directory. */
        .descriptors_per_job = 4 * input_count + 2 * request->kernels->output_count,
        .engine = request->settings.engine,
        .plan_only = request->plan_only,
        .observer = request->observer,
    };
    return needs_solver(request) ? solve_run(&stream, request->divergences, stats)
                                 : stream_run(&stream, stats);
}

const OpenFile *planned_file(const PlanReport *report)
{
    return ((const JobState *)report->job->state)->first;
}
