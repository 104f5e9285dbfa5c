#include "text/layout.h"

#include "base/integer.h"
#include "base/log.h"
#include "io/utf8.h"
#include "text/sentences.h"

/* Widths are in characters. A hard-wrapped line falls short of the width by less than a long word. */
enum { MIN_WIDTH = 30, MAX_WIDTH = 160, MAX_SHORTFALL = 16 };

/* A layout is guessed from this many lines, which is few enough to do for each of a million files. */
enum { SAMPLE_LINES = 400 };

static const char *const descriptions[LAYOUT_KINDS] = {
    [LAYOUT_LINE] = "each line is a document",
    [LAYOUT_BLANK] = "a blank line ends a document",
    [LAYOUT_GAP] = "two or more blank lines end a document",
    [LAYOUT_HEADING] = "a line such as \"= Title =\" starts a document",
    [LAYOUT_FILE] = "the whole file is one document",
    [LAYOUT_DOC_TAGS] = "WikiExtractor's <doc> format",
    [LAYOUT_JSON_LINES] = "JSON Lines",
    [LAYOUT_PARQUET] = "Parquet",
};

bool layout_parse_mode(const char *word, enum layout_kind *mode, struct error *err)
{
    const char *name = DOCUMENT_MODES;
    for (*mode = LAYOUT_AUTO; *mode <= LAYOUT_FILE; ++*mode) {
        int64_t bytes = (int64_t)strcspn(name, "|");
        if (text_equals((struct text){name, bytes}, text_of(word)))
            return true;
        name += bytes + 1;
    }
    return error_set(err, "--documents %s is not one of " DOCUMENT_MODES, word);
}

bool layout_is_heading(struct text line)
{
    return line.bytes > 4 && text_starts_with(line, "= ") && line.data[2] != '=' && text_ends_with(line, " =");
}

bool layout_is_chapter_heading(int64_t lines, int64_t bytes)
{
    enum { MAX_BYTES = 60 };
    return lines <= 1 && bytes <= MAX_BYTES;
}

bool layout_is_doc_tag(struct text line)
{
    return (text_starts_with(line, "<doc ") || text_starts_with(line, "<doc>")) && text_ends_with(line, ">");
}

static struct text first_line(struct text text)
{
    return text_trim(text_take_line(&text));
}

/* Hard-wrapped text has one width that almost no line exceeds, and near which most lines end in mid-sentence. */
bool layout_is_wrapped(struct text text)
{
    int lines = 0, broken_at[MAX_WIDTH + 2] = {0}, ending_at[MAX_WIDTH + 2] = {0};
    struct text line = text_trim(text_take_line(&text));
    while (text.bytes > 0 && lines < SAMPLE_LINES) {
        struct text next = text_trim(text_take_line(&text));
        if (line.bytes > 0 && next.bytes > 0) {
            int64_t chars = line.bytes > INT64_C(4) * MAX_WIDTH ? line.bytes : utf8_count(line);
            ending_at[min64(chars, MAX_WIDTH + 1)]++;
            broken_at[min64(chars, MAX_WIDTH + 1)] += !sentence_is_complete(line);
            lines++;
        }
        line = next;
    }

    for (int width = MAX_WIDTH, longer = ending_at[MAX_WIDTH + 1]; width >= MIN_WIDTH; longer += ending_at[width--]) {
        int broken = 0;
        for (int chars = width - MAX_SHORTFALL; chars <= width; chars++)
            broken += broken_at[chars];
        if (broken >= 3 && 2 * broken > lines && 20 * longer <= lines)
            return true;
    }
    return false;
}

struct gaps {
    int64_t longest; /* the most blank lines in a row */
    bool rare;       /* blank lines are so few that they may be accidental */
};

/* Measures the runs of blank lines in `text`, which must be trimmed. */
static struct gaps find_gaps(struct text text)
{
    enum { RARE_GAP_LINES = 200 };
    int64_t longest = 0, count = 0, lines = 0;
    for (int64_t blanks = 0; text.bytes > 0; lines++) {
        blanks = text_trim(text_take_line(&text)).bytes == 0 ? blanks + 1 : 0;
        longest = max64(longest, blanks);
        count += blanks == 1;
    }
    return (struct gaps){longest, count * RARE_GAP_LINES < lines};
}

static bool lines_hold_several_sentences(struct text text)
{
    int64_t lines = 0, sentences = 0;
    while (text.bytes > 0 && lines < SAMPLE_LINES) {
        struct text line = text_trim(text_take_line(&text));
        for (lines += line.bytes > 0; line.bytes > 0; sentences++)
            sentence_take(&line);
    }
    return lines > 1 && sentences >= 2 * lines;
}

