/* The tasks read Parquet as they read JSON Lines, and a ClassLabel column goes by its names. */
#include "base/integer.h"
#include "support/parquet_files.h"
#include "task/classify/labels.h"
#include "task/questions.h"
#include "task/sets.h"
#include "task/squad/squad_file.h"

#include <stdlib.h>
#include <unistd.h>

#define REVIEWS source_path("tests/text/parquet/reviews.parquet")
#define NAMES "[\"poor\", \"good\", \"fair, or mixed\"]"

static struct error err;

/* Returns a new string with each row's outputs, such as "1|0+2|", or NULL if the file is refused. */
static char *read_outputs(const struct task_request *r)
{
    struct table t = {0};
    struct columns c = {0};
    struct labels l = {0};
    struct buffer text = {0};
    bool ok = columns_read_table(&c, &t, r, table_settings_load(r->settings), &err) && labels_read(&l, &t, &c, r, &err);
    for (int64_t row = 0; ok && row < t.grid.row_count; row++) {
        for (int64_t i = l.firsts[row]; i < l.firsts[row + 1]; i++)
            buffer_printf(&text, "%s%d", i > l.firsts[row] ? "+" : "", l.items[i].output);
        buffer_printf(&text, "|");
    }
    labels_free(&l);
    columns_free(&c);
    table_free(&t);
    return text.data;
}

static void assert_outputs(const struct task_request *r, const char *expected)
{
    char *outputs = read_outputs(r);
    assert_ok(outputs, &err);
    ck_assert_str_eq(outputs, expected);
    free(outputs);
}

static void assert_labels(const struct task_request *r, const char *expected)
{
    char *labels = json_dumps(json_object_get(r->settings, "labels"), 0);
    ck_assert_str_eq(labels, expected);
    free(labels);
}

START_TEST(a_new_model_takes_the_class_names_in_their_order)
{
    struct task_request r = request_for(REVIEWS, NULL);
    assert_outputs(&r, "1|0|2|0|");
    assert_labels(&r, NAMES);

    r.purpose = FOR_SCORING;
    r.head = (struct head){HEAD_SINGLE_LABEL, 3};
    json_object_set_new(r.settings, "texts", json_integer(1));
    r.path = scratch_file("numbers.csv", "text,label\nold mill,2\nwet stone,0\n");
    assert_outputs(&r, "2|0|");
    r.path = scratch_file("names.csv", "text,label\nold mill,good\nwet stone,poor\n");
    assert_outputs(&r, "1|0|");
}
END_TEST

START_TEST(a_class_can_be_left_out_by_its_name)
{
    struct task_request r = request_for(REVIEWS, NULL);
    r.table.missing_labels = "poor";
    assert_outputs(&r, "0|1|");
    assert_labels(&r, "[\"good\", \"fair, or mixed\"]");
}
END_TEST

START_TEST(lists_of_class_labels_are_not_multi_hot)
{
    struct task_request r = request_for(REVIEWS, NULL);
    r.table.label_fields = "topics";
    assert_outputs(&r, "0+1|1+0|0+1|1+0|0+1|");
    assert_labels(&r, "[\"water\", \"stone\"]");
}
END_TEST

static const struct {
    const char *settings, *outputs;
} models[] = {
    {"{\"labels\": [\"0\", \"1\", \"2\"], \"texts\": 1}", "1|0|2|0|"},
    {"{\"labels\": [\"LABEL_0\", \"LABEL_1\", \"LABEL_2\"]}", "1|0|2|0|"},
    {"{\"labels\": [\"GOOD\", \"Fair, or mixed\", \"POOR\"]}", "0|2|1|2|"},
    {"{\"labels\": [\"a\", \"b\", \"c\"], \"class_names\": [\"a\", \"b\", \"c\"], \"texts\": 1}", NULL},
};

START_TEST(an_existing_model_is_matched_by_name_or_else_by_number)
{
    struct task_request r = request_for(REVIEWS, NULL);
    r.purpose = FOR_SCORING;
    r.head = (struct head){HEAD_SINGLE_LABEL, 3};
    json_object_update_new(r.settings, json_loads(models[_i].settings, 0, NULL));
    char *outputs = read_outputs(&r);
    ck_assert_pstr_eq(outputs, models[_i].outputs);
    free(outputs);
}
END_TEST

static const struct {
    struct table_options options;
    const char *cause;
} unreadable[] = {
    {{.label_fields = "labels"}, "lacks a column that the option names: give --label-field"},
    {{.text_fields = "txt"}, "lacks a column that the option names: give --text-field"},
    {{.label_fields = "posted"}, "column \"posted\": the type date is not supported"},
    {{.text_fields = "picture"}, "reviews.parquet, row 1: its \"picture\" is null, is not a number or a UTF-8 string"},
};

