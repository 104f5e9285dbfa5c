/* Detects whether a delimited file has a header row, and where. Title lines may come before it. */
#include "task/table/names.h"
#include "task/table/table.h"

#include <inttypes.h>

enum { MAX_TITLES = 20 };

/* Whether the row is a copy of the header, as happens when files are concatenated. */
static bool repeats(const struct table *t, int64_t row, int64_t header)
{
    for (int32_t column = 0; column < t->grid.rows[header].width; column++)
        if (!text_equals(table_value(t, row, column), table_value(t, header, column)))
            return false;
    return true;
}

/* Whether the cell's value occurs again further down its column. Labels do, and column names do not. */
static bool recurs(const struct table *t, int64_t row, int32_t column)
{
    struct text value = table_value(t, row, column);
    for (int64_t later = row + 1; value.bytes > 0 && later < t->grid.row_count; later++)
        if (text_equals(table_value(t, later, column), value) && !repeats(t, later, row))
            return true;
    return false;
}

/* Whether the column has more numbers below this row. If not, a number here may be a column name, such as a year. */
static bool is_among_numbers(const struct table *t, int64_t row, int32_t column)
{
    bool found = row == t->grid.row_count - 1;
    for (int64_t later = row + 1; !found && later < t->grid.row_count; later++)
        found = value_is_decimal(table_value(t, later, column), &(double){0});
    return found;
}

/* A row with words is data if one of its values recurs, or if it has both a phrase and a number. */
static bool is_data(const struct table *t, int64_t row)
{
    bool has_word = false, has_recurring = false, has_number = false;
    int phrases = 0;
    for (int32_t column = 0; column < t->grid.rows[row].width; column++) {
        struct text value = table_value(t, row, column);
        bool is_number = value_is_decimal(value, &(double){0});
        has_number |= is_number && is_among_numbers(t, row, column);
        has_word |= !is_number && value.bytes > 0;
        phrases += value_is_phrase(value) && phrases < 2;
        has_recurring = has_recurring || recurs(t, row, column);
    }
    return has_word && (has_recurring || (phrases > 0 && has_number) || (phrases > 1 && t->settings.further_names));
}

int table_count_known_names(const struct table *t, int64_t row, const struct task_request *r)
{
    const char *usual = t->grid.rows[row].width == 1 ? TEXT_NAMES "," PAIR_NAMES
                                                     : TEXT_NAMES "," PAIR_NAMES "," LABEL_NAMES "," ID_NAMES;
    int count = 0;
    for (int32_t column = 0; column < t->grid.rows[row].width && count < 2; column++) {
        struct text name = table_value(t, row, column);
        bool is_stored = names_contain_json(t->settings.text_fields, name);
        bool is_given = names_contain(r->table.text_fields, name) || names_contain(r->table.label_fields, name) ||
                        names_contain(r->table.id_field, name);
        /*
         * In an option, a number is a position. But the training file may have had numbers as names, as pandas writes.
         */
        bool is_known =
            name.bytes > 0 && !value_is_number(name, &(double){0})
                ? is_stored || is_given || names_contain(usual, name) || names_contain(t->settings.further_names, name)
                : is_stored && row == 0 && !is_data(t, 0);
        count += is_known && !recurs(t, row, column);
    }
    return count;
}

/*
 * Sets *header to the row near the top that has the most known column names, or leaves it at -1 if there is no header.
 * The rows above it are titles. Fails if the file is ambiguous.
 */
