#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "support/support.h"
#include "text/vocab_training.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>

static struct error err;

static bool train(const char *input, struct vocab_request r, int threads)
{
    r.reading = (struct reading_options){&input,
                                         1,
                                         "text",
                                         "auto",
                                         .threads = threads,
                                         .block_bytes = 3000,
                                         .skip_bad_records = r.reading.skip_bad_records};
    r.out = r.out ? r.out : scratch_path("tokenizer.json");
    return vocab_train(&r, &err);
}

static struct tokenizer *trained(const char *input, struct vocab_request r, int threads)
{
    assert_ok(train(input, r, threads), &err);
    struct tokenizer *t = tokenizer_load(scratch_path("tokenizer.json"), (struct casing){0}, &err);
    assert_ok(t, &err);
    return t;
}

static void assert_pieces(const struct tokenizer *t, const char *text, const char *expected)
{
    struct ids ids = {0};
    struct buffer pieces = {0};
    tokenizer_encode(t, text, (int64_t)strlen(text), &ids);
    for (int64_t i = 0; i < ids.count; i++)
        buffer_printf(&pieces, "%s%s", i ? " " : "", tokenizer_token(t, ids.items[i]));
    ck_assert_str_eq(pieces.data, expected);
    ids_free(&ids);
    buffer_free(&pieces);
}

/* Worked out by hand: seven letters, and then the merges ##u ##g (8 times), ##u ##n (6), h ##ug (5) and p ##un (4). */
START_TEST(the_most_frequent_pairs_are_merged_first)
{
    const char *text = scratch_file("text", "hug hug hug hug hugs pug pug bug pun pun pun pun bun bun");
    struct tokenizer *t = trained(text, (struct vocab_request){.size = 5 + 7 + 4}, 1);
    ck_assert_int_eq(tokenizer_size(t), 16);
    static const char *const merged[] = {"##ug", "##un", "hug", "pun"};
    for (int i = 0; i < COUNT_OF(merged); i++)
        ck_assert_str_eq(tokenizer_token(t, 12 + i), merged[i]);
    assert_pieces(t, "hugs buns mug", "hug ##s b ##un ##s [UNK]");
    tokenizer_free(t);
}
END_TEST

START_TEST(case_and_accents_are_kept_unless_asked)
{
    static const char *const expected[] = {"Café 海 , Q", "café 海 , q", "Cafe 海 , Q", "cafe 海 , q"};
    struct vocab_request r = {.size = 2000, .lowercase = _i & 1, .strip_accents = _i & 2};
    struct tokenizer *t = trained(scratch_file("text", "Café aaaaaaa 海水"), r, 1);
    assert_pieces(t, "Café海, Q", expected[_i]);
    assert_pieces(t, "aaaaaaa", "aaaaaaa");
    tokenizer_free(t);
}
END_TEST

START_TEST(any_number_of_threads_give_the_same_vocabulary)
{
    char *json[2];
    for (int i = 0; i < 2; i++) {
        struct tokenizer *t =
            trained(source_path("data/sample/corpus.txt"), (struct vocab_request){.size = 900}, 1 + 4 * i);
        ck_assert_int_eq(tokenizer_size(t), 900);
        json[i] = tokenizer_json(t);
        tokenizer_free(t);
    }
    ck_assert(strcmp(json[0], json[1]) == 0);
    free(json[0]);
    free(json[1]);
}
END_TEST

static const struct {
    const char *input, *out;
    int32_t size;
    const char *message;
} refusals[] = {{"text", "text", 99, "is an input"},
                {"text", "notes.json", 99, "is not a tokenizer"},
                {"text", "vocab.txt", 99, "must name a JSON file"},
                {"text", "new.json", 9, "--size 9 has room for only"},
                {"blank", "new.json", 99, "no text in"}};

START_TEST(a_refusal_writes_nothing)
{
    scratch_file("text", "The quick brown fox.");
    scratch_file("blank", " \n");
    scratch_file("notes.json", "{}");
    struct vocab_request r = {.size = refusals[_i].size, .out = scratch_path(refusals[_i].out)};
    ck_assert(!train(scratch_path(refusals[_i].input), r, 1) && err.status == STATUS_BAD_INPUT);
    assert_contains(err.message, refusals[_i].message);
    ck_assert(!path_exists(scratch_path("new.json")));
}
END_TEST

START_TEST(the_words_of_a_skipped_record_are_left_out)
{
    const char *text = scratch_file("text", "<doc id=\"1\" url=\"u\" title=\"T\">\nhug hug hug\n"
                                            "<doc id=\"2\" url=\"u\" title=\"T\">\npun pun pun\n</doc>\n");
    struct tokenizer *t = trained(text, (struct vocab_request){.reading.skip_bad_records = true, .size = 2000}, 1);
    assert_pieces(t, "pun hug", "pun h ##u ##g");
    tokenizer_free(t);
}
END_TEST

/* The partial file could be the user's own. If a killed run left it, a run with another --out would read it as text. */
START_TEST(a_partial_file_among_the_inputs_is_kept_until_the_user_removes_it)
{
    scratch_file("in/text", "The quick brown fox.");
    const char *partial = scratch_file("in/new.json.partial", "{\"version\"");
    struct vocab_request r = {.size = 99, .out = scratch_path("in/new.json")};
    ck_assert(!train(scratch_path("in"), r, 1) && err.status == STATUS_BAD_INPUT);
    assert_contains(err.message, "new.json.partial is an input");
    assert_contains(err.message, "remove it if a killed run left it");
    ck_assert(remove(partial) == 0);
    assert_ok(train(scratch_path("in"), r, 1), &err);
}
END_TEST

START_TEST(a_partial_file_elsewhere_is_replaced)
{
    const char *partial = scratch_file("tokenizer.json.partial", "{\"version\"");
    tokenizer_free(trained(scratch_file("text", "The quick brown fox."), (struct vocab_request){.size = 99}, 1));
    ck_assert(!path_exists(partial));
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("vocab");
    TCase *c = test_case(suite, "vocab");
    tcase_add_test(c, the_most_frequent_pairs_are_merged_first);
    tcase_add_loop_test(c, case_and_accents_are_kept_unless_asked, 0, 4);
    tcase_add_test(c, any_number_of_threads_give_the_same_vocabulary);
    tcase_add_loop_test(c, a_refusal_writes_nothing, 0, COUNT_OF(refusals));
    tcase_add_test(c, the_words_of_a_skipped_record_are_left_out);
    tcase_add_test(c, a_partial_file_among_the_inputs_is_kept_until_the_user_removes_it);
    tcase_add_test(c, a_partial_file_elsewhere_is_replaced);
    return suite;
}
