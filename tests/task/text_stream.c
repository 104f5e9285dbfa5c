/* Reads the texts for bertmill embed, of which none may be added or left out. */
#include "task/table/text_stream.h"
#include "task/files.h"
#include "task/sets.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A file has `start`, and then `end`. If there is an `end`, the file is read again with a block of `filler` between
 * them. */
static const struct {
    const char *name, *start, *filler, *end;
    const char *expected; /* the texts, or a part of the error */
} files[] = {
    {"a.txt", "old mill\n", "x y\n", "\n\"long\" river\n\n", "old mill||\"long\" river|"},
    {"a.csv", "id,text\n,\n1,old mill\n", "0,x y\n", ",\n\n,\n2,river\n,\n", "|old mill|||river|"},
    {"a.csv", "title\nid,text\n1,5\" nail\n", "0,\"x\ny\"\n", "id,text\n2,\"a \"\"long\"\"\nriver\"\n",
     "5\" nail|a \"long\"\nriver|"},
    {"a.csv", "text\nold mill\n", "x y\n", "\"\"\ntext\n\n", "old mill||text|"},
    {"a.csv", "text\nold mill\n", "x y\n", "\nlong river\n", "the blank line above it may or may not be a row"},
    {"a.csv", "id,text\n1,old mill\n", "0,x y\n", "2,long, wide\n", "none for one text per line"},
    {"a.txt", "question\nanswer\nmill\n", .expected = "give --header or --no-header"},
    {"a.txt", "text\nold mill\nlong river\n", .expected = "old mill|long river|"},
    {"a.csv", "product_name\nold mill\n", .expected = "give --header or --no-header"},
    {"a.json", "[\"old mill\", \"river\"]", .expected = "old mill|river|"},
    {"a", "[\n \"old mill\",\n \"river\"\n]\n", .expected = "old mill|river|"},
    {"a.jsonl", "\"old mill\"\n", "\"x y\"\n", "\"a\\nriver\"\n", "old mill|a\nriver|"},
    {"a.jsonl", "{\"title\": \"old mill\"}\n{\"title\": \"a\", \"text\": \"b\"}\n",
     .expected = "line 1: its \"text\" is missing"},
    {"a.jsonl",
     "{\"title\": \"old mill\", \"contents\": \"\"}\n{\"title\": \"a b\", \"contents\": \"c d\"}\n{\"title\": \"e f\", "
     "\"contents\": \"g h\"}\n",
     .expected = "give --text-field"},
    {"a.jsonl", "{}\n{\"text\": \"old mill\"}\n", .expected = "line 1: its \"text\" is missing"},
    {"a.json", "[\n null,\n \"old mill\"\n]\n", .expected = "record 1: it is not an object"},
    {"a.jsonl", "[\"who\", \"monks\"]\n[\"where\", \"here\"]\n", .expected = "line 1: it is not an object"},
    {"a.csv", "old mill\n", "x y\n", "\nlong river\n", "the blank line above it may or may not be a row"},
    {"a.csv", "text\nold mill\n", "x y\n", "\" \"\nlong river\n", "old mill| |long river|"},
    /* Cells of several lines, as Python's csv module writes them. Then quotes that only seem to make such cells. */
    {"a.tsv", "text\tsource\n\"a\nb\nc\"\tweb\n", "\"x\ny\nz\"\tweb\n", "\"d\ne\nf\"\tweb\n", "a\nb\nc|d\ne\nf|"},
    {"a.tsv", "id\ttext\n1\t\"a\nb\nc\"\n", "0\tx y\n", "2\t\"d\n\te\nf\ng\"\n", "a\nb\nc|d\n\te\nf\ng|"},
    {"a.tsv", "id\ttext\n1\told mill\n", "0\tx y\n", "2\t\"Dear Sir,\n\tThanks.\"\n", "old mill|Dear Sir,\n\tThanks.|"},
    {"a.tsv", "id\ttext\n1\told mill\n", "0\tx y\n", "2\t\"f() {\n\tg()\n}\"\n", "old mill|f() {\n\tg()\n}|"},
    {"a.tsv", "id\ttext\n1\told mill\n", "0\tx y\n", "2\t\"Name\tQty\nflour\t3\"\n", "old mill|Name\tQty\nflour\t3|"},
    {"a.tsv", "id\ttext\n1\t\"a\nb\nc\"\n", "0\tx y\n", "2\t\"d\n3\tf\"\n", "a\nb\nc|d\n3\tf|"},
    {"a.tsv", "id\ttext\n1\t\"a \"\"b\"\"\"\n", "0\tx y\n", "2\t\"d\n3\tf\"\n", "a \"b\"|d\n3\tf|"},
    {"a.tsv", "id\ttext\ttitle\n1\t\"a\tA\n2\tb\tB\n3\t12\"\tC\n4\tc\n5\td\tD\n", .expected = "\"a|b|12\"|c|d|"},
    {"a.tsv", "id\ttext\ttitle\n1\t\"a\tA\n2\tb\n3\t12\"\tC\n4\tc\tD\n", .expected = "line 2 has a quote that may"},
    {"a.tsv", "id\ttext\n1\t\"No,\" he said\n", "0\tx y\n", "2\t\"Yes\"\n3\t\"a\n4\tb\"\n",
     "\"No,\" he said|\"Yes\"|\"a|b\"|"},
    {"a.tsv", "text\tsource\nold mill\tx\n1985\t\"a\nb\tc\nd\t12\"\ne\tf\n", .expected = "old mill|1985|b|d|e|"},
    {"a.tsv", "title\ttext\n\t\"a\n\tb\n\t12\"\n\tc\n", .expected = "line 2 has a quote that may"},
    {"a.tsv", "id\ttext\n1\t\"a\n2\tn = \"\" y\n3\t12\"\n4\tc\n", .expected = "\"a|n = \"\" y|12\"|c|"},
    {"a.tsv", "id\ttext\ttitle\n1\t\"a\tA\n2\tb\"\n", "0\tx y\tX\n", "3\t\"c\tC\n4\td\tD\n5\te\"\tE\n",
     "a quote that may"},
    {"a.tsv", "text\tnote\nold mill\ta\n", "x y\tz\n", "\"Name\tQty\nflour\"\tb\n", "a quote that may"},
    {"a.tsv", "text\tnote\n\"f() {\n\tg()\n\th()\n}\"\ta\nold mill\tb\n",
     .expected = "f() {\n\tg()\n\th()\n}|old mill|"},
    /* A line break in a cell without quotes. */
    {"a.csv", "text,id\nold mill,1\n", "x y,0\n", "first half\nsecond half,2\n", "one row with a line break"},
    {"a.tsv", "text\tnote\nold mill\ta\n", "x y\tz\n", "long river\tfirst half\nsecond half\n",
     "one row with a line break"},
    {"a.csv", "id,text,title\n1,old mill,a\n", "0,x y,z\n", "2,first half\nsecond half,b\n",
     "one row with a line break"},
    {"a.jsonl", "{\"id\": 1, \"text\": \"old mill\"}\n", "{\"id\": 0, \"text\": \"x y\"}\n",
     "{\"text\": \"wet stone\"}\n{\"id\": null, \"text\": \"river\"}\n", "old mill|wet stone|river|"},
};