static bool find_header(const struct table *t, int64_t width, const struct task_request *r, int64_t *header,
                        struct error *err)
{
    const struct grid *g = &t->grid;
    bool trained_with_no_header = width > 1 && t->settings.header == CHOICE_NO;
    int64_t data = -1, best = 0;
    bool follows_row = false;
    for (int64_t row = 0; row < min64(g->row_count, width > 1 ? MAX_TITLES : 1); row++) {
        /*
         * Where data is expected, a header needs two known names. A row with several filled cells beats one with one.
         */
        bool is_full = grid_count_filled(g, row, 0) > 1;
        int names = table_count_known_names(t, row, r), rating = 2 * names + is_full;
        if (names > (follows_row || trained_with_no_header) && rating > best) {
            *header = row;
            best = rating;
        } else if (is_full && g->rows[row].width == width) {
            data = data < 0 && is_data(t, row) ? row : data;
            /* A first line with a space after its comma is a title with punctuation. */
            follows_row |= data >= 0 || row > 0 || *grid_cell(g, row, 1) != ' ';
        }
    }
    if (data >= 0 && data < *header)
        return error_set(err,
                         "%s: line %" PRId64 " names the columns, but line %" PRId64
                         " above it looks like a row: move the header to the top, or remove that line",
                         t->name, g->rows[*header].line, g->rows[data].line);
    *header = *header < 0 && r->table.header == CHOICE_YES ? 0 : *header;
    /*
     * If the training file had no header, it is safe to assume none: a header read as data would have an unknown label.
     */
    const json_t *names = t->settings.label_fields;
    bool had_none = names && (json_array_size(names) == 0 || t->settings.unnamed_columns > 0);
    return *header >= 0 || width == 1 || data == 0 || trained_with_no_header ||
           (had_none && r->purpose != FOR_PREDICTING) ||
           error_set(err,
                     "%s: line %" PRId64 " may be a header or a row: give --header or --no-header, or the columns' "
                     "names in --text-field and --label-field",
                     t->name, g->rows[0].line);
}

static void drop_headers(struct table *t, int64_t header)
{
    struct grid *g = &t->grid;
    int64_t kept = header + 1;
    for (int64_t row = header + 1; row < g->row_count; row++)
        if (t->names.size == 1 || !repeats(t, row, header))
            g->rows[kept++] = g->rows[row];
    g->row_count = kept - (header + 1);
    memmove(g->rows, g->rows + header + 1, (size_t)g->row_count * sizeof *g->rows);
}

/* In GLUE's SNLI and MNLI, each row has a cell for each of its annotators, and ends in the gold label. */
static void align_gold_labels(struct table *t)
{
    int32_t last = t->names.size - 1;
    if (last < 1 || !text_starts_with(vocab_token(&t->names, last - 1), "label") ||
        !names_equal(vocab_token(&t->names, last), text_of("gold_label")))
        return;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        int64_t width = t->grid.rows[row].width, *cells = t->grid.cells + t->grid.rows[row].first_cell;
        while (width > t->names.size && table_value(t, row, (int32_t)width - 1).bytes == 0)
            width--;
        if (width > t->names.size) {
            cells[last] = cells[width - 1];
            t->grid.rows[row].width = t->names.size;
        }
    }
}

static bool check_widths(const struct table *t, const struct task_request *r, struct error *err)
{
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        if (grid_count_filled(&t->grid, row, t->names.size) == 0)
            continue;
        error_format(err, STATUS_BAD_INPUT,
                     "it has %" PRId64
                     " cells, and the table %d column%s: quote text that holds a %s, or give another --separator%s",
                     t->grid.rows[row].width, t->names.size, t->names.size == 1 ? "" : "s",
                     separator_name(t->separator),
                     r->purpose == FOR_PREDICTING ? ", which is none for one text per line" : "");
        return table_error_at_row(t, row, err);
    }
    return true;
}

bool table_take_header(struct table *t, const struct task_request *r, struct error *err)
{
    int64_t width = grid_most_common_width(&t->grid).width, header = -1;
    if (width > MAX_HEAD_OUTPUTS)
        return error_set(err, "%s has %" PRId64 " columns, which is too many", t->name, width);
    if (t->grid.row_count > 0 && r->table.header != CHOICE_NO && !find_header(t, width, r, &header, err))
        return false;
    t->has_header = header >= 0;
    for (int32_t column = 0; column < (t->has_header ? t->grid.rows[header].width : width); column++) {
        char number[16];
        snprintf(number, sizeof number, "%d", column + 1);
        vocab_append(&t->names, t->has_header ? table_value(t, header, column) : text_of(number));
    }
    if (t->has_header)
        drop_headers(t, header);
    align_gold_labels(t);
    return check_widths(t, r, err);
}
