#include "task/table/block_texts.h"

#include "base/integer.h"

#include <inttypes.h>

/*
 * In a file of one column, a known name above single words may be one of them. In a .csv file, a single word that is no
 * known name may still be a header.
 */
static bool is_header_clear(const struct table *t)
{
    int64_t phrases = 0;
    for (int64_t row = 0; row < t->grid.row_count; row++)
        phrases += value_is_phrase(table_value(t, row, 0));
    if (t->has_header)
        return table_is_named_csv(t) || 2 * phrases > t->grid.row_count;
    return !table_is_named_csv(t) || value_is_phrase(table_value(t, 0, 0));
}

bool block_reader_begin(struct block_reader *b, const struct table *first_block, int32_t column,
                        const struct task_request *r, struct error *err)
{
    const struct table *t = first_block;
    *b = (struct block_reader){t, column, .is_past_header = !t->has_header,
                               .may_be_csv = r->table.separator == SEPARATOR_AUTO && t->separator == SEPARATOR_NONE &&
                                             table_is_named_csv(t)};
    return t->names.size > 1 || r->table.header != CHOICE_AUTO || (t->has_header && r->table.text_fields) ||
           is_header_clear(t) ||
           error_set(err, "%s: its first line may be a header or a text: give --header or --no-header", t->name);
}

static bool equals_header(const struct table *layout, const struct grid *g, int64_t row)
{
    bool equals = layout->has_header;
    for (int32_t column = 0; equals && column < layout->names.size; column++)
        equals = grid_cell(g, row, column) &&
                 text_equals(text_trim(text_of(grid_cell(g, row, column))), vocab_token(&layout->names, column));
    return equals;
}

static const char broken_row[] = "the row does not have the columns of the others, or has a broken quote: correct it, "
                                 "or give --separator none for one text per line";

/* Returns what is wrong with a row, or NULL. Spreadsheets write an empty cell of a lone column as a blank line, which
 * pandas skips. */
static const char *find_problem(const struct block_reader *b, const struct grid *g, int64_t row)
{
    const char *cell = grid_cell(g, row, b->column), *above = row > 0 ? grid_cell(g, row - 1, 0) : NULL;
    int64_t next_line = above ? g->rows[row - 1].line + 1 + text_count_endings(text_of(above)) : 1;
    if (!cell || grid_count_filled(g, row, b->layout->names.size) > 0)
        return broken_row;
    int64_t width = b->layout->names.size;
    if (width > 1 && b->width_above > 0 && b->width_above + min64(g->rows[row].width, width) - 1 == width)
        return "this line and the one above may be two rows, or one row with a line break in a cell: put quotes "
               "around that cell, or give the shorter row all its columns";
    if (b->may_be_csv && *cell == '"')
        return "its quotes may be those of CSV, or part of its text: give --separator comma or --separator none";
    bool follows_blank_line =
        b->may_be_csv ? above && text_trim(text_of(above)).bytes == 0 : g->rows[row].line > next_line;
    if (b->layout->names.size == 1 && follows_blank_line)
        return "the blank line above it may or may not be a row: remove that line, or write \"\" on it for an empty "
               "text";
    return NULL;
}

bool block_take_texts(struct block_reader *b, const char *block, int64_t lines_before, struct vocab *texts,
                      struct error *err)
{
    struct grid g = {0};
    struct quote_fault fault = delimited_split_block(block, b->layout->separator, INT64_MAX, &b->quoting, &g);
    if (fault.line) {
        grid_free(&g);
        return error_set(err, "%s: the row at line %" PRId64 " %s", b->layout->name, lines_before + fault.line,
                         fault.problem);
    }
    int64_t line = 0;
    const char *problem = NULL;
    for (int64_t row = 0; !problem && row < g.row_count; row++) {
        if (!b->is_past_header) {
            b->is_past_header = equals_header(b->layout, &g, row);
            continue;
        }
        line = g.rows[row].line;
        problem = find_problem(b, &g, row);
        b->width_above = min64(g.rows[row].width, b->layout->names.size);
        for (int64_t empty = row > 0 ? g.rows[row - 1].number + 1 : 0; empty < g.rows[row].number; empty++)
            vocab_append(texts, text_of(""));
        /* Files that were joined repeat their header. In a lone column, that cannot be told from a text. */
        if (!problem && (b->layout->names.size == 1 || !equals_header(b->layout, &g, row)))
            vocab_append(texts, text_of(grid_cell(&g, row, b->column)));
    }
    grid_free(&g);
    return !problem || error_set(err, "%s, line %" PRId64 ": %s", b->layout->name, lines_before + line, problem);
}
