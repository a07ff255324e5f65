/* fftconv: from the command line to a Request, and from its outcome to an exit status. */

#include "base/clock.h"
#include "base/memory.h"
#include "cli/clashes.h"
#include "cli/console.h"
#include "cli/help.h"
#include "cli/process.h"
#include "cli/report.h"
#include "kernel/plot.h"

typedef enum { STATUS_DONE, STATUS_FAILED, STATUS_WRONG_USAGE } Status;

typedef struct {
    Options options;
    Batch batch;
    Kernel *kernels;
    int loaded_kernels;
    Json explanation;
    Progress progress;
    Status status;
} Run;

static void report_failure(void *context, const Error *error)
{
    Run *run = context;
    console_error(error);
    run->status = error->is_usage ? STATUS_WRONG_USAGE : STATUS_FAILED;
}

static void report_plan(void *context, const PlanReport *plan)
{
    explain_plan(&((Run *)context)->explanation, plan);
}

static void report_progress(void *context, double share, int64_t pixels)
{
    progress_update(&((Run *)context)->progress, share, pixels);
}

static const Warnings *wanted_warnings(const Options *options)
{
    return options->quiet ? NULL : &console_warnings;
}

static bool load_kernels(Run *run, Error *error)
{
    const Options *options = &run->options;
    const int64_t memory_bytes = options->settings.engine.memory_bytes;
    KernelOptions how = options->kernel;
    how.memory_bytes = memory_bytes > 0 ? memory_bytes : stream_default_memory();
    how.warnings = wanted_warnings(options);
    if (!(run->kernels = ALLOCATE(Kernel, options->kernel_count, error)))
        return false;
    for (int n = 0; n < options->kernel_count; run->loaded_kernels = ++n) {
        how.taken_bytes = jobs_base_bytes(run->kernels, n) + loaded_library_bytes;
        if (!kernel_load(&run->kernels[n], options->kernels[n], &how, error))
            return false;
    }
    return true;
}

static bool plot_kernels(const Run *run, Error *error)
{
    const Options *options = &run->options;
    return !options->plot_path || kernel_plot(run->kernels, options->kernel_count,
                                              &options->settings.geometry.origin, options->plot_path, error);
}

static Request make_request(Run *run)
{
    const Options *options = &run->options;
    Request request = {
        .settings = options->settings,
        .kernels = run->kernels,
        .kernel_count = options->kernel_count,
        .jobs = run->batch.jobs,
        .job_count = run->batch.job_count,
        .read_options = options->read,
        .write_options = options->write,
        .plan_only = options->explain,
        .warnings = wanted_warnings(options),
        .observer = {run, report_failure, options->explain ? report_plan : NULL, report_progress},
    };
    request.write_options.has_type = options->settings.samples.has_type;
    request.write_options.type = options->settings.samples.type;
    if (shards_are_bands(options)) {
        request.settings.geometry.shard = options->shard;
        request.settings.geometry.shards = options->shards;
    }
    return request;
}

static void run_jobs(Run *run, RunStats *stats)
{
    const Options *options = &run->options;
    const bool hides_bar = options->explain || (options->quiet && options->progress == PROGRESS_AUTO);
    run->progress = progress_start(hides_bar ? PROGRESS_NEVER : options->progress);
    if (options->explain)
        run->explanation = explain_begin(options, run->kernels);
    const Request request = make_request(run);
    /* An option that does not suit one file of several is that file's fault, not wrong usage. */
    if (request.job_count > 0 && !jobs_run(&request, stats) && options->input_count > 1)
        run->status = STATUS_FAILED;
    if (options->explain)
        explain_end(&run->explanation);
    console_clear_status();
}

/* The jobs report their own failures. */
static bool convolve(Run *run, Error *error)
{
    const double start = clock_seconds();
    if (!batch_make(&run->batch, &run->options, error) || !load_kernels(run, error))
        return false;
    const double kernel_seconds = clock_seconds() - start;
    if (!check_clashes(&run->batch, &run->options, run->kernels, error) || !plot_kernels(run, error))
        return false;
    if (run->options.in_place && !run->options.output)
        warn_about(wanted_warnings(&run->options), "--in-place",
                   "nothing is replaced unless -o names the input too");
    RunStats stats = {0};
    run_jobs(run, &stats);
    return !run->options.stats_path ||
           write_stats(run->options.stats_path, &stats, kernel_seconds, clock_seconds() - start, error);
}

static bool obey(Run *run, Error *error)
{
    if (run->options.help)
        print_help();
    else if (run->options.version)
        print_version();
    else
        return convolve(run, error);
    return true;
}

static void run_free(Run *run)
{
    for (int k = 0; k < run->loaded_kernels; k++)
        kernel_free(&run->kernels[k]);
    free(run->kernels);
    batch_free(&run->batch);
    options_free(&run->options);
}

int main(int argc, char **argv)
{
    console_open();
    process_catch_signals();
    process_limit_heaps();
    process_allow_descriptors();
    Run run = {0};
    Error error;
    if (!process_occupy_descriptors(&error) || !options_parse(&run.options, argc, argv, &error) ||
        !obey(&run, &error) || !process_close_stdout(&error))
        report_failure(&run, &error);
    run_free(&run);
    return (int)run.status;
}
