/* fftconv: from the command line to a Request, and from its outcome to an exit status. */

#include "base/clock.h"
#include "cli/console.h"
#include "cli/process.h"
#include "cli/report.h"

typedef enum { STATUS_DONE, STATUS_FAILED, STATUS_WRONG_USAGE } Status;

typedef struct {
    Options options;
    Batch batch;
    KernelSet kernels;
    Buffer divergences;
    Json explanation;
    Status status;
} Program;

static void report_failure(void *context, const Error *error)
{
    Program *program = context;
    console_error(error);
    program->status = error->is_usage ? STATUS_WRONG_USAGE : STATUS_FAILED;
}

static void report_plan(void *context, const PlanReport *plan)
{
    explain_plan(&((Program *)context)->explanation, plan);
}

static const Warnings *wanted_warnings(const Options *options)
{
    return options->quiet ? NULL : &console_warnings;
}

static bool load_kernels(Program *program, Error *error)
{
    const Options *options = &program->options;
    const int64_t memory_bytes = options->settings.engine.memory_bytes;
    KernelOptions how = options->kernel;
    how.memory_bytes = memory_bytes > 0 ? memory_bytes : stream_default_memory();
    how.warnings = wanted_warnings(options);
    if (!kernels_load(&program->kernels, options->kernels, options->kernel_count, &how, &options->settings,
                      error))
        return false;
    return options->settings.geometry.mode == MODE_SAME || !kernels_have_depth(&program->kernels) ||
           FAIL_USAGE(error, "a kernel with depth takes only --mode same");
}

static Request make_request(Program *program)
{
    const Options *options = &program->options;
    Request request = {
        .settings = options->settings,
        .kernels = &program->kernels,
        .jobs = program->batch.jobs,
        .job_count = program->batch.job_count,
        .read_options = options->read,
        .write_options = options->write,
        .histories = program->batch.histories,
        .divergences = options->stats_path ? &program->divergences : NULL,
        .plan_only = options->explain,
        .warnings = wanted_warnings(options),
        .observer = {program, report_failure, options->explain ? report_plan : NULL, console_show_bar},
    };
    if (shards_are_bands(options)) {
        request.settings.geometry.shard = options->shard;
        request.settings.geometry.shards = options->shards;
    }
    return request;
}

static void run_jobs(Program *program, RunStats *stats)
{
    const Options *options = &program->options;
    const bool hides_bar = options->explain || (options->quiet && options->progress == PROGRESS_AUTO);
    console_start_bar(hides_bar ? PROGRESS_NEVER : options->progress);
    const Request request = make_request(program);
    /* An option that does not suit one file of several is that file's fault, not wrong usage. */
    if (request.job_count > 0 && !jobs_run(&request, stats) && options->input_count > 1)
        program->status = STATUS_FAILED;
    if (options->explain)
        explain_end(&program->explanation);
    console_end_bar();
}

/* The jobs report their own failures. */
static bool convolve(Program *program, Error *error)
{
    const double start = clock_seconds();
    if (!batch_make(&program->batch, &program->options, error) || !load_kernels(program, error))
        return false;
    const double kernel_seconds = clock_seconds() - start;
    if (!check_clashes(&program->batch, &program->options, program->kernels.loaded, error) ||
        !show_kernels(&program->explanation, &program->kernels, &program->batch, &program->options, error))
        return false;
    if (program->options.write.never_replaces)
        batch_skip_existing(&program->batch);
    if (program->options.in_place && !program->options.output)
        warn_about(wanted_warnings(&program->options), "--in-place",
                   "nothing is replaced unless -o names the input too");
    RunStats stats = {0};
    run_jobs(program, &stats);
    return !program->options.stats_path ||
           write_stats(program->options.stats_path, &stats, &program->batch, &program->divergences,
                       kernel_seconds, clock_seconds() - start, error);
}

static bool obey(Program *program, Error *error)
{
    if (program->options.help)
        print_help();
    else if (program->options.version)
        print_version();
    else
        return convolve(program, error);
    return true;
}

int main(int argc, char **argv)
{
    Program program = {0};
    Error error;
    if (!process_prepare(&error) || !options_parse(&program.options, argc, argv, &error) ||
        !obey(&program, &error) || !process_close_stdout(&error))
        report_failure(&program, &error);
    kernels_free(&program.kernels);
    buffer_free(&program.divergences);
    batch_free(&program.batch);
    options_free(&program.options);
    return (int)program.status;
}
