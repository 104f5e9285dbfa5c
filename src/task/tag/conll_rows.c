#include "task/tag/conll_rows.h"

#include "dist/watchdog.h"
#include "io/utf8.h"
#include "task/tag/tag_scheme.h"

#include <stdlib.h>

struct line_cells {
    struct text *items;
    int64_t count, capacity;
    bool has_tabs;
};

static void add_cell(struct line_cells *cells, struct text cell)
{
    cells->items = memory_reserve(cells->items, &cells->capacity, cells->count + 1, sizeof cell);
    cells->items[cells->count++] = cell;
}

/* Several separators in a row only align the columns. But a line that starts with a tab has a blank for its word. */
static void split_line(struct text line, struct line_cells *cells)
{
    line = utf8_without_bom(line);
    while (line.bytes > 0 && is_blank(line.data[line.bytes - 1]))
        line.bytes--;
    cells->count = 0;
    cells->has_tabs = line.bytes > 0 && memchr(line.data, '\t', (size_t)line.bytes);
    while (line.bytes > 0) {
        const char *end = memchr(line.data, cells->has_tabs ? '\t' : ' ', (size_t)line.bytes);
        struct text cell = {line.data, end ? end - line.data : line.bytes};
        line = text_after(line, cell.bytes + (end != NULL));
        if (text_trim(cell).bytes > 0 || (cells->has_tabs && cells->count == 0))
            add_cell(cells, text_trim(cell));
    }
}

static bool starts_document(const struct line_cells *cells)
{
    return text_starts_with(cells->items[0], "-DOCSTART-");
}

/* What the lines that cannot be comments show. */
struct usual_rows {
    int64_t width;
    struct vocab last_cells;
};

static struct usual_rows survey(struct text text)
{
    enum { MAX_WIDTH = 64 };
    int64_t rows[MAX_WIDTH + 1] = {0};
    struct usual_rows usual = {0};
    struct line_cells cells = {0};
    while (text.bytes > 0) {
        watchdog_progress();
        split_line(text_take_line(&text), &cells);
        if (cells.count == 0 || cells.count > MAX_WIDTH || starts_document(&cells) ||
            text_starts_with(cells.items[0], "#"))
            continue;
        if (++rows[cells.count] > rows[usual.width])
            usual.width = cells.count;
        vocab_intern(&usual.last_cells, cells.items[cells.count - 1]);
    }
    free(cells.items);
    return usual;
}

/* A word can start with # too, as a hashtag does. Its line then has the columns of the others. */
static bool is_comment(const struct line_cells *cells, const struct usual_rows *usual, bool starts_sentence)
{
    struct text first = cells->items[0], last = cells->items[cells->count - 1];
    if (!text_starts_with(first, "#"))
        return false;
    if (usual->width == 0)
        return !cells->has_tabs || text_starts_with(first, "# ");
    bool is_sign = text_equals(first, text_of("#"));
    if (cells->count != usual->width)
        return is_sign || text_starts_with(first, "# ") || text_starts_with(first, "##") ||
               (starts_sentence && cells->count > 1);
    if (cells->has_tabs || cells->count == 1)
        return text_starts_with(first, "# ");
    bool ends_as_a_row = text_equals(last, first) || (last.bytes > 1 && tag_marks_entities(last)) ||
                         vocab_find(&usual->last_cells, last) != VOCAB_ABSENT;
    bool sets_a_key = cells->count > 3 && text_equals(cells->items[2], text_of("="));
    return is_sign && starts_sentence && (!ends_as_a_row || sets_a_key);
}

struct text conll_cell(const struct grid *g, int64_t row, int64_t column)
{
    const char *cell = grid_cell(g, row, column);
    return text_of(cell ? cell : "");
}

/* Returns whether the cell is quoted as in CSV, with each inner quote doubled, and if so appends its text. */
static bool unquote(struct text cell, struct buffer *text)
{
    if (cell.bytes < 2 || cell.data[0] != '"' || cell.data[cell.bytes - 1] != '"')
        return false;
    for (int64_t i = 1; i < cell.bytes - 1; i++) {
        if (cell.data[i] == '"' && (++i == cell.bytes - 1 || cell.data[i] != '"'))
            return false;
        buffer_append(text, cell.data + i, 1);
    }
    return true;
}

/* Spreadsheets and pandas quote every cell that has a quote in it. In any other file, a quote is a word like any. */
static void unquote_column(struct grid *g, int64_t column)
{
    struct buffer text = {0};
    bool all_are_quoted = true, has_inner_quote = false, has_bare_cell = false;
    for (int64_t row = 0; all_are_quoted && row < g->row_count; row++) {
        struct text cell = conll_cell(g, row, column);
        text.length = 0;
        has_bare_cell |= !strchr(cell.data, '"');
        all_are_quoted = !strchr(cell.data, '"') || unquote(cell, &text);
        has_inner_quote |= text.length > 0 && memchr(text.data, '"', (size_t)text.length);
    }
    for (int64_t row = 0; all_are_quoted && (has_inner_quote || !has_bare_cell) && row < g->row_count; row++) {
        text.length = 0;
        buffer_append(&text, "", 0);
        if (unquote(conll_cell(g, row, column), &text))
            grid_set_cell(g, row, column, (struct text){text.data, text.length});
    }
    buffer_free(&text);
}

int64_t conll_split(struct text text, struct grid *g)
{
    struct usual_rows usual = survey(text);
    struct line_cells cells = {0};
    int64_t sentences = 0;
    bool starts_sentence = true;
    for (int64_t line = 1; text.bytes > 0; line++) {
        watchdog_progress();
        split_line(text_take_line(&text), &cells);
        if (cells.count == 0 || starts_document(&cells)) {
            starts_sentence = true;
        } else if (!is_comment(&cells, &usual, starts_sentence)) {
            sentences += starts_sentence;
            starts_sentence = false;
            grid_add_row(g, line);
            g->rows[g->row_count - 1].number = sentences - 1;
            for (int64_t i = 0; i < cells.count; i++)
                grid_add_cell(g, cells.items[i]);
        }
    }
    free(cells.items);
    vocab_free(&usual.last_cells);
    for (int64_t column = 0; column < usual.width; column++)
        unquote_column(g, column);
    return usual.width || g->row_count == 0 ? usual.width : g->rows[0].width;
}
