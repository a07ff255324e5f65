/* fftconv: from the command line to a Request, and from its outcome to an exit status. */

#include "base/clock.h"
#include "cli/console.h"
#include "cli/preview.h"
#include "cli/process.h"
#include "cli/report.h"
#include "kernel/plot.h"

typedef enum { STATUS_DONE, STATUS_FAILED, STATUS_WRONG_USAGE } Status;

typedef struct {
    Options options;
    Batch batch;
    KernelSet kernels;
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
    if (!kernels_load(&run->kernels, options->kernels, options->kernel_count, &how, &options->settings,
                      error))
        return false;
    return options->settings.geometry.mode == MODE_SAME || !kernels_have_depth(&run->kernels) ||
           FAIL_USAGE(error, "a kernel with depth takes only --mode same");
}

static bool show_kernels(Run *run, Error *error)
{
    const Options *options = &run->options;
    const bool plots = options->plot_path && !(options->no_clobber && is_existing_file(options->plot_path));
    if (!plots && !options->explain)
        return true;
    Preview preview = {0};
    const bool ok = preview_make(&preview, &run->kernels, &run->batch, options, error) &&
                    (!plots || kernel_plot(preview.shown, preview.count, &options->settings.geometry.origin,
                                           options->plot_path, error));
    if (ok && options->explain)
        run->explanation = explain_begin(options, preview.shown);
    preview_free(&preview);
    return ok;
}

static Request make_request(Run *run)
{
    const Options *options = &run->options;
    Request request = {
        .settings = options->settings,
        .kernels = &run->kernels,
        .jobs = run->batch.jobs,
        .job_count = run->batch.job_count,
        .read_options = options->read,
        .write_options = options->write,
        .histories = run->batch.histories,
        .plan_only = options->explain,
        .warnings = wanted_warnings(options),
        .observer = {run, report_failure, options->explain ? report_plan : NULL, report_progress},
    };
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
    if (!check_clashes(&run->batch, &run->options, run->kernels.loaded, error) || !show_kernels(run, error))
        return false;
    if (run->options.no_clobber)
        batch_skip_existing(&run->batch);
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
    kernels_free(&run->kernels);
    batch_free(&run->batch);
    options_free(&run->options);
}

int main(int argc, char **argv)
{
    Run run = {0};
    Error error;
    if (!process_prepare(&error) || !options_parse(&run.options, argc, argv, &error) || !obey(&run, &error) ||
        !process_close_stdout(&error))
        report_failure(&run, &error);
    run_free(&run);
    return (int)run.status;
}
