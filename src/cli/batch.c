#include "cli/batch.h"

#include "base/memory.h"
#include "base/span.h"
#include "cli/template.h"
#include "io/format_table.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool shards_are_bands(const Options *options)
{
    return options->shards > 1 && options->input_count <= 1;
}

bool has_outputs(const Options *options)
{
    return options->output || !options->explain;
}

static const char *input_at(const Options *options, int64_t place)
{
    return options->input_count > 0 ? options->inputs[place] : "-";
}

static const char *output_template(const Options *options)
{
    return options->output ? options->output : "-";
}

static bool is_dash(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static int count_standard_inputs(const Options *options)
{
    int count = options->input_count == 0;
    for (int i = 0; i < options->input_count; i++)
        count += is_dash(options->inputs[i]);
    return count;
}

/* No image can come from a terminal or from /dev/null. */
static bool shows_kernel_only(const Options *options)
{
    struct stat input;
    return (options->explain || options->plot_path) && options->input_count == 0 && !options->output &&
           fstat(STDIN_FILENO, &input) == 0 && S_ISCHR(input.st_mode);
}

static bool check_several_inputs(const Options *options, bool keeps_names, Error *error)
{
    if (!options->output && options->in_place)
        return FAIL_USAGE(
            error, "several inputs and no output; to replace each of them, add -o '" DIRECTORY_FIELD "'");
    /* A second file that exists may well be an input, which this hint would overwrite. */
    if (!options->output && options->input_count == 2 && access(options->inputs[1], F_OK) != 0)
        return FAIL_USAGE(error, "two file names and no output; did you mean -o %s?", options->inputs[1]);
    if (!options->output)
        return FAIL_USAGE(error, "several inputs and no output; did you mean -o DIRECTORY?");
    return keeps_names || strstr(options->output, SHARD_FIELD) ||
           FAIL_USAGE(error,
                      "%s: is not a directory; with several inputs, -o takes a directory that exists or a "
                      "template such as '" NAME_FIELD "-out.tif'",
                      options->output);
}

static bool check_output(const Options *options, Error *error)
{
    const char *output = output_template(options);
    const bool keeps_names = template_names_input(output);
    if (options->input_count > 1 && !check_several_inputs(options, keeps_names, error))
        return false;
    if (keeps_names && count_standard_inputs(options) > 0)
        return FAIL_USAGE(error, "%s: standard input has no name to keep; give -o the name of a file",
                          output);
    /* A pattern that happens to match one file would otherwise leave only the last band of it. */
    if (keeps_names && shards_are_bands(options) && !strstr(output, SHARD_FIELD))
        return FAIL_USAGE(error,
                          "%s: every band of a single input would get the same name; put " SHARD_FIELD
                          " in the output",
                          output);
    return kernel_specs_outputs(options->kernels, options->kernel_count) == 1 ||
           strstr(output, KERNEL_FIELD) ||
           FAIL_USAGE(error, "a filter bank needs " KERNEL_FIELD
                             " in the output, such as -o 'out-" KERNEL_FIELD ".tif'");
}

static bool check_standard_streams(const Options *options, Error *error)
{
    const int standard_inputs = count_standard_inputs(options);
    int64_t readers = standard_inputs +
                      (is_dash(options->weight) + is_dash(options->mask)) * max64(options->input_count, 1);
    for (int n = 0; n < options->kernel_count; n++)
        readers += is_dash(options->kernels[n].text);
    if (readers > 1)
        return FAIL_USAGE(error, "standard input can be read only once");
    if (standard_inputs > 0 && isatty(STDIN_FILENO))
        return FAIL_USAGE(error, "standard input is a terminal; name an image, or pipe one in");
    if (!options->explain && strcmp(output_template(options), "-") == 0 && isatty(STDOUT_FILENO))
        return FAIL_USAGE(error, "standard output is a terminal; name a file with -o, or redirect it");
    return true;
}

static bool check_companion(const Options *options, const char *template, Error *error)
{
    if (template && count_standard_inputs(options) > 0 && template_names_input(template))
        return FAIL_USAGE(error, "%s: needs an input that is a named file, not standard input", template);
    return !template || !strstr(template, KERNEL_FIELD) ||
           kernel_specs_outputs(options->kernels, options->kernel_count) == 1 ||
           FAIL_USAGE(error, "%s: the kernels of a filter bank share their weights and mask", template);
}

static bool check_plot(const Options *options, Error *error)
{
    if (!options->plot_path)
        return true;
    const char *suffix = path_suffix(options->plot_path);
    if (is_letter(*suffix) && format_by_name(suffix) == FORMAT_AUTO)
        return FAIL_USAGE(error, "%s: the plot cannot be written as .%s; use .png", options->plot_path,
                          suffix);
    return strcmp(options->plot_path, "-") != 0 || !(options->explain || isatty(STDOUT_FILENO)) ||
           FAIL_USAGE(error, "standard output cannot take the plot; give --plot-kernel the name of a file");
}

/* Takes over a text from malloc, which may be NULL after a failure. */
static char *own(Batch *batch, char *text, Error *error)
{
    if (text && buffer_append(&batch->texts, &text, sizeof text, error))
        return text;
    free(text);
    return NULL;
}

/* Cuts FILE[HDU] in two, in place. Brackets that are part of a real file's name stay in it.
 * [HDU] alone is of `own_path`, unless that is NULL. */
static ImageName split_name(char *text, const char *own_path)
{
    char *open = strrchr(text, '['), *close = open ? strchr(open, ']') : NULL;
    if (!close || close[1] != '\0' || (open == text && !own_path) || access(text, F_OK) == 0 ||
        errno != ENOENT)
        return (ImageName){text, NULL};
    *open = *close = '\0';
    return (ImageName){*text ? text : own_path, open + 1};
}

static bool name_companion(ImageName *name, Batch *batch, const char *template, const TemplateValues *values,
                           Error *error)
{
    if (!template)
        return true;
    char *text = own(batch, template_expand(template, values, error), error);
    if (text)
        *name = split_name(text, values->input);
    return text;
}

static bool name_files(Job *job, Batch *batch, const Options *options, const char *input, int shard,
                       Error *error)
{
    char *text = own(batch, duplicate(input, (int64_t)strlen(input), error), error);
    if (!text)
        return false;
    job->inputs[INPUT_IMAGE] = split_name(text, NULL);
    TemplateValues values = {text, 1, shard, FORMAT_AUTO};
    bool ok = name_companion(&job->inputs[INPUT_WEIGHT], batch, options->weight, &values, error) &&
              name_companion(&job->inputs[INPUT_MASK], batch, options->mask, &values, error);
    values.format = options->write.format;
    for (; ok && values.kernel <= batch->output_count; values.kernel++)
        ok = (job->outputs[values.kernel - 1] =
                  own(batch, template_expand(output_template(options), &values, error), error));
    return ok;
}

static bool add_jobs(Batch *batch, const Options *options, Error *error)
{
    batch->all_job_count = max64(options->input_count, 1);
    bool ok = (batch->jobs = ALLOCATE(Job, batch->all_job_count, error)) &&
              (batch->outputs = ALLOCATE(const char *, batch->all_job_count * batch->output_count, error));
    int64_t next_foreign = batch->all_job_count - 1;
    for (int64_t place = 0; ok && place < batch->all_job_count; place++) {
        const int shard = shards_are_bands(options) ? options->shard : (int)(place % options->shards) + 1;
        Job *job = &batch->jobs[shard == options->shard ? batch->job_count++ : next_foreign--];
        job->outputs = &batch->outputs[place * batch->output_count];
        ok = name_files(job, batch, options, input_at(options, place), shard, error);
    }
    return ok;
}

static char *make_history(const Options *options, int output, Error *error)
{
    Buffer text = {0};
    bool ok = buffer_print(&text, error, PACKAGE_STRING);
    for (int n = 0; ok && n < options->kernel_count; n++) {
        const KernelSpec *spec = &options->kernels[n];
        if (spec->channel != ALL_CHANNELS)
            ok = buffer_print(&text, error, " -k c%d=%s", spec->channel, spec->text);
        else if (n == output)
            ok = buffer_print(&text, error, " -k %s", spec->text);
    }
    if (!ok || (options->history.data && !buffer_print(&text, error, "%s", (char *)options->history.data)))
        buffer_free(&text);
    return (char *)text.data;
}

static bool add_histories(Batch *batch, const Options *options, Error *error)
{
    bool ok = (batch->histories = ALLOCATE(const char *, batch->output_count, error));
    for (int n = 0; ok && n < batch->output_count; n++)
        ok = (batch->histories[n] = own(batch, make_history(options, n, error), error));
    return ok;
}

bool batch_make(Batch *batch, const Options *options, Error *error)
{
    *batch = (Batch){.output_count = kernel_specs_outputs(options->kernels, options->kernel_count)};
    if (!check_plot(options, error))
        return false;
    return shows_kernel_only(options) ||
           ((!has_outputs(options) || check_output(options, error)) &&
            check_standard_streams(options, error) && check_companion(options, options->weight, error) &&
            check_companion(options, options->mask, error) && add_jobs(batch, options, error) &&
            add_histories(batch, options, error));
}

bool is_existing_file(const char *path)
{
    struct stat status;
    return !is_dash(path) && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

void batch_skip_existing(Batch *batch)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < batch->job_count; i++) {
        const Job job = batch->jobs[i];
        bool has_work = false;
        for (int n = 0; n < batch->output_count; n++) {
            job.outputs[n] = is_existing_file(job.outputs[n]) ? NULL : job.outputs[n];
            has_work |= job.outputs[n] != NULL;
        }
        if (has_work)
            batch->jobs[kept++] = job;
    }
    batch->job_count = kept;
}

void batch_free(Batch *batch)
{
    for (size_t i = 0; i < (size_t)batch->texts.length / sizeof(char *); i++)
        free(((char **)batch->texts.data)[i]);
    buffer_free(&batch->texts);
    free(batch->histories);
    free(batch->outputs);
    free(batch->jobs);
    *batch = (Batch){0};
}
