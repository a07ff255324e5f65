/* Whatever the mode, origin, region and folding, each weight must meet the sample that the manual says. */
#include "plan/stencil.h"
#include "sweep.h"

#include <math.h>

enum { MOST_TAPS = 24, MOST_SIDE = 9 };

typedef struct {
    Kernel kernel;
    KernelPlane plane;
    double grid[MOST_TAPS * MOST_TAPS], across[MOST_TAPS], down[MOST_TAPS];
    GeometrySettings settings;
    int64_t source_size[2];
} Case;

/* Small integers, whose sums are exact, with zeros at the ends too. */
static void random_kernel(Case *c)
{
    const int64_t width = random_between(1, MOST_TAPS), height = random_between(1, MOST_TAPS);
    for (int n = 0; n < MOST_TAPS; n++) {
        c->across[n] = (double)random_between(-1, 2);
        c->down[n] = (double)random_between(-1, 2);
    }
    for (int64_t n = 0; n < width * height; n++)
        c->grid[n] = c->across[n % width] * c->down[n / width] * (double)random_between(1, 3);
    c->plane = random_below(2) ? (KernelPlane){.grid = c->grid}
                               : (KernelPlane){.across = c->across, .down = c->down};
    c->plane.has_negative = true;
    c->kernel = (Kernel){.width = width, .height = height, .planes = &c->plane, .plane_count = 1};
}

static int64_t kernel_size(const Case *c, int axis)
{
    return axis == AXIS_X ? c->kernel.width : c->kernel.height;
}

static int64_t result_size(const Case *c, int axis)
{
    const int64_t growth = c->settings.mode == MODE_SAME ? 0 : kernel_size(c, axis) - 1;
    return c->source_size[axis] + (c->settings.mode == MODE_VALID ? -growth : growth);
}

static void random_case(Case *c)
{
    random_kernel(c);
    const int64_t reach = random_below(2) ? MOST_TAPS : INT64_C(1) << 29;
    c->settings = (GeometrySettings){
        .correlate = random_below(2),
        .origin = {ORIGIN_AT, random_between(-reach / 2, reach), random_between(-reach / 2, reach)},
        .mode = (Mode)random_below(MODE_VALID + 1),
        .has_boundary = true,
    };
    int64_t start[2], size[2];
    for (int axis = AXIS_X; axis <= AXIS_Y; axis++) {
        c->settings.boundary[axis].rule = (BoundaryRule)random_below(BOUNDARY_RENORMALIZE + 1);
        c->source_size[axis] =
            random_between(1, MOST_SIDE) + (c->settings.mode == MODE_VALID ? kernel_size(c, axis) - 1 : 0);
        start[axis] = random_below(2) * random_below(result_size(c, axis));
        size[axis] = random_between(1, result_size(c, axis) - start[axis]);
    }
    c->settings.region = (Rect){start[AXIS_X], start[AXIS_Y], size[AXIS_X], size[AXIS_Y]};
}

/* The source position that a weight meets for a result of the whole image. */
static int64_t position_by_the_manual(const Case *c, int axis, int64_t result, int64_t weight)
{
    const GeometrySettings *settings = &c->settings;
    const int64_t last = kernel_size(c, axis) - 1;
    const int64_t origin = axis == AXIS_X ? settings->origin.x : settings->origin.y;
    if (settings->mode == MODE_SAME)
        return settings->correlate ? result - origin + weight : result + origin - weight;
    return result + (settings->correlate ? weight : last - weight) - (settings->mode == MODE_FULL ? last : 0);
}

/* Every pixel has a value of its own, and so has each of the two outsides. */
static double sample_at(const Case *c, int64_t x, int64_t y)
{
    const int64_t column = boundary_index(c->settings.boundary[AXIS_X].rule, x, c->source_size[AXIS_X]);
    const int64_t row = boundary_index(c->settings.boundary[AXIS_Y].rule, y, c->source_size[AXIS_Y]);
    return (double)(row == OUTSIDE ? 7777 : column == OUTSIDE ? 999 : (row * 41 + column) * (column + 3) + 1);
}

