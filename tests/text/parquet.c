/* Parquet files give the rows that were written, to any number of workers, and a bad file is refused by its cause. */
#include "io/parquet/parquet.h"
#include "base/file.h"
#include "base/integer.h"
#include "io/records.h"
#include "support/notes.h"
#include "support/parquet_files.h"
#include "support/support.h"

#include <stdlib.h>

static struct error err;

static const char *const forms[] = {"plain", "dictionary", "deltas", "prefixes", "checksums",
                                    "gzip",  "zstd",       "lz4",    "brotli"};
static const char *const all_keys[] = {"id", "text", "flag", "score", "grid", "answers", NULL};

static const char *sample_path(const char *name)
{
    char relative[100];
    snprintf(relative, sizeof relative, "tests/text/parquet/%s.parquet", name);
    return source_path(relative);
}

static bool keep_record(void *rows, json_t *record, int64_t line, struct error *unused)
{
    (void)line, (void)unused;
    return json_array_append(rows, record) == 0;
}

/* Returns NULL if the file is refused. */
static json_t *read_rows(const char *path, const char *const *keys)
{
    json_t *rows = json_array();
    if (records_read_file(path, keys, keep_record, rows, &err))
        return rows;
    json_decref(rows);
    return NULL;
}

static json_t *written_rows(void)
{
    json_t *rows = read_rows(source_path("tests/text/parquet/rows.jsonl"), NULL);
    ck_assert_int_eq(json_array_size(rows), 20);
    return rows;
}

START_TEST(rows_are_read_as_written_from_any_row_on)
{
    json_t *expected = written_rows(), *record = NULL;
    struct parquet *p = parquet_open(sample_path(forms[_i]), &err);
    assert_ok(p, &err);
    ck_assert_int_eq(parquet_rows(p), json_array_size(expected));
    for (int32_t column = 0; column < parquet_columns(p); column++)
        assert_ok(parquet_select(p, column, &err), &err);
    for (int64_t first = 0; first < parquet_rows(p); first++) {
        parquet_seek(p, first);
        for (int64_t row = first; row < parquet_rows(p); row++) {
            assert_ok(parquet_next(p, &record, &err) == PARQUET_ROW, &err);
            ck_assert_msg(json_equal(record, json_array_get(expected, (size_t)row)), "row %d is %s", (int)row,
                          json_dumps(record, 0));
            json_decref(record);
        }
    }
    parquet_close(p);
    json_decref(expected);
}
END_TEST

static struct buffer sample_bytes(const char *name)
{
    struct buffer file = {0};
    assert_ok(file_read(sample_path(name), 1 << 20, &file, &err), &err);
    return file;
}

static const char *write_scratch(struct buffer file, int64_t bytes)
{
    const char *path = scratch_path("changed.parquet");
    FILE *out = fopen(path, "w");
    ck_assert(out && fwrite(file.data, 1, (size_t)bytes, out) == (size_t)bytes && fclose(out) == 0);
    return path;
}

/* With checksums, a changed byte in the pages is either noticed or harmless. */
START_TEST(no_changed_byte_of_a_page_changes_the_rows)
{
    json_t *expected = written_rows();
    struct buffer file = sample_bytes("checksums");
    uint32_t footer_bytes = 0;
    memcpy(&footer_bytes, file.data + file.length - 8, sizeof footer_bytes);
    int64_t mismatches = 0;
    for (int64_t at = 0; at < file.length - 8 - footer_bytes; at++) {
        file.data[at] ^= 0x40;
        json_t *rows = read_rows(write_scratch(file, file.length), all_keys);
        ck_assert_msg(!rows || json_equal(rows, expected), "byte %d changed the rows", (int)at);
        mismatches += !rows && strstr(err.message, "does not match its checksum");
        json_decref(rows);
        file.data[at] ^= 0x40;
    }
    ck_assert_int_gt(mismatches, 500);
    buffer_free(&file);
    json_decref(expected);
}
END_TEST

