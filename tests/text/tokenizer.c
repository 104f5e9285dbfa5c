#include "tokenizer/tokenizer.h"
#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "io/json.h"
#include "support/support.h"
#include "text/tokenize_lines.h"

#include <stdlib.h>

#define SPECIALS "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"
#define UNCASED SPECIALS "un\n##aff\n##able\n##a\na\nb\nab\ncafe\n,\n[\n]\n$\n—\n中\n文\nᄒ\n##ᅡ\nmask\ni\n"

static struct error err;

static struct tokenizer *load(const char *entries, struct casing casing)
{
    struct tokenizer *t = tokenizer_load(scratch_file("vocab.txt", entries), casing, &err);
    assert_ok(t, &err);
    return t;
}

static void assert_pieces(const struct tokenizer *t, const char *text, const char *expected)
{
    struct ids ids = {0};
    tokenizer_encode(t, text, (int64_t)strlen(text), &ids);
    struct buffer pieces = {0};
    buffer_append(&pieces, "", 0);
    for (int64_t i = 0; i < ids.count; i++)
        buffer_printf(&pieces, "%s%s", i ? " " : "", tokenizer_token(t, ids.items[i]));
    ck_assert_str_eq(pieces.data, expected);
    buffer_free(&pieces);
    ids_free(&ids);
}

static const struct {
    const char *text, *pieces;
} encodings[] = {
    {"", ""},
    {"UnAffable", "un ##aff ##able"},
    {"unaffablex a", "[UNK] a"},
    {"a,b$a—b", "a , b $ a — b"},
    {"a\tb\u00a0a\u3000b\r\n", "a b a b"},
    {"a\fb a\u200bb a\u00adb a\ufffdb", "ab ab ab ab"},
    {"a\xff\xc3 b\xe4\xb8", "a b"},
    {"CAF\u00c9 cafe\u0301 \u0130", "cafe cafe i"},
    {"a中文b", "a 中 文 b"},
    {"하", "ᄒ ##ᅡ"},
    {"a[MASK]b [mask] [[SEP]] [MASK", "a [MASK] b [ mask ] [ [SEP] ] [ mask"},
    {"a\u2e42b a\u2e43b", "a [UNK] b [UNK]"}, /* punctuation since Unicode 7, and since Unicode 9 */
};

START_TEST(text_becomes_berts_pieces)
{
    struct tokenizer *t = load(UNCASED, (struct casing){0});
    assert_pieces(t, encodings[_i].text, encodings[_i].pieces);
    tokenizer_free(t);
}
END_TEST

static const int word_lengths[] = {100, 101, 100000};

START_TEST(the_limit_on_a_word_counts_characters)
{
    struct tokenizer *t = load(SPECIALS "я\n##я\n", (struct casing){0});
    struct buffer word = {0};
    for (int i = 0; i < word_lengths[_i]; i++)
        buffer_printf(&word, "я");
    struct ids ids = {0};
    tokenizer_encode(t, word.data, word.length, &ids);
    ck_assert_int_eq(ids.count, _i == 0 ? 100 : 1);
    ck_assert_int_eq(ids.items[0], _i == 0 ? 5 : tokenizer_special_ids(t).unknown);
    ids_free(&ids);
    buffer_free(&word);
    tokenizer_free(t);
}
END_TEST

static const struct {
    const char *entries;
    struct casing casing;
    const char *pieces;
} casings[] = {
    {SPECIALS "cafe\nC\n[Unused]\n", {0}, "cafe"},
    {SPECIALS "cafe\ncafé\n", {0}, "café"},
    {SPECIALS "cafe\ncafé\nCafe\nCafé\n", {0}, "Café"},
    {SPECIALS "cafe\ncafé\nCafe\nCafé\n", {CHOICE_AUTO, CHOICE_YES}, "Cafe"},
    {SPECIALS "cafe\ncafé\nCafe\nCafé\n", {CHOICE_YES, CHOICE_YES}, "cafe"},
    {SPECIALS "cafe\n", {CHOICE_NO, CHOICE_AUTO}, "[UNK]"},
};

START_TEST(casing_is_inferred_unless_given)
{
    struct tokenizer *t = load(casings[_i].entries, casings[_i].casing);
    assert_pieces(t, "Café", casings[_i].pieces);
    tokenizer_free(t);
}
END_TEST

