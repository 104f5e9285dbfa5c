#include "config/recipe.h"
#include "support/support.h"

#include <stdlib.h>

static const struct {
    enum option_id id;
    const char *text;
    int64_t count;
    double real;
} good_values[] = {
    {OPT_STEPS, "1e6", 1000000, 0},
    {OPT_SEED, "9223372036854775807", INT64_MAX, 0},
    {OPT_WARMUP, "1000", 1000, 0},
    {OPT_WARMUP, "12.5%", 0, 0.125},
    {OPT_LOG_EVERY, "7", 7, 0},
    {OPT_LOG_EVERY, "20s", 0, 20},
    {OPT_LOG_EVERY, "1.5h", 0, 5400},
    {OPT_LOG_EVERY, "01:02:03", 0, 3723},
    {OPT_LOG_EVERY, "2-00:00:01", 0, 172801},
    {OPT_OPTIMIZER, "AdamW", 1, 0},
    {OPT_MICRO_BATCH, "auto", 0, 0},
};

START_TEST(values_are_read)
{
    struct options o = {.command = PRETRAIN};
    struct error err;
    assert_ok(options_set(&o, good_values[_i].id, good_values[_i].text, ".", &err), &err);
    ck_assert_int_eq(option(&o, good_values[_i].id)->count, good_values[_i].count);
    ck_assert_double_eq(option(&o, good_values[_i].id)->real, good_values[_i].real);
    options_free(&o);
}
END_TEST

static const struct {
    enum option_id id;
    const char *typed, *kept;
    bool is_auto;
} cased_values[] = {
    {OPT_OBJECTIVE, "ELECTRA", "electra", false},
    {OPT_DEVICE, "CPU", "cpu", false},
    {OPT_DEVICE, "AUTO", "auto", true},
    {OPT_ID_FIELD, "AUTO", "AUTO", false},
};

START_TEST(only_choices_are_the_same_in_any_case)
{
    struct options o = {.command = PRETRAIN};
    struct error err;
    assert_ok(options_set(&o, cased_values[_i].id, cased_values[_i].typed, ".", &err), &err);
    ck_assert_str_eq(option(&o, cased_values[_i].id)->text, cased_values[_i].kept);
    ck_assert(option(&o, cased_values[_i].id)->is_auto == cased_values[_i].is_auto);
    options_free(&o);
}
END_TEST

static const struct {
    enum option_id id;
    const char *text;
} bad_values[] = {
    {OPT_STEPS, "0"},      {OPT_STEPS, "-3"},        {OPT_STEPS, "2.5"},       {OPT_STEPS, "10k"},
    {OPT_STEPS, ""},       {OPT_BATCH, "auto"},      {OPT_LR, "nan"},          {OPT_LR, "inf"},
    {OPT_LR, "1e99"},      {OPT_DROPOUT, "1"},       {OPT_WARMUP, "0.1"},      {OPT_WARMUP, "101%"},
    {OPT_LOG_EVERY, "5x"}, {OPT_LOG_EVERY, "10:00"}, {OPT_SEED, "1,2"},        {OPT_SEED, "9223372036854775808"},
    {OPT_EPS, "0"},        {OPT_SCHEDULE, "line"},   {OPT_TOKENS, "0"},        {OPT_TOKENS, "0B"},
    {OPT_TOKENS, "-5B"},   {OPT_TOKENS, "5GB"},      {OPT_TOKENS, "B"},        {OPT_TOKENS, "1.2.3B"},
    {OPT_TOKENS, "1.5"},   {OPT_TOKENS, "10%"},      {OPT_TOKENS, "9999999T"}, {OPT_WARMUP, "10k"},
    {OPT_DECAY, "5G"},     {OPT_START_BATCH, "0"},   {OPT_START_BATCH, "0%"},  {OPT_START_BATCH, "1M"},
};

static const struct {
    enum option_id id;
    const char *text;
    int64_t tokens;
} token_counts[] = {
    {OPT_TOKENS, "12345", 12345},    {OPT_TOKENS, "2e9", 2000000000},   {OPT_TOKENS, "500k", 500000},
    {OPT_TOKENS, "300M", 300000000}, {OPT_TOKENS, "50 B", 50000000000}, {OPT_TOKENS, "1.719T", 1719000000000},
    {OPT_WARMUP, "3b", 3000000000},  {OPT_DECAY, "0.002M", 2000},       {OPT_BATCH_RAMP, "3e3", 0},
};

