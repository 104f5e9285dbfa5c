#include "base/file.h"
#include "base/integer.h"
#include "base/log.h"
#include "base/random.h"
#include "support/notes.h"
#include "support/support.h"
#include "text/sentences.h"
#include "text/sources.h"
#include "tokenizer/tokenizer.h"

#include <stdlib.h>
#include <unistd.h>

static struct error err;

/* A bar marks where each paragraph is to be split. A space before the bar belongs to neither sentence. */
static const char *const paragraphs[] = {
    "It rained. |Did it? |Yes! |We left.",
    "Dr. Lee met J. R. Roe in the U.S. Army, e.g. on Jan. 5. |It cost 3.5 dollars.",
    "She said \"Go.\" |He went (at once.) |“Why?” she asked. |It's Ann's. |No more.",
    "Wait... what? |Well . . . no .",
    "it was late . |he left. |nobody knew",
    "1. Mix it. |Bake it.",
    "下雨了。|他说：“走吧！”|真的吗？！|好",
    "１．円周率は３．１４である．|値は３．|「そうだ．」|はい．|Ｊ．Ｓｍｉｔｈ",
    "Это А. С. Иванов. |Он ушёл.",
    "पानी है।|चलो",
    "See example.org/A.B?C=1 now.\fAnd more",
};

START_TEST(paragraphs_split_into_sentences)
{
    struct buffer text = {0}, found = {0};
    for (const char *c = paragraphs[_i]; *c; c++)
        buffer_append(&text, c, *c != '|');
    for (struct text rest = {text.data, text.length}; rest.bytes > 0;) {
        struct text sentence = sentence_take(&rest);
        buffer_append(&found, sentence.data, rest.data - sentence.data);
        buffer_append(&found, "|", rest.bytes > 0);
    }
    ck_assert_str_eq(found.data, paragraphs[_i]);
    buffer_free(&text);
    buffer_free(&found);
}
END_TEST

START_TEST(splitting_never_changes_the_ids)
{
    static const char *const parts[] = {".",   "?", "!",  "。",     "।",     "؟",      "។",      "\"", "”",
                                        "）",  " ", "\n", "\u00a0", "\f",    "\u0301", "\u200b", "．", "The",
                                        "sea", "s", "7",  "中",     "[SEP]", "]",      "\xe4"};
    struct tokenizer *t = tokenizer_load(source_path("data/sample/vocab.txt"), (struct casing){0}, &err);
    assert_ok(t, &err);
    struct buffer text = {0};
    for (int i = 0; i < 100000; i++)
        buffer_printf(&text, "%s", parts[random_below(random_at(3, i), COUNT_OF(parts))]);

    struct ids whole = {0}, split = {0};
    tokenizer_encode(t, text.data, text.length, &whole);
    int sentences = 0;
    for (struct text rest = {text.data, text.length}; rest.bytes > 0; sentences++) {
        struct text sentence = sentence_take(&rest);
        tokenizer_encode(t, sentence.data, sentence.bytes, &split);
    }
    ck_assert_int_gt(sentences, 10000);
    ck_assert_int_eq(split.count, whole.count);
    ck_assert(memcmp(split.items, whole.items, (size_t)whole.count * sizeof *whole.items) == 0);
    ids_free(&whole);
    ids_free(&split);
    buffer_free(&text);
    tokenizer_free(t);
}
END_TEST

static struct reading_totals totals;

static bool read_notes(const char *path, const char *mode, const char *encoding, struct buffer *notes)
{
    struct reading_options o = {.text_field = "body", .documents = mode, .encoding = encoding, .threads = 1};
    return notes_read(path, o, notes, &totals, &err);
}

#define WRAPPED \
    "The lines of this book are broken at a\nfixed width, so that one sentence runs\nover several of them before it " \
    "reaches\nits end."

