#include "support/support.h"

#include "base/file.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *scratch_root;
static int skips;

TCase *test_case(Suite *suite, const char *name)
{
    if (getenv("BERTMILL_TEST_LIST")) {
        printf("CASE: %s\n", name);
        fflush(stdout);
    }
    TCase *c = tcase_create(name);
    tcase_set_timeout(c, 600);
    suite_add_tcase(suite, c);
    return c;
}

void test_skip(const char *what, const char *reason)
{
    printf("SKIPPED: %s: %s\n", what, reason);
    fflush(stdout);
    skips++;
}

bool wants_long_tests(const char *what)
{
    const char *value = getenv("BERTMILL_TEST_LONG");
    if (value && strcmp(value, "1") == 0)
        return true;
    printf("SKIPPED: %s: BERTMILL_TEST_LONG is not 1\n", what);
    fflush(stdout);
    return false;
}

int test_skip_count(void)
{
    return skips;
}

/* Keeps a string reachable, so that tests need not free it and leak checkers stay quiet. */
static const char *keep(char *text)
{
    static char **kept;
    static int64_t count, capacity;
    kept = memory_reserve(kept, &capacity, count + 1, sizeof *kept);
    return kept[count++] = text;
}

void scratch_create(void)
{
    const char *temporary = getenv("TMPDIR");
    scratch_root = path_join(temporary ? temporary : "/tmp", "bertmill-test-XXXXXX");
    require(mkdtemp(scratch_root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void scratch_remove(void)
{
    nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Check runs each test in a process of its own, so each gets its own folder. */
const char *scratch_path(const char *name)
{
    const char *folder = keep(string_format("%s/%d", scratch_root, (int)getpid()));
    struct error err;
    assert_ok(folder_create(folder, &err), &err);
    return keep(path_join(folder, name));
}

const char *scratch_file(const char *name, const char *content)
{
    const char *path = scratch_path(name);
    struct error err;
    assert_ok(folder_create(keep(path_parent(path)), &err), &err);
    assert_ok(file_replace(path, content, (int64_t)strlen(content), &err), &err);
    return path;
}

const char *source_path(const char *name)
{
    const char *root = getenv("BERTMILL_SOURCE");
    return keep(path_join(root ? root : ".", name));
}

const char *test_data_path(const char *name)
{
    const char *root = getenv("BERTMILL_TEST_DATA");
    return root && *root ? keep(path_join(root, name)) : NULL;
}
