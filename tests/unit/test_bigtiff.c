/* The choice of BigTIFF, which files small enough for a test never reach. */
#include "io/tiff/page.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

/* The version in the header of a file whose samples end at this offset. */
static int version_after(int64_t samples_end)
{
    const OutputPage page = {.raster = {.width = 1, .height = 1, .channels = 1}};
    const Writer writer = {.pages = &page, .page_count = 1};
    PagePlan plan = plan_page(&writer, 0);
    plan.image.chunks = &(Chunk){samples_end - 1, 1};
    Error error;
    DirectoryWriter directories = {samples_end, .error = &error};
    plan_directories(&directories, &plan, 1);
    assert_false(directories.failed);
    buffer_free(&directories.bytes);
    uint16_t version;
    memcpy(&version, directories.header + 2, sizeof version);
    return version;
}

static void test_classic_while_the_directory_fits(void **state)
{
    (void)state;
    assert_int_equal(version_after(100), TIFF_VERSION_CLASSIC);
    assert_int_equal(version_after(4096 * MIB - KIB), TIFF_VERSION_CLASSIC);
}

static void test_big_once_it_does_not(void **state)
{
    (void)state;
    for (int64_t short_of_limit = -2; short_of_limit < 100; short_of_limit++)
        assert_int_equal(version_after(4096 * MIB - short_of_limit), TIFF_VERSION_BIG);
    assert_int_equal(version_after(50000 * MIB), TIFF_VERSION_BIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_classic_while_the_directory_fits),
        cmocka_unit_test(test_big_once_it_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
