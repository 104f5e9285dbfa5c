#include "text/documents.h"

#include "base/integer.h"
#include "io/utf8.h"

#include <stdlib.h>

/* The state of reading one chunk. */
struct chunk_reading {
    struct document_reader *reader;
    struct chunk chunk;
    struct layout layout;
    struct error *err;

    /* The document so far. */
    struct buffer text;   /* each line has its line feed */
    int64_t kept_bytes;   /* the length of `text` up to the end of its last line that is not blank */
    int64_t lines, bytes; /* without blank lines */
    bool has_text;        /* the document has more than a title */

    int64_t blank_lines; /* the number of blank lines just before the current line */
    bool within_tags;
    bool may_be_between_tags; /* the chunk starts at a cut that was made without knowing whether a <doc> was open */
    int64_t title_bytes;      /* the length of the title attribute in the <doc> tag */

    struct sentence_ends sentences;
};

/* WikiExtractor's escapes */

/*
 * Whether a record of JSON Lines comes from a release of WikiExtractor that escapes its text. The URL is tested because
 * Hugging Face's Wikipedia data sets have the other keys too, and their text is not escaped.
 */
static bool wikiextractor_wrote(const json_t *record)
{
    return json_object_get(record, "revid") && strstr(json_string_at(record, "url", ""), "?curid=");
}

/* Removes an entity or a bare ampersand from `rest`, and returns the character that it stands for. */
static char take_entity(struct text *rest)
{
    static const struct {
        const char *name;
        char character;
    } entities[] = {{"&amp;", '&'},   {"&lt;", '<'},   {"&gt;", '>'},    {"&quot;", '"'},
                    {"&apos;", '\''}, {"&#39;", '\''}, {"&#039;", '\''}, {"&#x27;", '\''}};
    for (int i = 0; i < COUNT_OF(entities); i++)
        if (text_starts_with(*rest, entities[i].name)) {
            *rest = text_after(*rest, (int64_t)strlen(entities[i].name));
            return entities[i].character;
        }
    *rest = text_after(*rest, 1);
    return '&';
}

/*
 * WikiExtractor escapes an article's text and title as XML does, both in its <doc> files and in its JSON Lines. This
 * undoes one level of escaping in place, so "&amp;lt;" becomes "&lt;", as the article had it. Returns the new length.
 */
static int64_t wikiextractor_unescape(char *text, int64_t bytes)
{
    int64_t length = 0;
    for (struct text rest = {text, bytes}; rest.bytes > 0;) {
        const char *ampersand = memchr(rest.data, '&', (size_t)rest.bytes);
        int64_t plain = ampersand ? ampersand - rest.data : rest.bytes;
        memmove(text + length, rest.data, (size_t)plain);
        length += plain;
        rest = text_after(rest, plain);
        if (ampersand)
            text[length++] = take_entity(&rest);
    }
    return length;
}

/* From lines to documents */

/* Appends a line to the document. A carriage return within the line counts as a line break too. */
static void append_line(struct chunk_reading *reading, struct text line)
{
    buffer_append(&reading->text, line.data, line.bytes);
    char *end = reading->text.data + reading->text.length;
    for (char *at = end - line.bytes; (at = memchr(at, '\r', (size_t)(end - at)));)
        *at = '\n';
    buffer_append(&reading->text, "\n", 1);
}

static void put_title(struct chunk_reading *reading, struct text line)
{
    append_line(reading, line);
    reading->kept_bytes = reading->text.length - 1;
    reading->lines++;
}

static void put_line(struct chunk_reading *reading, struct text line)
{
    put_title(reading, line);
    reading->bytes += text_trim(line).bytes;
    reading->has_text = true;
}

/* A blank line stays in the document only if it turns out to lie between two of the document's other lines. */
static void put_blank_line(struct chunk_reading *reading, struct text line)
{
    if (reading->lines > 0)
        append_line(reading, line);
}

static void reset_document(struct chunk_reading *reading)
{
    reading->text.length = reading->kept_bytes = reading->lines = reading->bytes = 0;
    reading->has_text = false;
}

static bool emit_document(struct chunk_reading *reading, struct text text, bool wrapped)
{
    const struct document_sink *sink = &reading->reader->sink;
    sentences_find(text, wrapped, &reading->sentences);
    return sink->take(sink->context, &(struct document){text, reading->sentences}, reading->err);
}