START_TEST(repeated_and_blank_lines_keep_their_ids)
{
    struct tokenizer *t = load(SPECIALS "a\n\nb\r\na\n\n", (struct casing){0});
    ck_assert_int_eq(tokenizer_size(t), 9);
    char *ids = NULL;
    size_t bytes = 0;
    FILE *out = open_memstream(&ids, &bytes);
    assert_ok(tokenize_lines(t, scratch_file("text", "a b\n\n[PAD]"), NULL, false, out, &err), &err);
    fclose(out);
    ck_assert_str_eq(ids, "8 7\n\n0\n");
    free(ids);
    tokenizer_free(t);
}
END_TEST

/* Checks the tokenizer's JSON, and frees the tokenizer. */
static void assert_written_as(struct tokenizer *t, const char *expected)
{
    assert_ok(t, &err);
    char *json = tokenizer_json(t);
    ck_assert(strcmp(json, expected) == 0);
    free(json);
    tokenizer_free(t);
}

START_TEST(every_written_form_loads_as_the_same_tokenizer)
{
    struct tokenizer *t = load(UNCASED "a\n", (struct casing){CHOICE_NO, CHOICE_YES});
    char *json = tokenizer_json(t);
    const char *folder = scratch_path("export");
    assert_ok(folder_create(folder, &err) && tokenizer_export(t, folder, (struct tokenizer_folder){0}, &err), &err);

    assert_written_as(tokenizer_parse(json, (struct casing){0}, &err), json);
    assert_written_as(tokenizer_load(folder, (struct casing){0}, &err), json);
    ck_assert(remove(scratch_path("export/tokenizer.json")) == 0);
    assert_written_as(tokenizer_load(folder, (struct casing){0}, &err), json);

    ck_assert(!tokenizer_parse(json, (struct casing){.lowercase = CHOICE_YES}, &err));
    assert_contains(err.message, "--lowercase contradicts");
    free(json);
    tokenizer_free(t);
}
END_TEST

/* Merges objects member by member, and replaces any other value whole. */
static void merge_json(json_t *into, json_t *changes) /* NOLINT(misc-no-recursion): JSON is nested */
{
    for (void *at = json_object_iter(changes); at; at = json_object_iter_next(changes, at)) {
        json_t *old = json_object_get(into, json_object_iter_key(at)), *value = json_object_iter_value(at);
        if (json_is_object(old) && json_is_object(value))
            merge_json(old, value);
        else
            json_object_set(into, json_object_iter_key(at), value);
    }
}

/* Parses the usual tokenizer.json after merging the JSON object `changes`, which has ' for ", into it. */
static struct tokenizer *parse_edited(const char *changes)
{
    struct tokenizer *t = load(UNCASED, (struct casing){0});
    char *text = tokenizer_json(t);
    char *quoted = string_copy(changes);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *root = json_loads(text, 0, NULL), *patch = json_loads(quoted, 0, NULL);
    free(quoted);
    ck_assert(root && patch);
    merge_json(root, patch);
    char *edited = json_text(root);
    tokenizer_free(t);
    t = tokenizer_parse(edited, (struct casing){0}, &err);
    free(edited);
    json_decref(patch);
    json_decref(root);
    free(text);
    return t;
}

START_TEST(added_tokens_and_settings_are_honoured)
{
    struct tokenizer *t = parse_edited("{\"added_tokens\": [{\"id\": 24, \"content\": \"[MASK]2\"},"
                                       "{\"id\": 4, \"content\": \"[MASK]\", \"special\": true}]}");
    assert_ok(t, &err);
    ck_assert_int_eq(tokenizer_size(t), 25);
    assert_pieces(t, "a[MASK]2[MASK]", "a [MASK]2 [MASK]");
    tokenizer_free(t);
    t = parse_edited("{\"normalizer\": {\"handle_chinese_chars\": false}}");
    assert_pieces(t, "中文", "[UNK]");
    tokenizer_free(t);
}
END_TEST

#define ADDED(content, flag) "{'added_tokens': [{'id': 24, 'content': '" content "', '" flag "': true}]}"
#define GROW "{'type': 'Replace', 'pattern': {'String': 'a'}, 'content': 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'}"
#define SPLIT(regex) "{'pre_tokenizer': {'type': 'Split', 'pattern': {'Regex': '" regex "'}, 'behavior': 'Removed'}}"

