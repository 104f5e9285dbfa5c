/* Fuzzes the reading of text. Three workers must find the same documents as one, and those must be valid UTF-8. */
#include "base/integer.h"
#include "fuzz/target.h"
#include "io/json_long_string.h"
#include "io/utf8.h"
#include "support/notes.h"

static void check_long_string(struct text record)
{
    json_t *ours = json_parse_with_long_string(record);
    json_t *theirs = ours ? json_loadb(record.data, (size_t)record.bytes, JSON_ALLOW_NUL, NULL) : NULL;
    fuzz_check(!ours || json_equal(ours, theirs));
    json_decref(ours);
    json_decref(theirs);
}

void fuzz_one(uint8_t mode, struct text data)
{
    check_long_string(data);
    static const char *const modes[] = {"auto", "line", "blank", "gap", "heading", "file", "auto", "auto"};
    struct reading_options o = {
        .text_field = "text",
        .documents = modes[mode % 8],
        .encoding = mode % 8 == 7 ? "SHIFT_JIS" : NULL,
        .skip_bad_records = mode & 8,
        .block_bytes = mode & 16 ? 0 : 7 + mode / 32 * 20,
    };
    /* The pool counts opening a file as many bytes, so the input is repeated until every worker gets some of it. */
    struct buffer text = {0}, notes[2] = {0};
    buffer_append(&text, data.data, data.bytes);
    while (mode >= 240 && data.bytes > 0 && text.length < 12000)
        buffer_append(&text, data.data, data.bytes);
    if (mode >= 240)
        o.block_bytes = 100;

    const char *path = fuzz_file((struct text){text.data, text.length});
    struct reading_totals totals[2];
    struct error err;
    o.threads = 1;
    bool ok = notes_read(path, o, &notes[0], &totals[0], &err);
    struct text found = {notes[0].data, notes[0].length};
    fuzz_check(ok ? utf8_valid_bytes(found) == found.bytes : err.status == STATUS_BAD_INPUT);
    o.threads = 3;
    if (mode >= 240) {
        fuzz_check(notes_read(path, o, &notes[1], &totals[1], &err) == ok);
        fuzz_check(!ok || (text_equals(found, (struct text){notes[1].data, notes[1].length}) &&
                           memcmp(&totals[0], &totals[1], sizeof *totals) == 0));
    }
    buffer_free(&text);
    buffer_free(&notes[0]);
    buffer_free(&notes[1]);
}

bool fuzz_seed(int number, struct buffer *seed)
{
    static const char *const seeds[] = {
        /* Bytes that are not UTF-8 follow white space at the end of a line, where a long document is cut. */
        "\xf8One line of a long document.\nIts second line ends badly: \x82\x82\n",
        "\x10{\"id\": \"a\\\"\", \"text\": \"A string of 128 bytes or more takes a path of its own, which must decode "
        "\\\"escapes\\\"\\n such as \\u00e9 and \\ud83d\\ude00, and check raw text such as 水.\"}\n",
        "\xf8<doc id=\"1\" title=\"Sea\">\nSea\n\nIt is wet. Dr. Lee said “Go.”\n</doc>\n<doc "
        "title=\"A\">\nA\n</doc>\n",
        "\xf8{\"title\": \"Sea\", \"text\": \"Sea\\n\\nCaf\\u00e9. \\ud83d\\ude00\"}\n{\"text\": null}\n",
        "\xf0\xef\xbb\xbf = Sea = \r\n\r\n Wet . 下雨了。好\r\n = = Tides = = \r\n = Sky = \r\n Blue",
        "\xf3Part 1\n\n\nThe lines of this book are broken at a\nfixed width, so that one sentence runs\nover several "
        "of "
        "them before it reaches\nits end.\n\n\n",
        "\x20One. Two.\rThree. Four \xe9.\r\r",
        "\x10\xff\xfe\x2d\x4e\x3d\xd8\x01\xde\x02\x30",
        "\x07\x93\xfa\x96\x7b\x81\x42\n",
    };
    return fuzz_seed_from(seeds, COUNT_OF(seeds), number, seed);
}
