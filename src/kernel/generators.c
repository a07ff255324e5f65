#include "kernel/generators.h"

#include "kernel/text.h"

#include <stdio.h>
#include <string.h>

const Generator kernel_generators[] = {
    {"gaussian", "gaussian:SIGMA[,SIGMA_Y[,ANGLE]]",
     "smooth blur; also gaussian:fwhm=F; a last z=SIGMA_Z blurs along z", "Nnarz", draw_gaussian, NULL},
    {"box", "box:W[,H]", "mean of a rectangle", "Ww", draw_box, NULL},
    {"disk", "disk:RADIUS", "mean of a circle: a lens out of focus", "P", draw_disk, NULL},
    {"annulus", "annulus:INNER,OUTER", "mean of a ring", "NP", draw_annulus, NULL},
    {"motion", "motion:LENGTH[,ANGLE]", "mean along a line", "Pa", draw_motion, NULL},
    {"moffat", "moffat:FWHM,BETA", "a star seen through the atmosphere", "PBr", draw_moffat, NULL},
    {"airy", "airy:FIRST_ZERO", "diffraction by a round aperture", "Pr", draw_airy, NULL},
    {"exponential", "exponential:LENGTH", "decay with distance", "Pr", draw_exponential, NULL},
    {"beam", "beam:MAJOR[,MINOR,PA]", "takes a radio map to this beam", "Ppa", draw_beam, NULL},
    {"log", "log:SIGMA", "Laplacian of a Gaussian", "Pr", draw_log, NULL},
    {"dog", "dog:SIGMA1,SIGMA2", "difference of two Gaussians", "NNr", draw_dog, NULL},
    {"gabor", "gabor:SIGMA,WAVELENGTH,ANGLE", "a cosine wave under a Gaussian", "PPAr", draw_gabor, NULL},
    {"unsharp", "unsharp:SIGMA[,AMOUNT]", "unsharp mask", "Par", draw_unsharp, NULL},
    {"sharpen", "sharpen", "3 x 3 sharpener", "", NULL, "0,-1,0;-1,5,-1;0,-1,0"},
    {"laplacian", "laplacian", "3 x 3 second derivative", "", NULL, "0,1,0;1,-4,1;0,1,0"},
    /* Convolution mirrors a kernel, so these are the later sample minus the earlier. */
    {"sobel-x", "sobel-x", "slope to the right", "", NULL, "1,0,-1;2,0,-2;1,0,-1"},
    {"sobel-y", "sobel-y", "slope downward", "", NULL, "1,2,1;0,0,0;-1,-2,-1"},
    {"identity", "identity", "changes nothing", "", NULL, "1"},
    {"transfer", "transfer:FILE", "the kernel of a frequency response", NULL, NULL, NULL},
    {0},
};

const Generator *generator_find(const char *spec)
{
    const Span name = {spec, spec + strcspn(spec, ":")};
    for (const Generator *generator = kernel_generators; generator->name; generator++)
        if (span_is(name, generator->name))
            return generator;
    return NULL;
}

void generator_refuse_unknown(Error *error)
{
    char names[256] = "";
    size_t length = 0;
    for (const Generator *generator = kernel_generators; generator->name && length < sizeof names;
         generator++)
        length +=
            (size_t)snprintf(names + length, sizeof names - length, length ? ", %s" : "%s", generator->name);
    (void)FAIL_USAGE(error, "no such generator or file; the generators are %s", names);
}

static const struct {
    const char *name;
    Unit unit;
    double size;
} units[] = {
    {"nm", UNIT_METRE, 1e-9},
    {"um", UNIT_METRE, 1e-6},
    {"\xC2\xB5m", UNIT_METRE, 1e-6},
    {"mm", UNIT_METRE, 1e-3},
    {"km", UNIT_METRE, 1e3},
    {"m", UNIT_METRE, 1},
    {"arcsec", UNIT_DEGREE, 1.0 / 3600},
    {"arcmin", UNIT_DEGREE, 1.0 / 60},
    {"deg", UNIT_DEGREE, 1},
};

static bool read_with_unit(Span cell, ShapeArgument *argument)
{
    double size = 1;
    argument->unit = UNIT_NONE;
    for (size_t n = 0; n < COUNT_OF(units) && argument->unit == UNIT_NONE; n++) {
        const size_t length = strlen(units[n].name);
        if (span_length(cell) > length && span_is((Span){cell.end - length, cell.end}, units[n].name)) {
            cell = span_trim((Span){cell.start, cell.end - length});
            argument->unit = units[n].unit;
            size = units[n].size;
        }
    }
    if (!text_read_number(cell, &argument->value))
        return false;
    argument->x = argument->y = argument->value *= size;
    return true;
}

