/* What parts the columns of a file, and whether it has columns at all: a file to predict may have a text to a line. */
#include "io/json.h"
#include "task/names.h"
#include "task/table.h"

#include <inttypes.h>

/* The share of the rows that must be of one width for a separator to be believed. The rest are titles or broken. */
#define LEAST_USUAL_SHARE 0.6

static bool ask(const struct table *t, const char *doubt, enum separator one, enum separator other, struct error *err)
{
    return error_set(err, "%s: %s: give --separator %s or --separator %s", t->name, doubt, separator_name(one),
                     separator_name(other));
}

static bool is_named_csv(const struct table *t)
{
    const char *slash = strrchr(t->name, '/');
    return strcasestr(slash ? slash : t->name, ".csv");
}

static bool was_told(const struct task_request *r, enum separator separator)
{
    return strcmp(json_string_at(r->settings, "separator", ""), separator_name(separator)) == 0;
}

/* How well the separator makes a table of the file's start: that share, and more if it gives a header of known names.
 */
static double rate(struct table *t, const struct delimited *d, enum separator separator, const struct task_request *r)
{
    delimited_split(d, separator, INPUT_HEAD_BYTES, &t->grid);
    if (t->grid.row_count == 0)
        return 0;
    struct usual_width usual = grid_usual_width(&t->grid);
    double share = usual.width < 2 ? 0 : (double)usual.rows / (double)t->grid.row_count;
    const char *second = grid_cell(&t->grid, 0, 1);
    bool has_header = second && table_count_known_names(t, 0, r) > (*second == ' ');
    return share + (has_header || (share >= LEAST_USUAL_SHARE && was_told(r, separator)));
}

/* Whether the grid has a column of numbers, or of the model's labels, which the clauses of sentences do not make. */
static bool has_data_column(const struct table *t, const struct task_request *r)
{
    const json_t *labels = json_object_get(r->settings, "labels");
    for (int32_t column = 0, width = (int32_t)grid_usual_width(&t->grid).width; column < width; column++) {
        int64_t matches = table_survey(t, column, 0).numbers;
        for (int64_t row = 0; row < t->grid.row_count; row++)
            matches +=
                value_has_letter(table_value(t, row, column)) && names_hold_json(labels, table_value(t, row, column));
        if (matches > 1 && 10 * matches >= 9 * (t->grid.row_count - 1))
            return true;
    }
    return false;
}

/* Whether the grid is a table, or else texts cut at their punctuation, after which people type a space. */
static enum choice is_table(const struct table *t, const struct task_request *r)
{
    enum { MOST_TITLES = 5 };
    int64_t spaced = 0;
    int names = 0;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        const char *second = grid_cell(&t->grid, row, 1);
        spaced += !second || *second == ' ' || (!*second && !is_named_csv(t));
        if (second && row <= MOST_TITLES)
            names = (int)max64(names, table_count_known_names(t, row, r));
    }
    if (t->separator == SEPARATOR_TAB || names > 1 || has_data_column(t, r))
        return CHOICE_YES;
    if (2 * spaced > t->grid.row_count)
        return is_named_csv(t) ? CHOICE_AUTO : CHOICE_NO;
    return names > 0 || is_named_csv(t) || was_told(r, t->separator) ? CHOICE_YES : CHOICE_AUTO;
}

/* Quotes are part of the texts, unless the file has a header or a name that says it is CSV, and is valid as that. */
static bool choose_for_one_column(struct table *t, const struct delimited *d, const struct task_request *r,
                                  struct error *err)
{
    bool is_valid = delimited_split(d, SEPARATOR_COMMA, d->text.length, &t->grid) == 0 && t->grid.row_count > 0;
    bool joins_lines = false;
    for (int64_t row = 0; is_valid && row < t->grid.row_count; row++) {
        is_valid = t->grid.rows[row].width == 1;
        joins_lines |= strchr(grid_cell(&t->grid, row, 0), '\n') != NULL;
    }
    bool is_csv = is_valid && (r->table.header == CHOICE_YES || table_count_known_names(t, 0, r) > 0 ||
                               (is_named_csv(t) && strchr(d->text.data, '"')));
    t->separator = is_csv ? SEPARATOR_COMMA : SEPARATOR_NONE;
    return !is_csv || !joins_lines || is_named_csv(t) ||
           ask(t, "its quotes may join lines as in CSV, or each line may be a text", SEPARATOR_COMMA, SEPARATOR_NONE,
               err);
}

static bool choose(struct table *t, const struct delimited *d, const struct task_request *r, struct error *err)
{
    double best = 0;
    enum separator rival = SEPARATOR_AUTO;
    for (enum separator s = SEPARATOR_TAB; s < SEPARATOR_NONE; s++) {
        double rating = rate(t, d, s, r);
        rival = rating > best ? SEPARATOR_AUTO : rating < best ? rival : s;
        t->separator = rating > best ? s : t->separator;
        best = rating > best ? rating : best;
    }
    enum choice verdict = best < LEAST_USUAL_SHARE ? CHOICE_NO : CHOICE_YES;
    if (verdict == CHOICE_YES && r->purpose == FOR_PREDICTING && !r->table.text_fields && !r->table.id_field &&
        json_integer_value(json_object_get(r->settings, "texts")) != 2) {
        delimited_split(d, t->separator, INPUT_HEAD_BYTES, &t->grid);
        verdict = is_table(t, r);
    }
    if (verdict == CHOICE_NO)
        return choose_for_one_column(t, d, r, err);
    if (verdict == CHOICE_AUTO)
        return ask(t, "it may be a table, or have a text to a line", t->separator, SEPARATOR_NONE, err);
    /* Text has commas, and seldom tabs. */
    return t->separator == SEPARATOR_TAB || rival == SEPARATOR_AUTO ||
           ask(t, "its columns may be parted in two ways", t->separator, rival, err);
}

bool table_split(struct table *t, const struct delimited *d, const struct task_request *r, struct error *err)
{
    t->separator = t->separator == SEPARATOR_AUTO ? d->declared : t->separator;
    if (t->separator == SEPARATOR_AUTO && !choose(t, d, r, err))
        return false;
    int64_t broken_line = delimited_split(d, t->separator, d->text.length, &t->grid);
    return broken_line == 0 || error_set(err,
                                         "%s: the row at line %" PRId64 " has a quoted cell that does not end with its "
                                         "quote: write a quote within a cell as two",
                                         t->name, broken_line);
}
