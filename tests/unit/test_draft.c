/* Drafts where there are no nameless files, as on NFS: they need a hidden name, which must never stay. */
#include "io/draft.h"

#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static char folder[] = "drafts-XXXXXX";

/* Hides /proc, without which a nameless file cannot be linked. */
int access(const char *name, int type)
{
    (void)name;
    (void)type;
    return -1;
}

static size_t count_hidden(void)
{
    glob_t found = {0};
    const size_t count = glob(".fftconv-*", 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static Draft *draft_of(int64_t bytes)
{
    Error error;
    Draft *draft = draft_create("out", &error);
    assert_non_null(draft);
    assert_true(draft_write(draft, 0, "abcdef", bytes, &error));
    return draft;
}

static void test_only_publishing_replaces_the_file(void **state)
{
    (void)state;
    Error error;
    Draft *drafts[] = {draft_of(1), draft_of(2), draft_of(3)};
    assert_int_equal(count_hidden(), 3);
    assert_int_equal(size_of("out"), -1);
    assert_true(draft_publish(drafts[1], NULL, NULL, &error));
    bool gave_way = false;
    assert_true(draft_publish(drafts[2], NULL, &gave_way, &error) && gave_way);
    draft_close(drafts[2]);
    assert_int_equal(size_of("out"), 2);
    assert_true(draft_publish(drafts[0], NULL, NULL, &error));
    draft_close(drafts[0]);
    draft_close(drafts[1]);
    assert_int_equal(size_of("out"), 1);
    assert_int_equal(count_hidden(), 0);
    unlink("out");
}

static void test_abandoning_removes_all_names_for_good(void **state)
{
    (void)state;
    Error error;
    Draft *first = draft_of(1), *second = draft_of(2);
    drafts_abandon();
    assert_null(draft_create("out", &error));
    assert_int_equal(count_hidden(), 0);
    assert_false(draft_publish(first, NULL, NULL, &error));
    assert_int_equal(size_of("out"), -1);
    draft_close(first);
    draft_close(second);
}

static int enter_folder(void **state)
{
    (void)state;
    return !mkdtemp(folder) || chdir(folder);
}

static int leave_folder(void **state)
{
    (void)state;
    return chdir("..") || rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_publishing_replaces_the_file),
        cmocka_unit_test(test_abandoning_removes_all_names_for_good),
    };
    return cmocka_run_group_tests(tests, enter_folder, leave_folder);
}
