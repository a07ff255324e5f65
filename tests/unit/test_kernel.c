/* What the planner relies on and no output shows: factors, misfit, sums and the centroid. */
#include "kernel/weights.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

static Kernel load(const char *spec, double zoom)
{
    Kernel kernel;
    Error error;
    if (!kernel_load(&kernel, spec, &(KernelOptions){.zoom = zoom}, &error))
        fail_msg("%s", error.message);
    return kernel;
}

static void generated_factors_are_never_expanded(void **state)
{
    (void)state;
    const char *const specs[] = {"gaussian:900", "gaussian:3,5,270", "gaussian:2,2,30", "box:4,9"};
    for (size_t n = 0; n < 2 * COUNT_OF(specs); n++) {
        Kernel kernel = load(specs[n / 2], n % 2 ? 1.7 : 1);
        assert_null(kernel.planes->grid);
        assert_non_null(kernel.planes->across);
        kernel_free(&kernel);
    }
}

static void rank_one_is_found_and_not_imagined(void **state)
{
    (void)state;
    const struct {
        const char *spec;
        bool has_factors;
    } cases[] = {
        {"1,0,-1;2,0,-2;1,0,-1", true},
        {"0,0;0,-3", true},
        {"1;2;3", true},
        {"0,0;0,0", true},
        {"gabor:3,7,90", true},
        {"1,2;2,4.0001", false},
        {"1,1e-9;1e-9,0", false},
        {"1,0;0,1e-20", false},
        {"1e-50,0;0,1e-50", false},
        {"disk:3", false},
    };
    for (size_t n = 0; n < COUNT_OF(cases); n++) {
        Kernel kernel = load(cases[n].spec, 1);
        assert_int_equal(kernel.planes->across != NULL, cases[n].has_factors);
        kernel_free(&kernel);
    }
}

static void a_float32_gaussian_has_rank_one_though_its_corners_underflow(void **state)
{
    (void)state;
    enum { RADIUS = 30, SIDE = 2 * RADIUS + 1 };
    static double grid[SIDE][SIDE];
    for (int y = -RADIUS; y <= RADIUS; y++)
        for (int x = -RADIUS; x <= RADIUS; x++)
            grid[RADIUS + y][RADIUS + x] = (float)(exp(-(x * x + y * y) / 8.0) / 25);
    KernelPlane plane = {.grid = (double *)grid};
    Error error;
    assert_true(plane_find_factors(&(Kernel){.width = SIDE, .height = SIDE, .depth = 1}, &plane, &error));
    assert_true(grid[0][0] == 0 && plane.across && plane.misfit > 1e-8 && plane.misfit < 2.4e-7);
    free(plane.across);
    free(plane.down);
}

static void millions_of_weights_sum_accurately(void **state)
{
    (void)state;
    Kernel kernel = load("box:4000000,1", 1);
    assert_true(fabs(kernel.planes->across[0] * 4e6 - 1) < 1e-15);
    assert_true(fabs(kernel.planes->sum - 1) < 1e-14);
    kernel_free(&kernel);
}

static void the_centroid_is_that_of_k_or_its_magnitudes(void **state)
{
    (void)state;
    const struct {
        const char *spec;
        double x, y;
    } cases[] = {
        {"0,0,1;0,2,1", 0.5, -0.25}, {"0,0,-2;0,1,1", 0.75, -0.5}, {"box:4,3", 0.5, 0}, {"sobel-x", 0, 0}};
    for (size_t n = 0; n < COUNT_OF(cases); n++) {
        Kernel kernel = load(cases[n].spec, 1);
        assert_true(kernel_centroid(&kernel, AXIS_X) == 1 + cases[n].x);
        assert_true(kernel_centroid(&kernel, AXIS_Y) == 1 + cases[n].y);
        kernel_free(&kernel);
    }
}

static void assert_near(double got, double wanted, double tolerance)
{
    if (!(fabs(got - wanted) <= tolerance))
        fail_msg("%.15g is not %.15g", got, wanted);
}

static void a_gaussian_with_depth_is_three_factors(void **state)
{
    (void)state;
    Kernel kernel = load("gaussian:2048,z=1000", 1);
    int64_t peak[AXES];
    kernel_find_origin(&kernel, &(Origin){.rule = ORIGIN_PEAK}, peak);
    assert_true(kernel.width == 16385 && kernel.depth == 8001 && !kernel.planes->grid);
    assert_true(peak[AXIS_X] == 8192 && peak[AXIS_Y] == 8192 && peak[AXIS_Z] == 4000 &&
                kernel_centroid(&kernel, AXIS_Z) == 4000);
    assert_near(kernel.planes->sum, 1, 1e-14);
    assert_near(kernel_weight(&kernel, 0, 5, 5000 * kernel.height + 7) /
                    kernel_weight(&kernel, 0, 5, 4000 * kernel.height + 7),
                exp(-0.5), 1e-14);
    kernel_free(&kernel);
}

