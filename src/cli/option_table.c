#include "cli/option_table.h"

#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define FARTHEST_ORIGIN (INT64_C(1) << 40)

static bool within(int64_t value, int64_t lowest, int64_t highest)
{
    return value >= lowest && value <= highest;
}

/* Whole numbers with one of `separators` between each two, in turn: "x++" reads 4x3+2+1. */
static bool scan_integers(const char *text, const char *separators, int64_t *values)
{
    do {
        if (!isdigit((unsigned char)text[*text == '-' || *text == '+']))
            return false;
        char *end = NULL;
        errno = 0;
        *values++ = strtoll(text, &end, 10);
        if (errno || *end != *separators)
            return false;
        text = end + 1;
    } while (*separators++);
    return true;
}

static bool parse_integer(const char *text, int lowest, int highest, int *value, Error *error)
{
    int64_t number = 0;
    if (!scan_integers(text, "", &number) || !within(number, lowest, highest))
        return FAIL(error, "expected a whole number from %d to %d", lowest, highest);
    *value = (int)number;
    return true;
}

/* NaN and the infinities too. */
static bool parse_number(const char *text, double *value, Error *error)
{
    char *end = NULL;
    errno = 0;
    *value = strtod(text, &end);
    if (end == text || *end || isspace((unsigned char)*text))
        return FAIL(error, "expected a number, such as 2, -0.5 or 1e-3");
    if (errno == ERANGE && (isinf(*value) || *value == 0))
        return FAIL(error, "the number is out of range");
    return true;
}

static bool parse_finite(const char *text, double *value, Error *error)
{
    return parse_number(text, value, error) && (isfinite(*value) || FAIL(error, "the number must be finite"));
}

WordList list_words(const char *prefix, const char *const *words)
{
    WordList list = {""};
    for (int i = 0; words[i]; i++) {
        const char *joint = i == 0 ? "" : words[i + 1] ? ", " : " or ";
        const size_t used = strlen(list.text);
        snprintf(list.text + used, sizeof list.text - used, "%s%s%s", joint, prefix, words[i]);
    }
    return list;
}

