#include "io/input.h"
#include "base/file.h"
#include "base/integer.h"
#include "base/random.h"
#include "io/json.h"
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BYTES(literal) \
    { \
        literal, sizeof(literal) - 1 \
    }

static struct error err;

/* Appends each line with a bar after it. */
static bool read_lines(const char *path, struct buffer *lines)
{
    buffer_append(lines, "", 0);
    struct input *in = input_open(path, NULL, &err);
    struct text line;
    bool ok = in;
    while (ok && (ok = input_line(in, &line, &err)) && line.data) {
        buffer_append(lines, line.data, line.bytes);
        buffer_append(lines, "|", 1);
    }
    input_close(in);
    return ok;
}

static void assert_lines(const char *path, const char *expected)
{
    struct buffer lines = {0};
    assert_ok(read_lines(path, &lines), &err);
    ck_assert_msg(strcmp(lines.data, expected) == 0, "found %.100s", lines.data);
    buffer_free(&lines);
}

static void assert_refused(const char *path, const char *cause)
{
    struct buffer lines = {0};
    ck_assert(!read_lines(path, &lines));
    ck_assert_int_eq(err.status, STATUS_BAD_INPUT);
    assert_contains(err.message, path);
    assert_contains(err.message, cause);
    buffer_free(&lines);
}

static const struct {
    const char *content, *lines;
} endings[] = {
    {"", ""},
    {"\n", "|"},
    {"a\n\nb\n", "a||b|"},
    {"a\n\nb", "a||b|"},
    {"a\r\n\r\nb\r\n", "a||b|"},
    {"a\r\rb\r", "a||b|"},
    {"a\rb\n", "a\rb|"},
    {"\ufeffa\n\ufeffb", "a|b|"},
};

START_TEST(any_line_ending_gives_the_same_lines)
{
    assert_lines(scratch_file("text", endings[_i].content), endings[_i].lines);
}
END_TEST

START_TEST(a_dash_is_standard_input)
{
    ck_assert(freopen(scratch_file("text", "a\nb\n"), "r", stdin));
    assert_lines("-", "a|b|");
}
END_TEST

/* Lines of random letters, one of them longer than the reader's window. */
static struct buffer random_lines(char ending)
{
    struct buffer text = {0};
    for (int i = 0; i < 3 * INPUT_HEAD_BYTES / 2; i++) {
        int draw = (int)random_below(random_at(1, i), 27);
        char c = (char)(draw == 26 && i < INPUT_HEAD_BYTES / 4 ? ending : 'a' + draw % 2);
        buffer_append(&text, &c, 1);
    }
    buffer_append(&text, &ending, 1);
    return text;
}

START_TEST(lines_may_be_longer_than_the_window)
{
    struct buffer text = random_lines('\n'), expected = random_lines('|');
    assert_lines(scratch_file("text", text.data), expected.data);
    buffer_free(&text);
    buffer_free(&expected);
}
END_TEST

START_TEST(text_that_was_taken_is_checked_by_line)
{
    struct input *in = input_open(scratch_file("text", "a\n\ncaf\xe9\n\x81\n"), _i ? "WINDOWS-1252" : NULL, &err);
    struct buffer text = {0};
    assert_ok(in && input_take(in, 100, &text, &err), &err);
    assert_ok(input_check_text(in, (struct text){text.data, 3}, &err), &err);
    ck_assert(!input_check_text(in, (struct text){text.data, text.length}, &err));
    assert_contains(err.message, _i ? "line 4: character 1 is not WINDOWS-1252" : "line 3: character 4 is not UTF-8");
    input_close(in);
    buffer_free(&text);
}
END_TEST

static const struct {
    struct text content;
    const char *cause;
} not_text[] = {
    {BYTES("fine\nsecret caf\xe9 au lait\n"),
     "line 2: character 11 is not UTF-8: name the file's encoding with --encoding"},
    {BYTES("secret \xed\xa0\x80"), "not UTF-8"},
    {BYTES("secret \xe4\xb8"), "not UTF-8"},
    {BYTES("fine\n\nsecret\0secret secret"), "line 3: character 7 is a NUL"},
    {BYTES("\xff\xfes\0e"), "line 1: character 2 is not UTF-16, which the file's BOM declares"},
    {BYTES("\x89PNG\r\n\x1a\n\0\0"), "is a binary file"},
    {BYTES("s\0e\0a\0"), "UTF-16 without a BOM"},
    {BYTES("PAR1\x15\x04"), "Parquet"},
    {BYTES("PK\x03\x04"), "zip"},
};

START_TEST(what_is_not_text_is_refused_without_quoting_it)
{
    assert_ok(file_replace(scratch_path("bad"), not_text[_i].content.data, not_text[_i].content.bytes, &err), &err);
    assert_refused(scratch_path("bad"), not_text[_i].cause);
    ck_assert(!strstr(err.message, "secret"));
}
END_TEST