/* What an argument of this kind has to be, or NULL if the cell is that. */
static const char *read_argument(Span cell, char letter, ShapeArgument *argument)
{
    const char kind = (char)(letter | 0x20);
    const bool is_length = kind != 'a' && kind != 'b';
    if (!read_with_unit(cell, argument))
        return is_length ? "a number, bare or in nm, um, mm, m, km, arcsec, arcmin or deg" : "a number";
    if (!is_length && argument->unit == UNIT_METRE)
        return "a number";
    const double value = argument->value;
    argument->unit = is_length ? argument->unit : UNIT_NONE;
    if (kind == 'w' && argument->unit == UNIT_NONE && (value < 1 || value != floor(value)))
        return "a whole number above 0";
    if (kind == 'n')
        return value < 0 ? "0 or more" : NULL;
    return kind != 'a' && value <= 0 ? "above 0" : NULL;
}

/* `list` has no start if the spec has no colon. */
static bool read_arguments(const Generator *generator, Span list, ShapeArgument *arguments, Error *error)
{
    const char *kinds = generator->arguments;
    int count = 0;
    for (Span cell; text_next_cell(&list, ',', &cell);) {
        const bool is_radius = strchr(kinds, 'r') && span_skip(&cell, "radius=");
        const bool is_z = !is_radius && strchr(kinds, 'z') && span_skip(&cell, "z=");
        const int place = is_radius ? ARGUMENT_RADIUS : is_z ? ARGUMENT_Z : count++;
        if (span_has(cell, '='))
            return FAIL_USAGE(error, "'%.*s' is no argument of %s", QUOTED(cell), generator->usage);
        if (count > (int)strcspn(kinds, "rz") || !isnan(arguments[place].value))
            return FAIL_USAGE(error, "too many arguments; write %s", generator->usage);
        const char *wanted =
            read_argument(cell, (char)(is_radius || is_z ? 'n' : kinds[place]), &arguments[place]);
        if (wanted)
            return FAIL_USAGE(error, "'%.*s' is not %s; write %s", QUOTED(cell), wanted, generator->usage);
    }
    if (kinds[count] >= 'A' && kinds[count] <= 'Z')
        return FAIL_USAGE(error, "too few arguments; write %s", generator->usage);
    return true;
}

static bool convert_length(const ShapeArgument *length, const KernelOptions *options, int axis,
                           double *pixels, Error *error)
{
    const double size = pixel_size_as_seen(options->image, options->image_is_transposed, axis);
    if (!(size > 0))
        return FAIL(error, "the image states no pixel size%s in a known unit; give the length in pixels",
                    axis == AXIS_Z ? " along z" : "");
    if (length->unit != (axis == AXIS_Z ? UNIT_METRE : options->image->unit))
        return FAIL(error, "the image's pixel size is taken as %s",
                    length->unit == UNIT_METRE ? "an angle on the sky; use arcsec, arcmin or deg"
                                               : "a distance; use nm, um, mm, m or km");
    /* Files round their pixel sizes, and 2.9999999 pixels must give the kernel that 3 does. */
    const double exact = length->value / size, rounded = round(8 * exact) / 8;
    *pixels = fabs(exact - rounded) < 1e-6 * exact ? rounded : exact;
    return true;
}

static bool convert_lengths(ShapeArgument *arguments, const KernelOptions *options, Error *error)
{
    for (ShapeArgument *length = arguments; length < arguments + SHAPE_ARGUMENTS; length++) {
        const bool is_z = length == arguments + ARGUMENT_Z;
        if (length->unit != UNIT_NONE &&
            (!convert_length(length, options, is_z ? AXIS_Z : AXIS_X, &length->x, error) ||
             !convert_length(length, options, is_z ? AXIS_Z : AXIS_Y, &length->y, error)))
            return false;
    }
    return true;
}

bool generator_draw(const Generator *generator, const char *spec, const KernelOptions *options,
                    KernelBuilder *builder, Error *error)
{
    const char *colon = strchr(spec, ':');
    Span list = colon ? span_of(colon + 1) : (Span){0};
    const bool by_fwhm = generator->draw == draw_gaussian && span_skip(&list, "fwhm=");
    ShapeArguments arguments = {.image = options ? options->image : NULL};
    for (int n = 0; n < SHAPE_ARGUMENTS; n++)
        arguments.at[n] = (ShapeArgument){NAN, NAN, NAN, UNIT_NONE};
    if (!read_arguments(generator, list, arguments.at, error))
        return false;
    builder->kernel.generated = true;
    for (int n = 0; !options && n < SHAPE_ARGUMENTS; n++)
        builder->kernel.needs_image |= arguments.at[n].unit != UNIT_NONE || generator->draw == draw_beam;
    if (builder->kernel.needs_image) {
        builder->kernel.depth = arguments.at[ARGUMENT_Z].value > 0 ? 2 : 1; /* for kernel_has_depth */
        return true;
    }
    if (options && !convert_lengths(arguments.at, options, error))
        return false;
    for (int n = 0; by_fwhm && n < SHAPE_ARGUMENTS; n++)
        if (n < 2 || n == ARGUMENT_Z) {
            arguments.at[n].x /= FWHM_PER_SIGMA;
            arguments.at[n].y /= FWHM_PER_SIGMA;
        }
    return generator->draw ? generator->draw(builder, &arguments, error)
                           : text_parse_inline(builder, generator->matrix, error);
}