static const struct {
    const char *changes, *text, *pieces;
} pipelines[] = {
    {ADDED("Ba", "normalized"), "aBAb bá", "a Ba b Ba"},
    {ADDED("Ba", "special"), "aBab ba", "a Ba b b ##a"},
    {ADDED("ba", "single_word"), "ba, baa _ba", "ba , b ##a ##a [UNK] b ##a"},
    {ADDED("i i", "normalized"), "aI\tI ai  i", "a i i [UNK] i"},
    {"{'normalizer': {'type': 'NFKC'}}", "ａb Ab", "ab [UNK]"},
    {"{'normalizer': {'clean_text': false}}", "a\u200bb a\fb", "[UNK] a b"},
    {"{'normalizer': {'type': 'Replace', 'pattern': {'Regex': 'x+'}, 'content': ' a '}}", "bxxb", "b a b"},
    {"{'pre_tokenizer': {'type': 'Digits'}}", "a12b", "a [UNK] b"},
    {SPLIT("[x[yz]]|\\\\h{,1}7"), "axbzabf7a", "a b ab a"},
    {"{'model': {'continuing_subword_prefix': ''}}", "abcafe", "ab cafe"},
};

/* The stored form must be the same tokenizer, and must itself be stored unchanged. */
START_TEST(a_pipeline_is_followed_and_stored)
{
    struct tokenizer *t = parse_edited(pipelines[_i].changes);
    assert_ok(t, &err);
    char *json = tokenizer_json(t);
    struct tokenizer *stored = tokenizer_parse(json, (struct casing){0}, &err);
    assert_ok(stored, &err);
    assert_pieces(t, pipelines[_i].text, pipelines[_i].pieces);
    assert_pieces(stored, pipelines[_i].text, pipelines[_i].pieces);
    assert_written_as(stored, json);
    free(json);
    tokenizer_free(t);
}
END_TEST

START_TEST(one_list_of_ids_serves_one_tokenizer_after_another)
{
    struct ids ids = {0};
    for (int i = 0; i < 2; i++) {
        struct tokenizer *t = load(i ? SPECIALS "b\na\n" : SPECIALS "a\nb\n", (struct casing){0});
        tokenizer_encode(t, "a", 1, &ids);
        ck_assert_int_eq(ids.items[i], 5 + i);
        tokenizer_free(t);
    }
    ids_free(&ids);
}
END_TEST

START_TEST(more_words_than_the_cache_holds_are_all_encoded)
{
    enum { WORDS = 500000, DIGITS = 6, FIRST_DIGIT = 5 };
    struct tokenizer *t =
        load(SPECIALS "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n##0\n##1\n##2\n##3\n##4\n##5\n##6\n##7\n##8\n##9\n",
             (struct casing){0});
    struct ids ids = {0};
    int wrong = 0;
    for (int i = 0; i < 2 * WORDS; i++) {
        char word[16];
        snprintf(word, sizeof word, "%06d", i % 2 ? i / 2 : i % 1000);
        ids.count = 0;
        tokenizer_encode(t, word, DIGITS, &ids);
        for (int d = 0; d < DIGITS; d++)
            wrong += ids.count != DIGITS || ids.items[d] != FIRST_DIGIT + (d ? 10 : 0) + word[d] - '0';
    }
    ck_assert_int_eq(wrong, 0);
    ids_free(&ids);
    tokenizer_free(t);
}
END_TEST

/* Question answering cuts its answers out of the passage by these spans. */
START_TEST(a_span_has_the_whole_of_a_composed_letter_and_no_space)
{
    struct tokenizer *t = parse_edited("{'normalizer': {'type': 'NFC'}, 'pre_tokenizer': {'type': 'Metaspace', "
                                       "'replacement': '_'}, 'model': {'vocab': {'_é': 24}}}");
    assert_ok(t, &err);
    struct ids ids = {.wants_spans = true, .as_tokenizers = _i};
    tokenizer_encode(t, " e\u0301", 4, &ids);
    ck_assert(ids.count == 1 && ids.items[0] == 24);
    ck_assert_int_eq(ids.spans[0].start, _i ? 0 : 1);
    ck_assert_int_eq(ids.spans[0].end, _i ? 2 : 4);
    ids_free(&ids);
    tokenizer_free(t);
}
END_TEST

