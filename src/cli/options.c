#include "cli/options.h"

#include "base/memory.h"
#include "cli/option_table.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* What getopt_long returns, beside letters. A long option gives FIRST_LONG plus its place in the table. */
enum { OPERAND = 1, UNKNOWN = '?', VALUE_MISSING = ':', FIRST_LONG = 256 };

typedef struct {
    char letters[2 * MAX_OPTIONS + 3];
    struct option names[MAX_OPTIONS];
} GetoptTables;

static GetoptTables getopt_tables(void)
{
    GetoptTables tables = {.letters = "-:"}; /* return operands in place, and leave the messages to us */
    char *next = tables.letters + strlen(tables.letters);
    for (int place = 0; option_table[place].name; place++) {
        const Option *option = &option_table[place];
        const int need = option->bare_value   ? optional_argument
                         : option->value_name ? required_argument
                                              : no_argument;
        tables.names[place] = (struct option){option->name, need, NULL, FIRST_LONG + place};
        if (option->letter)
            *next++ = option->letter;
        if (option->letter && need == required_argument)
            *next++ = ':';
    }
    return tables;
}

/* `code` must be one that the tables hold. */
static const Option *option_of(int code)
{
    if (code >= FIRST_LONG)
        return &option_table[code - FIRST_LONG];
    const Option *option = option_table;
    while (option->letter != code)
        option++;
    return option;
}

/* The options that start most like `name` serve both a misspelling and an ambiguous abbreviation. */
static bool refuse_name(const char *name, Error *error)
{
    const int length = (int)strcspn(name, "=");
    const char *similar[MAX_OPTIONS] = {0};
    for (int common = length; common >= clamp64(length, 1, 3); common--) {
        int count = 0;
        for (const Option *option = option_table; option->name; option++)
            if (strncmp(name, option->name, (size_t)common) == 0)
                similar[count++] = option->name;
        if (count > 0)
            return FAIL_USAGE(error, "--%.*s: %s option; did you mean %s?", length, name,
                              common == length ? "ambiguous" : "unknown", list_words("--", similar).text);
    }
    return FAIL_USAGE(error, "--%.*s: unknown option; see fftconv --help", length, name);
}

static bool refuse_option(int code, const char *word, Error *error)
{
    if (code == VALUE_MISSING)
        return FAIL_USAGE(error, "%s: needs a value, %s", word, option_of(optopt)->value_name);
    if (optopt >= FIRST_LONG)
        return FAIL_USAGE(error, "--%s: takes no value", option_of(optopt)->name);
    if (optopt)
        return FAIL_USAGE(error, "-%c: unknown option; see fftconv --help", optopt);
    return refuse_name(word + strlen("--"), error);
}

/* As in `--progress never` or `--stats run.json`, where the word would be taken for an input. `next_word` may
 * be NULL. */
static bool check_detached_value(const Option *option, const char *next_word, Error *error)
{
    if (!option->bare_value || !next_word ||
        !(option->keywords ? find_keyword(option, next_word, &(int){0}, error)
                           : strcmp(path_suffix(next_word), "json") == 0))
        return true;
    return FAIL_USAGE(error, "did you mean --%s=%s? For an input of that name, put it after --", option->name,
                      next_word);
}

static bool apply_parts(Argument part, Error *error)
{
    if (!part.option->separator)
        return part.option->apply(&part, error);
    char *copy = duplicate(part.text, (int64_t)strlen(part.text), error);
    bool ok = copy;
    for (char *rest = copy; ok && rest; part.place++) {
        part.text = strsep(&rest, part.option->separator);
        ok = part.option->apply(&part, error);
    }
    free(copy);
    return ok;
}

static bool apply_option(Options *options, const Option *option, const char *value, Error *error)
{
    const Argument argument = {option, value ? value : option->bare_value, 0, options,
                               (char *)options + option->field_offset};
    if (option->given_offset)
        *(bool *)((char *)options + option->given_offset) = true;
    if (!option->apply || apply_parts(argument, error))
        return !option->changes_pixels || buffer_print(&options->history, error, " --%s%s%s", option->name,
                                                       value ? "=" : "", value ? value : "");
    char as_typed[128];
    snprintf(as_typed, sizeof as_typed, "--%s=%s", option->name, argument.text);
    error_name_file(error, as_typed);
    error->is_usage = !error->lacks_memory;
    return false;
}

/* The option that deconvolution cannot follow, or NULL. */
static const char *conflict_with_deconvolution(const Settings *settings)
{
    const SampleSettings *samples = &settings->samples;
    const Boundary *boundary = settings->geometry.boundary;
    if (settings->geometry.mode != MODE_SAME)
        return "a --mode other than same";
    if (settings->geometry.has_boundary &&
        (boundary[AXIS_X].rule != BOUNDARY_WRAP || boundary[AXIS_Y].rule != BOUNDARY_WRAP ||
         (boundary[AXIS_Z].rule != BOUNDARY_WRAP && boundary[AXIS_Z].rule != BOUNDARY_REPLICATE)))
        return "a --boundary other than wrap, since it estimates what lies beyond the edge";
    if (samples->missing > MISSING_INTERPOLATE)
        return "a --missing other than keep or interpolate";
    if (samples->combine != COMBINE_NONE)
        return "--combine";
    return samples->quantity > QUANTITY_DATA ? "an --as other than data" : NULL;
}

static bool check_combination(const Options *options, Error *error)
{
    const Settings *settings = &options->settings;
    const bool deconvolves = settings->deconvolution.method != DECONVOLVE_NONE;
    if (options->kernel_count == 0)
        return FAIL_USAGE(error, "no kernel: give one with -k, such as -k gaussian:2; see fftconv --help");
    if (deconvolves && conflict_with_deconvolution(settings))
        return FAIL_USAGE(error, "--deconvolve does not go with %s", conflict_with_deconvolution(settings));
    if (!deconvolves && settings->deconvolution.has_background)
        return FAIL_USAGE(error, "--background needs --deconvolve; to shift a result, use --bias");
    return !(options->in_place && options->write.never_replaces) ||
           FAIL_USAGE(error, "--in-place replaces files, which --no-clobber forbids; give only one");
}

bool options_parse(Options *options, int argc, char *const *argv, Error *error)
{
    *options = (Options){.kernel.zoom = 1, .settings.samples.gain = 1, .shard = 1, .shards = 1};
    /* Each entry takes at least one word, so no list can outgrow argv. */
    if (!(options->kernels = ALLOCATE(KernelSpec, argc, error)) ||
        !(options->inputs = ALLOCATE(const char *, argc, error)) ||
        !(options->read.hdus = options->hdus = ALLOCATE(const char *, argc, error)))
        return false;

    const GetoptTables tables = getopt_tables();
    optind = 0; /* start afresh */
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        if (code == OPERAND)
            options->inputs[options->input_count++] = optarg;
        else if (code == UNKNOWN || code == VALUE_MISSING)
            return refuse_option(code, argv[optind - 1], error);
        else if ((!optarg && !check_detached_value(option_of(code), argv[optind], error)) ||
                 !apply_option(options, option_of(code), optarg, error))
            return false;
        if (options->help || options->version)
            return true;
    }
    while (optind < argc) /* after "--" */
        options->inputs[options->input_count++] = argv[optind++];
    return check_combination(options, error);
}

void options_free(Options *options)
{
    free(options->kernels);
    free(options->inputs);
    free(options->hdus);
    buffer_free(&options->history);
    *options = (Options){0};
}