static const struct {
    const char *mode, *content, *documents;
    int dropped;
} layouts[] = {
    {"auto", "One\nTwo. Three.\n \n\nFour.\n\n", "One|Two.|Three.|#Four.|#", 0},
    {"auto", "\nOne.\nTwo.\n\n", "One.|Two.|#", 0},
    {"auto", "One. Two.\nThree. Four.\n", "One.|Two.|#Three.|Four.|#", 0},
    {"auto", " \n = Sea = \n \n Wet .\n = = Tides = = \n = Bare = \n = Sky = \n Blue .",
     "= Sea =|Wet .|= = Tides = =|#= Sky =|Blue .|#", 1},
    {"auto", "Part 1\n\n\n" WRAPPED " Yes.\n\nNo.\n\n\n\nPart 2\n\n\n" WRAPPED,
     "Part 1|" WRAPPED "|Yes.|No.|#Part 2|" WRAPPED "|#", 0},
    {"auto", WRAPPED "\n\n" WRAPPED, WRAPPED "|#" WRAPPED "|#", 0},
    {"line", "One.\nTwo.\n\nThree.", "One.|#Two.|#Three.|#", 0},
    {"blank", "One. Two.\nThree. Four.\n", "One.|Two.|Three.|Four.|#", 0},
    {"gap", "One.\n\nTwo.\n\n\nThree.", "One.|Two.|#Three.|#", 0},
    {"heading", "One.\n= Sea =\nTwo.", "One.|#= Sea =|Two.|#", 0},
    {"file", "<html> One.\n\nTwo.", "<html> One.|Two.|#", 0},
    {"auto",
     "<doc id=\"1\" title=\"A &amp; B\">\nA & B\n\n\n</doc>\n<doc id=\"2\" title=\"Sea\">\nSea\n\nWet. Deep.\n</doc>\n"
     "<doc id=\"3\" title=\"Sky\">\nIt has no title line.\n</doc>\n",
     "Sea|Wet.|Deep.|#It has no title line.|#", 1},
    {"line",
     "{\"title\": \"Sea\", \"body\": \"Sea\\n\\nWet. Caf\\u00e9.\", \"id\": 18446744073709551615}\n\n"
     "{\"title\": \"Bare\", \"body\": \"Bare\\n\\n\"}\n{\"body\": null}\n{\"body\": \"\"}\n{\"body\": \"Last\"}",
     "Sea|Wet.|Café.|#Last|#", 3},
    {"auto", "<doc title=\"A &amp; B\">\nA &amp; B\n\n&quot;1 &lt; 2&quot; &amp;gt; R&D &nbsp;\n</doc>\n",
     "A & B|\"1 < 2\" &gt; R&D &nbsp;|#", 0},
    {"auto",
     "{\"revid\": \"5\", \"url\": \"https://en.wikipedia.org/wiki?curid=1\", \"body\": \"A &amp; B\"}\n"
     "{\"url\": \"https://en.wikipedia.org/wiki/A\", \"body\": \"A &amp; B\"}\n",
     "A & B|#A &amp; B|#", 0},
    {"auto", "A &amp; B\rC\n", "A &amp; B|C|#", 0},
    {"auto", "{\"body\": \"NaN\", \"stars\": NaN}\n{\"body\": NaN}\n", "NaN|#", 1},
};

START_TEST(each_layout_gives_its_documents)
{
    struct buffer notes = {0};
    assert_ok(read_notes(scratch_file("text", layouts[_i].content), layouts[_i].mode, NULL, &notes), &err);
    ck_assert_str_eq(notes.data, layouts[_i].documents);
    ck_assert_int_eq(totals.dropped, layouts[_i].dropped);
    buffer_free(&notes);
}
END_TEST