static enum layout_kind guess_documents(struct text head, bool wrapped)
{
    if (layout_is_heading(first_line(head)))
        return LAYOUT_HEADING;
    struct gaps gaps = find_gaps(head);
    if (gaps.rare && !wrapped && lines_hold_several_sentences(head))
        return LAYOUT_LINE;
    if (gaps.longest == 0)
        return LAYOUT_FILE;
    return wrapped && gaps.longest > 1 ? LAYOUT_GAP : LAYOUT_BLANK;
}

/* Whether the text starts with `bracket` and then, after any blanks, one of `followers`. */
static bool opens_with(struct text text, const char *bracket, const char *followers)
{
    if (!text_starts_with(text, bracket))
        return false;
    text = text_trim(text_after(text, 1));
    return text.bytes > 0 && strchr(followers, text.data[0]);
}

static bool is_named(const char *name, const char *extension)
{
    const char *slash = strrchr(name, '/'), *found = strcasestr(slash ? slash : name, extension);
    return found && (found[strlen(extension)] == '\0' || found[strlen(extension)] == '.');
}

/*
 * Describes the file if it has a format that is not supported, and otherwise returns NULL. Reading these formats as
 * prose would give a useless corpus and no error.
 */
static const char *other_format(const char *name, struct text head)
{
    if (opens_with(head, "[", "{\""))
        return "a JSON array: make JSON Lines of objects, for example with `jq -c '.[]'`";
    if (text_starts_with(head, "<mediawiki"))
        return "a MediaWiki dump: extract its text with WikiExtractor";
    if (text_starts_with(head, "<?xml") || text_starts_with(head, "<!") || text_starts_with(head, "<html") ||
        text_starts_with(head, "{\\rtf"))
        return "XML, HTML or RTF: extract its text";
    if (text_ends_with(text_of(name), ".parquet"))
        return "a failed download, since it is not Parquet: copy or download it again";
    if (is_named(name, ".csv") || is_named(name, ".tsv"))
        return "a table: convert it to JSON Lines";
    return NULL;
}

/* Recognises a format that marks its documents from the start of the text. Returns LAYOUT_AUTO if there is none. */
static enum layout_kind format_by_start(struct text head)
{
    if (opens_with(head, "{", "\"}"))
        return LAYOUT_JSON_LINES;
    return layout_is_doc_tag(first_line(head)) ? LAYOUT_DOC_TAGS : LAYOUT_AUTO;
}

/*
 * Recognises records that follow a comment, or whose first line is cut off. They must not be read as prose, and the
 * reader for their format will report the bad line. Returns LAYOUT_AUTO if the text has no records.
 */
static enum layout_kind format_by_body(struct text head)
{
    int lines = 0, records = 0;
    while (head.bytes > 0 && lines < SAMPLE_LINES) {
        struct text line = text_trim(text_take_line(&head));
        if (text_equals(line, text_of("</doc>")))
            return LAYOUT_DOC_TAGS;
        records += opens_with(line, "{", "\"") && text_ends_with(line, "}");
        lines += line.bytes > 0;
    }
    return 2 * records > lines ? LAYOUT_JSON_LINES : LAYOUT_AUTO;
}

bool layout_recognise(const char *name, struct text head, enum layout_kind mode, struct layout *layout,
                      struct error *err)
{
    head = text_trim(head);
    *layout = (struct layout){.kind = format_by_start(head)};
    if (layout->kind != LAYOUT_AUTO)
        return true;
    const char *other = mode == LAYOUT_AUTO ? other_format(name, head) : NULL;
    if (other)
        return error_set(err, "%s looks like %s; or give --documents to read it as plain text", name, other);

    layout->kind = mode == LAYOUT_AUTO ? format_by_body(head) : mode;
    if (layout->kind > LAYOUT_FILE)
        return true;
    layout->wrapped = mode != LAYOUT_LINE && layout_is_wrapped(head);
    if (layout->kind == LAYOUT_AUTO)
        layout->kind = guess_documents(head, layout->wrapped);
    return true;
}

void layout_log(const char *name, struct layout layout, enum layout_kind mode)
{
    const char *form = layout.wrapped ? "hard-wrapped" : "plain";
    if (layout.kind > LAYOUT_FILE)
        log_info("%s: %s", name, descriptions[layout.kind]);
    else if (mode != LAYOUT_AUTO)
        log_info("%s: %s text in which %s", name, form, descriptions[layout.kind]);
    else
        log_info("%s: %s text; assuming that %s (--documents %s changes that)", name, form, descriptions[layout.kind],
                 strchr(DOCUMENT_MODES, '|') + 1);
}