static const struct {
    const char *changes, *message;
} unsupported[] = {
    {"{'model': {'merges': [], 'unk_token': null}}", "would drop the characters that its vocabulary lacks"},
    {"{'model': {'merges': ['a x']}}", "merge 1 does not join"},
    {"{'model': {'merges': [], 'dropout': 0.1}}", "\"dropout\" is not supported"},
    {"{'model': {'type': 'WordLevel'}}",
     "the model \"WordLevel\" is not supported: make the tokenizer with WordPiece, BPE or Unigram"},
    {"{'normalizer': {'type': 'ByteLevel'}}", "the normalizer \"ByteLevel\" is not supported"},
    {"{'normalizer': {'type': 'Precompiled', 'precompiled_charsmap': 'AAAA'}}", "precompiled_charsmap is damaged"},
    {"{'pre_tokenizer': {'type': 'UnicodeScripts'}}", "the pre_tokenizer \"UnicodeScripts\" is not supported"},
    {"{'pre_tokenizer': {'type': 'Metaspace'}}", "\"replacement\" must be one character"},
    {SPLIT("(a"), "missing closing parenthesis"},
    {SPLIT("(a+)+b"), "exponential time"},
    {SPLIT("(\\\\w|\\\\d)*\\\\s"), "exponential time"},
    {SPLIT("((a{999}){999}){999}"), "too large"},
    {SPLIT("a{1,2}+"), "\"{1,2}+\" is not supported"},
    {SPLIT("a\\\\Kb"), "\"\\K\" is not supported"},
    {SPLIT("\\\\p{Alpha}"), "a property in it is not supported"},
    {"{'normalizer': {'normalizers': [" GROW ", " GROW ", " GROW ", " GROW "]}}", "thousands of times longer"},
    {SPLIT("[[:alpha:]]"), "\"[:\" is not supported"},
    {"{'post_processor': {'type': 'TemplateProcessing', 'single': [{'Sequence': {'id': 'A'}}, {'SpecialToken': {'id': "
     "'[SEP]'}}]}}",
     "its template for one text, \"$A:0 [SEP]:0\", is not supported"},
    {"{'post_processor': {'sep': ['[SEP]', 1]}}", "id 1 in the place of [SEP]"},
    {"{'post_processor': {'sep': ['[MASK]', 4]}}", "give the mask a token of its own"},
    {"{'model': {'unk_token': '[?]'}}", "the vocabulary has no [?]"},
    {"{'model': {'max_input_chars_per_word': 5000}}", "max_input_chars_per_word must lie between"},
    {"{'added_tokens': [{'id': 7, 'content': '[PAD]'}]}", "added token 7 neither matches"},
    {"{'model': {'vocab': {'un': 6}}}", "are not distinct"},
    {"{'model': {'vocab': {'un': 4000000000}}}", "count up from 0"},
    {"{'model': null}", "no \"model\""},
};

#define WITHOUT_PREFIX(steps) \
    "{'model': {'continuing_subword_prefix': ''}, 'pre_tokenizer': {'pretokenizers': [" steps "]}}"

static const struct {
    const char *changes;
    bool marks_words;
} markings[] = {
    {"{}", true},
    {WITHOUT_PREFIX("{'type': 'Whitespace'}"), false},
    {WITHOUT_PREFIX("{'type': 'Digits'}"), true},
    {WITHOUT_PREFIX("{'type': 'Whitespace'}, {'type': 'ByteLevel'}"), false},
    {WITHOUT_PREFIX("{'type': 'Whitespace'}, {'type': 'ByteLevel', 'add_prefix_space': true}"), true},
    {WITHOUT_PREFIX("{'type': 'Split', 'pattern': {'String': ' '}, 'behavior': 'Removed'}"), false},
    {WITHOUT_PREFIX("{'type': 'Split', 'pattern': {'Regex': ' ?.'}, 'behavior': 'Removed', 'invert': true}"), true},
};

START_TEST(words_are_marked_by_a_prefix_or_by_spaces_that_are_kept)
{
    struct tokenizer *t = parse_edited(markings[_i].changes);
    assert_ok(t, &err);
    ck_assert(tokenizer_marks_words(t) == markings[_i].marks_words);
    tokenizer_free(t);
}
END_TEST

START_TEST(an_oversized_pattern_is_refused)
{
    char *changes = string_format(SPLIT("%0*d"), 100000, 0);
    ck_assert(!parse_edited(changes));
    assert_contains(err.message, "at most 16384 bytes");
    free(changes);
}
END_TEST