/*
 * Ends the current document. `marked` means that the file's markup delimits it, so that an empty one counts as dropped
 * even if it has no title.
 */
static bool end_document(struct chunk_reading *reading, bool marked)
{
    reading->reader->dropped += !reading->has_text && (marked || reading->lines > 0);
    struct text text = {reading->text.data, reading->has_text ? reading->kept_bytes : 0};
    reset_document(reading);
    if (reading->layout.kind == LAYOUT_DOC_TAGS)
        text.bytes = wikiextractor_unescape(reading->text.data, text.bytes);
    return text.bytes == 0 || emit_document(reading, text, reading->layout.wrapped);
}

/* Adds the file and line to the cause that is already in `err`. Returns true if reading goes on without the record. */
static bool skip_record(const struct chunk_reading *reading)
{
    input_add_location(reading->reader->input, reading->err);
    return worker_skip_bad_record(reading->reader->worker, reading->err);
}

/* Plain text */

static bool starts_document(const struct chunk_reading *reading, struct text line)
{
    switch (reading->layout.kind) {
    case LAYOUT_LINE:
        return true;
    case LAYOUT_BLANK:
        return reading->blank_lines > 0;
    case LAYOUT_GAP:
        return reading->blank_lines > 1 && !layout_is_chapter_heading(reading->lines, reading->bytes);
    case LAYOUT_HEADING:
        return layout_is_heading(line);
    default:
        return false;
    }
}

static bool take_plain_line(struct chunk_reading *reading, struct text line)
{
    bool starts = starts_document(reading, text_trim(line));
    if (starts && !end_document(reading, false))
        return false;
    if (starts && reading->layout.kind == LAYOUT_HEADING)
        put_title(reading, line);
    else
        put_line(reading, line);
    return true;
}

/* WikiExtractor's <doc> files */

#define UNCLOSED "<doc> opens before the last one has closed: extract the file again"

static bool skip_document(struct chunk_reading *reading, const char *cause)
{
    error_format(reading->err, STATUS_BAD_INPUT, "%s", cause);
    reset_document(reading);
    return skip_record(reading);
}

/* Returns the length of the title, which is the tag's last attribute, or 0 if there is none. */
static int64_t title_bytes_in(struct text tag)
{
    static const char key[] = " title=\"";
    const char *found = memmem(tag.data, (size_t)tag.bytes, key, strlen(key));
    return found ? tag.data + tag.bytes - found - (int64_t)(strlen(key) + strlen("\">")) : 0;
}

static bool take_tagged_line(struct chunk_reading *reading, struct text written)
{
    struct text line = text_trim(written);
    bool is_open = reading->within_tags && !reading->may_be_between_tags;
    reading->may_be_between_tags = false;
    if (layout_is_doc_tag(line)) {
        reset_document(reading);
        reading->within_tags = true;
        reading->title_bytes = title_bytes_in(line);
        return !is_open || skip_document(reading, UNCLOSED);
    }
    if (!reading->within_tags)
        return skip_document(reading, "text outside <doc> and </doc>: remove it, or put it in a file of its own");
    if (text_equals(line, text_of("</doc>"))) {
        reading->within_tags = false;
        return end_document(reading, true);
    }
    /* Only lengths are compared, because some releases of WikiExtractor escape the attribute but not the title line. */
    if (reading->lines == 0 && line.bytes <= reading->title_bytes)
        put_title(reading, written);
    else
        put_line(reading, written);
    return true;
}

/* Records, of JSON Lines or of Parquet */

static struct text text_in(const json_t *string)
{
    if (!json_is_string(string))
        return text_of("");
    return (struct text){json_string_value(string), (int64_t)json_string_length(string)};
}

static bool put_record(struct chunk_reading *reading, const json_t *record)
{
    const char *field = reading->reader->text_field;
    const json_t *value = json_object_get(record, field);
    if (!json_is_string(value) && !json_is_null(value)) {
        error_format(reading->err, STATUS_BAD_INPUT, "%s \"%s\": give the key of the text with --text-field",
                     value ? "no string under the key" : "no key", field);
        return skip_record(reading);
    }

    struct text text = text_in(value), title = text_trim(text_in(json_object_get(record, "title")));
    if (text_trim(text).bytes == 0 || (strcmp(field, "title") != 0 && text_equals(text_trim(text), title))) {
        reading->reader->dropped++;
        return true;
    }
    if (wikiextractor_wrote(record)) {
        reading->text.length = 0;
        buffer_append(&reading->text, text.data, text.bytes);
        text = (struct text){reading->text.data, wikiextractor_unescape(reading->text.data, text.bytes)};
    }
    return emit_document(reading, text, layout_is_wrapped(text));
}

