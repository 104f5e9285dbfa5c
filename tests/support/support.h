/* What all the test programs share. */
#pragma once

#include "base/error.h"

#include <check.h>
#include <string.h>

/* Each program defines this. */
Suite *test_suite(void);

/* Adds a case with room for a slow, shared machine. With BERTMILL_TEST_LIST set, prints its name for CK_RUN_CASE. */
TCase *test_case(Suite *suite, const char *name);

/* Says that tests were left out, and why. With BERTMILL_TEST_STRICT set, that fails the program. */
void test_skip(const char *what, const char *reason);

/* Whether BERTMILL_TEST_LONG asks for the tests that take long. If not, says that these were left out. */
bool wants_long_tests(const char *what);

/* These return a string that lives as long as the test. */
const char *scratch_path(const char *name);                      /* in a folder that is removed afterwards */
const char *scratch_file(const char *name, const char *content); /* the same, written */
const char *source_path(const char *name);                       /* in the source tree */
const char *test_data_path(const char *name);                    /* under BERTMILL_TEST_DATA; NULL if that is unset */

#define assert_ok(call, err) ck_assert_msg(call, "%s: %s", #call, (err)->message)

/* `text` is often a command's output, and a failure must not run the command again. */
#define assert_contains(text, part) \
    do { \
        const char *text_ = (text); \
        ck_assert_msg(strstr(text_, part), "\"%s\" is not in \"%s\"", part, text_); \
    } while (0)

/* For main(). */
void scratch_create(void);
void scratch_remove(void);
int test_skip_count(void);
