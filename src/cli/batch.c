#include "cli/batch.h"

#include "base/memory.h"
#include "base/span.h"
#include "cli/template.h"
#include "io/format_table.h"
#include "kernel/file.h"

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

static int count_dashes(const char *const *paths, int path_count)
{
    int count = 0;
    for (int i = 0; i < path_count; i++)
        count += strcmp(paths[i], "-") == 0;
    return count;
}

static int count_standard_inputs(const Options *options)
{
    return options->input_count == 0 ? 1 : count_dashes(options->inputs, options->input_count);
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
    return options->kernel_count == 1 || strstr(output, KERNEL_FIELD) ||
           FAIL_USAGE(error, "a filter bank needs " KERNEL_FIELD
                             " in the output, such as -o 'out-" KERNEL_FIELD ".tif'");
}

static bool check_standard_streams(const Options *options, Error *error)
{
    const int standard_inputs = count_standard_inputs(options);
    if (standard_inputs + count_dashes(options->kernels, options->kernel_count) > 1)
        return FAIL_USAGE(error, "standard input can be read only once");
    if (standard_inputs > 0 && isatty(STDIN_FILENO))
        return FAIL_USAGE(error, "standard input is a terminal; name an image, or pipe one in");
    if (!options->explain && strcmp(output_template(options), "-") == 0 && isatty(STDOUT_FILENO))
        return FAIL_USAGE(error, "standard output is a terminal; name a file with -o, or redirect it");
    return true;
}

/* Other FITS tools take FILE[HDU] anywhere. */
static bool check_brackets(const Options *options, Error *error)
{
    for (int i = 0; i < options->input_count; i++) {
        const char *input = options->inputs[i];
        if (strchr(input, '[') && access(input, F_OK) != 0 && kernel_file_exists(input))
            return FAIL_USAGE(error, "%s: only a kernel takes [ ]; pick an input's FITS image with --hdu",
                              input);
    }
    return true;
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

/* One path for each kernel. */
static char **add_paths(Batch *batch, const char *template, TemplateValues values, Error *error)
{
    char **first = &batch->paths[batch->path_count];
    for (values.kernel = 1; values.kernel <= batch->kernel_count; values.kernel++)
        if (!(batch->paths[batch->path_count++] = template_expand(template, &values, error)))
            return NULL;
    return first;
}

static bool add_jobs(Batch *batch, const Options *options, Error *error)
{
    int64_t next_foreign = batch->all_job_count - 1;
    for (int64_t place = 0; place < batch->all_job_count; place++) {
        const int shard = shards_are_bands(options) ? options->shard : (int)(place % options->shards) + 1;
        const TemplateValues values = {input_at(options, place), 0, shard, options->write.format};
        char **outputs = add_paths(batch, output_template(options), values, error);
        if (!outputs)
            return false;
        batch->jobs[shard == options->shard ? batch->job_count++ : next_foreign--] =
            (Job){values.input, (const char *const *)outputs};
    }
    return true;
}

bool batch_make(Batch *batch, const Options *options, Error *error)
{
    *batch = (Batch){.kernel_count = options->kernel_count};
    if (!check_brackets(options, error) || !check_plot(options, error))
        return false;
    if (shows_kernel_only(options))
        return true;
    if ((has_outputs(options) && !check_output(options, error)) || !check_standard_streams(options, error))
        return false;
    batch->all_job_count = max64(options->input_count, 1);
    return (batch->jobs = ALLOCATE(Job, batch->all_job_count, error)) &&
           (batch->paths = ALLOCATE(char *, batch->all_job_count * batch->kernel_count, error)) &&
           add_jobs(batch, options, error);
}

void batch_free(Batch *batch)
{
    for (int64_t i = 0; i < batch->path_count; i++)
        free(batch->paths[i]);
    free(batch->paths);
    free(batch->jobs);
    *batch = (Batch){0};
}