static double sum_by_the_manual(const Case *c, StencilForm form, int64_t x, int64_t y)
{
    double sum = 0;
    for (int64_t j = 0; j < c->kernel.height; j++)
        for (int64_t i = 0; i < c->kernel.width; i++) {
            const double weight = kernel_weight(&c->kernel, 0, i, j);
            sum += (form == STENCIL_WEIGHTS ? weight : fabs(weight)) *
                   sample_at(c, position_by_the_manual(c, AXIS_X, c->settings.region.x + x, i),
                             position_by_the_manual(c, AXIS_Y, c->settings.region.y + y, j));
        }
    return sum;
}

static double sum_by_stencil(const Case *c, const Stencil *stencil, StencilForm form, int64_t left,
                             int64_t top)
{
    double sum = 0;
    for (int64_t j = 0; j < stencil->height; j++)
        for (int64_t i = 0; i < stencil->width; i++)
            sum += stencil_at(stencil, form, i, j) * sample_at(c, left + i, top + j);
    return sum;
}

static bool plan(Geometry *geometry, const Case *c)
{
    const KernelExtent extent = kernel_extent(&c->kernel, &c->settings.origin);
    return geometry_plan(geometry, &extent, &c->settings, c->source_size, 0, &(Error){0});
}

static void stencils_give_the_sums_of_their_kernels(void **state)
{
    (void)state;
    for (int n = 0; n < 5000; n++) {
        Case c;
        Geometry geometry;
        random_case(&c);
        assert_true(plan(&geometry, &c));
        const Axis *across = &geometry.axes[AXIS_X], *down = &geometry.axes[AXIS_Y];
        Stencil *stencil = stencils_build(
            &(StencilKey){&c.kernel, {across->fold, down->fold}, 1, false, false}, &(Error){0});
        const int64_t x = random_below(across->result_size), y = random_below(down->result_size);
        for (StencilForm form = STENCIL_WEIGHTS; form <= STENCIL_MAGNITUDES; form++)
            assert_true(sum_by_stencil(&c, stencil, form, across->first + x, down->first + y) ==
                        sum_by_the_manual(&c, form, x, y));
        stencils_free(stencil, 1);
    }
}

/* Sizes are rounded up, so that images of about one size share a stencil. */
static int64_t at_most_rounded_to(int64_t size)
{
    return size + min64(size / 2, 63);
}

static void the_origin_is_placed_and_stencils_stay_small(void **state)
{
    (void)state;
    for (int n = 0; n < 5000; n++) {
        Case c;
        Geometry geometry;
        random_case(&c);
        assert_true(plan(&geometry, &c));
        const Axis *x = &geometry.axes[AXIS_X];
        assert_int_equal(x->result_size, c.settings.region.width);
        assert_int_equal(x->origin,
                         position_by_the_manual(&c, AXIS_X, c.settings.region.x, c.settings.origin.x));
        assert_true(x->fold.size <= x->fold.last_weight - x->fold.first_weight + 1);
        const int64_t source_size = at_most_rounded_to(x->source_size);
        assert_true(x->fold.size <= source_size + max64(source_size, at_most_rounded_to(x->result_size) + 1));
    }
}

static void shards_cover_the_rows_once(void **state)
{
    (void)state;
    for (int n = 0; n < 500; n++) {
        Case c;
        Geometry whole, part;
        random_case(&c);
        assert_true(plan(&whole, &c));
        const Axis *rows = &whole.axes[AXIS_Y];
        int64_t next = rows->origin;
        c.settings.shards = (int)random_between(1, rows->result_size);
        for (c.settings.shard = 1; c.settings.shard <= c.settings.shards; c.settings.shard++) {
            assert_true(plan(&part, &c));
            assert_int_equal(part.axes[AXIS_Y].origin, next);
            assert_true(part.axes[AXIS_Y].result_size > 0);
            next += part.axes[AXIS_Y].result_size;
        }
        assert_int_equal(next, rows->origin + rows->result_size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stencils_give_the_sums_of_their_kernels),
        cmocka_unit_test(the_origin_is_placed_and_stencils_stay_small),
        cmocka_unit_test(shards_cover_the_rows_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