/* Returns the texts other than the filler's, or the error. */
static struct buffer read_texts(const char *name, const char *start, const char *filler, const char *end)
{
    struct buffer file = {0}, found = {0};
    int64_t fillers = 0;
    buffer_printf(&file, "%s", start);
    for (; filler && file.length < INPUT_HEAD_BYTES * 3 / 2; fillers++)
        buffer_printf(&file, "%s", filler);
    buffer_printf(&file, "%s", end ? end : "");
    struct task_request r = request_for(scratch_file(name, file.data), NULL);
    r.purpose = FOR_PREDICTING;
    struct error err;
    struct text_stream *s = text_stream_open(&r, &err);
    struct text text = {0};
    bool ok = s;
    while (ok && (ok = text_stream_next(s, &text, &err)) && text.data) {
        if (text_starts_with(text, "x"))
            fillers--;
        else
            buffer_printf(&found, "%s|", text.data);
    }
    ck_assert(!ok || fillers == 0);
    if (!ok)
        buffer_printf(&found, "%s", err.message);
    text_stream_close(s);
    buffer_free(&file);
    return found;
}

START_TEST(a_file_is_read_alike_at_any_size_or_refused_with_the_cause)
{
    for (int is_large = 0; is_large <= (files[_i].end != NULL); is_large++) {
        struct buffer found =
            read_texts(files[_i].name, files[_i].start, is_large ? files[_i].filler : NULL, files[_i].end);
        if (text_ends_with(text_of(files[_i].expected), "|"))
            ck_assert_str_eq(found.data, files[_i].expected);
        else
            assert_contains(found.data, files[_i].expected);
        buffer_free(&found);
    }
}
END_TEST