START_TEST(a_file_that_was_cut_short_is_refused)
{
    struct buffer file = sample_bytes("plain");
    for (int64_t bytes = 5; bytes < file.length; bytes += bytes < file.length - 20 ? 97 : 1) {
        ck_assert(!read_rows(write_scratch(file, bytes), all_keys));
        assert_contains(err.message, "changed.parquet: the Parquet file is damaged or cut short");
    }
    memcpy(file.data + file.length - 4, "PARE", 4);
    ck_assert(!read_rows(write_scratch(file, file.length), all_keys));
    assert_contains(err.message, "encryption is not supported");
    buffer_free(&file);
}
END_TEST

START_TEST(columns_that_are_not_needed_are_not_read)
{
    struct buffer file = sample_bytes("plain");
    memset(file.data + 5, 0xFF, 30); /* the first page of "id" */
    const char *path = write_scratch(file, file.length);
    json_t *rows = read_rows(path, all_keys + 1);
    assert_ok(rows, &err);
    ck_assert(!read_rows(path, all_keys));
    assert_contains(err.message, "row 1, column \"id\": the Parquet file is damaged");
    json_decref(rows);
    buffer_free(&file);
}
END_TEST

static const char *const two_texts[] = {"The mill turns.", "The river runs."};

static const struct {
    struct parquet_recipe recipe;
    const char *cause;
} lies[] = {
    {{two_texts, 2, .codec = 3}, "LZO compression is not supported"},
    {{two_texts, 2, .codec = 99}, "an unknown compression codec is not supported"},
    {{two_texts, 2, .encoding = 10}, "the encoding with the number 10 is not supported"},
    {{two_texts, 2, .encoding = 5}, "a page's values are malformed"},
    {{two_texts, 2, .encoding = 8}, "a page's values are malformed"},
    {{two_texts, 2, .codec = 6}, "a page does not decompress"},
    {{two_texts, 2, .codec = 1, .expanded_page_bytes = INT32_MAX}, "a page claims more data than it can hold"},
    {{two_texts, 2, .codec = 6, .expanded_page_bytes = INT32_MAX}, "would expand to 2.1 GB at once"},
    {{two_texts, 2, .claimed_rows = 3}, "row 3, column \"text\": the Parquet file is damaged"},
    {{two_texts, 2, .page_rows = 1, .claimed_rows = INT32_MAX}, "too many to be real data"},
    {{two_texts, INT32_MAX, .repeats_first = true}, "too many to be real data"},
};

START_TEST(a_file_that_lies_is_refused_by_its_cause)
{
    ck_assert(!read_rows(parquet_scratch_file("bad", lies[_i].recipe), all_keys));
    assert_contains(err.message, lies[_i].cause);
    ck_assert_int_eq(err.status, STATUS_BAD_INPUT);
}
END_TEST

static bool count_record(void *count, json_t *record, int64_t line, struct error *unused)
{
    (void)record, (void)line, (void)unused;
    ++*(int64_t *)count;
    return true;
}

START_TEST(rows_cannot_outgrow_their_file)
{
    char *text = string_format("%20000s", "mill");
    struct parquet_recipe bomb = {(const char *[]){text}, 1000000, .repeats_first = true};
    int64_t count = 0;
    ck_assert(!records_read_file(parquet_scratch_file("bomb", bomb), all_keys, count_record, &count, &err));
    assert_contains(err.message, "too much to be real data");
    ck_assert_int_lt(count, 14000);

    struct parquet *p = parquet_open(scratch_path("bomb"), &err);
    assert_ok(p && parquet_select(p, 0, &err), &err);
    json_t *record = NULL;
    for (count = 0; parquet_next(p, &record, &err) == PARQUET_ROW; count++)
        json_decref(record);
    assert_contains(err.message, "too much to be real data");
    ck_assert_int_lt(count, 23000);
    parquet_close(p);
    free(text);
}
END_TEST

/* Documents */

enum { DOCUMENTS = 3000 };

/* The early documents are the longest, as in Wikipedia's dumps. Every hundredth is blank. */
static char **uneven_texts(struct buffer *twin)
{
    char **texts = (char **)memory_alloc(DOCUMENTS, sizeof *texts);
    for (int i = 0; i < DOCUMENTS; i++) {
        texts[i] =
            i % 100 == 50 ? string_copy(" ") : string_format("Mill %d turns.%*s Yes.", i, i < 300 ? 900 : 9, "x");
        buffer_printf(twin, "{\"text\": \"%s\"}\n", texts[i]);
    }
    return texts;
}

