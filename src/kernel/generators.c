#include "kernel/generators.h"

#include "kernel/cells.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MOST_ARGUMENTS = 3 };

const Generator kernel_generators[] = {
    {"gaussian", "gaussian:SIGMA[,SIGMA_Y[,ANGLE]]", "smooth blur; also gaussian:fwhm=F", "Nna",
     draw_gaussian},
    {"box", "box:W[,H]", "mean of a rectangle", "Ww", draw_box},
    {"disk", "disk:RADIUS", "mean of a circle: a lens out of focus", "P", draw_disk},
    {"motion", "motion:LENGTH[,ANGLE]", "mean along a line", "Pa", draw_motion},
    {"moffat", "moffat:FWHM,BETA", "a star seen through the atmosphere", "PP", draw_moffat},
    {"airy", "airy:FIRST_ZERO", "diffraction by a round aperture", "P", draw_airy},
    {"log", "log:SIGMA", "Laplacian of a Gaussian", "P", draw_log},
    {"dog", "dog:SIGMA1,SIGMA2", "difference of two Gaussians", "NN", draw_dog},
    {"gabor", "gabor:SIGMA,WAVELENGTH,ANGLE", "a cosine wave under a Gaussian", "PPA", draw_gabor},
    {"unsharp", "unsharp:SIGMA[,AMOUNT]", "unsharp mask", "Pa", draw_unsharp},
    {"sharpen", "sharpen", "3 x 3 sharpener", "", draw_sharpen},
    {"laplacian", "laplacian", "3 x 3 second derivative", "", draw_laplacian},
    {"sobel-x", "sobel-x", "slope to the right", "", draw_sobel_x},
    {"sobel-y", "sobel-y", "slope downward", "", draw_sobel_y},
    {"identity", "identity", "changes nothing", "", draw_identity},
    {"transfer", "transfer:FILE", "the kernel of a frequency response", "", NULL},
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

/* What an argument of this kind has to be, or NULL if the cell is that. */
static const char *read_argument(Span cell, char kind, double *value)
{
    if (cell_number(cell, false, value) != CELL_FINITE)
        return "a number";
    if ((kind == 'N' || kind == 'n') && *value < 0)
        return "0 or more";
    if (kind == 'P' && *value <= 0)
        return "above 0";
    if ((kind == 'W' || kind == 'w') && (*value < 1 || *value != floor(*value)))
        return "a whole number above 0";
    return NULL;
}

/* `list` has no start if the spec has no colon. */
static bool read_arguments(const Generator *generator, Span list, double *arguments, Error *error)
{
    const char *kind = generator->arguments;
    Span cell;
    while (next_cell(&list, ',', &cell)) {
        if (!*kind)
            return FAIL_USAGE(error, "too many arguments; write %s", generator->usage);
        const char *wanted = read_argument(cell, *kind++, arguments++);
        if (wanted)
            return FAIL_USAGE(error, "'%.*s' is not %s; write %s", QUOTED(cell), wanted, generator->usage);
    }
    if (*kind >= 'A' && *kind <= 'Z')
        return FAIL_USAGE(error, "too few arguments; write %s", generator->usage);
    return true;
}

bool generator_draw(const Generator *generator, const char *spec, Sketch *sketch, Error *error)
{
    const char *colon = strchr(spec, ':');
    Span list = colon ? span_of(colon + 1) : (Span){0};
    const bool by_fwhm = generator->draw == draw_gaussian && span_skip(&list, "fwhm=");
    double arguments[MOST_ARGUMENTS] = {NAN, NAN, NAN};
    if (!read_arguments(generator, list, arguments, error))
        return false;
    if (by_fwhm) {
        arguments[0] /= sqrt(8 * M_LN2);
        arguments[1] /= sqrt(8 * M_LN2);
    }
    sketch->kernel.generated = true;
    return generator->draw(sketch, arguments, error);
}
