/* Draws the generated kernels. */
#include "kernel/generators.h"

#include "base/memory.h"

typedef struct {
    double x, y;
} Vector;

/* A function of the offset from the centre that is the same at (x, y) and (-x, -y). */
typedef struct Shape {
    double (*weight)(const struct Shape *shape, double x, double y);
    Vector size, second; /* what the function makes of them */
    double number;       /* likewise */
    bool is_turned;      /* if not, the shape is also its own mirror image */
} Shape;

static ShapeArgument or_else(ShapeArgument argument, ShapeArgument fallback)
{
    return isnan(argument.value) ? fallback : argument;
}

static double number_or(ShapeArgument argument, double fallback)
{
    return isnan(argument.value) ? fallback : argument.value;
}

static Vector pixels_of(ShapeArgument length)
{
    return (Vector){length.x, length.y};
}

static double square(double value)
{
    return value * value;
}

static double between(double value, double low, double high)
{
    return value < low ? low : value > high ? high : value;
}

static double dot(Vector vector, double x, double y)
{
    return vector.x * x + vector.y * y;
}

/* A step of 1 at this angle. Exact at right angles, so that such kernels keep their zeros and their rank. */
static Vector direction(double degrees)
{
    const double radians = fmod(degrees, 360) * M_PI / 180;
    const Vector step = {cos(radians), -sin(radians)};
    return fmod(degrees, 90) == 0 ? (Vector){round(step.x), round(step.y)} : step;
}

/* A length at an angle, in columns and rows. Where pixels are not square, the angle is that on the ground. */
static Vector laid_at(ShapeArgument length, double degrees)
{
    const Vector step = direction(degrees);
    return (Vector){length.x * step.x, length.y * step.y};
}

/* The odd side that samples a shape out to this distance. */
static double side_reaching(double distance)
{
    return 2 * floor(distance + 0.5) + 1;
}

