/* Radio beams. Convolving two Gaussians adds their covariances, on the sky (x east, y north) as in pixels. */
#include "kernel/generators.h"

#define RADIANS (M_PI / 180)
#define NARROW_VARIANCE 0.5 /* below it, samples of a Gaussian no longer have its mean and variance */

static Covariance covariance_of(Beam beam)
{
    const double major = pow(beam.major / FWHM_PER_SIGMA, 2), minor = pow(beam.minor / FWHM_PER_SIGMA, 2);
    const double east = sin(beam.angle * RADIANS), north = cos(beam.angle * RADIANS);
    return (Covariance){major * east * east + minor * north * north, (major - minor) * east * north,
                        major * north * north + minor * east * east};
}

/* An axis along which the covariance is negative gets a negative width. */
static Beam beam_of(Covariance sky)
{
    const double mean = (sky.xx + sky.yy) / 2, spread = hypot((sky.yy - sky.xx) / 2, sky.xy);
    return (Beam){FWHM_PER_SIGMA * copysign(sqrt(fabs(mean + spread)), mean + spread),
                  FWHM_PER_SIGMA * copysign(sqrt(fabs(mean - spread)), mean - spread),
                  spread > 1e-12 * fabs(mean) ? atan2(2 * sky.xy, sky.yy - sky.xx) / 2 / RADIANS : 0};
}

/* In new coordinates, where a step along the old axis n goes steps[n]. */
static Covariance transform(Covariance old, const double (*steps)[2])
{
    const double *x = steps[AXIS_X], *y = steps[AXIS_Y];
    return (Covariance){old.xx * x[0] * x[0] + 2 * old.xy * x[0] * y[0] + old.yy * y[0] * y[0],
                        old.xx * x[0] * x[1] + old.xy * (x[0] * y[1] + x[1] * y[0]) + old.yy * y[0] * y[1],
                        old.xx * x[1] * x[1] + 2 * old.xy * x[1] * y[1] + old.yy * y[1] * y[1]};
}

/* Signed; 0 for an image without a scale on the sky. */
static double pixel_area(const Calibration *image)
{
    return image->to_sky[0][0] * image->to_sky[1][1] - image->to_sky[0][1] * image->to_sky[1][0];
}

static bool has_beam(const Calibration *image)
{
    return image->beam.major > 0 && image->beam.minor > 0;
}

bool kernel_convolved_beam(const Kernel *kernel, const KernelOptions *options, Beam *beam, double *area_ratio)
{
    const Calibration *image = options->image;
    if (!kernel->is_gaussian || !image || !has_beam(image) || pixel_area(image) == 0)
        return false;
    Covariance stored = kernel->covariance;
    stored.xy *= kernel->generated && options->image_is_bottom_up ? -1 : 1;
    const Covariance added = transform(stored, image->to_sky), own = covariance_of(image->beam);
    *beam = kernel->calibration.beam.major > 0
                ? kernel->calibration.beam
                : beam_of((Covariance){own.xx + added.xx, own.xy + added.xy, own.yy + added.yy});
    *area_ratio = beam->major * beam->minor / (image->beam.major * image->beam.minor);
    return true;
}

/* How far put_bell's weights lie from the pixel nearest to their mean. */
static double bell_radius(double variance)
{
    return variance < NARROW_VARIANCE ? 1 : ceil(4 * sqrt(variance));
}

/* Puts weights with this sum, mean and variance at line[n * step]. A narrow Gaussian becomes the three
 * weights that have those moments; a beam that grows along one slanted axis only needs that. */
