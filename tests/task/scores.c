/* Tests metrics against known values. tests/parity also compares the classification metrics with scikit-learn's. */
#include "task/answers.h"
#include "task/sets.h"
#include "task/squad/squad_file.h"

#include <stdlib.h>

static const struct {
    const char *answer, *prediction;
    double exact, f1;
} matches[] = {
    {"The old mill.", " an OLD,\xc2\xa0mill", 1, 1},
    {"old mill", "mill old", 0, 1},
    {"old old mill", "old river", 0, 0.4},
    {"north-west", "northwest", 1, 1},
    {"theatre", "atre", 0, 0},
    {"\xe2\x80\x9cthe mill\xe2\x80\x9d", "\xe2\x80\x9c mill\xe2\x80\x9d", 1, 1},
    {"\xd0\x9c\xd0\xb8\xd1\x80", "\xd0\xbc\xd0\xb8\xd1\x80", 1, 1},
    {"caf\xc3\xa9", "cafe", 0, 0},
    {"mill", "", 0, 0},
    {".", "", 1, 0},
    {"The", "mill", 0, 0},
    {NULL, "the", 1, 1},
    {NULL, "mill", 0, 0},
};

START_TEST(answers_match_as_squad_has_it)
{
    struct questions q = {0};
    struct question question = {.answers.count = matches[_i].answer != NULL};
    questions_store(&q, text_of(matches[_i].answer ? matches[_i].answer : ""));
    questions_add(&q, question, NULL);
    struct match m = answers_match(&q, 0, text_of(matches[_i].prediction));
    ck_assert_double_eq(m.exact, matches[_i].exact);
    ck_assert_double_eq_tol(m.f1, matches[_i].f1, 1e-12);
    questions_free(&q);
}
END_TEST

static const struct {
    const char *answer, *prediction;
    double f1_characters;
    bool is_default;
} character_matches[] = {
    {"\u5341\u4e09\u4e16\u7eaa\u521d", "\u5341\u4e09\u4e16\u7eaa", 8.0 / 9, true},
    {"\u6cb3\u6d41\u7684\u4e1c\u5cb8", "\u300a\u4e1c \u5cb8\u300b\u3002", 4.0 / 7, true},
    {"\uc11c\uc6b8\uc5d0\uc11c", "\uc11c\uc6b8", 2.0 / 3, true},
    {"The Mill", "mile", 0.75, false},
    {"1989", "1989\u5e74", 8.0 / 9, false},
};

START_TEST(answers_also_match_by_characters)
{
    struct questions q = {0};
    questions_store(&q, text_of(character_matches[_i].answer));
    questions_add(&q, (struct question){.answers.count = 1}, NULL);
    struct match m = answers_match(&q, 0, text_of(character_matches[_i].prediction));
    ck_assert_double_eq(m.f1, 0);
    ck_assert_double_eq_tol(m.f1_characters, character_matches[_i].f1_characters, 1e-12);
    ck_assert_int_eq(answers_metric(&q) != NULL, character_matches[_i].is_default);
    questions_free(&q);
}
END_TEST

/* Of the two answers, the first has no words. */
START_TEST(an_empty_prediction_is_scored_by_the_files_version)
{
    char *text = string_format("{\"version\": \"%s\", \"data\": [{\"context\": \"a mill.\", \"question\": \"b\", "
                               "\"answers\": {\"text\": [\".\", \"mill\"]}}]}",
                               _i ? "v2.0" : "1.1");
    struct questions q;
    struct error err;
    assert_ok(questions_read(&q, squad_file_take, scratch_file("questions", text), NULL, FOR_SCORING, &err), &err);
    struct match m = answers_match(&q, 0, text_of(""));
    ck_assert_double_eq(m.exact, _i ? 0 : 1);
    ck_assert_double_eq(m.f1, 0);
    questions_free(&q);
    free(text);
}
END_TEST

START_TEST(a_file_on_one_line_may_be_longer_than_a_line_of_text)
{
    const char *path = scratch_file("questions", "{\"context\": \"a mill\", \"question\": \"b\",");
    FILE *file = fopen(path, "a");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%*s\"answers\": []}", INPUT_MAX_LINE_BYTES, "");
    ck_assert_int_eq(fclose(file), 0);
    struct questions q;
    struct error err;
    assert_ok(questions_read(&q, squad_file_take, path, NULL, FOR_SCORING, &err), &err);
    ck_assert_int_eq(q.count, 1);
    questions_free(&q);
}
END_TEST

static const struct {
    const char *questions, *predictions;
    double exact, f1;
} leaders[] = {
    {"squad/dev-v1.1.json.gz", "squad/predictions-v1.1-bert-ensemble.json.gz", 86.2062, 92.1956},
    {"squad/dev-v2.0-half.json.gz", "squad/predictions-v2.0-half-bert.json.gz", 78.9733, 81.8264},
};

