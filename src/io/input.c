#include "io/input.h"

#include "base/integer.h"
#include "base/log.h"
#include "io/decompressor.h"
#include "io/parquet/parquet.h"
#include "io/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum { READ_BYTES = INPUT_HEAD_BYTES };

/*
 * A worker that skipped the start of a file must read it to find a line's number. This much takes seconds, and every
 * worker on a huge file might need it, so beyond this a message counts lines from the worker's own start.
 */
#define MAX_RECOUNTED_BYTES INT64_C(4000000000)

struct input {
    struct decompressor *file;
    const char *encoding; /* NULL for UTF-8, which needs no `decoder` */
    bool has_bom;
    iconv_t decoder;
    size_t unit_bytes;     /* the size of the encoding's code unit, such as 2 for UTF-16 */
    struct buffer encoded; /* read, but not yet decoded */

    struct buffer window; /* from `start` on, it has been decoded but not yet returned */
    int64_t start;
    bool exhausted; /* the file has been read to its end, though `window` may still hold text */
    bool cr_ends_lines;

    int64_t taken_bytes, line_number;
    int64_t uncounted_bytes; /* bytes that were skipped at the start, whose lines `line_number` does not include */
};

/* Formats that people mistake for text, recognised by their magic bytes. */
static const struct signature {
    int offset;
    const char *magic, *what_and_remedy;
} signatures[] = {
    {0, PARQUET_START,
     "Parquet, which cannot be read from a pipe, from inside a compressed file, or as lines of text: if the command "
     "takes JSON Lines, give it the name of the Parquet file itself"},
    {0, "version https://git-lfs.github.com/spec/",
     "a Git LFS pointer, and not the data: fetch the file with `git lfs pull`"},
    {0, "PK\x03\x04", "a zip archive or an office document: unpack it, or save it as plain text"},
    {257, "ustar", "a tar archive: unpack it, and give the folder"},
    {0, "\x1f\x8b\x08", "compressed twice: decompress it once"},
    {0, "%PDF-", "a PDF: extract its text, for example with pdftotext"},
    {0, "\x89HDF", "an HDF5 file: give either text, or only masked shards that are not compressed"},
};

static struct text unread(const struct input *in)
{
    return (struct text){in->window.data + in->start, in->window.length - in->start};
}

static void end_lines_in_lf(const struct input *in, struct buffer *b, int64_t first)
{
    for (int64_t i = first; in->cr_ends_lines && i < b->length; i++)
        if (b->data[i] == '\r')
            b->data[i] = '\n';
}

/* Encodings */

static bool open_decoder(const char *encoding, iconv_t *decoder, struct error *err)
{
    *decoder = iconv_open("UTF-8", encoding);
    return (intptr_t)*decoder != -1 || error_set(err, "--encoding %s is unknown: `iconv -l` lists them", encoding);
}

bool input_check_encoding(const char *encoding, struct error *err)
{
    iconv_t decoder = NULL;
    return !encoding || (open_decoder(encoding, &decoder, err) && iconv_close(decoder) == 0);
}

/* Returns the encoding that the file's BOM declares, or NULL if it has no BOM. */
static const char *encoding_of_bom(struct text head)
{
    if (head.bytes >= 4 && (memcmp(head.data, "\xff\xfe\0\0", 4) == 0 || memcmp(head.data, "\0\0\xfe\xff", 4) == 0))
        return "UTF-32";
    if (text_starts_with(head, "\xff\xfe") || text_starts_with(head, "\xfe\xff"))
        return "UTF-16";
    return utf8_without_bom(head).bytes < head.bytes ? "UTF-8" : NULL;
}

/* Returns the size of a line feed in the encoding. The second of two is measured, since a BOM may precede the first. */
static size_t measure_unit(const char *encoding)
{
    iconv_t encoder = iconv_open(encoding, "UTF-8");
    if ((intptr_t)encoder == -1)
        return 1;
    char feeds[] = "\n\n", out[32], *from = feeds, *to = out;
    size_t room = sizeof out;
    iconv(encoder, &from, &(size_t){1}, &to, &room);
    const char *second = to;
    iconv(encoder, &from, &(size_t){1}, &to, &room);
    iconv_close(encoder);
    return (size_t)max64(to - second, 1);
}

/*
 * Decodes whole characters from `encoded` into the window. A code unit that does not decode becomes a byte that is
 * invalid in UTF-8, so that its line is refused and the lines after it can still be read.
 */