static void free_texts(char **texts)
{
    for (int i = 0; i < DOCUMENTS; i++)
        free(texts[i]);
    free((void *)texts);
}

static struct reading_options reading(int threads)
{
    return (struct reading_options){.text_field = "text", .documents = "auto", .threads = threads};
}

static const struct parquet_recipe layouts[] = {
    {.page_rows = 0}, {.page_rows = 37}, {.page_rows = 1, .group_rows = 1}, {.page_rows = 100, .group_rows = 1001}};

START_TEST(any_number_of_workers_finds_the_documents_of_the_twin)
{
    struct buffer twin = {0}, expected = {0}, notes = {0};
    char **texts = uneven_texts(&twin);
    struct parquet_recipe recipe = layouts[_i];
    recipe.texts = (const char *const *)texts;
    recipe.rows = DOCUMENTS;
    const char *path = parquet_scratch_file("no-extension", recipe);
    struct reading_totals totals;
    assert_ok(notes_read(scratch_file("twin", twin.data), reading(1), &expected, &totals, &err), &err);
    for (int threads = 1; threads < 40; threads += 1 + threads / 2) {
        assert_ok(notes_read(path, reading(threads), &notes, &totals, &err), &err);
        ck_assert_msg(strcmp(notes.data, expected.data) == 0, "%d threads found other documents", threads);
        ck_assert_int_eq(totals.dropped, DOCUMENTS / 100);
    }
    free_texts(texts);
    buffer_free(&twin);
    buffer_free(&expected);
    buffer_free(&notes);
}
END_TEST

START_TEST(one_row_group_is_divided_by_its_bytes)
{
    struct buffer twin = {0};
    char **texts = uneven_texts(&twin);
    struct parquet_recipe recipe = {(const char *const *)texts, DOCUMENTS, .page_rows = 50};
    struct parquet *p = parquet_open(parquet_scratch_file("one-group", recipe), &err);
    int64_t middle = 0, halves[2] = {0};
    assert_ok(p && parquet_select(p, 0, &err) && parquet_row_at_share(p, 0, 0.5, &middle, &err), &err);
    for (int64_t row = 0; row < DOCUMENTS; row++)
        halves[row >= middle] += (int64_t)strlen(texts[row]) + 4;
    ck_assert_int_lt(llabs(halves[0] - halves[1]), halves[0] / 50);
    parquet_close(p);
    free_texts(texts);
    buffer_free(&twin);
}
END_TEST

START_TEST(an_empty_table_may_have_any_columns)
{
    struct buffer file = sample_bytes("empty"), notes = {0};
    write_scratch(file, file.length);
    parquet_scratch_file("full.parquet", (struct parquet_recipe){(const char *[]){"A"}, .rows = 1});
    struct reading_totals totals;
    assert_ok(notes_read(scratch_path("."), reading(3), &notes, &totals, &err), &err);
    ck_assert_str_eq(notes.data, "A|#");
    buffer_free(&notes);
    buffer_free(&file);
}
END_TEST

START_TEST(a_text_that_was_converted_from_parquet_is_read)
{
    struct buffer notes = {0};
    struct reading_totals totals;
    assert_ok(notes_read(scratch_file("train.parquet.txt", "A"), reading(1), &notes, &totals, &err), &err);
    ck_assert_str_eq(notes.data, "A|#");
    buffer_free(&notes);
}
END_TEST

START_TEST(a_string_that_is_not_utf8_is_a_bad_record)
{
    const char *path =
        parquet_scratch_file("a", (struct parquet_recipe){(const char *[]){"A", "secret\xe9", "B"}, .rows = 3});
    struct buffer notes = {0};
    struct reading_totals totals;
    struct reading_options o = reading(1);
    ck_assert(!notes_read(path, o, &notes, &totals, &err));
    assert_contains(err.message, "row 2, column \"text\": a string is not UTF-8");
    ck_assert(!strstr(err.message, "secret"));
    o.skip_bad_records = true;
    assert_ok(notes_read(path, o, &notes, &totals, &err), &err);
    ck_assert_str_eq(notes.data, "A|#B|#");
    ck_assert_int_eq(totals.skipped, 1);
    buffer_free(&notes);
}
END_TEST