START_TEST(published_predictions_get_their_known_scores)
{
    struct error err;
    json_t *scores =
        squad_task.score_file(&(struct task_request){FOR_SCORING, .path = test_data_path(leaders[_i].questions)},
                              test_data_path(leaders[_i].predictions), &err);
    assert_ok(scores, &err);
    ck_assert_double_eq_tol(score_in(scores, "exact_match"), leaders[_i].exact, 5e-5);
    ck_assert_double_eq_tol(score_in(scores, "f1"), leaders[_i].f1, 5e-5);
    json_decref(scores);
}
END_TEST

/* Returns the metrics after tuning any threshold. */
static json_t *assess(const char *table, const float *results)
{
    struct task_request request = request_for(scratch_file("table", table), NULL);
    struct task_set s;
    struct error err;
    assert_ok(task_read(&s, &classify_task, &request, &err), &err);
    struct evaluator evaluator = task_evaluator(&s);
    json_t *scores = evaluator.assess(evaluator.context, results);
    evaluator_close(&evaluator);
    task_close(&s);
    return scores;
}

#define assert_score(scores, name, value) ck_assert_double_eq_tol(score_in(scores, name), value, 1e-4)

START_TEST(classes_are_scored_beside_the_majority)
{
    json_t *s = assess("text,label\nw,a\nx,a\ny,a\nz,b\n", (float[]){0.9F, 0.1F, 0.3F, 0.7F, 0.8F, 0.2F, 0.3F, 0.7F});
    ck_assert_str_eq(json_object_iter_key(json_object_iter(s)), "accuracy");
    assert_score(s, "accuracy", 75);
    assert_score(s, "f1_macro", (80 + 200.0 / 3) / 2);
    assert_score(s, "auroc_macro", 250.0 / 3);
    assert_score(s, "f1_binary", 200.0 / 3);
    assert_score(s, "matthews", 57.73503);
    assert_score(json_object_get(json_object_get(s, "per_label"), "b"), "precision", 50);
    assert_score(json_object_get(s, "majority_baseline"), "f1_macro", 300.0 / 7);
    ck_assert(json_is_false(json_object_get(s, "is_constant")));
    json_decref(s);

    s = assess("text,label\nx,a\ny,b\n", (float[]){0.9F, 0.1F, 0.6F, 0.4F});
    ck_assert(json_is_true(json_object_get(s, "is_constant")));
    assert_score(s, "matthews", 0);
    json_decref(s);
}
END_TEST

START_TEST(the_positive_label_follows_the_names)
{
    static const char *const cases[][2] = {
        {"0", "1"}, {"-1", "1"}, {"2", "1"}, {"ham", "spam"}, {"not_equivalent", "equivalent"}, {"invalid", "valid"}};
    char *table = string_format("text,label\nw,%s\nx,%s\ny,%s\n", cases[_i][0], cases[_i][0], cases[_i][1]);
    json_t *s = assess(table, (float[]){0.9F, 0.1F, 0.9F, 0.1F, 0.1F, 0.9F});
    ck_assert_str_eq(json_string_value(json_object_get(s, "positive_label")), cases[_i][1]);
    assert_score(s, "f1_binary", score_in(json_object_get(json_object_get(s, "per_label"), cases[_i][1]), "f1"));
    json_decref(s);
    free(table);
}
END_TEST

START_TEST(the_threshold_of_several_labels_is_tuned)
{
    json_t *s = assess("text,labels\nx,[a|b]\ny,[b]\nz,[]\n", (float[]){0.4F, 0.3F, 0.1F, 0.2F, 0.25F, 0.05F});
    ck_assert_str_eq(json_object_iter_key(json_object_iter(s)), "f1_micro");
    assert_score(s, "threshold", 0.15);
    assert_score(s, "f1_micro", 600.0 / 7);
    assert_score(s, "accuracy", 200.0 / 3);
    json_decref(s);
}
END_TEST

START_TEST(values_are_scored_by_correlation)
{
    json_t *s = assess("text,score\nw,0.5\nx,1.5\ny,2.5\nz,3.5\n", (float[]){0, 1, 1, 6});
    assert_score(s, "pearson", 85.81163);
    assert_score(s, "spearman", 94.86833);
    assert_score(s, "mean_squared_error", 2.25);
    json_decref(s);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scores");
    TCase *c = test_case(suite, "scores");
    tcase_add_loop_test(c, answers_match_as_squad_has_it, 0, COUNT_OF(matches));
    tcase_add_loop_test(c, answers_also_match_by_characters, 0, COUNT_OF(character_matches));
    tcase_add_loop_test(c, an_empty_prediction_is_scored_by_the_files_version, 0, 2);
    if (wants_long_tests("a file of 250 MB on one line"))
        tcase_add_test(c, a_file_on_one_line_may_be_longer_than_a_line_of_text);
    tcase_add_test(c, classes_are_scored_beside_the_majority);
    tcase_add_loop_test(c, the_positive_label_follows_the_names, 0, 6);
    tcase_add_test(c, the_threshold_of_several_labels_is_tuned);
    tcase_add_test(c, values_are_scored_by_correlation);
    if (test_data_path(""))
        tcase_add_loop_test(c, published_predictions_get_their_known_scores, 0, COUNT_OF(leaders));
    else
        test_skip("known scores", "BERTMILL_TEST_DATA is not set");
    return suite;
}
