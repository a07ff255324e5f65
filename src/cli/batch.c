#include "cli/batch.h"

#include "base/memory.h"
#include "base/span.h"
#include "io/format_table.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_FIELD "{name}"
#define DIRECTORY_FIELD "{dir}"
#define SUFFIX_FIELD "{ext}"
#define KERNEL_FIELD "{kernel}"
#define SHARD_FIELD "{shard}"

/* What turns a template, the value of -o, --weight or --mask, into the name of one file. */
typedef struct {
    const char *input;
    int kernel, shard; /* from 1 */
    FormatId format;   /* unless FORMAT_AUTO, a name that is kept gets this format's suffix */
} TemplateValues;

static bool is_dash(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool ends_with_slash(const char *path)
{
    return *path && path[strlen(path) - 1] == '/';
}

/* Or by its last slash is meant to be one. */
static bool names_directory(const char *path)
{
    struct stat status;
    return ends_with_slash(path) || (!is_dash(path) && stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* From its first dot on, and empty if there is none. The dot that hides a file starts no suffix. */
static const char *suffix_of(const char *path)
{
    const char *suffix = path_whole_suffix(path);
    return *suffix && suffix - 1 != file_name(path) ? suffix - 1 : path + strlen(path);
}

static bool append(Buffer *path, const char *start, const char *end, Error *error)
{
    return buffer_print(path, error, "%.*s", (int)(end - start), start);
}

static bool append_kept_name(Buffer *path, const TemplateValues *values, Error *error)
{
    const char *slash = ends_with_slash((const char *)path->data) ? "" : "/",
               *name = file_name(values->input);
    if (values->format == FORMAT_AUTO || values->format == format_by_name(path_whole_suffix(name)))
        return buffer_print(path, error, "%s%s", slash, name);
    return buffer_print(path, error, "%s%.*s.%s", slash, (int)(suffix_of(name) - name), name,
                        formats[values->format].suffixes[0]);
}

/* Through a field, or by being a directory. */
static bool template_names_input(const char *template)
{
    return strstr(template, NAME_FIELD) || strstr(template, DIRECTORY_FIELD) ||
           strstr(template, SUFFIX_FIELD) || names_directory(template);
}

static bool expand_next(Buffer *path, Span *rest, const TemplateValues *values, Error *error)
{
    const char *input = values->input, *name = file_name(input), *suffix = suffix_of(name);
    if (span_skip(rest, NAME_FIELD))
        return append(path, name, suffix, error);
    if (span_skip(rest, DIRECTORY_FIELD)) /* only the root keeps its slash */
        return name == input ? buffer_print(path, error, ".")
                             : append(path, input, name - (name > input + 1), error);
    if (span_skip(rest, SUFFIX_FIELD))
        return buffer_print(path, error, "%s", suffix + (*suffix == '.'));
    if (span_skip(rest, KERNEL_FIELD))
        return buffer_print(path, error, "%d", values->kernel);
    if (span_skip(rest, SHARD_FIELD))
        return buffer_print(path, error, "%d", values->shard);
    const char *plain = rest->start;
    rest->start += 1 + strcspn(plain + 1, "{");
    return append(path, plain, rest->start, error);
}

/* Takes over a text, unless making it has failed. */
static char *own(Batch *batch, Buffer *text, bool is_made, Error *error)
{
    if (!is_made || !buffer_append(&batch->texts, &text->data, sizeof text->data, error))
        buffer_free(text);
    return (char *)text->data;
}

/* Fills in the fields; all other text, braces too, stays. If that gives a directory, the input's file name is
 * added. The template is not empty. */
static char *expand(Batch *batch, const char *template, const TemplateValues *values, Error *error)
{
    Buffer path = {0};
    Span rest = span_of(template);
    bool ok;
    do
        ok = expand_next(&path, &rest, values, error);
    while (ok && !span_is_empty(rest));
    if (ok && names_directory((const char *)path.data))
        ok = append_kept_name(&path, values, error);
    return own(batch, &path, ok, error);
}

bool shards_are_bands(const Options *options)
{
    return options->shards > 1 && options->input_count <= 1;
}

bool has_outputs(const Options *options)
{
    return options->output || !options->explain;
}

static const char *output_template(const Options *options)
{
    return options->output ? options->output : "-";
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
    if (!options->explain && is_dash(output_template(options)) && isatty(STDOUT_FILENO))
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
    return !is_dash(options->plot_path) || !(options->explain || isatty(STDOUT_FILENO)) ||
           FAIL_USAGE(error, "standard output cannot take the plot; give --plot-kernel the name of a file");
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
    char *text = expand(batch, template, values, error);
    if (text)
        *name = split_name(text, values->input);
    return text;
}

static bool name_files(Job *job, Batch *batch, const Options *options, const char *input, int shard,
                       Error *error)
{
    Buffer copy = {0};
    char *text = own(batch, &copy, buffer_print(&copy, error, "%s", input), error);
    if (!text)
        return false;
    job->inputs[INPUT_IMAGE] = split_name(text, NULL);
    TemplateValues values = {text, 1, shard, FORMAT_AUTO};
    bool ok = name_companion(&job->inputs[INPUT_WEIGHT], batch, options->weight, &values, error) &&
              name_companion(&job->inputs[INPUT_MASK], batch, options->mask, &values, error);
    values.format = options->write.format;
    for (; ok && values.kernel <= batch->output_count; values.kernel++)
        ok = (job->outputs[values.kernel - 1] = expand(batch, output_template(options), &values, error));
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
        ok = name_files(job, batch, options, options->input_count > 0 ? options->inputs[place] : "-", shard,
                        error);
    }
    return ok;
}

static char *make_history(Batch *batch, const Options *options, int output, Error *error)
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
    if (ok && options->history.data)
        ok = buffer_print(&text, error, "%s", (char *)options->history.data);
    return own(batch, &text, ok, error);
}

static bool add_histories(Batch *batch, const Options *options, Error *error)
{
    bool ok = (batch->histories = ALLOCATE(const char *, batch->output_count, error));
    for (int n = 0; ok && n < batch->output_count; n++)
        ok = (batch->histories[n] = make_history(batch, options, n, error));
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
