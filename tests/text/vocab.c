#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "base/random.h"
#include "support/support.h"
#include "text/vocab/lattice.h"
#include "text/vocab/merges.h"
#include "text/vocab/training.h"
#include "tokenizer/tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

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

/* Worked out by hand: a a (10 times), then aa a (3), which is the end of each word, and aa aaa (2). */
START_TEST(bpe_merges_bytes_from_left_to_right)
{
    struct vocab_request r = {.type = VOCAB_BPE, .size = 5 + 256 + 3};
    struct tokenizer *t = trained(scratch_file("text", "aaaaa,aaaaa.aaa"), r, 1);
    static const char *const merged[] = {"aa", "aaa", "aaaaa"};
    for (int i = 0; i < COUNT_OF(merged); i++)
        ck_assert_str_eq(tokenizer_token(t, 261 + i), merged[i]);
    assert_pieces(t, "aaaaa aaaa [MASK]é", "aaaaa Ġ aa aa [MASK] Ã ©");
    tokenizer_free(t);
}
END_TEST

START_TEST(unigram_finds_the_parts_that_words_are_made_of)
{
    static const char *const stems[] = {"walk", "jump", "sort", "fill"}, *const endings[] = {"ing", "ed", "er", "y"};
    struct buffer text = {0};
    for (int i = 0; i < 16; i++)
        buffer_printf(&text, "%s%s%s", i ? " " : "", stems[i % 4], endings[i / 4 % 4]);
    /* There is room for the 281 entries that every vocabulary has, the 19 letters, and 7 longer pieces. */
    struct vocab_request r = {.type = VOCAB_UNIGRAM, .size = 281 + 19 + 7};
    struct tokenizer *t = trained(scratch_file("text", text.data), r, 1);
    assert_pieces(t, "jumping sorted", "▁jump ing ▁sort ed");
    assert_pieces(t, "walké [MASK]<0x41>", "▁walk <0xC3> <0xA9> [MASK] < 0 x 4 1 >");
    tokenizer_free(t);
    buffer_free(&text);
}
END_TEST

/* "ab" is always followed by "é", and "cx" occurs once. */
START_TEST(the_seeds_are_the_repeated_substrings_that_cover_the_most_text)
{
    static const struct {
        const char *text;
        int64_t count;
    } expected[] = {{"abé", 4}, {"abéc", 3}, {"béc", 3}, {"bé", 4}, {"éc", 3}};
    struct word_counts words = {0};
    word_counts_add(&words, text_of("abéc"), 2);
    word_counts_add(&words, text_of("abécx"), 1);
    word_counts_add(&words, text_of("abé"), 1);
    for (int32_t limit = 1; limit <= COUNT_OF(expected) + 1; limit++) {
        struct word_counts found = {0};
        substrings_find(&words, limit, &found);
        ck_assert_int_eq(found.words.size, min64(limit, COUNT_OF(expected)));
        for (int32_t i = 0; i < found.words.size; i++) {
            ck_assert_str_eq(vocab_token(&found.words, i).data, expected[i].text);
            ck_assert_int_eq(found.counts[i], expected[i].count);
        }
        word_counts_free(&found);
    }
    word_counts_free(&words);
}
END_TEST

/* "aéa" splits as a é a (0.4 x 0.3 x 0.4 = 0.048), aé a (0.08) or a éa (0.04). Any "?" is outside the pieces. */
START_TEST(expected_counts_are_those_of_all_splits)
{
    enum { COPIES = 1000, COUNT = 7 };
    static const char *const texts[] = {"a", "é", "aé", "éa"};
    const double probabilities[] = {0.4, 0.3, 0.2, 0.1}, uses[] = {2 * 0.048 + 0.08 + 0.04, 0.048, 0.08, 0.04};
    struct vocab pieces = {0};
    for (int i = 0; i < COUNT_OF(texts); i++)
        vocab_append(&pieces, text_of(texts[i]));
    struct buffer word = {0};
    for (int i = 0; i < COPIES; i++)
        buffer_printf(&word, "aéa?");
    struct word_counts words = {0};
    word_counts_add(&words, text_of(word.data), COUNT);

    struct piece_model m = {piece_trie_build(&pieces), pieces.size, probabilities};
    double expected[COUNT_OF(texts)];
    lattice_expect(&m, &words, 1, expected);
    for (int i = 0; i < COUNT_OF(texts); i++)
        ck_assert_double_eq_tol(expected[i], COPIES * COUNT * uses[i] / 0.168, 0.01);
    ck_assert_int_eq(lattice_tokens_without(&m, text_of("aé"), 2), 2);
    ck_assert_int_eq(lattice_tokens_without(&m, text_of("é"), 1), 2);
    piece_trie_free(&m.trie);
    word_counts_free(&words);
    buffer_free(&word);
    vocab_free(&pieces);
}
END_TEST

