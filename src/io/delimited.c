#include "io/delimited.h"

#include "dist/watchdog.h"

#include <ctype.h>

static const struct {
    char delimiter;
    const char *name;
} separators[] = {
    [SEPARATOR_TAB] = {'\t', "tab"},  [SEPARATOR_COMMA] = {',', "comma"}, [SEPARATOR_SEMICOLON] = {';', "semicolon"},
    [SEPARATOR_PIPE] = {'|', "pipe"}, [SEPARATOR_NONE] = {'\n', "none"},
};

const char *separator_name(enum separator separator)
{
    return separators[separator].name;
}

/* The text ends in a line ending and a NUL, and holds no other NUL. */
struct splitter {
    const char *at;
    char delimiter;
    int64_t line, rows; /* `rows` also counts those of empty cells, which are left out */
    struct buffer cell;
    bool has_quoted_cell, has_doubled_quote;
};

static const char *after_spaces(const char *at)
{
    return at + strspn(at, " ");
}

static bool is_of_a_word(char c)
{
    return isalnum((unsigned char)c) || !isascii(c);
}

/* Reads a quoted cell, whose opening quote is at `at`. Returns false if it is not closed, or text follows the quote. */
static bool take_quoted(struct splitter *s, const char *at)
{
    s->cell.length = 0;
    s->has_quoted_cell = true;
    do {
        const char *quote = strchr(at + 1, '"');
        if (!quote)
            return false;
        buffer_append(&s->cell, at + 1, quote - (at + 1) + (quote[1] == '"'));
        at = quote + 1;
        s->has_doubled_quote |= *at == '"' && (is_of_a_word(at[-2]) || is_of_a_word(at[1]));
    } while (*at == '"');
    s->line += text_count_endings((struct text){s->cell.data, s->cell.length});
    s->at = after_spaces(at);
    return *s->at == s->delimiter || *s->at == '\n';
}

static bool split_row(struct splitter *s, bool quotes, struct grid *g)
{
    const char ends[] = {s->delimiter, '\n', '\0'};
    bool is_quoted = quotes && *s->at == '"';
    grid_add_row(g, s->line);
    do {
        struct text cell = {s->at, (int64_t)strcspn(s->at, ends)};
        if (!quotes || *after_spaces(s->at) != '"')
            s->at += cell.bytes;
        else if (take_quoted(s, after_spaces(s->at)))
            cell = (struct text){s->cell.data, s->cell.length};
        else
            return false;
        grid_add_cell(g, cell);
    } while (*s->at++ != '\n');
    s->line++;
    struct grid_row *row = &g->rows[g->row_count - 1];
    bool is_empty_text = is_quoted && row->width == 1; /* as opposed to a blank line, in a table of one column */
    bool is_blank = s->delimiter != '\n' && !is_empty_text && grid_count_filled(g, g->row_count - 1, 0) == 0;
    row->number = s->rows;
    s->rows += !is_blank || row->width > 1;
    g->row_count -= is_blank;
    return true;
}

static struct quoted_split split(const char *text, int64_t bytes, char delimiter, bool quotes, struct grid *g)
{
    struct splitter s = {text, delimiter, .line = 1};
    bool ok = true;
    while (ok && *s.at && s.at - text < bytes)
        ok = split_row(&s, quotes, g);
    buffer_free(&s.cell);
    return (struct quoted_split){ok ? 0 : g->rows[g->row_count - 1].line, s.has_quoted_cell, s.has_doubled_quote};
}

/* Whether all rows below any title rows have the most common width. */
static bool has_equal_widths(const struct grid *g)
{
    int64_t usual = grid_most_common_width(g).width, row = 0;
    while (row < g->row_count && g->rows[row].width != usual)
        row++;
    while (row < g->row_count && g->rows[row].width == usual)
        row++;
    return row == g->row_count;
}

static const char broken_quote[] =
    "has a quoted cell that does not end with its quote: write a quote within a cell as two";

/*
 * Scripts often join cells without quoting them. Quotes are therefore read as ordinary text if they are unbalanced and
 * the rows have equal widths without them.
 */