static const struct {
    const char *field, *cause;
} wrong_fields[] = {
    {"body", "no column of strings named \"body\": give the column of the text with --text-field, from \"text\""},
    {"label", "no column of strings named \"label\""},
    {"posted", "column \"posted\": the type date is not supported"},
};

START_TEST(a_wrong_text_field_is_never_skipped)
{
    struct buffer notes = {0};
    struct reading_totals totals;
    struct reading_options o = reading(1);
    o.text_field = wrong_fields[_i].field;
    o.skip_bad_records = true;
    ck_assert(!notes_read(sample_path("reviews"), o, &notes, &totals, &err));
    assert_contains(err.message, wrong_fields[_i].cause);
    buffer_free(&notes);
}
END_TEST

static const struct {
    const char *name, *content, *expected;
    bool is_text;
} lookalikes[] = {
    {"protein.txt", "PAR1 is a receptor, and so we call it PAR1", "PAR1 is a receptor", true},
    {"a.parquet", "{\"text\": \"Misnamed\"}", "Misnamed|#", true},
    {"b.parquet", "Entry not found", "b.parquet looks like a failed download", false},
    {"c.parquet", "", "c.parquet looks like a failed download", false},
    {"d.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "git lfs pull", false},
};

START_TEST(parquet_is_recognised_by_its_content)
{
    struct buffer notes = {0};
    struct reading_totals totals;
    bool ok = notes_read(scratch_file(lookalikes[_i].name, lookalikes[_i].content), reading(1), &notes, &totals, &err);
    ck_assert_int_eq(ok, lookalikes[_i].is_text);
    assert_contains(ok ? notes.data : err.message, lookalikes[_i].expected);
    buffer_free(&notes);
}
END_TEST

START_TEST(the_wikipedia_files_give_the_documents_of_their_twin)
{
    struct buffer expected = {0}, notes = {0};
    struct reading_totals totals;
    const char *path = test_data_path(_i ? "parquet/wiki-zstd-v2.parquet" : "parquet/wiki-snappy.parquet");
    assert_ok(notes_read(test_data_path("parquet/wiki.jsonl.gz"), reading(1), &expected, &totals, &err), &err);
    assert_ok(notes_read(path, reading(5), &notes, &totals, &err), &err);
    ck_assert_int_gt(expected.length, 1000000);
    ck_assert(strcmp(notes.data, expected.data) == 0);
    buffer_free(&expected);
    buffer_free(&notes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("parquet");
    TCase *c = test_case(suite, "rows");
    tcase_add_loop_test(c, rows_are_read_as_written_from_any_row_on, 0, COUNT_OF(forms));
    tcase_add_test(c, no_changed_byte_of_a_page_changes_the_rows);
    tcase_add_test(c, a_file_that_was_cut_short_is_refused);
    tcase_add_test(c, columns_that_are_not_needed_are_not_read);
    tcase_add_loop_test(c, a_file_that_lies_is_refused_by_its_cause, 0, COUNT_OF(lies));
    tcase_add_test(c, rows_cannot_outgrow_their_file);
    c = test_case(suite, "documents");
    tcase_add_loop_test(c, any_number_of_workers_finds_the_documents_of_the_twin, 0, COUNT_OF(layouts));
    tcase_add_test(c, one_row_group_is_divided_by_its_bytes);
    tcase_add_test(c, an_empty_table_may_have_any_columns);
    tcase_add_test(c, a_text_that_was_converted_from_parquet_is_read);
    tcase_add_test(c, a_string_that_is_not_utf8_is_a_bad_record);
    tcase_add_loop_test(c, a_wrong_text_field_is_never_skipped, 0, COUNT_OF(wrong_fields));
    tcase_add_loop_test(c, parquet_is_recognised_by_its_content, 0, COUNT_OF(lookalikes));
    if (test_data_path("parquet"))
        tcase_add_loop_test(c, the_wikipedia_files_give_the_documents_of_their_twin, 0, 2);
    else
        test_skip("Wikipedia in Parquet", "BERTMILL_TEST_DATA is not set");
    return suite;
}
