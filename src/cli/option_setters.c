#include "cli/option_setters.h"

#include "base/memory.h"
#include "cli/values.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define FARTHEST_ORIGIN (INT64_C(1) << 40)

static bool within(int64_t value, int64_t lowest, int64_t highest)
{
    return value >= lowest && value <= highest;
}

static bool find_keyword(const Option *option, const char *text, int *enumerator, Error *error)
{
    if (!parse_keyword(text, option->keywords, enumerator, error))
        return false;
    *enumerator += option->first_keyword;
    return true;
}

bool set_flag(const Argument *argument, Error *error)
{
    (void)error;
    *(bool *)argument->field = true;
    return true;
}

bool set_text(const Argument *argument, Error *error)
{
    *(const char **)argument->field = argument->text;
    return *argument->text || FAIL(error, "the value is empty");
}

bool set_keyword(const Argument *argument, Error *error)
{
    _Static_assert(sizeof(Mode) == sizeof(int), "enums are stored through a pointer to int");
    return find_keyword(argument->option, argument->text, argument->field, error);
}

bool set_finite(const Argument *argument, Error *error)
{
    return parse_finite(argument->text, argument->field, error);
}

bool set_number(const Argument *argument, Error *error)
{
    return parse_number(argument->text, argument->field, error);
}

bool set_count(const Argument *argument, Error *error)
{
    return parse_integer(argument->text, 1, argument->option->most, argument->field, error);
}

bool set_bytes(const Argument *argument, Error *error)
{
    return parse_bytes(argument->text, argument->field, error);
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

bool add_kernel(const Argument *argument, Error *error)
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

bool add_hdu(const Argument *argument, Error *error)
{
    Argument next = *argument;
    next.field = &argument->options->hdus[argument->options->read.hdu_count++];
    return set_text(&next, error);
}

bool set_zoom(const Argument *argument, Error *error)
{
    KernelOptions *kernel = argument->field;
    kernel->zooms_to_image = strcmp(argument->text, "auto") == 0;
    kernel->zoom = 1;
    return kernel->zooms_to_image ||
           (parse_finite(argument->text, &kernel->zoom, error) && kernel->zoom > 0) ||
           FAIL(error, "expected a number above 0, or auto");
}

bool set_origin(const Argument *argument, Error *error)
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

bool set_boundary(const Argument *part, Error *error)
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

bool set_region(const Argument *argument, Error *error)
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

bool set_missing(const Argument *part, Error *error)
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

bool set_deconvolution(const Argument *part, Error *error)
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

bool set_axes(const Argument *argument, Error *error)
{
    const char *axes = argument->text;
    bool ok = strchr(axes, 'x') && strchr(axes, 'y');
    for (const char *axis = axes; ok && *axis; axis++)
        ok = strchr("tczyx", *axis) && !strchr(axis + 1, *axis);
    return ok ? set_text(argument, error)
              : FAIL(error, "expected y, x and any of t, c and z, each once and slowest first, such as zyx");
}

bool set_nodata(const Argument *argument, Error *error)
{
    SampleSettings *samples = argument->field;
    samples->nodata_source = strcmp(argument->text, "none") == 0 ? NODATA_NONE : NODATA_GIVEN;
    return samples->nodata_source == NODATA_NONE || parse_number(argument->text, &samples->nodata, error) ||
           FAIL(error, "expected a number or none");
}

/* A format's suffixes name it too. */
bool set_format(const Argument *argument, Error *error)
{
    FormatId *format = argument->field;
    *format = format_by_name(argument->text);
    return *format != FORMAT_AUTO || set_keyword(argument, error);
}

bool set_compression(const Argument *part, Error *error)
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

bool set_device(const Argument *part, Error *error)
{
    enum { HIGHEST_DEVICE = 255 };
    if (part->place >= MAX_DEVICES)
        return FAIL(error, "the limit is %d devices", MAX_DEVICES);
    EngineSettings *engine = part->field;
    engine->device_count = part->place + 1;
    return parse_integer(part->text, 0, HIGHEST_DEVICE, &engine->devices[part->place], error);
}

bool set_tile(const Argument *argument, Error *error)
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

bool set_shard(const Argument *argument, Error *error)
{
    int64_t numbers[2];
    if (!scan_integers(argument->text, "/", numbers) || !within(numbers[1], 1, INT_MAX) ||
        !within(numbers[0], 1, numbers[1]))
        return FAIL(error, "expected I/N with I from 1 to N, such as 2/8");
    argument->options->shard = (int)numbers[0];
    argument->options->shards = (int)numbers[1];
    return true;
}