static const struct {
    const char *entries, *config;
    struct special_ids ids;
    int32_t size;
} roles[] = {
    {"[unused0]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n", "{\"pad_token\": \"[PAD]\"}", {0, 1, 2, 3, 4}, 5},
    {"[UNK]\n[CLS]\n[SEP]\n[MASK]\n", "{}", {4, 0, 1, 2, 3}, 5},
    {"<s>\n<pad>\n</s>\n<unk>\n<mask>\n", "{}", {1, 3, 0, 2, 4}, 5},
    {SPECIALS "a\nb\nc\nd\ne\n",
     "{\"pad_token\": \"e\", \"unk_token\": \"d\", \"cls_token\": \"c\", \"sep_token\": \"b\", \"mask_token\": \"a\"}",
     {9, 8, 7, 6, 5},
     10},
};

START_TEST(special_tokens_are_found_by_their_roles_and_stored_with_them)
{
    scratch_file("vocab.txt", roles[_i].entries);
    scratch_file("tokenizer_config.json", roles[_i].config);
    struct tokenizer *t = tokenizer_load(scratch_path(""), (struct casing){0}, &err);
    assert_ok(t, &err);
    char *json = tokenizer_json(t);
    const char *folder = scratch_path("export");
    assert_ok(folder_create(folder, &err) && tokenizer_export(t, folder, (struct tokenizer_folder){0}, &err), &err);
    struct tokenizer *forms[] = {t, tokenizer_parse(json, (struct casing){0}, &err),
                                 tokenizer_load(folder, (struct casing){0}, &err)};
    for (int i = 0; i < COUNT_OF(forms); i++) {
        assert_ok(forms[i], &err);
        struct special_ids ids = tokenizer_special_ids(forms[i]);
        ck_assert_mem_eq(&ids, &roles[_i].ids, sizeof ids);
        ck_assert_int_eq(tokenizer_size(forms[i]), roles[_i].size);
        assert_written_as(forms[i], json);
    }
    free(json);
}
END_TEST

START_TEST(features_that_are_not_implemented_are_refused_by_name)
{
    ck_assert(!parse_edited(unsupported[_i].changes));
    assert_contains(err.message, unsupported[_i].message);
}
END_TEST

static const struct {
    const char *file, *content;
    const char *pieces, *refusal; /* of "A [MASK]" */
} beside[] = {
    {"tokenizer_config.json", "{\"model_max_length\": 1000000000000000019884624838656}", .pieces = "a [MASK]"},
    {"tokenizer_config.json", "{\"do_lower_case\": false}", .pieces = "[UNK] [MASK]"},
    {"tokenizer_config.json", "{\"added_tokens_decoder\": {\"4\": {\"content\": \"[MASK]\"}}}", .pieces = "a [MASK]"},
    {"tokenizer_config.json", "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}", .refusal = "BertJapaneseTokenizer"},
    {"config.json", "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}", .refusal = "BertJapaneseTokenizer"},
    {"tokenizer_config.json", "{\"tokenizer_class\": \"BertTokenizerLegacy\"}", .refusal = "BertTokenizerLegacy"},
    {"tokenizer_config.json", "{\"tokenizer_class\": \"RobertaTokenizer\"}", .refusal = "another kind of tokenizer"},
    {"tokenizer_config.json", "{\"word_tokenizer_type\": \"mecab\"}", .refusal = "word_tokenizer_type"},
    {"tokenizer_config.json", "{\"truncation_side\": \"left\"}", .refusal = "truncation_side"},
    {"tokenizer_config.json", "{\"split_special_tokens\": true}", .refusal = "split_special_tokens"},
    {"tokenizer_config.json", "{\"auto_map\": {\"AutoTokenizer\": [\"a.B\", null]}}", .refusal = "auto_map"},
    {"tokenizer_config.json", "{\"cls_token\": \"<c>\"}", .refusal = "the vocabulary has no <c>"},
    {"special_tokens_map.json", "{\"sep_token\": {\"content\": \"[MASK]\"}}", .refusal = "sep_token"},
    {"tokenizer_config.json", "{\"bos_token\": \"<s>\"}", .refusal = "\"<s>\", which its vocabulary lacks"},
    {"tokenizer_config.json", "{\"padding_side\": \"right\", \"of_our_lab\": [1]}", .pieces = "a [MASK]"},
    {"special_tokens_map.json", "{\"mask_token\": \"[MASK]\", \"eos_token\": \"[SEP]\"}", .pieces = "a [MASK]"},
    {"added_tokens.json", "{\"[MASK]\": 4}", .pieces = "a [MASK]"},
    {"added_tokens.json", "{\"a \": 24}", .pieces = "a  [MASK]"},
};

