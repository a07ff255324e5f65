#include "kernel/shapes.h"

#include "kernel/weights.h"

#include <math.h>
#include <string.h>

typedef struct {
    double cosine, sine;
} Turn;

/* A function of the offset from the centre that is the same at (x, y) and (-x, -y). */
typedef struct Shape {
    double (*weight)(const struct Shape *shape, double x, double y);
    double size, second; /* what the function makes of them */
    const Turn *turn;    /* NULL if the shape is also its own mirror image */
} Shape;

static double or_else(double argument, double fallback)
{
    return isnan(argument) ? fallback : argument;
}

static double square(double value)
{
    return value * value;
}

static double between(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

/* Exact at right angles, so that such kernels keep their zeros and their rank. */
static Turn turn_by(double degrees)
{
    const double radians = fmod(degrees, 360) * M_PI / 180;
    const Turn turn = {cos(radians), sin(radians)};
    return fmod(degrees, 90) == 0 ? (Turn){round(turn.cosine), round(turn.sine)} : turn;
}

static double along(const Shape *shape, double x, double y)
{
    return x * shape->turn->cosine - y * shape->turn->sine;
}

static double athwart(const Shape *shape, double x, double y)
{
    return x * shape->turn->sine + y * shape->turn->cosine;
}

/* The side of a kernel that is sampled to four times its scale. */
static double side_for(double scale)
{
    return 2 * floor(4 * scale + 0.5) + 1;
}

/* The side of a kernel whose weights are 0 from this distance on. */
static double side_within(double distance)
{
    return 2 * fmax(ceil(distance), 1) - 1;
}

static void make_sum_one(double *weights, int64_t count)
{
    weights_divide(weights, count, weights_total(weights, count).sum);
}

static void fill_grid(const Kernel *kernel, const Shape *shape)
{
    const int64_t radius_x = kernel->width / 2, radius_y = kernel->height / 2;
    double *centre = kernel->planes->grid + radius_y * kernel->width + radius_x;
    for (int64_t y = 0; y <= radius_y; y++) {
        double *below = centre + y * kernel->width, *above = centre - y * kernel->width;
        for (int64_t x = radius_x; x >= -radius_x; x--)
            below[x] = above[-x] =
                x < 0 && !shape->turn ? below[-x] : shape->weight(shape, (double)x, (double)y);
    }
}

static bool draw_blur(Sketch *sketch, const Shape *shape, double width, double height, Error *error)
{
    if (!sketch_make_grids(sketch, width, height, 1, error))
        return false;
    fill_grid(&sketch->kernel, shape);
    make_sum_one(sketch->kernel.planes->grid, sketch->kernel.width * sketch->kernel.height);
    return true;
}

/* A sigma of 0 leaves its axis alone. */
static double bell(double offset, double sigma)
{
    return offset == 0 ? 1 : exp(-0.5 * square(offset / sigma));
}

static void fill_bell(double *weights, int64_t count, double sigma)
{
    const int64_t radius = count / 2;
    for (int64_t n = 0; n < count; n++)
        weights[n] = bell((double)(n - radius), sigma);
    make_sum_one(weights, count);
}

static bool draw_upright_gaussian(Sketch *sketch, double sigma_x, double sigma_y, Error *error)
{
    if (!sketch_make_factors(sketch, side_for(sigma_x), side_for(sigma_y), error))
        return false;
    fill_bell(sketch->kernel.planes->across, sketch->kernel.width, sigma_x);
    fill_bell(sketch->kernel.planes->down, sketch->kernel.height, sigma_y);
    return true;
}

static double turned_gaussian(const Shape *shape, double x, double y)
{
    return exp(-0.5 *
               (square(along(shape, x, y) / shape->size) + square(athwart(shape, x, y) / shape->second)));
}

bool draw_gaussian(Sketch *sketch, const double *arguments, Error *error)
{
    const double sigma = arguments[0], other = or_else(arguments[1], sigma);
    const Turn turn = turn_by(sigma == other ? 0 : or_else(arguments[2], 0));
    const double sigma_x = hypot(sigma * turn.cosine, other * turn.sine);
    const double sigma_y = hypot(sigma * turn.sine, other * turn.cosine);
    if (turn.cosine == 0 || turn.sine == 0)
        return draw_upright_gaussian(sketch, sigma_x, sigma_y, error);
    if (sigma == 0 || other == 0)
        return FAIL_USAGE(error, "a turned Gaussian needs both sigmas above 0; motion draws a line");
    const Shape shape = {turned_gaussian, sigma, other, &turn};
    return draw_blur(sketch, &shape, side_for(sigma_x), side_for(sigma_y), error);
}

bool draw_box(Sketch *sketch, const double *arguments, Error *error)
{
    if (!sketch_make_factors(sketch, arguments[0], or_else(arguments[1], arguments[0]), error))
        return false;
    fill_bell(sketch->kernel.planes->across, sketch->kernel.width, INFINITY);
    fill_bell(sketch->kernel.planes->down, sketch->kernel.height, INFINITY);
    return true;
}

static double half_chord(double radius, double offset)
{
    return offset < radius ? sqrt((radius - offset) * (radius + offset)) : 0;
}

/* The share of a pixel that the circle covers: a rectangle, a trapezium and a circular segment. Only the
 * first quadrant counts, so pixels on an axis are halved. */
static double disk(const Shape *shape, double x, double y)
{
    const double radius = shape->size;
    const double left = x > 0 ? x - 0.5 : 0, right = x + 0.5, low = y > 0 ? y - 0.5 : 0, high = y + 0.5;
    if (square(right) + square(high) <= square(radius))
        return 1;
    if (square(left) + square(low) >= square(radius))
        return 0;
    const double enters = between(half_chord(radius, high), left, right);
    const double leaves = between(half_chord(radius, low), left, right);
    const double rise = between(half_chord(radius, enters), low, high) - low;
    const double fall = between(half_chord(radius, leaves), low, high) - low;
    const double arc = 2 * asin(hypot(leaves - enters, rise - fall) / (2 * radius));
    const double area = (enters - left) * (high - low) + (leaves - enters) * (rise + fall) / 2 +
                        square(radius) * (arc - sin(arc)) / 2;
    return area / ((right - left) * (high - low));
}

bool draw_disk(Sketch *sketch, const double *arguments, Error *error)
{
    const Shape shape = {disk, .size = fmax(arguments[0], 0.5)};
    const double side = side_within(shape.size + 0.5);
    return draw_blur(sketch, &shape, side, side, error);
}

/* A line one pixel wide whose sides and ends fade over one pixel. */
static double streak(const Shape *shape, double x, double y)
{
    return between(1 - fabs(athwart(shape, x, y)), 0, 1) *
           between(shape->size - fabs(along(shape, x, y)), 0, 1);
}

bool draw_motion(Sketch *sketch, const double *arguments, Error *error)
{
    const Turn turn = turn_by(or_else(arguments[1], 0));
    const Shape shape = {streak, .size = arguments[0] / 2 + 0.5, .turn = &turn};
    return draw_blur(sketch, &shape, side_within(shape.size * fabs(turn.cosine) + fabs(turn.sine)),
                     side_within(shape.size * fabs(turn.sine) + fabs(turn.cosine)), error);
}

static double moffat(const Shape *shape, double x, double y)
{
    const double beta = shape->second, spread = 4 * (square(x) + square(y)) / square(shape->size);
    return x == 0 && y == 0 ? 1 : exp(-beta * log1p(spread * expm1(M_LN2 / beta)));
}

bool draw_moffat(Sketch *sketch, const double *arguments, Error *error)
{
    const Shape shape = {moffat, .size = arguments[0], .second = arguments[1]};
    return draw_blur(sketch, &shape, side_for(shape.size), side_for(shape.size), error);
}

static double airy(const Shape *shape, double x, double y)
{
    const double first_zero_of_j1 = 3.8317059702075123;
    const double phase = first_zero_of_j1 * hypot(x, y) / shape->size;
    return phase == 0 ? 1 : square(2 * j1(phase) / phase);
}

bool draw_airy(Sketch *sketch, const double *arguments, Error *error)
{
    const Shape shape = {airy, .size = arguments[0]};
    return draw_blur(sketch, &shape, side_for(shape.size), side_for(shape.size), error);
}

/* Adds a round Gaussian that sums to `amount`, times `wave` if there is one, to the middle of the grid. */
static bool add_gaussian(Sketch *sketch, double sigma, double amount, const Shape *wave, Error *error)
{
    Sketch gaussian = {0};
    const bool drawn = draw_upright_gaussian(&gaussian, sigma, sigma, error);
    const Kernel *kernel = &sketch->kernel;
    const int64_t radius = gaussian.kernel.width / 2;
    double *centre = kernel->planes->grid + kernel->width * kernel->height / 2;
    for (int64_t y = -radius; drawn && y <= radius; y++)
        for (int64_t x = -radius; x <= radius; x++)
            centre[y * kernel->width + x] += amount *
                                             kernel_weight(&gaussian.kernel, 0, radius + x, radius + y) *
                                             (wave ? wave->weight(wave, (double)x, (double)y) : 1);
    kernel_free(&gaussian.kernel);
    return drawn;
}

static bool make_square_grid(Sketch *sketch, double sigma, Error *error)
{
    return sketch_make_grids(sketch, side_for(sigma), side_for(sigma), 1, error);
}

static double paraboloid(const Shape *shape, double x, double y)
{
    return (square(x) + square(y)) / square(square(shape->size));
}

/* The Gaussian's Laplacian is (r^2 - 2 sigma^2) / sigma^4 times itself. The sampled mean of r^2 takes the
 * place of 2 sigma^2, which makes the sum 0. */
bool draw_log(Sketch *sketch, const double *arguments, Error *error)
{
    const double sigma = arguments[0];
    if (side_for(sigma) == 1)
        return FAIL_USAGE(error, "a sigma under 0.125 is too small to sample; use laplacian");
    const Shape shape = {paraboloid, .size = sigma};
    if (!make_square_grid(sketch, sigma, error) || !add_gaussian(sketch, sigma, 1, &shape, error))
        return false;
    plane_measure(&sketch->kernel, sketch->kernel.planes);
    return add_gaussian(sketch, sigma, -sketch->kernel.planes->sum, NULL, error);
}

bool draw_dog(Sketch *sketch, const double *arguments, Error *error)
{
    const double larger = fmax(arguments[0], arguments[1]);
    if (arguments[0] == arguments[1] || side_for(larger) == 1)
        return FAIL_USAGE(error, "the two sigmas must differ, and one must be at least 0.125");
    return make_square_grid(sketch, larger, error) && add_gaussian(sketch, arguments[0], 1, NULL, error) &&
           add_gaussian(sketch, arguments[1], -1, NULL, error);
}

static double ripple(const Shape *shape, double x, double y)
{
    return cos(2 * M_PI * along(shape, x, y) / shape->size);
}

bool draw_gabor(Sketch *sketch, const double *arguments, Error *error)
{
    const Turn turn = turn_by(arguments[2]);
    const Shape shape = {ripple, .size = arguments[1], .turn = &turn};
    return make_square_grid(sketch, arguments[0], error) &&
           add_gaussian(sketch, arguments[0], 1, &shape, error);
}

bool draw_unsharp(Sketch *sketch, const double *arguments, Error *error)
{
    const double sigma = arguments[0], amount = or_else(arguments[1], 1);
    return make_square_grid(sketch, sigma, error) && add_gaussian(sketch, 0, 1 + amount, NULL, error) &&
           add_gaussian(sketch, sigma, -amount, NULL, error);
}

static bool draw_cross(Sketch *sketch, double centre, double arm, Error *error)
{
    const double grid[] = {0, arm, 0, arm, centre, arm, 0, arm, 0};
    if (!sketch_make_grids(sketch, 3, 3, 1, error))
        return false;
    memcpy(sketch->kernel.planes->grid, grid, sizeof grid);
    return true;
}

bool draw_sharpen(Sketch *sketch, const double *arguments, Error *error)
{
    (void)arguments;
    return draw_cross(sketch, 5, -1, error);
}

bool draw_laplacian(Sketch *sketch, const double *arguments, Error *error)
{
    (void)arguments;
    return draw_cross(sketch, -4, 1, error);
}

static bool draw_sobel(Sketch *sketch, int axis, Error *error)
{
    /* Convolution mirrors the kernel, so this is the later sample minus the earlier. */
    static const double slope[] = {1, 0, -1}, smooth[] = {1, 2, 1};
    if (!sketch_make_factors(sketch, 3, 3, error))
        return false;
    memcpy(sketch->kernel.planes->across, axis == AXIS_X ? slope : smooth, sizeof slope);
    memcpy(sketch->kernel.planes->down, axis == AXIS_X ? smooth : slope, sizeof slope);
    return true;
}

bool draw_sobel_x(Sketch *sketch, const double *arguments, Error *error)
{
    (void)arguments;
    return draw_sobel(sketch, AXIS_X, error);
}

bool draw_sobel_y(Sketch *sketch, const double *arguments, Error *error)
{
    (void)arguments;
    return draw_sobel(sketch, AXIS_Y, error);
}

bool draw_identity(Sketch *sketch, const double *arguments, Error *error)
{
    (void)arguments;
    return draw_upright_gaussian(sketch, 0, 0, error);
}