START_TEST(a_csv_file_whose_first_quote_comes_late_is_not_read_as_plain_lines)
{
    struct buffer found = read_texts("a.csv", "old mill\n", "x y\n", "\"long\nriver\"\n");
    assert_contains(found.data, "give --separator comma or --separator none");
    buffer_free(&found);
}
END_TEST

START_TEST(a_tsv_file_is_not_read_with_quoting_at_first_and_without_it_later)
{
    struct buffer found = read_texts("a.tsv", "id\ttext\n1\t\"Yes\"\n", "0\tx y\n", "2\t\"No,\" he said\n");
    assert_contains(found.data, "earlier quotes were read as enclosing their cells");
    buffer_free(&found);
}
END_TEST

START_TEST(a_tsv_file_is_not_read_without_quoting_at_first_and_with_it_later)
{
    struct buffer found = read_texts("a.tsv", "id\ttext\n1\t\"a\n2\tb\n3\tc\"\n", "0\tx y\n", "4\t\"a \"\"b\"\"\"\n");
    assert_contains(found.data, "earlier quotes were read as part of their texts");
    buffer_free(&found);
}
END_TEST

START_TEST(a_key_named_text_that_comes_late_is_not_passed_over)
{
    struct buffer found = read_texts("a.jsonl", "", "{\"title\": \"x y\"}\n", "{\"title\": \"a\", \"text\": \"b\"}\n");
    assert_contains(found.data, "which the first records lack");
    buffer_free(&found);
}
END_TEST

START_TEST(shards_are_read_in_the_order_of_their_numbers)
{
    static const char *const names[] = {"d/part.1.parquet", "d/part.2.parquet", "d/part.10.parquet"};
    ck_assert_int_eq(mkdir(scratch_path("d"), 0700), 0);
    for (int i = 0; i < COUNT_OF(names); i++)
        scratch_file(names[i], "PAR1\x15\x04 ... PAR1");
    struct file_names shards = {0};
    struct error err;
    assert_ok(task_list_files(scratch_path("d"), FOR_TRAINING, &shards, &err), &err);
    ck_assert_int_eq(shards.count, COUNT_OF(names));
    for (int i = 0; i < COUNT_OF(names); i++)
        assert_contains(shards.items[i], names[i]);
    file_names_free(&shards);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("text_stream");
    TCase *c = test_case(suite, "text_stream");
    tcase_add_loop_test(c, a_file_is_read_alike_at_any_size_or_refused_with_the_cause, 0, COUNT_OF(files));
    tcase_add_test(c, a_csv_file_whose_first_quote_comes_late_is_not_read_as_plain_lines);
    tcase_add_test(c, a_tsv_file_is_not_read_with_quoting_at_first_and_without_it_later);
    tcase_add_test(c, a_tsv_file_is_not_read_without_quoting_at_first_and_with_it_later);
    tcase_add_test(c, a_key_named_text_that_comes_late_is_not_passed_over);
    tcase_add_test(c, shards_are_read_in_the_order_of_their_numbers);
    return suite;
}