START_TEST(the_files_beside_a_vocabulary_are_honoured_or_refused)
{
    scratch_file("vocab.txt", UNCASED);
    scratch_file(beside[_i].file, beside[_i].content);
    struct tokenizer *t = tokenizer_load(scratch_path(""), (struct casing){0}, &err);
    ck_assert_msg(!t == !beside[_i].pieces, "%s", err.message);
    if (t)
        assert_pieces(t, "A [MASK]", beside[_i].pieces);
    else
        assert_contains(err.message, beside[_i].refusal);
    tokenizer_free(t);
}
END_TEST

START_TEST(special_tokens_of_the_older_files_are_not_cut)
{
    scratch_file("vocab.txt", UNCASED "[E1]\n");
    scratch_file("special_tokens_map.json", "{\"additional_special_tokens\": [\"[E1]\", \"<a>\", \"<b>\"]}");
    scratch_file("added_tokens.json", "{\"<a>\": 26, \"<b>\": 25}");
    struct tokenizer *t = tokenizer_load(scratch_path(""), (struct casing){0}, &err);
    assert_ok(t, &err);
    assert_pieces(t, "[E1]A<a> <b>", "[E1] a <a> <b>");
    ck_assert_str_eq(tokenizer_token(t, 25), "<b>");
    char *json = tokenizer_json(t);
    assert_written_as(tokenizer_parse(json, (struct casing){0}, &err), json);
    free(json);
    tokenizer_free(t);
}
END_TEST

START_TEST(other_files_are_refused)
{
    ck_assert(!tokenizer_load(scratch_path(""), (struct casing){0}, &err));
    assert_contains(err.message, "neither a tokenizer.json nor a vocab.txt");
    ck_assert(!tokenizer_load(scratch_file("words", "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n"), (struct casing){0}, &err));
    assert_contains(err.message, "the vocabulary has no [MASK]");
    ck_assert(!tokenizer_load(scratch_file("m.vocab", "<unk>\t0\n<s>\t0\na\t-2.5\n"), (struct casing){0}, &err));
    assert_contains(err.message, "give the .model file");
    ck_assert(!tokenizer_parse("{model: {}}", (struct casing){0}, &err));
    assert_contains(err.message, "not valid JSON");
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("tokenizer");
    TCase *c = test_case(suite, "tokenizer");
    tcase_add_loop_test(c, text_becomes_berts_pieces, 0, COUNT_OF(encodings));
    tcase_add_loop_test(c, the_limit_on_a_word_counts_characters, 0, COUNT_OF(word_lengths));
    tcase_add_loop_test(c, casing_is_inferred_unless_given, 0, COUNT_OF(casings));
    tcase_add_test(c, repeated_and_blank_lines_keep_their_ids);
    tcase_add_test(c, every_written_form_loads_as_the_same_tokenizer);
    tcase_add_test(c, added_tokens_and_settings_are_honoured);
    tcase_add_loop_test(c, a_pipeline_is_followed_and_stored, 0, COUNT_OF(pipelines));
    tcase_add_test(c, one_list_of_ids_serves_one_tokenizer_after_another);
    tcase_add_test(c, more_words_than_the_cache_holds_are_all_encoded);
    tcase_add_loop_test(c, a_span_has_the_whole_of_a_composed_letter_and_no_space, 0, 2);
    tcase_add_loop_test(c, words_are_marked_by_a_prefix_or_by_spaces_that_are_kept, 0, COUNT_OF(markings));
    tcase_add_test(c, an_oversized_pattern_is_refused);
    tcase_add_loop_test(c, special_tokens_are_found_by_their_roles_and_stored_with_them, 0, COUNT_OF(roles));
    tcase_add_loop_test(c, features_that_are_not_implemented_are_refused_by_name, 0, COUNT_OF(unsupported));
    tcase_add_loop_test(c, the_files_beside_a_vocabulary_are_honoured_or_refused, 0, COUNT_OF(beside));
    tcase_add_test(c, special_tokens_of_the_older_files_are_not_cut);
    tcase_add_test(c, other_files_are_refused);
    return suite;
}
