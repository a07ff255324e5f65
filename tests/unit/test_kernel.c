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
    const char *const specs[] = {"gaussian:900", "gaussian:3,5,270", "gaussian:2,2,30",
                                 "box:4,9",      "sobel-x",          "identity"};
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

static void the_centroid_is_measured_from_the_origin(void **state)
{
    (void)state;
    const struct {
        const char *spec;
        double x, y;
    } cases[] = {
        {"0,0,1;0,2,1", 0.5, -0.25}, {"0,0,-2;0,1,1", 0.75, -0.5}, {"box:4,3", 0.5, 0}, {"sobel-x", 0, 0}};
    for (size_t n = 0; n < COUNT_OF(cases); n++) {
        Kernel kernel = load(cases[n].spec, 1);
        double offset[2];
        kernel_centroid_offset(&kernel, 1, 1, offset);
        assert_true(offset[AXIS_X] == cases[n].x && offset[AXIS_Y] == cases[n].y);
        kernel_free(&kernel);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_factors_are_never_expanded),
        cmocka_unit_test(rank_one_is_found_and_not_imagined),
        cmocka_unit_test(a_float32_gaussian_has_rank_one_though_its_corners_underflow),
        cmocka_unit_test(millions_of_weights_sum_accurately),
        cmocka_unit_test(the_centroid_is_measured_from_the_origin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