START_TEST(documents_do_not_depend_on_the_number_of_files)
{
    struct buffer notes = {0};
    for (int i = 0; i < 200; i++) {
        char *name = string_format("in/%d", i);
        scratch_file(name, i ? "" : "Title\n\nOne. Two.\n\nThree.\n");
        free(name);
        if (i % 199 == 0) {
            assert_ok(read_notes(scratch_path("in"), "auto", NULL, &notes), &err);
            ck_assert_str_eq(notes.data, "Title|#One.|Two.|#Three.|#");
        }
    }
    buffer_free(&notes);
}
END_TEST

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *content;
    int64_t bytes;
    const char *encoding, *documents;
    const char *refusal; /* if not NULL, `documents` are those that --skip-bad-records leaves */
} encodings[] = {
    {BYTES("\xff\xfeT\0\xe9\0\r\0\n\0Z\0"), NULL, "Té|Z|#", NULL},
    {BYTES("\xfe\xff\0T\0\xe9\0\r\0Z"), "WINDOWS-1252", "Té|Z|#", NULL},
    {BYTES("\xff\xfe\0\0T\0\0\0\xe9\0\0\0\n\0\0\0Z\0\0\0"), NULL, "Té|Z|#", NULL},
    {BYTES("T\0\xe9\0\n\0Z\0"), "UTF-16LE", "Té|Z|#", NULL},
    {BYTES("T\xe9\nZ\n"), "WINDOWS-1252", "Té|Z|#", NULL},
    {BYTES("\ufeffT\u00e9\nZ"), "WINDOWS-1252", "Té|Z|#", NULL},
    {BYTES("T\xc3\xa9\nZ"), "WINDOWS-1252", "TÃ©|Z|#", NULL},
    {BYTES("Z\n\xe0"), "WINDOWS-1255", "Z|א|#", NULL},
    {BYTES("T\xe9\x9d\nZ"), "WINDOWS-1252", "Z|#", "line 1: character 3 is not WINDOWS-1252"},
    {BYTES("\xff\xfeT\0\n\0\x00\xdc\xe9\0\n\0Z\0"), NULL, "T|Z|#", "line 2: character 1 is not UTF-16"},
    {BYTES("T\0\n\0\x00\xdc\xe9\0\n\0Z\0"), "utf16le", "T|Z|#", "line 2: character 1 is not utf16le"},
    {BYTES("T\u00e9\n\u00e9\xa3\nZ"), NULL, "Té|Z|#",
     "line 2: character 2 is not UTF-8: name the file's encoding with --encoding"},
    {BYTES("T\nU\0V\nZ"), NULL, "T|Z|#", "line 2: character 2 is a NUL"},
};

START_TEST(the_declared_encoding_is_obeyed_and_a_line_that_does_not_decode_is_a_bad_record)
{
    struct buffer notes = {0};
    const char *path = scratch_path("text"), *refusal = encodings[_i].refusal;
    assert_ok(file_replace(path, encodings[_i].content, encodings[_i].bytes, &err), &err);
    struct reading_options o = {.documents = "auto", .encoding = encodings[_i].encoding, .threads = 1};
    if (refusal) {
        ck_assert(!notes_read(path, o, &notes, &totals, &err));
        assert_contains(err.message, refusal);
        o.skip_bad_records = true;
    }
    assert_ok(notes_read(path, o, &notes, &totals, &err), &err);
    ck_assert_str_eq(notes.data, encodings[_i].documents);
    ck_assert_int_eq(totals.skipped, refusal != NULL);
    buffer_free(&notes);
}
END_TEST

START_TEST(titles_can_be_the_text)
{
    struct buffer notes = {0};
    struct reading_options o = {.text_field = "title", .documents = "auto", .threads = 1};
    assert_ok(notes_read(scratch_file("text", "{\"title\": \"Sea\"}"), o, &notes, &totals, &err), &err);
    ck_assert_str_eq(notes.data, "Sea|#");
    buffer_free(&notes);
}
END_TEST

START_TEST(limits_are_refused_with_their_line)
{
    struct buffer text = {0}, notes = {0};
    buffer_printf(&text, "{\"body\": \"One\"}\n{\"a\": ");
    while (text.length < 100000)
        buffer_append(&text, "[", 1);
    ck_assert(!read_notes(scratch_file("deep", text.data), "auto", NULL, &notes));
    assert_contains(err.message, "deep, line 2: not valid JSON at column 2054: it is nested more than 2,048 deep");

    /* Extending the file leaves a hole, which reads as NULs. */
    while (text.length < INPUT_HEAD_BYTES)
        buffer_append(&text, "a", 1);
    ck_assert(truncate(scratch_file("long", text.data), INT64_C(1) << 40) == 0);
    ck_assert(!read_notes(scratch_path("long"), "auto", NULL, &notes));
    assert_contains(err.message, "long, line 2: the line is longer than 250.0 MB");
    buffer_free(&text);
    buffer_free(&notes);
}
END_TEST