START_TEST(a_column_is_refused_only_if_it_is_needed)
{
    struct task_request r = request_for(REVIEWS, NULL);
    r.table = unreadable[_i].options;
    ck_assert(!read_outputs(&r));
    assert_contains(err.message, unreadable[_i].cause);
}
END_TEST

START_TEST(only_the_columns_that_are_needed_are_read)
{
    struct task_request r = request_for(REVIEWS, NULL);
    struct table t = {0};
    struct columns c = {0};
    assert_ok(columns_read_table(&c, &t, &r, (struct table_settings){0}, &err), &err);
    for (int32_t column = 0; column < t.names.size; column++)
        ck_assert_int_eq(t.parquet_columns[column].is_loaded, column < 2);
    columns_free(&c);
    table_free(&t);
}
END_TEST

START_TEST(the_index_of_pandas_is_not_a_label)
{
    struct task_request r = request_for(source_path("tests/text/parquet/indexed.parquet"), NULL);
    assert_outputs(&r, "1|0|1|0|");
}
END_TEST

static void link_file(const char *name, const char *path)
{
    char *target = path_absolute(path);
    ck_assert(unlink(scratch_file(name, "")) == 0 && symlink(target, scratch_path(name)) == 0);
    free(target);
}

static void link_reviews(const char *name)
{
    link_file(name, REVIEWS);
}

START_TEST(an_empty_shard_may_have_any_columns)
{
    link_file("set/part-0.parquet", source_path("tests/text/parquet/empty.parquet"));
    struct task_request r = request_for(scratch_path("set"), NULL);
    ck_assert(!read_outputs(&r));
    assert_contains(err.message, "has no rows");
    link_reviews("set/part-1.parquet");
    assert_outputs(&r, "1|0|2|0|");
}
END_TEST

START_TEST(a_folder_gives_the_shards_of_one_split)
{
    scratch_file("set/README.md", "About");
    link_reviews("set/en/train-00000-of-00002.parquet");
    link_reviews("set/en/train-00001-of-00002.parquet");
    link_reviews("set/en/validation-00000-of-00001.parquet");
    struct task_request r = request_for(scratch_path("set"), NULL);
    assert_outputs(&r, "1|0|2|0|1|0|2|0|");
    r.purpose = FOR_SCORING;
    r.head = (struct head){HEAD_SINGLE_LABEL, 3};
    assert_outputs(&r, "1|0|2|0|");

    parquet_scratch_file("set/en/validation-2.parquet", (struct parquet_recipe){(const char *[]){"Text"}, .rows = 1});
    ck_assert(!read_outputs(&r));
    assert_contains(err.message, "have different columns");
    link_reviews("set/de/validation-00000-of-00001.parquet");
    ck_assert(!read_outputs(&r));
    assert_contains(err.message, "give the file or the subfolder that you want");
}
END_TEST

START_TEST(questions_have_their_answers_in_a_struct)
{
    struct questions q;
    const char *path = source_path("tests/text/parquet/questions.parquet");
    assert_ok(questions_read(&q, squad_file_take, path, NULL, FOR_SCORING, &err), &err);
    ck_assert_int_eq(q.count, 2);
    ck_assert_str_eq(questions_text(&q, q.items[0].answers.first + 1).data, "The wheel");
    ck_assert_int_eq(q.items[0].answer_start, 4);
    ck_assert_str_eq(questions_text(&q, q.items[1].id).data, "b");
    ck_assert(q.items[1].answers.count == 0 && q.may_be_unanswerable);
    questions_free(&q);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("parquet");
    TCase *c = test_case(suite, "tasks");
    tcase_add_test(c, a_new_model_takes_the_class_names_in_their_order);
    tcase_add_test(c, a_class_can_be_left_out_by_its_name);
    tcase_add_test(c, lists_of_class_labels_are_not_multi_hot);
    tcase_add_loop_test(c, an_existing_model_is_matched_by_name_or_else_by_number, 0, COUNT_OF(models));
    tcase_add_loop_test(c, a_column_is_refused_only_if_it_is_needed, 0, COUNT_OF(unreadable));
    tcase_add_test(c, only_the_columns_that_are_needed_are_read);
    tcase_add_test(c, the_index_of_pandas_is_not_a_label);
    tcase_add_test(c, an_empty_shard_may_have_any_columns);
    tcase_add_test(c, a_folder_gives_the_shards_of_one_split);
    tcase_add_test(c, questions_have_their_answers_in_a_struct);
    return suite;
}