static double moment(const Kernel *kernel, int x_power, int y_power)
{
    double total = 0;
    for (int64_t j = 0; j < kernel->height; j++)
        for (int64_t i = 0; i < kernel->width; i++)
            total += kernel_weight(kernel, 0, i, j) * pow(from_middle(i, kernel->width), x_power) *
                     pow(from_middle(j, kernel->height), y_power);
    return total;
}

/* East is to the left and north up, as in most maps; pixels are 1 arcsec. */
static const Calibration radio_map = {
    UNIT_DEGREE, {1.0 / 3600, 1.0 / 3600}, {{-1.0 / 3600, 0}, {0, 1.0 / 3600}}, {8.0 / 3600, 4.0 / 3600, 30}};

static Kernel load_for_map(const char *spec, const KernelOptions *options)
{
    Kernel loaded = load(spec, 1), kernel;
    Error error;
    assert_true(loaded.needs_image);
    if (!kernel_for_image(&kernel, &loaded, 0, options, &error))
        fail_msg("%s", error.message);
    kernel_free(&loaded);
    return kernel;
}

static void rounding_a_beam_takes_a_slanted_line_with_the_right_moments(void **state)
{
    (void)state;
    Kernel kernel = load_for_map("beam:8arcsec", &(KernelOptions){.zoom = 1, .image = &radio_map});
    const double variance = (64 - 16) / (8 * M_LN2), x = -sin(120 * M_PI / 180), y = cos(120 * M_PI / 180);
    assert_near(moment(&kernel, 0, 0), 1, 1e-14);
    assert_near(moment(&kernel, 2, 0), variance * x * x, 0.01);
    assert_near(moment(&kernel, 1, 1), variance * x * y, 0.01);
    assert_near(moment(&kernel, 0, 2), variance * y * y, 0.01);
    kernel_free(&kernel);
}

static void a_gaussian_along_the_beam_lengthens_it_as_seen(void **state)
{
    (void)state;
    const KernelOptions options = {.zoom = 1, .image = &radio_map, .image_is_bottom_up = true};
    Kernel kernel = load_for_map("gaussian:fwhm=6arcsec,3arcsec,120", &options);
    Beam beam;
    double area_ratio;
    assert_true(kernel_convolved_beam(&kernel, &options, &beam, &area_ratio));
    assert_near(beam.major * 3600, 10, 1e-9);
    assert_near(beam.minor * 3600, 5, 1e-9);
    assert_near(beam.angle, 30, 1e-9);
    assert_near(area_ratio, 50.0 / 32, 1e-9);
    kernel_free(&kernel);
}

static void joined_kernels_share_an_origin_and_keep_their_factors(void **state)
{
    (void)state;
    Kernel grid = load("2x2+0+1: 1,2,3,5", 1), deep = load("gaussian:1,0,z=0.5", 1),
           slope = load("sobel-y", 1), joined;
    const KernelPart parts[] = {{.kernel = &grid}, {0}, {.kernel = &deep}, {.kernel = &slope}};
    const KernelOptions options = {.image_is_bottom_up = true};
    Error error;
    int64_t at[AXES];
    assert_true(kernel_join(&joined, parts, 4, &(Origin){0}, &options, &error));
    kernel_find_origin(&joined, &(Origin){.rule = ORIGIN_PEAK}, at);
    assert_true(joined.width == 9 && joined.height == 3 && joined.depth == 5);
    assert_true(at[AXIS_X] == 4 && at[AXIS_Y] == 1 && at[AXIS_Z] == 2);
    const int64_t row = 2 * 3 + 1;
    assert_true(kernel_weight(&joined, 0, 4, row) == 3 && kernel_weight(&joined, 0, 5, row - 1) == 2);
    assert_true(joined.planes[0].sum == 11 && joined.planes[0].through);
    assert_true(joined.planes[1].is_absent && kernel_weight(&joined, 1, 4, row) == 1);
    assert_true(!joined.planes[2].grid &&
                kernel_weight(&joined, 2, 3, row + 3) == kernel_weight(&deep, 0, 3, 3));
    assert_true(kernel_weight(&joined, 3, 4, row - 1) == -2);
    kernel_free(&grid);
    kernel_free(&deep);
    kernel_free(&slope);
    kernel_free(&joined);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_factors_are_never_expanded),
        cmocka_unit_test(rank_one_is_found_and_not_imagined),
        cmocka_unit_test(a_float32_gaussian_has_rank_one_though_its_corners_underflow),
        cmocka_unit_test(millions_of_weights_sum_accurately),
        cmocka_unit_test(the_centroid_is_that_of_k_or_its_magnitudes),
        cmocka_unit_test(a_gaussian_with_depth_is_three_factors),
        cmocka_unit_test(rounding_a_beam_takes_a_slanted_line_with_the_right_moments),
        cmocka_unit_test(a_gaussian_along_the_beam_lengthens_it_as_seen),
        cmocka_unit_test(joined_kernels_share_an_origin_and_keep_their_factors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