static const struct {
    const char *name, *content, *message;
} bad_files[] = {
    {"a", "{\"body\": \"secret\"}\n{\"body\": secret}\n", "a, line 2: not valid JSON"},
    {"a", "{\n  \"body\": \"secret\"\n}\n", "one whole object"},
    {"a", "# secret\n{\"body\": \"One\"}\n{\"body\": \"Two\"}\n", "a, line 1: not valid JSON"},
    {"a", "{\"secret\": \"secret\"}\n", "a, line 1: no key \"body\": give the key of the text with --text-field"},
    {"a", "{\"body\": [\"secret\"]}\n", "no string under the key \"body\""},
    {"a", "[\n {\"body\": \"secret\"}]", "JSON array"},
    {"a", "<doc id=\"1\">\nsecret\n", "a, line 2: the file ends before </doc>"},
    {"a", "<doc id=\"1\">\nsecret\n<doc id=\"2\">\n", "a, line 3: <doc> opens before"},
    {"a", "secret\n</doc>\n", "a, line 1: text outside"},
    {"a", "<mediawiki>secret", "WikiExtractor"},
    {"a", "secret\n\xe0 secret\n", "a, line 2: character 1 is not UTF-8"},
    {"a", "{\"body\": \"secret \\ud83d\"}\n", "half a surrogate pair"},
    {"a.CSV", "id,text\n1,secret\n", "a table"},
};

START_TEST(bad_files_are_refused_by_line_without_quoting_them)
{
    struct buffer notes = {0};
    ck_assert(!read_notes(scratch_file(bad_files[_i].name, bad_files[_i].content), "auto", NULL, &notes));
    ck_assert_int_eq(err.status, STATUS_BAD_INPUT);
    assert_contains(err.message, bad_files[_i].message);
    ck_assert(!strstr(err.message, "secret"));
    buffer_free(&notes);
}
END_TEST

START_TEST(folders_are_walked_in_order)
{
    const char *last = scratch_file("in/c", ""), *middle = scratch_file("in/b/x", ""),
               *first = scratch_file("in/Z", "");
    scratch_file("in/.git/config", "");
    ck_assert(symlink("..", scratch_path("in/b/loop")) == 0);

    struct sources s = {0};
    assert_ok(sources_add(&s, scratch_path("in"), &err), &err);
    ck_assert_int_eq(s.count, 3);
    ck_assert_str_eq(s.items[0].path, first);
    ck_assert_str_eq(s.items[1].path, middle);
    ck_assert_str_eq(s.items[2].path, last);

    ck_assert(symlink("absent", scratch_path("in/broken")) == 0);
    ck_assert(!sources_add(&s, scratch_path("in"), &err));
    assert_contains(err.message, "broken is a link to nothing");
    sources_free(&s);
}
END_TEST

Suite *test_suite(void)
{
    log_mute();
    Suite *suite = suite_create("documents");
    TCase *c = test_case(suite, "documents");
    tcase_add_loop_test(c, paragraphs_split_into_sentences, 0, COUNT_OF(paragraphs));
    tcase_add_test(c, splitting_never_changes_the_ids);
    tcase_add_loop_test(c, each_layout_gives_its_documents, 0, COUNT_OF(layouts));
    tcase_add_test(c, documents_do_not_depend_on_the_number_of_files);
    tcase_add_loop_test(c, bad_files_are_refused_by_line_without_quoting_them, 0, COUNT_OF(bad_files));
    tcase_add_loop_test(c, the_declared_encoding_is_obeyed_and_a_line_that_does_not_decode_is_a_bad_record, 0,
                        COUNT_OF(encodings));
    tcase_add_test(c, titles_can_be_the_text);
    tcase_add_test(c, limits_are_refused_with_their_line);
    tcase_add_test(c, folders_are_walked_in_order);
    return suite;
}