bool documents_read_record(struct document_reader *r, const json_t *record, struct error *err)
{
    struct chunk_reading reading = {.reader = r, .err = err};
    bool ok = put_record(&reading, record);
    buffer_free(&reading.text);
    free(reading.sentences.items);
    return ok;
}

static bool take_json_line(struct chunk_reading *reading, struct text line)
{
    json_t *record = json_parse_record(line.data, line.bytes, reading->err);
    if (!record) {
        struct error cause = *reading->err;
        error_format(reading->err, STATUS_BAD_INPUT, "%s; each line must be one whole object, as `jq -c .` writes",
                     cause.message);
        return skip_record(reading);
    }
    bool ok = put_record(reading, record);
    json_decref(record);
    return ok;
}

/* Chunks */

static struct text without_ending(struct text line)
{
    while (line.bytes > 0 && line.data[line.bytes - 1] == '\r')
        line.bytes--;
    return line;
}

static bool take_line(struct chunk_reading *reading, struct text line)
{
    input_count_lines(reading->reader->input, 1);
    if (!input_check_length(line.bytes, reading->err))
        return input_add_location(reading->reader->input, reading->err);
    if (!input_check_decoded(reading->reader->input, line, reading->err))
        return skip_record(reading);
    /* Files joined by `cat` have a BOM on later lines too. */
    line = without_ending(utf8_without_bom(line));
    if (text_trim(line).bytes == 0) {
        reading->blank_lines++;
        put_blank_line(reading, line);
        return true;
    }
    bool ok = reading->layout.kind == LAYOUT_JSON_LINES ? take_json_line(reading, text_trim(line))
              : reading->layout.kind == LAYOUT_DOC_TAGS ? take_tagged_line(reading, line)
                                                        : take_plain_line(reading, line);
    reading->blank_lines = 0;
    return ok;
}

/* Starts a chunk that continues a document. `rest_of_line` is the white space that ends the line that was cut. */
static void continue_document(struct chunk_reading *reading, struct text rest_of_line)
{
    input_count_lines(reading->reader->input, 1);
    put_line(reading, without_ending(rest_of_line));
    reading->lines++; /* so that the text before the cut is not taken for a chapter heading */
    reading->within_tags = reading->may_be_between_tags = reading->layout.kind == LAYOUT_DOC_TAGS;
}

static bool end_chunk(struct chunk_reading *reading)
{
    if (reading->chunk.after == CUT_WITHIN_DOCUMENT) {
        input_count_lines(reading->reader->input,
                          -1);                  /* the next chunk holds the end of the last line, and counts it */
        reading->has_text = reading->lines > 0; /* a bare title is kept, since its text is in the next chunk */
        return end_document(reading, false);
    }
    if (!reading->within_tags || reading->may_be_between_tags)
        return end_document(reading, false);
    if (reading->chunk.after == CUT_AT_FILE_EDGE)
        return skip_document(reading, "the file ends before </doc>, so it was cut short: copy or extract it again");
    /* The unclosed tag is reported at the next chunk's first line, which opens another one. */
    input_count_lines(reading->reader->input, 1);
    bool ok = skip_document(reading, UNCLOSED);
    input_count_lines(reading->reader->input, -1);
    return ok;
}

bool documents_read(struct document_reader *r, struct chunk chunk, struct error *err)
{
    struct chunk_reading reading = {.reader = r, .chunk = chunk, .layout = r->layout, .err = err};
    r->text_bytes += chunk.text.bytes;
    struct text rest = chunk.text;
    if (chunk.before == CUT_WITHIN_DOCUMENT)
        continue_document(&reading, text_take_line(&rest));
    bool ok = true;
    while (ok && rest.bytes > 0)
        ok = take_line(&reading, text_take_line(&rest));
    ok = ok && end_chunk(&reading);
    buffer_free(&reading.text);
    free(reading.sentences.items);
    return ok;
}