struct quote_fault delimited_split_block(const char *text, enum separator separator, int64_t bytes,
                                         struct tab_quotes *known, struct grid *g)
{
    char delimiter = separators[separator].delimiter;
    struct grid plain = {0};
    grid_free(g);
    struct quoted_split quoted = split(text, bytes, delimiter, separator != SEPARATOR_NONE, g);
    while (separator == SEPARATOR_NONE && g->row_count > 0 && grid_count_filled(g, g->row_count - 1, 0) == 0)
        g->row_count--;
    if (quoted.broken_line || separator == SEPARATOR_TAB)
        split(text, bytes, delimiter, false, &plain);
    struct quote_fault fault = {0};
    bool is_plain = false;
    if (separator == SEPARATOR_TAB) {
        fault = tab_quotes_judge(known, quoted, g, &plain);
        is_plain = tab_quotes_are_text(known);
    } else if (quoted.broken_line) {
        is_plain = has_equal_widths(&plain);
        fault = is_plain ? fault : (struct quote_fault){quoted.broken_line, broken_quote};
    }
    bool shows_plain = is_plain || (fault.line && g->row_count < 3);
    grid_free(shows_plain ? g : &plain);
    if (shows_plain)
        *g = plain;
    return fault;
}

struct quote_fault delimited_split(const char *text, enum separator separator, int64_t bytes, struct grid *g)
{
    return delimited_split_block(text, separator, bytes, &(struct tab_quotes){0}, g);
}

/* Excel writes a first line such as "sep=;". It counts as a blank line. */
static bool names_separator(struct text first_line)
{
    return first_line.bytes == 5 && text_starts_with(first_line, "sep=");
}

bool delimited_read(struct buffer *text, struct input *in, struct error *err)
{
    buffer_append(text, "", 0);
    struct text line;
    bool ok = true;
    while ((ok = input_line(in, &line, err)) && line.data) {
        watchdog_progress();
        if (text->length > 0 || !names_separator(line))
            buffer_append(text, line.data, line.bytes);
        buffer_append(text, "\n", 1);
    }
    return ok;
}

/* Follows the quotes of one line, and returns whether it ends within a quoted cell. Only a cell's start opens one. */
static bool ends_in_quote(struct text line, const char *delimiters, bool is_in_quote)
{
    bool may_open = !is_in_quote;
    for (const char *at = line.data; at < line.data + line.bytes; at++) {
        if (*at == '"' && (is_in_quote || may_open)) {
            may_open = is_in_quote; /* two quotes in a row close the cell and open it again */
            is_in_quote = !is_in_quote;
        } else if (*at != ' ') {
            may_open = !is_in_quote && strchr(delimiters, *at);
        }
    }
    return is_in_quote;
}

bool delimited_read_block(struct buffer *text, struct input *in, enum separator separator, int64_t *lines,
                          struct error *err)
{
    enum { MAX_BLOCKS_IN_A_QUOTE = 64 };
    const char *delimiters = separator == SEPARATOR_AUTO ? "\t,;|" : (char[]){separators[separator].delimiter, '\0'};
    buffer_append(text, "", 0);
    bool is_in_quote = false, is_blank = false;
    while (text->length < INPUT_HEAD_BYTES || is_blank ||
           (is_in_quote && text->length < (int64_t)MAX_BLOCKS_IN_A_QUOTE * INPUT_HEAD_BYTES)) {
        struct text line;
        if (!input_line(in, &line, err))
            return false;
        if (!line.data)
            break;
        int64_t start = text->length;
        if ((*lines)++ > 0 || !names_separator(line))
            buffer_append(text, line.data, line.bytes);
        is_blank = text_trim(text_after((struct text){text->data + start, text->length - start},
                                        (int64_t)strspn(text->data + start, "\t,;| \"")))
                       .bytes == 0;
        is_in_quote = separator != SEPARATOR_NONE && ends_in_quote(line, delimiters, is_in_quote);
        buffer_append(text, "\n", 1);
    }
    return true;
}