bool find_keyword(const Option *option, const char *text, int *enumerator, Error *error)
{
    for (int n = 0; option->keywords[n]; n++) {
        *enumerator = option->first_keyword + n;
        if (strcmp(text, option->keywords[n]) == 0 && !strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
            return true;
    }
    return FAIL(error, "expected %s", list_words("", option->keywords).text);
}

static bool set_text(const Argument *argument, Error *error)
{
    *(const char **)argument->field = argument->text;
    return *argument->text || FAIL(error, "the value is empty");
}

static bool set_keyword(const Argument *argument, Error *error)
{
    _Static_assert(sizeof(Mode) == sizeof(int), "enums are stored through a pointer to int");
    return find_keyword(argument->option, argument->text, argument->field, error);
}

static bool set_finite(const Argument *argument, Error *error)
{
    return parse_finite(argument->text, argument->field, error);
}

static bool set_number(const Argument *argument, Error *error)
{
    return parse_number(argument->text, argument->field, error);
}

static bool set_count(const Argument *argument, Error *error)
{
    return parse_integer(argument->text, 1, argument->option->most, argument->field, error);
}

/* The bytes in one unit, or 0 if it is none. */
static double unit_bytes(const char *unit)
{
    static const char prefixes[] = "KMGT";
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = prefix ? unit + 1 : unit;
    if (*rest && strcasecmp(rest, "B") != 0 && (!prefix || strcasecmp(rest, "iB") != 0))
        return 0;
    return prefix ? pow(1024, (double)(prefix - prefixes + 1)) : 1;
}

/* Such as 512M or 1.5GiB, in powers of 1024. */
static bool set_bytes(const Argument *argument, Error *error)
{
    const char *text = argument->text;
    char *unit = NULL;
    const double count = strtod(text, &unit), bytes = count * unit_bytes(unit);
    if (unit != text + strspn(text, "0123456789.") || !(bytes >= 1 && bytes < 0x1p62))
        return FAIL(error, "expected a size, such as 512M or 1.5G");
    *(int64_t *)argument->field = (int64_t)bytes;
    return true;
}

/* Takes the cN= off the start of a spec. */
static bool take_channel(KernelSpec *spec, Error *error)
{
    const char *text = spec->text;
    const size_t digits = *text == 'c' ? strspn(text + 1, "0123456789") : 0;
    if (digits == 0 || text[1 + digits] != '=')
        return true;
    const long channel = strtol(text + 1, NULL, 10);
    *spec = (KernelSpec){text + digits + strlen("c="), (int)min64(channel, INT_MAX)};
    return channel < MAX_PAGES || FAIL(error, "no image has that many channels");
}

static bool add_kernel(const Argument *argument, Error *error)
{
    KernelSpec *first = argument->options->kernels, *spec = &first[argument->options->kernel_count++];
    *spec = (KernelSpec){argument->text, ALL_CHANNELS};
    if (!take_channel(spec, error))
        return false;
    if ((spec->channel == ALL_CHANNELS) != (first->channel == ALL_CHANNELS))
        return FAIL(error, "kernels for channels and a filter bank do not mix; start each with cN=, or none");
    for (const KernelSpec *earlier = first; spec->channel != ALL_CHANNELS && earlier < spec; earlier++)
        if (earlier->channel == spec->channel)
            return FAIL(error, "channel %d has a kernel already", spec->channel);
    return *spec->text || FAIL(error, "the value is empty");
}

static bool add_hdu(const Argument *argument, Error *error)
{
    Argument next = *argument;
    next.field = &argument->options->hdus[argument->options->read.hdu_count++];
    return set_text(&next, error);
}

static bool set_zoom(const Argument *argument, Error *error)
{
    KernelOptions *kernel = argument->field;
    kernel->zooms_to_image = strcmp(argument->text, "auto") == 0;
    kernel->zoom = 1;
    return kernel->zooms_to_image ||
           (parse_finite(argument->text, &kernel->zoom, error) && kernel->zoom > 0) ||
           FAIL(error, "expected a number above 0, or auto");
}

static bool set_origin(const Argument *argument, Error *error)
{
    int64_t at[AXES] = {0};
    int rule = ORIGIN_AT;
    const bool has_z = scan_integers(argument->text, ",,", at);
    if (!has_z && !scan_integers(argument->text, ",", at) &&
        !find_keyword(argument->option, argument->text, &rule, error))
        return false;
    for (int axis = 0; axis < AXES; axis++)
        if (!within(at[axis], -FARTHEST_ORIGIN, FARTHEST_ORIGIN))
            return FAIL(error, "each number must lie within %" PRId64 " of 0", FARTHEST_ORIGIN);
    *(Origin *)argument->field = (Origin){rule, at[AXIS_X], at[AXIS_Y], at[AXIS_Z], has_z};
    return true;
}

static bool set_boundary(const Argument *part, Error *error)
{
    static const char constant[] = "constant:";
    const int axis = part->place;
    if (axis >= AXES)
        return FAIL(error, "expected at most three rules: for x, y and z");
    if (strcmp(part->text, "reflect") == 0 || strcmp(part->text, "mirror") == 0)
        return FAIL(error,
                    "other tools disagree on what %s means; choose symmetric (c b a | a b c) "
                    "or reflect101 (d c b | a b c)",
                    part->text);
    int rule = BOUNDARY_CONSTANT;
    double value = 0;
    if (strncmp(part->text, constant, strlen(constant)) == 0
            ? !parse_finite(part->text + strlen(constant), &value, error)
            : !find_keyword(part->option, part->text, &rule, error))
        return false;
    GeometrySettings *geometry = part->field;
    geometry->boundary[axis] = (Boundary){rule, value};
    /* A single rule serves all axes. Two leave z at its default. */
    for (int later = axis + 1; later < AXES; later++)
        geometry->boundary[later] = axis == AXIS_X ? geometry->boundary[AXIS_X] : (Boundary){0};
    return true;
}

static bool set_region(const Argument *argument, Error *error)
{
    int64_t numbers[4];
    if (!scan_integers(argument->text, "x++", numbers))
        return FAIL(error, "expected WIDTHxHEIGHT+X+Y, such as 640x480+100+0");
    const Rect region = {.width = numbers[0], .height = numbers[1], .x = numbers[2], .y = numbers[3]};
    if (!within(region.width, 1, MAX_SIDE) || !within(region.height, 1, MAX_SIDE))
        return FAIL(error, "the sides must be from 1 to %" PRId64, MAX_SIDE);
    if (!within(region.x, 0, INT_MAX) || !within(region.y, 0, INT_MAX))
        return FAIL(error, "the corner lies outside the result");
    *(Rect *)argument->field = region;
    return true;
}

static bool set_missing(const Argument *part, Error *error)
{
    SampleSettings *samples = part->field;
    double *share = &samples->missing_share;
    *share = 0;
    if (part->place == 0)
        return find_keyword(part->option, part->text, (int *)&samples->missing, error);
    if (part->place > 1 || samples->missing != MISSING_PROPAGATE)
        return FAIL(error, "only propagate takes a share, as in propagate:0.05");
    return (parse_finite(part->text, share, error) && *share >= 0 && *share <= 1) ||
           FAIL(error, "expected a share from 0 to 1");
}

static bool set_deconvolution(const Argument *part, Error *error)
{
    enum { DEFAULT_ITERATIONS = 20 };
    DeconvolutionSettings *deconvolution = part->field;
    deconvolution->iterations = DEFAULT_ITERATIONS;
    if (part->place == 0)
        return find_keyword(part->option, part->text, (int *)&deconvolution->method, error);
    return (part->place == 1 &&
            parse_integer(part->text, 1, MAX_ITERATIONS, &deconvolution->iterations, error)) ||
           FAIL(error, "expected from 1 to %d iterations, as in rl:30", MAX_ITERATIONS);
}

static bool set_axes(const Argument *argument, Error *error)
{
    const char *axes = argument->text;
    bool ok = strchr(axes, 'x') && strchr(axes, 'y');
    for (const char *axis = axes; ok && *axis; axis++)
        ok = strchr("tczyx", *axis) && !strchr(axis + 1, *axis);
    return ok ? set_text(argument, error)
              : FAIL(error, "expected y, x and any of t, c and z, each once and slowest first, such as zyx");
}

static bool set_nodata(const Argument *argument, Error *error)
{
    SampleSettings *samples = argument->field;
    samples->nodata_source = strcmp(argument->text, "none") == 0 ? NODATA_NONE : NODATA_GIVEN;
    return samples->nodata_source == NODATA_NONE || parse_number(argument->text, &samples->nodata, error) ||
           FAIL(error, "expected a number or none");
}

/* A format's suffixes name it too. */
static bool set_format(const Argument *argument, Error *error)
{
    FormatId *format = argument->field;
    *format = format_by_name(argument->text);
    return *format != FORMAT_AUTO || set_keyword(argument, error);
}

static bool set_compression(const Argument *part, Error *error)
{
    static const int highest_level[] = {[CODEC_DEFLATE] = 12, [CODEC_ZSTD] = 22};
    WriteOptions *write = part->field;
    if (part->place == 0) {
        write->level = 0;
        return find_keyword(part->option, part->text, (int *)&write->codec, error);
    }
    if (part->place > 1 || highest_level[write->codec] == 0)
        return FAIL(error, "only deflate and zstd take a level, as in deflate:9");
    return parse_integer(part->text, 1, highest_level[write->codec], &write->level, error);
}

static bool set_device(const Argument *part, Error *error)
{
    enum { HIGHEST_DEVICE = 255 };
    if (part->place >= MAX_DEVICES)
        return FAIL(error, "the limit is %d devices", MAX_DEVICES);
    EngineSettings *engine = part->field;
    engine->device_count = part->place + 1;
    return parse_integer(part->text, 0, HIGHEST_DEVICE, &engine->devices[part->place], error);
}

static bool set_tile(const Argument *argument, Error *error)
{
    int64_t sides[2];
    if (!scan_integers(argument->text, "x", sides) || !within(sides[0], 1, MAX_SIDE) ||
        !within(sides[1], 1, MAX_SIDE))
        return FAIL(error, "expected WIDTHxHEIGHT, such as 512x256, each from 1 to %" PRId64, MAX_SIDE);
    EngineSettings *engine = argument->field;
    engine->tile_width = sides[0];
    engine->tile_height = sides[1];
    return true;
}

static bool set_shard(const Argument *argument, Error *error)
{
    int64_t numbers[2];
    if (!scan_integers(argument->text, "/", numbers) || !within(numbers[1], 1, INT_MAX) ||
        !within(numbers[0], 1, numbers[1]))
        return FAIL(error, "expected I/N with I from 1 to N, such as 2/8");
    argument->options->shard = (int)numbers[0];
    argument->options->shards = (int)numbers[1];
    return true;
}

#define KEYWORDS(...) .keywords = ((const char *const[]){__VA_ARGS__, NULL})
#define SET(setter, member) .apply = (setter), .field_offset = offsetof(Options, member)
#define GIVEN(member) .given_offset = offsetof(Options, member)
#define RECORD(setter, member) SET(setter, member), .changes_pixels = true
#define RECORD_FLAG(member) GIVEN(member), .changes_pixels = true

const char *const backend_names[] = {"auto", "cpu", "cuda", NULL};
const char *const method_names[] = {"auto", "fft", "direct", "separable", NULL};

/* clang-format off */
const Option option_table[] = {
    {"kernel", 'k', "SPEC",
     "a generator (see below), a matrix or a file; repeat it for a filter bank; cN=SPEC is for channel N",
     .apply = add_kernel, .heading = "Kernel"},
    {"normalize", 'n', "HOW", "what to divide the kernel by", "sum for an integer image, else none",
     RECORD(set_keyword, kernel.normalization), KEYWORDS("sum", "abs", "peak", "none"), .first_keyword = NORMALIZE_SUM,
     .bare_value = "sum"},
    {"kernel-zoom", 0, "F", "resample the kernel by F; auto fits the input",
     RECORD(set_zoom, kernel)},

    {"deconvolve", 0, "HOW[:N]", "undo the blur by N iterations of Richardson-Lucy", "N is 20",
     RECORD(set_deconvolution, settings.deconvolution), KEYWORDS("rl", "rl-classic"), .first_keyword = DECONVOLVE_RL,
     .separator = ":", .heading = "Deconvolution"},
    {"background", 0, "B", "for --deconvolve: a level under the signal",
     RECORD(set_finite, settings.deconvolution.background), GIVEN(settings.deconvolution.has_background)},

    {"correlate", 0, NULL, "do not flip the kernel, like OpenCV and libvips",
     RECORD_FLAG(settings.geometry.correlate), .heading = "Geometry"},
    {"origin", 0, "WHERE", "the weight that lies over each result pixel", "center",
     RECORD(set_origin, settings.geometry.origin), KEYWORDS("center", "center-low", "peak", "X,Y[,Z]"),
     .first_keyword = ORIGIN_CENTER},
    {"mode", 'm', "MODE", "the size of the result", "same",
     RECORD(set_keyword, settings.geometry.mode), KEYWORDS("same", "full", "valid")},
    {"boundary", 'b', "RULE,...", "what lies beyond the edge, in x, y and z", "replicate, but zero for --mode full",
     RECORD(set_boundary, settings.geometry), GIVEN(settings.geometry.has_boundary), .separator = ",",
     KEYWORDS("replicate", "zero", "constant:V", "symmetric", "reflect101", "wrap", "renormalize")},
    {"region", 0, "WxH+X+Y", "compute only this window of the result",
     RECORD(set_region, settings.geometry.region)},

    {"type", 't', "TYPE", "the output's sample type", "the input's, or a float where needed",
     RECORD(set_keyword, settings.samples.type), GIVEN(settings.samples.has_type),
     .keywords = sample_type_names, .heading = "Samples"},
    {"gain", 0, "F", "multiply the result by F",
     RECORD(set_finite, settings.samples.gain)},
    {"bias", 0, "F", "then add F",
     RECORD(set_finite, settings.samples.bias), GIVEN(settings.samples.has_bias)},
    {"abs", 0, NULL, "take the magnitude, before gain and bias",
     RECORD_FLAG(settings.samples.absolute)},
    {"rescale", 0, NULL, "map the input's range to the output type's",
     RECORD_FLAG(settings.samples.rescale)},
    {"linear", 0, NULL, "convolve sRGB colours in linear light",
     RECORD_FLAG(settings.samples.linear)},
    {"combine", 0, "HOW", "give the input minus, or over, the convolution",
     RECORD(set_keyword, settings.samples.combine), KEYWORDS("subtract", "divide"), .first_keyword = COMBINE_SUBTRACT},
    {"as", 0, "WHAT", "what the samples are", "data, unless the HDU is ERR or VAR",
     RECORD(set_keyword, settings.samples.quantity), KEYWORDS("data", "sigma", "variance"), .first_keyword = QUANTITY_DATA},
    {"precision", 0, "P", "the arithmetic", "auto",
     RECORD(set_keyword, settings.engine.precision), KEYWORDS("auto", "single", "double")},

    {"missing", 0, "HOW", "what becomes of NaN and nodata", "keep; for a sum of 0, propagate:0.05",
     RECORD(set_missing, settings.samples), KEYWORDS("keep", "interpolate", "fill", "propagate", "skip", "zero"),
     .first_keyword = MISSING_KEEP, .separator = ":", .heading = "Holes and weights"},
    {"nodata", 0, "V", "the input's mark for missing samples, or none",
     RECORD(set_nodata, settings.samples)},
    {"output-nodata", 0, "V", "the output's mark for missing samples",
     RECORD(set_number, settings.samples.output_nodata), GIVEN(settings.samples.has_output_nodata)},
    {"alpha", 0, "HOW", "how transparency is treated", "weighted",
     RECORD(set_keyword, settings.samples.alpha), GIVEN(settings.samples.has_alpha),
     KEYWORDS("weighted", "keep", "plain")},
    {"weight", 0, "FILE", "weights for the samples, such as inverse variance",
     RECORD(set_text, weight)},
    {"mask", 0, "FILE", "samples are missing where FILE is not 0; [DQ] names that HDU of the input",
     RECORD(set_text, mask)},

    {"output", 'o', "PATH", "a file, a directory, or a template with {name}, {dir}, {ext}, {kernel} or {shard}",
     SET(set_text, output), .heading = "Files"},
    {"format", 'f', "NAME", "the output's format", "by its suffix, else the input's",
     SET(set_format, write.format), .keywords = format_names + FORMAT_PNG, .first_keyword = FORMAT_PNG},
    {"compress", 0, "CODEC[:LEVEL]", "the output's codec", "by the input and the format",
     SET(set_compression, write), KEYWORDS("none", "deflate", "lzw", "zstd"), .first_keyword = CODEC_NONE,
     .separator = ":"},
    {"quality", 0, "Q", "JPEG quality, from 1 to 100", "95",
     SET(set_count, write.quality), .most = 100},
    {"hdu", 0, "WHICH", "a FITS image to read: a number, EXTNAME[,EXTVER] or all; may be repeated", "the first",
     .apply = add_hdu},
    {"axes", 0, "ORDER", "the input's axes, such as zyx or cyx", "as the file says",
     RECORD(set_axes, read.axes)},
    {"strip", 0, NULL, "keep no text, EXIF, XMP or IPTC",
     GIVEN(write.strips)},
    {"in-place", 0, NULL, "allow -o to name the input, and replace it",
     GIVEN(in_place)},
    {"no-clobber", 0, NULL, "skip outputs that exist",
     GIVEN(write.never_replaces)},

    {"backend", 0, "B", "where to compute", "auto",
     SET(set_keyword, settings.engine.backend), .keywords = backend_names, .heading = "Running"},
    {"device", 0, "N[,N]...", "the GPUs to use", "0",
     SET(set_device, settings.engine), .separator = ","},
    {"method", 0, "M", "how to compute", "auto",
     SET(set_keyword, settings.engine.method), .keywords = method_names},
    {"tile", 0, "WxH", "the transform size of one tile", "planned",
     SET(set_tile, settings.engine)},
    {"threads", 'j', "N", "use N threads", "the processors allowed",
     SET(set_count, settings.engine.threads), .most = MAX_THREADS},
    {"memory", 0, "SIZE", "stay under SIZE, such as 512M", "half the memory allowed",
     SET(set_bytes, settings.engine.memory_bytes)},
    {"shard", 0, "I/N", "do share I of N: every Nth input, or one band of a single input",
     .apply = set_shard, .changes_pixels = true},

    {"explain", 0, NULL, "print the plan as JSON and convolve nothing",
     GIVEN(explain), .heading = "Information"},
    {"stats", 0, "FILE", "write counts and times as JSON", "on standard error",
     SET(set_text, stats_path), .bare_value = "-"},
    {"plot-kernel", 0, "FILE", "draw the kernel and its frequency response",
     SET(set_text, plot_path)},
    {"progress", 0, "WHEN", "show a progress bar", "auto",
     SET(set_keyword, progress), KEYWORDS("auto", "always", "never"), .bare_value = "always"},
    {"quiet", 'q', NULL, "print no warnings and no progress bar",
     GIVEN(quiet)},
    {"help", 'h', NULL, "print this help and exit",
     GIVEN(help)},
    {"version", 0, NULL, "print the version and exit",
     GIVEN(version)},
    {0},
};
/* clang-format on */

_Static_assert(COUNT_OF(option_table) <= MAX_OPTIONS, "raise MAX_OPTIONS");