static void decode(struct input *in)
{
    enum { MAX_GROWTH = 12 }; /* a byte of TSCII can be four characters */
    struct buffer *w = &in->window;
    size_t left = (size_t)in->encoded.length, room = MAX_GROWTH * (left + 1);
    w->data = memory_reserve(w->data, &w->capacity, w->length + (int64_t)room + 1, 1);
    char *from = in->encoded.data, *to = w->data + w->length;
    while (iconv(in->decoder, &from, &left, &to, &room) == (size_t)-1 && (errno == EILSEQ || in->exhausted)) {
        size_t bad = left < in->unit_bytes ? left : in->unit_bytes;
        from += bad;
        left -= bad;
        *to++ = '\xff';
        room--;
    }
    /* Some decoders hold a letter back, in case an accent follows. */
    if (in->exhausted)
        iconv(in->decoder, NULL, NULL, &to, &room);
    w->length = to - w->data;
    buffer_drop_front(&in->encoded, from - in->encoded.data);
}

static bool refill(struct input *in, struct error *err)
{
    buffer_drop_front(&in->window, in->start);
    in->start = 0;
    struct buffer *into = in->encoding ? &in->encoded : &in->window;
    int64_t first = in->window.length, goal = into->length + READ_BYTES;
    if (!decompressor_read(in->file, READ_BYTES, into, err))
        return false;
    in->exhausted = into->length < goal;
    if (in->encoding)
        decode(in);
    end_lines_in_lf(in, &in->window, first);
    return true;
}

/* Opening */

static bool check_signature(const struct input *in, struct error *err)
{
    struct text head = unread(in);
    bool has_nul = memchr(head.data, '\0', (size_t)head.bytes);
    for (const struct signature *s = signatures; s < signatures + COUNT_OF(signatures); s++)
        /* A signature that is not at the start could be part of a word, so it counts only in a binary file. */
        if ((s->offset == 0 || has_nul) && s->offset < head.bytes &&
            text_starts_with(text_after(head, s->offset), s->magic))
            return error_set(err, "%s is %s", input_name(in), s->what_and_remedy);
    return true;
}

static bool start_decoding(struct input *in, const char *asked, struct error *err)
{
    const char *declared = encoding_of_bom(unread(in)), *encoding = declared ? declared : asked;
    in->has_bom = declared;
    if (!encoding || strcasecmp(encoding, "UTF-8") == 0 || strcasecmp(encoding, "UTF8") == 0)
        return true;
    if (!open_decoder(encoding, &in->decoder, err))
        return false;
    in->encoding = encoding;
    in->unit_bytes = measure_unit(encoding);
    in->encoded = in->window;
    in->window = (struct buffer){0};
    decode(in);
    return true;
}

/* A binary file is refused whole, so that those of its "lines" that happen to decode are never taken for text. */
static bool check_head(struct input *in, struct error *err)
{
    struct text head = unread(in), rest = head, first_line = text_take_line(&rest);
    const char *nul = memchr(head.data, '\0', (size_t)head.bytes);
    if (nul && utf8_valid_bytes(first_line) < first_line.bytes)
        return error_set(err,
                         "%s is a binary file, or UTF-16 without a BOM (line %" PRId64
                         " has a NUL): give text without NULs, or "
                         "--encoding UTF-16LE; masked shards need a corpus of their own",
                         input_name(in), text_count_endings((struct text){head.data, nul - head.data}) + 1);
    in->cr_ends_lines = !memchr(head.data, '\n', (size_t)head.bytes) && memchr(head.data, '\r', (size_t)head.bytes);
    end_lines_in_lf(in, &in->window, 0);
    return true;
}

struct input *input_open(const char *path, const char *encoding, struct error *err)
{
    struct input *in = memory_alloc(1, sizeof *in);
    in->file = decompressor_open(path, err);
    if (in->file && refill(in, err) && check_signature(in, err) && start_decoding(in, encoding, err) &&
        check_head(in, err))
        return in;
    input_close(in);
    return NULL;
}

void input_close(struct input *in)
{
    if (!in)
        return;
    if (in->encoding)
        iconv_close(in->decoder);
    decompressor_close(in->file);
    buffer_free(&in->encoded);
    buffer_free(&in->window);
    free(in);
}

const char *input_name(const struct input *in)
{
    return decompressor_name(in->file);
}

struct text input_head(const struct input *in)
{
    require(in->line_number == 0 && in->taken_bytes == 0);
    return utf8_without_bom(unread(in));
}

/* Lines */

bool input_check_length(int64_t line_bytes, struct error *err)
{
    return line_bytes <= INPUT_MAX_LINE_BYTES ||
           error_set(err, "the line is longer than %s: break it into shorter ones",
                     format_bytes(INPUT_MAX_LINE_BYTES).text);
}