/* The sides of a shape without an edge, which is sampled out to `radius=` or to so many times its scale. */
static Vector sides_for(const ShapeArguments *arguments, Vector scale, double times)
{
    const ShapeArgument radius = arguments->at[ARGUMENT_RADIUS];
    const Vector reach = isnan(radius.value) ? (Vector){times * scale.x, times * scale.y} : pixels_of(radius);
    return (Vector){scale.x > 0 ? side_reaching(reach.x) : 1, scale.y > 0 ? side_reaching(reach.y) : 1};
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

/* Computes a half, a quarter or an eighth of the weights, and mirrors those. */
static void fill_grid(const Kernel *kernel, const Shape *shape)
{
    const int64_t width = kernel->width, radius_x = width / 2, radius_y = kernel->height / 2;
    const bool is_round = !shape->is_turned && width == kernel->height && shape->size.x == shape->size.y &&
                          shape->second.x == shape->second.y;
    double *centre = kernel->planes->grid + radius_y * width + radius_x;
    for (int64_t y = 0; y <= radius_y; y++) {
        double *below = centre + y * width, *above = centre - y * width;
        for (int64_t x = radius_x; x >= -radius_x; x--)
            below[x] = above[-x] = x < 0 && !shape->is_turned ? below[-x]
                                   : x < y && is_round        ? centre[x * width + y]
                                                              : shape->weight(shape, (double)x, (double)y);
    }
}

static bool draw_blur(KernelBuilder *builder, const Shape *shape, Vector sides, Error *error)
{
    if (!builder_make_plane(builder, sides.x, sides.y, AS_GRID, error))
        return false;
    fill_grid(&builder->kernel, shape);
    make_sum_one(builder->kernel.planes->grid, builder->kernel.width * builder->kernel.height);
    return true;
}

/* A Gaussian that sums to 1; a sigma of 0 leaves its axis alone. Returns the variance of the samples. */
static double fill_bell(double *weights, int64_t count, double sigma)
{
    double variance = 0;
    for (int64_t n = 0; n < count; n++)
        weights[n] = n == count / 2 ? 1 : exp(-0.5 * square(from_middle(n, count) / sigma));
    make_sum_one(weights, count);
    for (int64_t n = 0; n < count; n++)
        variance += weights[n] * square(from_middle(n, count));
    return variance;
}

/* A Gaussian under a pixel wide blurs less than its sigma says, which a radio beam must follow. */
static double true_variance(double sampled, double sigma)
{
    return sampled < 0.99 * square(sigma) ? sampled : square(sigma);
}

static bool draw_upright_gaussian(KernelBuilder *builder, Vector sigma, Vector sides, Error *error)
{
    Kernel *kernel = &builder->kernel;
    if (!builder_make_plane(builder, sides.x, sides.y, AS_FACTORS, error))
        return false;
    kernel->covariance.xx = true_variance(fill_bell(kernel->planes->across, kernel->width, sigma.x), sigma.x);
    kernel->covariance.yy = true_variance(fill_bell(kernel->planes->down, kernel->height, sigma.y), sigma.y);
    return true;
}

static double turned_gaussian(const Shape *shape, double x, double y)
{
    return exp(-0.5 * (square(dot(shape->size, x, y)) + square(dot(shape->second, x, y))));
}

/* `one` and `other` are the axes of the ellipse at one sigma. */
static bool draw_turned_gaussian(KernelBuilder *builder, Vector one, Vector other, Vector sides, Error *error)
{
    const double area = one.x * other.y - one.y * other.x;
    if (area == 0)
        return FAIL_USAGE(error, "a turned Gaussian needs both sigmas above 0; motion draws a line");
    const Shape shape = {
        turned_gaussian, {other.y / area, -other.x / area}, {-one.y / area, one.x / area}, .is_turned = true};
    builder->kernel.covariance = (Covariance){
        square(one.x) + square(other.x), one.x * one.y + other.x * other.y, square(one.y) + square(other.y)};
    return draw_blur(builder, &shape, sides, error);
}

static bool add_bell_along_z(KernelBuilder *builder, double sigma, Error *error)
{
    if (!(side_reaching(4 * sigma) > 1))
        return true;
    if (!builder_add_depth(builder, side_reaching(4 * sigma), error))
        return false;
    fill_bell(builder->kernel.planes->through, builder->kernel.depth, sigma);
    return true;
}

bool draw_gaussian(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const ShapeArgument first = arguments->at[0], second = or_else(arguments->at[1], first);
    const double degrees = first.x == second.x && first.y == second.y ? 0 : number_or(arguments->at[2], 0);
    const Vector one = laid_at(first, degrees), other = laid_at(second, degrees + 90);
    const Vector sigma = {hypot(one.x, other.x), hypot(one.y, other.y)},
                 sides = sides_for(arguments, sigma, 4);
    builder->kernel.is_gaussian = true;
    return (fmod(degrees, 90) == 0 ? draw_upright_gaussian(builder, sigma, sides, error)
                                   : draw_turned_gaussian(builder, one, other, sides, error)) &&
           add_bell_along_z(builder, arguments->at[ARGUMENT_Z].x, error);
}

/* A length in units need not be whole; the box is then centred on a pixel, and its ends weigh less. */
static double box_side(double length)
{
    return length == floor(length) ? fmax(length, 1) : side_within(length / 2 + 0.5);
}

static void fill_box(double *weights, int64_t count, double length)
{
    for (int64_t n = 0; n < count; n++)
        weights[n] = fmin(length / 2 + 0.5 - fabs(from_middle(n, count)), 1);
    make_sum_one(weights, count);
}

bool draw_box(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const double width = arguments->at[0].x, height = or_else(arguments->at[1], arguments->at[0]).y;
    if (!builder_make_plane(builder, box_side(width), box_side(height), AS_FACTORS, error))
        return false;
    fill_box(builder->kernel.planes->across, builder->kernel.width, width);
    fill_box(builder->kernel.planes->down, builder->kernel.height, height);
    return true;
}

static double half_chord(double radius, double offset)
{
    return offset < radius ? sqrt((radius - offset) * (radius + offset)) : 0;
}

/* The share of a pixel that an ellipse covers. Rows are stretched to make it a circle, which covers a
 * rectangle, a trapezium and a segment. Only the first quadrant counts, so pixels on an axis are halved. */
static double covered_share(Vector radii, double x, double y)
{
    const double radius = radii.x, stretch = radius > 0 ? radius / radii.y : 1;
    const double left = x > 0 ? x - 0.5 : 0, right = x + 0.5;
    const double low = y > 0 ? (y - 0.5) * stretch : 0, high = (y + 0.5) * stretch;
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

static double ring(const Shape *shape, double x, double y)
{
    const double outer = covered_share(shape->size, x, y);
    return outer > 0 && shape->second.x > 0 ? fmax(outer - covered_share(shape->second, x, y), 0) : outer;
}

static bool draw_ring(KernelBuilder *builder, Vector inner, ShapeArgument outer, Error *error)
{
    const Shape shape = {ring, {fmax(outer.x, 1e-3), fmax(outer.y, 1e-3)}, .second = inner};
    return draw_blur(builder, &shape, (Vector){side_within(outer.x + 0.5), side_within(outer.y + 0.5)},
                     error);
}

bool draw_disk(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    return draw_ring(builder, (Vector){0}, arguments->at[0], error);
}

bool draw_annulus(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const ShapeArgument inner = arguments->at[0], outer = arguments->at[1];
    if (inner.x >= outer.x || inner.y >= outer.y)
        return FAIL_USAGE(error, "the inner radius must be less than the outer");
    return draw_ring(builder, pixels_of(inner), outer, error);
}

/* A line one pixel wide whose sides and ends fade over one pixel. `size` is its direction, and `number` how
 * far it reaches. */
static double streak(const Shape *shape, double x, double y)
{
    return between(1 - fabs(dot(shape->size, y, -x)), 0, 1) *
           between(shape->number - fabs(dot(shape->size, x, y)), 0, 1);
}

bool draw_motion(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const ShapeArgument given = arguments->at[0];
    const double degrees = number_or(arguments->at[1], 0);
    const Vector line = laid_at(given, degrees);
    const double length = given.x == given.y ? given.x : hypot(line.x, line.y), reach = length / 2 + 0.5;
    const Vector step = given.x == given.y ? direction(degrees) : (Vector){line.x / length, line.y / length};
    const Vector sides = {side_within(reach * fabs(step.x) + fabs(step.y)),
                          side_within(reach * fabs(step.y) + fabs(step.x))};
    return draw_blur(builder, &(Shape){streak, step, .number = reach, .is_turned = true}, sides, error);
}

/* In units of the shape's size. */
static double squared_distance(const Shape *shape, double x, double y)
{
    return square(x / shape->size.x) + square(y / shape->size.y);
}

/* `size` is alpha, and `number` beta. */
static double moffat(const Shape *shape, double x, double y)
{
    return x == 0 && y == 0 ? 1 : exp(-shape->number * log1p(squared_distance(shape, x, y)));
}

bool draw_moffat(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const Vector fwhm = pixels_of(arguments->at[0]);
    const double beta = arguments->at[1].value, per_alpha = 2 * sqrt(fmin(expm1(M_LN2 / beta), 1e200));
    const Shape shape = {moffat, {fwhm.x / per_alpha, fwhm.y / per_alpha}, .number = beta};
    return draw_blur(builder, &shape, sides_for(arguments, fwhm, 4), error);
}

static double airy(const Shape *shape, double x, double y)
{
    const double first_zero_of_j1 = 3.8317059702075123;
    const double phase = first_zero_of_j1 * sqrt(squared_distance(shape, x, y));
    return phase == 0 ? 1 : square(2 * j1(phase) / phase);
}

bool draw_airy(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const Shape shape = {airy, .size = pixels_of(arguments->at[0])};
    return draw_blur(builder, &shape, sides_for(arguments, shape.size, 4), error);
}

static double exponential(const Shape *shape, double x, double y)
{
    return exp(-sqrt(squared_distance(shape, x, y)));
}

bool draw_exponential(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const Shape shape = {exponential, .size = pixels_of(arguments->at[0])};
    return draw_blur(builder, &shape, sides_for(arguments, shape.size, 10), error);
}

/* The kernels below are sums of two products, each of a row and a column. These start as Gaussians. */
static bool start_products(KernelBuilder *builder, const ShapeArguments *arguments, Vector one, Vector other,
                           Error *error)
{
    const Vector sides = sides_for(arguments, (Vector){fmax(one.x, other.x), fmax(one.y, other.y)}, 4);
    const Kernel *kernel = &builder->kernel;
    if (!builder_make_plane(builder, sides.x, sides.y, AS_TWO_PRODUCTS, error))
        return false;
    for (int n = 0; n < 2; n++) {
        const Vector sigma = n == 0 ? one : other, own = sides_for(arguments, sigma, 4);
        for (int axis = AXIS_X; axis <= AXIS_Y; axis++) {
            const int64_t count = (int64_t)(axis == AXIS_X ? own.x : own.y);
            fill_bell(kernel->planes->products[n][axis] + (kernel_side(kernel, axis) - count) / 2, count,
                      axis == AXIS_X ? sigma.x : sigma.y);
        }
    }
    return true;
}

/* Takes so much of each product. A small kernel is applied faster as a grid. */
static bool finish_products(KernelBuilder *builder, double of_one, double of_other, Error *error)
{
    enum { LEAST_SIDE = 512 };
    const Kernel *kernel = &builder->kernel;
    for (int64_t j = 0; j < kernel->height; j++) {
        kernel->planes->products[0][AXIS_Y][j] *= of_one;
        kernel->planes->products[1][AXIS_Y][j] *= of_other;
    }
    return min64(kernel->width, kernel->height) >= LEAST_SIDE || builder_expand_products(builder, error);
}

/* A Gaussian's second derivative is (x^2 - sigma^2) / sigma^4 times itself. The sampled variance takes the
 * place of sigma^2, which makes the sum 0. This leaves it multiplied by sigma^2. */
static void fill_second_derivative(double *weights, int64_t count, double sigma)
{
    const double variance = fill_bell(weights, count, sigma);
    for (int64_t n = 0; n < count; n++)
        weights[n] *= (square(from_middle(n, count)) - variance) / square(sigma);
}

bool draw_log(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const Vector sigma = pixels_of(arguments->at[0]), sides = sides_for(arguments, sigma, 4);
    if (fmax(sigma.x, sigma.y) < 0.125 || sides.x * sides.y == 1)
        return FAIL_USAGE(error, "a sigma under 0.125 is too small to sample; use laplacian");
    if (!start_products(builder, arguments, sigma, sigma, error))
        return false;
    fill_second_derivative(builder->kernel.planes->products[0][AXIS_X], builder->kernel.width, sigma.x);
    fill_second_derivative(builder->kernel.planes->products[1][AXIS_Y], builder->kernel.height, sigma.y);
    return finish_products(builder, 1 / (sigma.x * sigma.y), 1 / (sigma.x * sigma.y), error);
}

bool draw_dog(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const Vector one = pixels_of(arguments->at[0]), other = pixels_of(arguments->at[1]);
    if ((one.x == other.x && one.y == other.y) || fmax(fmax(one.x, one.y), fmax(other.x, other.y)) < 0.125)
        return FAIL_USAGE(error, "the two sigmas must differ, and one must be at least 0.125");
    if (!start_products(builder, arguments, one, other, error))
        return false;
    /* a b - c d = (a - c) b + c (b - d), which hardly cancel however near the sigmas are. */
    double *(*products)[2] = builder->kernel.planes->products;
    for (int64_t i = 0; i < builder->kernel.width; i++)
        products[0][AXIS_X][i] -= products[1][AXIS_X][i];
    for (int64_t j = 0; j < builder->kernel.height; j++)
        products[1][AXIS_Y][j] = products[0][AXIS_Y][j] - products[1][AXIS_Y][j];
    return finish_products(builder, 1, 1, error);
}

/* cos(a + b) = cos(a) cos(b) - sin(a) sin(b). */
bool draw_gabor(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const Vector sigma = pixels_of(arguments->at[0]), step = direction(arguments->at[2].value);
    const double cycles[] = {step.x / arguments->at[1].x, step.y / arguments->at[1].y};
    if (!start_products(builder, arguments, sigma, sigma, error))
        return false;
    for (int axis = AXIS_X; axis <= AXIS_Y; axis++)
        for (int64_t n = 0, count = kernel_side(&builder->kernel, axis); n < count; n++) {
            builder->kernel.planes->products[0][axis][n] *=
                cos(2 * M_PI * cycles[axis] * from_middle(n, count));
            builder->kernel.planes->products[1][axis][n] *=
                sin(2 * M_PI * cycles[axis] * from_middle(n, count));
        }
    return finish_products(builder, 1, -1, error);
}

bool draw_unsharp(KernelBuilder *builder, const ShapeArguments *arguments, Error *error)
{
    const double amount = number_or(arguments->at[1], 1);
    if (!start_products(builder, arguments, (Vector){0}, pixels_of(arguments->at[0]), error))
        return false;
    return finish_products(builder, 1 + amount, -amount, error);
}
