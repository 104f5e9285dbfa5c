#include "text/chunks.h"

#include "base/integer.h"
#include "io/utf8.h"
#include "tokenizer/unicode.h"

struct chunker {
    const struct chunking *chunking;
    struct worker *worker;
    struct buffer text;
    int64_t blocks; /* the number of blocks before the next one to be read */
    bool is_ours;   /* `text` starts a chunk that this worker owns. Otherwise it ends another worker's chunk */
    enum cut before;
};

/* What is known of the lines just before one, without going back to the document's start. */
struct lookback {
    int64_t blank_lines, lines_in_a_row, last_bytes;
};

static bool surely_starts_document(enum layout_kind kind, struct lookback seen, struct text line)
{
    switch (kind) {
    case LAYOUT_BLANK:
        return seen.blank_lines > 0;
    case LAYOUT_GAP:
        return seen.blank_lines > 1 && !layout_is_chapter_heading(seen.lines_in_a_row, seen.last_bytes);
    case LAYOUT_HEADING:
        return layout_is_heading(line);
    case LAYOUT_DOC_TAGS:
        return layout_is_doc_tag(line);
    default:
        return false;
    }
}

/* Returns the length of the text without its trailing white space, or 0 if no whole character would be left. */
static int64_t visible_bytes(struct text text)
{
    for (int64_t start = text.bytes - 1; start >= 0; start--) {
        const char *at = text.data + start;
        if (utf8_continues(*at))
            continue;
        /* Stray bytes after white space are not white space. They stay in their line, which is checked for them. */
        if (!unicode_is_white(unicode_next(&at, text.data + text.bytes)) || at < text.data + text.bytes)
            return text.bytes;
        text.bytes = start;
    }
    return 0;
}

/* Returns the offset of a cut within a document, or -1. `lines` is a block without its unfinished last line. */
static int64_t find_cut_within(enum layout_kind kind, struct text lines)
{
    lines.bytes = visible_bytes(lines);
    /* A block holds only the end of its first line, and that line may be a <doc> tag, which must not be cut. */
    bool may_be_tag = kind == LAYOUT_DOC_TAGS && text_ends_with(lines, ">") && text_count_endings(lines) == 0;
    return lines.bytes == 0 || may_be_tag ? -1 : lines.bytes;
}

/* Returns the offset at which the block is cut, or -1 if it has no cut. Sets `*cut` to the kind of cut. */
static int64_t find_cut(const struct chunking *c, struct text block, enum cut *cut)
{
    const char *first = memchr(block.data, '\n', (size_t)block.bytes);
    if (!first)
        return -1;
    first++;
    enum layout_kind kind = c->layout.kind;
    *cut = CUT_BETWEEN_DOCUMENTS;
    if (kind == LAYOUT_LINE || kind == LAYOUT_JSON_LINES)
        return first - block.data;

    const char *end = (const char *)memrchr(block.data, '\n', (size_t)block.bytes) + 1;
    struct lookback seen = {0};
    for (struct text rest = {first, kind == LAYOUT_FILE ? 0 : end - first}; rest.bytes > 0;) {
        int64_t offset = rest.data - block.data;
        struct text line = text_trim(text_take_line(&rest));
        if (line.bytes == 0)
            seen.blank_lines++;
        else if (surely_starts_document(kind, seen, line))
            return offset;
        else
            seen = (struct lookback){0, seen.blank_lines ? 1 : seen.lines_in_a_row + 1, line.bytes};
    }
    *cut = CUT_WITHIN_DOCUMENT;
    return block.bytes == c->block_bytes ? find_cut_within(kind, (struct text){block.data, end - block.data}) : -1;
}

/* Removes the first `bytes` of the buffered text. If this worker owns them, they go to the callback as a chunk. */
static bool emit_front(struct chunker *k, int64_t bytes, enum cut after, struct error *err)
{
    const struct chunking *c = k->chunking;
    struct text text = {k->text.data, bytes};
    if (!k->is_ours)
        input_count_lines(c->input, text_count_endings(text));
    else if (!c->take(c->context, (struct chunk){text, k->before, after}, err))
        return false;
    buffer_drop_front(&k->text, bytes);
    k->before = after;
    return true;
}

/*
 * Checks the length of the unfinished line, so that a file without line endings is refused before it fills the memory.
 */
static bool check_last_line(const struct chunker *k, struct error *err)
{
    const struct buffer *b = &k->text;
    if (b->length <= INPUT_MAX_LINE_BYTES)
        return true;
    const char *ending = memrchr(b->data, '\n', (size_t)b->length);
    if (input_check_length(b->data + b->length - (ending ? ending + 1 : b->data), err))
        return true;
    input_count_lines(k->chunking->input, text_count_endings((struct text){b->data, b->length}) + 1);
    return input_add_location(k->chunking->input, err);
}

/* Reads the next block. `owns_new_chunk` says whether a chunk that starts in this block belongs to this worker. */
static bool read_block(struct chunker *k, bool owns_new_chunk, struct error *err)
{
    const struct chunking *c = k->chunking;
    int64_t old = k->text.length;
    if (!input_take(c->input, c->block_bytes, &k->text, err))
        return false;
    enum cut cut = CUT_AT_FILE_EDGE;
    int64_t offset = k->blocks++ == 0 ? 0 : find_cut(c, (struct text){k->text.data + old, k->text.length - old}, &cut);
    if (offset < 0)
        return k->is_ours ? check_last_line(k, err) : emit_front(k, k->text.length, cut, err);
    bool ok = emit_front(k, old + offset, cut, err);
    k->is_ours = owns_new_chunk;
    return ok;
}

/* Reads the blocks that start before `position`. */
static bool read_up_to(struct chunker *k, int64_t position, bool owns_new_chunk, struct error *err)
{
    const struct input *in = k->chunking->input;
    bool ok = true;
    while (ok && input_position(in) < position && worker_report_progress(k->worker, input_position(in)))
        ok = read_block(k, owns_new_chunk, err);
    return ok;
}

static bool read_span(struct chunker *k, struct span span, struct error *err)
{
    const struct chunking *c = k->chunking;
    int64_t earlier = ceil_div(span.first, c->block_bytes);
    if (span.first > 0 && input_skip(c->input, earlier * c->block_bytes))
        k->blocks = earlier;
    if (!read_up_to(k, span.first, false, err))
        return false;
    if (span.first > 0)
        worker_note_boundary(k->worker, k->blocks);
    if (!read_up_to(k, span.end, true, err))
        return false;
    if (span.end != INT64_MAX)
        worker_note_boundary(k->worker, k->blocks);

    while (k->is_ours && worker_report_progress(k->worker, span.end)) {
        if (input_position(c->input) == INT64_MAX)
            return emit_front(k, k->text.length, CUT_AT_FILE_EDGE, err);
        if (!read_block(k, false, err))
            return false;
    }
    return true;
}

bool chunks_read(const struct chunking *c, struct worker *w, struct span span, struct error *err)
{
    struct chunker k = {.chunking = c, .worker = w};
    bool ok = read_span(&k, span, err);
    buffer_free(&k.text);
    return ok;
}