/* Trains on one word, of random letters and then of one letter, and returns the CPU time. */
static double train_on_one_word(enum vocab_type type, int32_t letters)
{
    char *word = memory_alloc(letters + 1, 1);
    for (int32_t i = 0; i < letters; i++)
        word[i] = "acgt"[i < letters / 2 ? random_below(random_at(0, (uint64_t)i), 4) : 0];
    const char *text = scratch_file("text", word);
    struct vocab_request r = {.type = type, .size = 300 + letters / 100, .overwrite = true};
    clock_t start = clock();
    struct tokenizer *t = trained(text, r, 1);
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    ck_assert_int_eq(tokenizer_size(t), r.size);
    for (int32_t id = 0; id < r.size; id++)
        ck_assert_uint_le(strlen(tokenizer_token(t, id)), MAX_MERGED_CHARS);
    tokenizer_free(t);
    free(word);
    return seconds;
}

/* A word and a vocabulary of 32 times the size would take 1,000 times as long if each merge visited the whole word. */
START_TEST(one_long_word_takes_linear_time)
{
    double short_s = train_on_one_word(_i, 10000);
    ck_assert_double_lt(train_on_one_word(_i, 320000), 200 * short_s);
}
END_TEST

START_TEST(the_smallest_size_encodes_any_text)
{
    const char *text = scratch_file("text", "The quick brown fox.");
    struct vocab_request r = {.type = _i, .size = _i == VOCAB_BPE ? 260 : 280};
    ck_assert(!train(text, r, 1) && !path_exists(scratch_path("tokenizer.json")));
    assert_contains(err.message, "has no room for the");
    r.size++;
    struct tokenizer *t = trained(text, r, 1);
    ck_assert_int_eq(tokenizer_size(t), r.size);
    assert_pieces(t, "T 1", _i == VOCAB_BPE ? "T Ġ 1" : "▁ <0x54> ▁ 1");
    tokenizer_free(t);
}
END_TEST

START_TEST(case_and_accents_are_kept_unless_asked)
{
    static const char *const expected[] = {"Café 海 , Q", "café 海 , q", "Cafe 海 , Q", "cafe 海 , q"};
    struct vocab_request r = {.size = 2000, .casing = {.lowercase = _i & 1, .strip_accents = _i & 2}};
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
            trained(source_path("data/sample/corpus.txt"), (struct vocab_request){.type = _i, .size = 900}, 1 + 4 * i);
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

START_TEST(a_killed_runs_partial_file_is_cleared_away_and_not_read)
{
    scratch_file("in/text", "The quick brown fox.");
    const char *partial = scratch_file("in/new.json.0123456789abcdef.partial", "zzz zzz zzz");
    const char *mine = scratch_file("in/new.json.mine.partial", "The lazy dog.");
    struct vocab_request r = {.size = 99, .out = scratch_path("in/new.json")};
    assert_ok(train(scratch_path("in"), r, 1), &err);
    ck_assert(!path_exists(partial) && path_exists(mine));
    struct buffer json = {0};
    assert_ok(file_read(r.out, 1 << 20, &json, &err), &err);
    ck_assert(strstr(json.data, "\"##y\"") && !strstr(json.data, "zz"));
    buffer_free(&json);
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("vocab");
    TCase *c = test_case(suite, "vocab");
    tcase_add_test(c, the_most_frequent_pairs_are_merged_first);
    tcase_add_loop_test(c, case_and_accents_are_kept_unless_asked, 0, 4);
    tcase_add_test(c, bpe_merges_bytes_from_left_to_right);
    tcase_add_test(c, unigram_finds_the_parts_that_words_are_made_of);
    tcase_add_test(c, the_seeds_are_the_repeated_substrings_that_cover_the_most_text);
    tcase_add_test(c, expected_counts_are_those_of_all_splits);
    tcase_add_loop_test(c, one_long_word_takes_linear_time, VOCAB_BPE, VOCAB_UNIGRAM + 1);
    tcase_add_loop_test(c, the_smallest_size_encodes_any_text, VOCAB_BPE, VOCAB_UNIGRAM + 1);
    tcase_add_loop_test(c, any_number_of_threads_give_the_same_vocabulary, VOCAB_WORDPIECE, VOCAB_UNIGRAM + 1);
    tcase_add_loop_test(c, a_refusal_writes_nothing, 0, COUNT_OF(refusals));
    tcase_add_test(c, the_words_of_a_skipped_record_are_left_out);
    tcase_add_test(c, a_partial_file_among_the_inputs_is_kept_until_the_user_removes_it);
    tcase_add_test(c, a_killed_runs_partial_file_is_cleared_away_and_not_read);
    return suite;
}
