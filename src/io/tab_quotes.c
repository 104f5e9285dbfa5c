#include "io/tab_quotes.h"

#include "base/integer.h"

static bool holds_number(const struct grid *g, int64_t row, int64_t column)
{
    const char *cell = grid_cell(g, row, column);
    return cell && *cell && !cell[strspn(cell, "0123456789")];
}

/* Whether a row and the next have numbers in the same column, such as ids or labels. */
static bool share_column_of_numbers(const struct grid *g, int64_t row)
{
    for (int64_t column = 0; column < g->rows[row].width; column++)
        if (holds_number(g, row, column) && holds_number(g, row + 1, column))
            return true;
    return false;
}

/* Whether the rows start with numbers, apart from a header and a few such as titles or repeated headers. */
static bool has_numbered_rows(const struct grid *g)
{
    int64_t numbered = 0;
    for (int64_t row = 0; row < g->row_count; row++)
        numbered += holds_number(g, row, 0);
    return numbered >= 2 && g->row_count - numbered <= 1 + g->row_count / 100;
}

/* The lines that quotes would join into rows. Unless a cell holds a tab, at most one line of each row is whole. */
struct joined_lines {
    int64_t partial, lost_rows;
    int64_t indented;      /* may be rows whose first cell is empty, or lines of a text that start with a tab */
    int64_t doubtful_line; /* of the first row with a lost or an indented line, or 0 */
    bool look_like_rows;   /* such a row has another width than most, or its lines share a column of numbers */
};

static struct joined_lines count_joined_lines(const struct grid *quoted, const struct grid *plain)
{
    struct joined_lines joined = {0};
    int64_t width = max64(2, grid_most_common_width(quoted).width);
    bool is_numbered = has_numbered_rows(quoted);
    for (int64_t row = 0, first = 0, end = 0; row < quoted->row_count; row++, first = end) {
        int64_t next_line = row + 1 < quoted->row_count ? quoted->rows[row + 1].line : INT64_MAX;
        int64_t whole = 0, partial = 0, indented = 0;
        for (; end < plain->row_count && plain->rows[end].line < next_line; end++) {
            if (plain->rows[end].width < width || (is_numbered && !holds_number(plain, end, 0)))
                partial++;
            else if (end > first && !*grid_cell(plain, end, 0))
                indented++;
            else
                whole++;
        }
        if (end - first <= 1)
            continue;
        joined.partial += partial;
        joined.indented += indented;
        joined.lost_rows += max64(0, whole - 1);
        if (whole + indented > 1) {
            joined.doubtful_line = joined.doubtful_line ? joined.doubtful_line : quoted->rows[row].line;
            joined.look_like_rows |= quoted->rows[row].width != width || share_column_of_numbers(plain, first);
        }
    }
    return joined;
}

bool tab_quotes_are_text(const struct tab_quotes *q)
{
    return q->reading == QUOTES_SEEM_TEXT || q->reading == QUOTES_ARE_TEXT;
}

static const char ambiguous[] =
    "has a quote that may open a cell of several lines, or be part of its text: save the table as CSV or JSON Lines";
static const char text_after_quoting[] = "has a quote that is part of its text, but earlier quotes were read as "
                                         "enclosing their cells: save the table as CSV or JSON Lines";
static const char quoting_after_text[] = "starts a part of the file whose quotes enclose cells, but earlier quotes "
                                         "were read as part of their texts: save the table as CSV or JSON Lines";

/*
 * Unbalanced quotes are text. Cells seldom hold tabs, so balanced quotes are text too if all the lines that they would
 * join are whole rows. One cell with one tab can look like two whole rows, however, so just two need a further sign.
 */
struct quote_fault tab_quotes_judge(struct tab_quotes *q, struct quoted_split found, const struct grid *quoted,
                                    const struct grid *plain)
{
    if (found.broken_line && q->reading == QUOTES_ENCLOSE_CELLS)
        return (struct quote_fault){found.broken_line, text_after_quoting};
    if (found.broken_line)
        q->reading = QUOTES_ARE_TEXT;
    if (q->reading == QUOTES_ARE_TEXT || !found.has_quoted_cell)
        return (struct quote_fault){0};

    struct joined_lines joined = count_joined_lines(quoted, plain);
    q->has_doubled_quote |= found.has_doubled_quote;
    q->partial_lines += joined.partial;
    q->lost_rows += joined.lost_rows;
    bool shows_quoting = q->has_doubled_quote || q->partial_lines > q->lost_rows;
    if (q->reading == QUOTES_SEEM_TEXT)
        return (struct quote_fault){shows_quoting || joined.partial ? 1 : 0, quoting_after_text};
    if (shows_quoting || !joined.doubtful_line) {
        q->reading = QUOTES_ENCLOSE_CELLS;
        return (struct quote_fault){0};
    }
    if (q->reading == QUOTES_ENCLOSE_CELLS || joined.partial || joined.indented ||
        (joined.lost_rows == 1 && !joined.look_like_rows))
        return (struct quote_fault){joined.doubtful_line, ambiguous};
    q->reading = QUOTES_SEEM_TEXT;
    return (struct quote_fault){0};
}