static void put_bell(double *line, int64_t step, double sum, double mean, double variance)
{
    const int64_t nearest = llround(mean), radius = (int64_t)bell_radius(variance);
    const double shift = mean - (double)nearest, square = variance + shift * shift;
    double total = 0;
    line += nearest * step;
    for (int64_t n = -radius; n <= radius; n++) {
        const double offset = (double)n - shift;
        line[n * step] = variance >= NARROW_VARIANCE ? exp(-0.5 * offset * offset / variance)
                         : n == 0                    ? 1 - square
                                                     : (square + (double)n * shift) / 2;
        total += line[n * step];
    }
    for (int64_t n = -radius; n <= radius; n++)
        line[n * step] *= sum / total;
}

/* Draws a Gaussian along the longer axis, then spreads each of its weights about a slanted line. */
static bool draw_moments(KernelBuilder *builder, Covariance pixels, Error *error)
{
    const bool is_wide = pixels.xx >= pixels.yy;
    const double along = fmax(pixels.xx, pixels.yy),
                 slope = fabs(pixels.xy) > 1e-6 * along ? pixels.xy / along : 0;
    const double across = fmax(fmin(pixels.xx, pixels.yy) - slope * pixels.xy, 0);
    const double length = 2 * bell_radius(along) + 1;
    const double breadth = 2 * (ceil(fabs(slope) * bell_radius(along)) + bell_radius(across)) + 1;
    if (!builder_make_plane(builder, is_wide ? length : breadth, is_wide ? breadth : length, AS_GRID, error))
        return false;
    const int64_t width = builder->kernel.width, radius = (int64_t)bell_radius(along),
                  step = is_wide ? 1 : width;
    double *centre = builder->kernel.planes->grid + width * builder->kernel.height / 2;
    put_bell(centre, step, 1, 0, along);
    for (int64_t n = -radius; n <= radius; n++) {
        const double sum = centre[n * step];
        centre[n * step] = 0;
        put_bell(centre + n * step, is_wide ? width : 1, sum, slope * (double)n, across);
    }
    return true;
}

static Beam target_beam(const ShapeArguments *arguments)
{
    const ShapeArgument major = arguments->at[0],
                        minor = isnan(arguments->at[1].value) ? major : arguments->at[1];
    const double pixel = sqrt(fabs(pixel_area(arguments->image)));
    return (Beam){major.value * (major.unit == UNIT_NONE ? pixel : 1),
                  minor.value * (minor.unit == UNIT_NONE ? pixel : 1),
                  isnan(arguments->at[2].value) ? 0 : arguments->at[2].value};
}

bool draw_beam(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const Calibration *image = arguments->image;
    const double area = pixel_area(image);
    if (!has_beam(image) || area == 0)
        return FAIL(error, "the image states no %s",
                    has_beam(image) ? "pixel size on the sky" : "beam (BMAJ and BMIN)");
    const Beam target = target_beam(arguments);
    if (target.minor > target.major)
        return FAIL_USAGE(error, "the major axis comes first");
    const Covariance wanted = covariance_of(target), own = covariance_of(image->beam);
    Beam growth = beam_of((Covariance){wanted.xx - own.xx, wanted.xy - own.xy, wanted.yy - own.yy});
    if (!(growth.minor >= -0.02 * image->beam.minor)) /* widths that agree to four digits count as equal */
        return FAIL(error,
                    "this beam does not enclose the image's, which is %.7g by %.7g arcsec at %.5g degrees",
                    image->beam.major * 3600, image->beam.minor * 3600, image->beam.angle);
    growth = (Beam){fmax(growth.major, 0), fmax(growth.minor, 0), growth.angle};
    const double(*to_sky)[2] = image->to_sky;
    const double to_pixels[2][2] = {{to_sky[1][1] / area, -to_sky[0][1] / area},
                                    {-to_sky[1][0] / area, to_sky[0][0] / area}};
    const Covariance pixels = transform(covariance_of(growth), to_pixels);
    Kernel *kernel = &builder->kernel;
    kernel->generated = false; /* it is drawn in the stored axes */
    kernel->is_gaussian = true;
    kernel->covariance = pixels;
    kernel->calibration.beam = target;
    return draw_moments(builder, pixels, error);
}