bool input_check_decoded(const struct input *in, struct text line, struct error *err)
{
    int64_t valid = utf8_valid_bytes(line);
    if (valid == line.bytes)
        return true;
    int64_t column = utf8_count((struct text){line.data, valid}) + 1;
    const char *encoding = in->encoding ? in->encoding : "UTF-8";
    /* In a compressed file the cause may be damage, which shows only when the checksum at the end is reached. */
    const char *unless = decompressor_is_compressed(in->file) && !in->exhausted ? "unless the file is damaged, " : "";
    if (line.data[valid] == '\0')
        return error_set(err, "character %" PRId64 " is a NUL: %sremove it, or for UTF-16 give --encoding UTF-16LE",
                         column, unless);
    if (in->has_bom)
        return error_set(err,
                         "character %" PRId64 " is not %s, which the file's BOM declares and --encoding cannot "
                         "override: %scorrect the line",
                         column, encoding, unless);
    return error_set(err,
                     "character %" PRId64 " is not %s: %sname the file's encoding with --encoding%s, or save it as "
                     "UTF-8",
                     column, encoding, unless, in->encoding ? "" : " (such as WINDOWS-1252)");
}

bool input_check_text(struct input *in, struct text text, struct error *err)
{
    if (utf8_valid_bytes(text) == text.bytes)
        return true;
    do
        in->line_number++;
    while (input_check_decoded(in, text_take_line(&text), err));
    return input_add_location(in, err);
}

/* Reads until the window holds a whole line, or more than the limit on a line, and sets `*bytes` to its length. */
static bool find_line(struct input *in, int64_t *bytes, struct error *err)
{
    for (*bytes = 0;;) {
        struct text rest = unread(in);
        const char *ending = memchr(rest.data + *bytes, '\n', (size_t)(rest.bytes - *bytes));
        *bytes = ending ? ending - rest.data : rest.bytes;
        if (ending || in->exhausted || *bytes > INPUT_MAX_LINE_BYTES)
            return true;
        if (!refill(in, err))
            return false;
    }
}

bool input_line(struct input *in, struct text *line, struct error *err)
{
    *line = (struct text){0};
    int64_t bytes = 0;
    if (!find_line(in, &bytes, err))
        return false;
    if (unread(in).bytes == 0)
        return true;

    /* Files joined by `cat` have a BOM on later lines too. */
    *line = utf8_without_bom((struct text){unread(in).data, bytes});
    while (line->bytes > 0 && line->data[line->bytes - 1] == '\r')
        line->bytes--;
    in->start = min64(in->start + bytes + 1, in->window.length);
    in->line_number++;
    return (input_check_length(bytes, err) && input_check_decoded(in, *line, err)) || input_add_location(in, err);
}

void input_count_lines(struct input *in, int64_t lines)
{
    in->line_number += lines;
}

/* Counts the lines in the part that input_skip passed over. This is put off until an error message needs the number. */
static void count_skipped_lines(struct input *in)
{
    int64_t position = decompressor_position(in->file);
    struct buffer b = {0};
    struct error ignored;
    decompressor_seek(in->file, 0);
    while (in->uncounted_bytes > 0 &&
           decompressor_read(in->file, min64(in->uncounted_bytes, READ_BYTES), &b, &ignored) && b.length > 0) {
        end_lines_in_lf(in, &b, 0);
        in->line_number += text_count_endings((struct text){b.data, b.length});
        in->uncounted_bytes -= b.length;
        b.length = 0;
    }
    decompressor_seek(in->file, position);
    buffer_free(&b);
}

bool input_add_location(struct input *in, struct error *err)
{
    if (in->uncounted_bytes > MAX_RECOUNTED_BYTES)
        return error_context(err, "%s, line %" PRId64 " of `tail -c +%" PRId64 "`", input_name(in), in->line_number,
                             in->uncounted_bytes + 1);
    if (in->uncounted_bytes > 0)
        count_skipped_lines(in);
    return error_context(err, "%s, line %" PRId64, input_name(in), in->line_number);
}

/* Blocks */

static bool can_skip(const struct input *in)
{
    return !in->encoding && decompressor_can_seek(in->file);
}

bool input_take(struct input *in, int64_t bytes, struct buffer *into, struct error *err)
{
    buffer_append(into, "", 0);
    for (int64_t goal = into->length + bytes; into->length < goal && input_position(in) != INT64_MAX;) {
        if (unread(in).bytes == 0 && !refill(in, err))
            return false;
        int64_t some = min64(goal - into->length, unread(in).bytes);
        buffer_append(into, unread(in).data, some);
        in->start += some;
        in->taken_bytes += some;
    }
    return true;
}

int64_t input_position(const struct input *in)
{
    if (in->exhausted && unread(in).bytes == 0)
        return INT64_MAX;
    return can_skip(in) || in->taken_bytes == 0 ? in->taken_bytes : decompressor_position(in->file);
}

bool input_skip(struct input *in, int64_t bytes)
{
    if (!can_skip(in))
        return false;
    decompressor_seek(in->file, bytes);
    in->taken_bytes = in->uncounted_bytes = bytes;
    in->start = in->window.length;
    in->exhausted = false;
    return true;
}