START_TEST(a_suffix_counts_tokens)
{
    struct options o = {.command = PRETRAIN};
    struct error err;
    enum option_id id = token_counts[_i].id;
    assert_ok(options_set(&o, id, token_counts[_i].text, ".", &err), &err);
    ck_assert_int_eq(option(&o, id)->tokens, token_counts[_i].tokens);
    ck_assert(option(&o, id)->real == 0 && (option(&o, id)->count == 0) == (token_counts[_i].tokens > 0));
    options_free(&o);
}
END_TEST

START_TEST(bad_values_are_named)
{
    struct options o = {.command = PRETRAIN};
    struct error err;
    ck_assert(!options_set(&o, bad_values[_i].id, bad_values[_i].text, ".", &err));
    assert_contains(err.message, option_table[bad_values[_i].id].name);
    assert_contains(err.message, bad_values[_i].text);
    options_free(&o);
}
END_TEST

static bool apply(struct options *o, const char *text, struct error *err)
{
    struct world alone = world_alone();
    return recipe_apply(o, scratch_file("recipes/r.ini", text), &alone, err);
}

static const char *const spellings[] = {
    "seq-len =\u00A0128,\u00A0512\u00A0\nlr\u00A0= 6e-3\ndata = ../a#b.h5 \u00A0\n",
    "seq-len = 128, 512\nlr = 6e-3\ndata = ../a#b.h5\n",
    "\xEF\xBB\xBF# a comment\r\n\r\n  seq-len=128,512 ; another\r\n\tlr\t=\t0.006\r\ndata = ../a#b.h5",
    "seq-len = \"128, 512\"\rlr = '6e-3'\rdata = \"../a#b.h5\" # quoted\r",
};

START_TEST(a_recipe_is_read_however_it_was_saved)
{
    struct options o = {.command = PRETRAIN};
    struct error err;
    assert_ok(apply(&o, spellings[_i], &err), &err);
    ck_assert_int_eq(option_in_stage(&o, OPT_SEQ_LEN, 0)->count, 128);
    ck_assert_int_eq(option_in_stage(&o, OPT_SEQ_LEN, 1)->count, 512);
    ck_assert_double_eq(option_in_stage(&o, OPT_LR, 1)->real, 6e-3);
    ck_assert_str_eq(option(&o, OPT_DATA)->text, scratch_path("recipes/../a#b.h5"));
    options_free(&o);
}
END_TEST

static const struct {
    const char *text, *message;
} bad_recipes[] = {
    {"lr = 1\nseq_len = 128\n", "line 2: unknown option seq_len: did you mean seq-len?"},
    {"batch-size = 8\n", "did you mean batch?"},
    {"learning_rate = 1\n", "did you mean lr?"},
    {"max_length = 128\n", "did you mean seq-len?"},
    {"lr = 1\n\nlr = 2\n", "line 3: lr is set twice"},
    {"out = json\"a\" # b\n", "line 1: the rest of the line after json must be one JSON string"},
    {"[train]\n", "line 1: a recipe's lines are"},
    {"steps = 5,\n", "line 1: --steps cannot be \"\""},
};

START_TEST(a_bad_recipe_gets_its_line)
{
    struct options o = {.command = PRETRAIN};
    struct error err;
    ck_assert(!apply(&o, bad_recipes[_i].text, &err));
    assert_contains(err.message, bad_recipes[_i].message);
}
END_TEST

START_TEST(the_command_line_wins_and_the_result_is_a_recipe)
{
    struct options o = {.command = PRETRAIN}, again = {.command = PRETRAIN};
    struct error err;
    assert_ok(options_set(&o, OPT_STEPS, "3,4", ".", &err) && options_set(&o, OPT_ACCUMULATE, "2", ".", &err), &err);
    assert_ok(apply(&o, "steps = 9\nmicro-batch = 8\nbatch = 5\nout = r\ndata = \"a ; b.h5\"\n", &err), &err);
    assert_ok(options_complete(&o, &err), &err);
    ck_assert(option_in_stage(&o, OPT_STEPS, 1)->count == 4 && option(&o, OPT_BATCH)->count == 5);
    ck_assert(option(&o, OPT_MICRO_BATCH)->is_auto);

    char *text = recipe_text(&o);
    assert_ok(apply(&again, text, &err), &err);
    char *same = recipe_text(&again);
    ck_assert_str_eq(same, text);
    free(same);
    free(text);
    options_free(&again);
    options_free(&o);
}
END_TEST