START_TEST(missing_files_and_folders_are_refused)
{
    assert_refused(scratch_path("absent"), "No such file");
    assert_refused(scratch_path(""), "is a folder");
}
END_TEST

START_TEST(json_survives_a_file)
{
    json_t *value = json_read_file(scratch_file("in.json", "\ufeff{\"b\": [1, 0.1], \"a\": \"\u00e9\"}"), &err);
    assert_ok(value && json_write_file(scratch_path("out.json"), value, &err), &err);
    json_t *again = json_read_file(scratch_path("out.json"), &err);
    ck_assert(json_equal(value, again));
    json_decref(value);
    json_decref(again);
}
END_TEST

START_TEST(bad_json_is_placed_but_not_quoted)
{
    ck_assert(!json_read_file(scratch_file("bad.json", "{\n\"a\": secret}"), &err));
    assert_contains(err.message, "bad.json: not valid JSON at line 2");
    ck_assert(!strstr(err.message, "secret"));
}
END_TEST

/* Records are put together at random from parts that are valid in some places and not in others. */
START_TEST(a_long_string_is_read_as_jansson_reads_it)
{
    static const char *const inside[] = {
        "a",    "é",  "\\n",     "\\\"",    "\\\\",  "\\/", "\\b\\f\\r\\t", "\\u00E9", "\\u0000", "\\ud83d\\ude00",
        "\x7f", "水", "\\ud83d", "\\ude00", "\\u12", "\\x", "\\",           "\"",      "\t",      "\xff"};
    static const char *const around[][2] = {{"{\"text\": \"", "\"}"},
                                            {"{\"a\\\"\": [1], \"text\":\"", "\", \"b\": \"c\"}"},
                                            {"{\"a\": \"\\u0000\", \"b\": \"", "\"}"},
                                            {"{\"a\": \"", "\", \"a\": \"\\u0000\"}"},
                                            {"{\"a\": \"", "\", \"a\": 1}"},
                                            {"{\"a\": {\"b\": \"", "\"}}"},
                                            {"{\"", "\": 1}"},
                                            {"[\"", "\"]"},
                                            {"{\"a\": \"", "\"} x"},
                                            {"{\"a\": \"", ""}};
    int valid = 0;
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct buffer record = {0};
        const char *const *frame = around[seed % COUNT_OF(around)];
        buffer_printf(&record, "%s%0130d", frame[0], 0);
        for (uint64_t i = 0; i < 3; i++)
            buffer_printf(&record, "%s", inside[random_at(seed, i) % COUNT_OF(inside)]);
        buffer_printf(&record, "%s", frame[1]);
        struct error problem;
        json_t *ours = json_parse_record(record.data, record.length, &problem),
               *theirs = json_loads(record.data, JSON_ALLOW_NUL, NULL);
        ck_assert_msg(theirs ? json_equal(ours, theirs) : !ours, "%s", record.data);
        valid += theirs != NULL;
        json_decref(ours);
        json_decref(theirs);
        buffer_free(&record);
    }
    ck_assert(valid > 300 && valid < 2700);
}
END_TEST

START_TEST(numbers_that_are_not_finite_are_null_in_a_record)
{
    const char *line = "{\"a\": NaN, \"b\": [Infinity,-Infinity], \"c\": \"\\\" NaN \\\\\", \"d\": 7, \"e\":NaN}";
    json_t *record = json_parse_record(line, (int64_t)strlen(line), &err),
           *expected = json_pack("{sn s[nn] ss si sn}", "a", "b", "c", "\" NaN \\", "d", 7, "e");
    assert_ok(record, &err);
    ck_assert(json_equal(record, expected));
    json_decref(record);
    json_decref(expected);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("input");
    TCase *c = test_case(suite, "input");
    tcase_add_loop_test(c, any_line_ending_gives_the_same_lines, 0, COUNT_OF(endings));
    tcase_add_test(c, a_dash_is_standard_input);
    tcase_add_test(c, lines_may_be_longer_than_the_window);
    tcase_add_loop_test(c, text_that_was_taken_is_checked_by_line, 0, 2);
    tcase_add_loop_test(c, what_is_not_text_is_refused_without_quoting_it, 0, COUNT_OF(not_text));
    tcase_add_test(c, missing_files_and_folders_are_refused);
    tcase_add_test(c, json_survives_a_file);
    tcase_add_test(c, bad_json_is_placed_but_not_quoted);
    tcase_add_test(c, a_long_string_is_read_as_jansson_reads_it);
    tcase_add_test(c, numbers_that_are_not_finite_are_null_in_a_record);
    return suite;
}
