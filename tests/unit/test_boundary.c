/* The boundary rules against a walk along the axis, and runs against single positions. */
#include "base/boundary.h"
#include "sweep.h"

enum { MOST_SIZE = 7, REACH = 50 };

static void rules_match_the_manual(void **state)
{
    (void)state;
    static const char *const extended[] = {
        [BOUNDARY_REPLICATE] = "aaaabcdddd",   [BOUNDARY_ZERO] = "...abcd...",
        [BOUNDARY_CONSTANT] = "...abcd...",    [BOUNDARY_SYMMETRIC] = "cbaabcddcb",
        [BOUNDARY_REFLECT101] = "dcbabcdcba",  [BOUNDARY_WRAP] = "bcdabcdabc",
        [BOUNDARY_RENORMALIZE] = "...abcd...",
    };
    for (BoundaryRule rule = 0; rule < COUNT_OF(extended); rule++)
        for (int64_t position = -3; position < 7; position++) {
            const int64_t index = boundary_index(rule, position, 4);
            assert_int_equal(index == OUTSIDE ? '.' : 'a' + index, extended[rule][position + 3]);
        }
}

/* Steps `*index` along the axis, and says in which direction it goes on. */
static int64_t walk(BoundaryRule rule, int64_t *index, int64_t direction, int64_t size)
{
    if (*index + direction >= 0 && *index + direction < size) {
        *index += direction;
        return direction;
    }
    if (rule == BOUNDARY_WRAP) {
        *index = size - 1 - *index;
        return direction;
    }
    if (rule == BOUNDARY_REFLECT101 && size > 1)
        *index -= direction;
    return -direction;
}

static void rules_repeat_as_far_as_a_kernel_reaches(void **state)
{
    (void)state;
    const int64_t far = INT64_C(1) << 38;
    for (BoundaryRule rule = BOUNDARY_SYMMETRIC; rule <= BOUNDARY_WRAP; rule++)
        for (int64_t size = 1; size <= MOST_SIZE; size++)
            for (int64_t side = -1; side <= 1; side += 2)
                for (int64_t n = 0, index = 0, direction = side; n < REACH; n++) {
                    const int64_t period = boundary_period(rule, size);
                    assert_int_equal(boundary_index(rule, side * n, size), index);
                    assert_int_equal(boundary_index(rule, side * (n + far * period), size), index);
                    direction = walk(rule, &index, direction, size);
                }
}

static void runs_agree_with_single_positions(void **state)
{
    (void)state;
    for (BoundaryRule rule = 0; rule <= BOUNDARY_RENORMALIZE; rule++)
        for (int64_t size = 1; size <= MOST_SIZE; size++)
            for (int64_t position = -REACH; position < REACH; position++) {
                const BoundaryRun run = boundary_run(rule, position, size);
                assert_true(run.length >= 1);
                for (int64_t n = 0; n < min64(run.length, REACH); n++)
                    assert_int_equal(run.index + n * run.step, boundary_index(rule, position + n, size));
            }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_match_the_manual),
        cmocka_unit_test(rules_repeat_as_far_as_a_kernel_reaches),
        cmocka_unit_test(runs_agree_with_single_positions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