static const char *const awkward_texts[] = {
    "query: ",     "Instruct: find it\nQuery: ", "a\rb", "size 12\" #1: ", "\"a\"", "'a'", "a \"b\" c", "json\"a\"",
    "C:\\new # x",
};

START_TEST(any_text_is_read_back_from_a_recipe)
{
    struct options o = {.command = FINETUNE}, again = {.command = FINETUNE};
    struct error err;
    assert_ok(options_set(&o, OPT_QUERY_PREFIX, awkward_texts[_i], ".", &err), &err);
    char *text = recipe_text(&o);
    assert_ok(apply(&again, text, &err), &err);
    ck_assert_str_eq(option(&again, OPT_QUERY_PREFIX)->text, awkward_texts[_i]);
    free(text);
    options_free(&again);
    options_free(&o);
}
END_TEST

START_TEST(bert_large_is_nvidias_recipe)
{
    static const struct {
        enum option_id id;
        const char *text;
    } nvidia[] = {
        {OPT_MODEL, "bert-large"},   {OPT_SEQ_LEN, "128, 512"},  {OPT_STEPS, "7038, 1563"},
        {OPT_BATCH, "65536, 32768"}, {OPT_LR, "6e-3, 4e-3"},     {OPT_WARMUP, "28.43%, 12.8%"},
        {OPT_OPTIMIZER, "lamb"},     {OPT_SCHEDULE, "poly"},     {OPT_POWER, "0.5"},
        {OPT_EPS, "1e-6"},           {OPT_OBJECTIVE, "mlm+nsp"},
    };
    struct options o = {.command = PRETRAIN};
    struct world alone = world_alone();
    struct error err;
    assert_ok(recipe_apply(&o, source_path("data/recipes/bert-large.ini"), &alone, &err), &err);
    for (int i = 0; i < COUNT_OF(nvidia); i++) {
        char *text = option_text(&o, nvidia[i].id);
        ck_assert_str_eq(text, nvidia[i].text);
        free(text);
    }
    options_free(&o);
}
END_TEST

static const char *const names_with_a_plus[] = {"wiki.h5+books.h5", "wiki.h5+", "a + b.h5"};

START_TEST(a_stored_path_stays_whole_after_its_file_has_moved)
{
    struct error err;
    struct options o = {.command = PRETRAIN}, stored = {.command = PRETRAIN};
    const char *path = scratch_file(names_with_a_plus[_i], "");
    assert_ok(options_set(&o, OPT_DATA, path, ".", &err), &err);
    json_t *json = options_json(&o);
    ck_assert_int_eq(remove(path), 0);
    assert_ok(options_from_json(&stored, json, &err), &err);
    ck_assert_str_eq(option(&stored, OPT_DATA)->text, option(&o, OPT_DATA)->text);
    json_decref(json);
    options_free(&stored);
    options_free(&o);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *c = test_case(suite, "options");
    tcase_add_loop_test(c, values_are_read, 0, COUNT_OF(good_values));
    tcase_add_loop_test(c, only_choices_are_the_same_in_any_case, 0, COUNT_OF(cased_values));
    tcase_add_loop_test(c, a_suffix_counts_tokens, 0, COUNT_OF(token_counts));
    tcase_add_loop_test(c, bad_values_are_named, 0, COUNT_OF(bad_values));
    tcase_add_loop_test(c, a_recipe_is_read_however_it_was_saved, 0, COUNT_OF(spellings));
    tcase_add_loop_test(c, a_bad_recipe_gets_its_line, 0, COUNT_OF(bad_recipes));
    tcase_add_test(c, the_command_line_wins_and_the_result_is_a_recipe);
    tcase_add_loop_test(c, any_text_is_read_back_from_a_recipe, 0, COUNT_OF(awkward_texts));
    tcase_add_test(c, bert_large_is_nvidias_recipe);
    tcase_add_loop_test(c, a_stored_path_stays_whole_after_its_file_has_moved, 0, COUNT_OF(names_with_a_plus));
    return suite;
}
