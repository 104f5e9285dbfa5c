#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>

static const int64_t permutation_sizes[] = {1, 2, 3, 63, 64, 65, 1000, 4097};

START_TEST(permutation_visits_everything_once)
{
    int64_t n = permutation_sizes[_i];
    bool *seen = memory_alloc(n, sizeof *seen);
    for (int64_t i = 0; i < n; i++) {
        int64_t place = random_permute(7, i, n);
        ck_assert(place >= 0 && place < n && !seen[place]);
        seen[place] = true;
    }
    free(seen);
}
END_TEST

START_TEST(permutation_is_uniform)
{
    enum { N = 5, KEYS = 50000 };
    int counts[N][N] = {{0}};
    for (int key = 0; key < KEYS; key++)
        for (int i = 0; i < N; i++)
            counts[i][random_permute(random_at(0, key), i, N)]++;
    for (int i = 0; i < N; i++)
        for (int place = 0; place < N; place++)
            ck_assert_double_eq_tol(counts[i][place], (double)KEYS / N, 5 * sqrt(KEYS * 0.2 * 0.8));
}
END_TEST

START_TEST(normals_have_the_right_moments_and_can_start_anywhere)
{
    enum { N = 200001 };
    float *x = memory_alloc(N, sizeof *x);
    random_normals(x, 3, 0, N, 0.02);
    double sum = 0, squares = 0, fourths = 0;
    for (int i = 0; i < N; i++) {
        sum += x[i] / 0.02;
        squares += pow(x[i] / 0.02, 2);
        fourths += pow(x[i] / 0.02, 4);
    }
    ck_assert_double_eq_tol(sum / N, 0, 0.01);
    ck_assert_double_eq_tol(squares / N, 1, 0.015);
    ck_assert_double_eq_tol(fourths / N, 3, 0.1);

    float later[3];
    random_normals(later, 3, 1000, 3, 0.02);
    ck_assert_mem_eq(later, x + 1000, sizeof later);
    free(x);
}
END_TEST

START_TEST(numbers_are_formatted_for_the_log)
{
    ck_assert(strcmp(format_count(999).text, "999") == 0);
    ck_assert(strcmp(format_count(1234567).text, "1,234,567") == 0);
    ck_assert(strcmp(format_count(-123456).text, "-123,456") == 0);
    ck_assert(strcmp(format_bytes(12).text, "12 B") == 0);
    ck_assert(strcmp(format_bytes(4030000000).text, "4.0 GB") == 0);
    ck_assert(strcmp(format_duration(59.7).text, "1m 00s") == 0);
    ck_assert(strcmp(format_duration(417 * 86400 + 7200).text, "417d 02h") == 0);
}
END_TEST

START_TEST(a_file_is_replaced_whole_and_read_within_a_limit)
{
    const char *path = scratch_file("a/b/file", "old contents");
    struct error err;
    struct buffer contents = {0};
    assert_ok(file_replace(path, "new", 3, &err), &err);
    assert_ok(file_read(path, 3, &contents, &err), &err);
    ck_assert_str_eq(contents.data, "new");
    struct file_names names = {0};
    assert_ok(folder_list(scratch_path("a/b"), &names, &err), &err);
    ck_assert_int_eq(names.count, 1);
    file_names_free(&names);

    ck_assert(!file_read(path, 2, &contents, &err));
    assert_contains(err.message, "larger than");
    ck_assert(!folder_create(path, &err));
    assert_contains(err.message, "is a file");
    buffer_free(&contents);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("base");
    TCase *c = test_case(suite, "base");
    tcase_add_loop_test(c, permutation_visits_everything_once, 0, COUNT_OF(permutation_sizes));
    tcase_add_test(c, permutation_is_uniform);
    tcase_add_test(c, normals_have_the_right_moments_and_can_start_anywhere);
    tcase_add_test(c, numbers_are_formatted_for_the_log);
    tcase_add_test(c, a_file_is_replaced_whole_and_read_within_a_limit);
    return suite;
}
