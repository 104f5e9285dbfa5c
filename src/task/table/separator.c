/* Detects a file's column separator. A file for prediction may also have no columns, and one text per line. */
#include "task/table/names.h"
#include "task/table/table.h"

#include <inttypes.h>

/* A separator is accepted if this fraction of the rows get the same width. The others may be titles, or malformed. */
#define MIN_USUAL_SHARE 0.6

static bool refuse_ambiguous(const struct table *t, const char *ambiguity, enum separator one, enum separator other,
                             struct error *err)
{
    return error_set(err, "%s: %s: give --separator %s or --separator %s", t->name, ambiguity, separator_name(one),
                     separator_name(other));
}

bool table_is_named_csv(const struct table *t)
{
    const char *slash = strrchr(t->name, '/');
    return strcasestr(slash ? slash : t->name, ".csv");
}

/*
 * Scores a separator by the fraction of the file's first rows to which it gives the same width. If that is enough, the
 * --separator of training gets 0.5 more. One that yields a header of known names gets 2 more, and so always wins.
 */
static double score_separator(struct table *t, const char *text, enum separator separator, const struct task_request *r)
{
    delimited_split(text, separator, INPUT_HEAD_BYTES, &t->grid);
    if (t->grid.row_count == 0)
        return 0;
    struct usual_width usual = grid_most_common_width(&t->grid);
    double share = usual.width < 2 ? 0 : (double)usual.rows / (double)t->grid.row_count;
    const char *second = grid_cell(&t->grid, 0, 1);
    bool was_used_in_training = t->settings.separator == separator;
    bool may_be_text = second && (*second == ' ' || usual.width < 2); /* then two known names are needed */
    return share + (was_used_in_training && share >= MIN_USUAL_SHARE ? 0.5 : 0) +
           2 * (second && table_count_known_names(t, 0, r) > may_be_text);
}

/*
 * Decides whether a file for prediction, which has no tabs and no header, is a table. There are two signs of one: the
 * name has .csv, and the separators are not followed by a space as punctuation is. With both signs it is a table. With
 * neither it has one text per line, unless the first row's second cell is one of the model's labels. All other cases
 * are ambiguous, and give CHOICE_AUTO.
 */
static enum choice is_table(const struct table *t)
{
    int64_t spaced = 0;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        const char *second = grid_cell(&t->grid, row, 1);
        spaced += !second || *second == ' ' || (!*second && !table_is_named_csv(t));
    }
    if (2 * spaced <= t->grid.row_count)
        return table_is_named_csv(t) ? CHOICE_YES : CHOICE_AUTO;
    bool has_label = names_contain_json(t->settings.labels, table_value(t, 0, 1));
    return table_is_named_csv(t) || has_label ? CHOICE_AUTO : CHOICE_NO;
}

/* In a file of one column, quotes belong to the texts unless it is named .csv. Under a header, they are ambiguous. */
static bool choose_for_one_column(struct table *t, const char *text, const struct task_request *r, struct error *err)
{
    delimited_split(text, SEPARATOR_NONE, INPUT_HEAD_BYTES, &t->grid);
    bool has_header = t->grid.row_count > 0 && (r->table.header == CHOICE_YES || table_count_known_names(t, 0, r) > 0);
    bool has_quotes = text[0] == '"' || strstr(text, "\n\"");
    t->separator = table_is_named_csv(t) && (has_header || has_quotes) ? SEPARATOR_COMMA : SEPARATOR_NONE;
    return table_is_named_csv(t) || !has_header || !has_quotes ||
           refuse_ambiguous(t, "its quotes may be those of CSV, or part of its texts", SEPARATOR_COMMA, SEPARATOR_NONE,
                            err);
}

static bool choose(struct table *t, const char *text, const struct task_request *r, struct error *err)
{
    double best = 0;
    enum separator rival = SEPARATOR_AUTO;
    for (enum separator s = SEPARATOR_TAB; s < SEPARATOR_NONE; s++) {
        double rating = score_separator(t, text, s, r);
        rival = rating > best ? SEPARATOR_AUTO : rating < best ? rival : s;
        t->separator = rating > best ? s : t->separator;
        best = rating > best ? rating : best;
    }
    enum choice verdict = best < MIN_USUAL_SHARE ? CHOICE_NO : CHOICE_YES;
    bool may_be_lines =
        r->purpose == FOR_PREDICTING && !r->table.text_fields && !r->table.id_field && t->settings.texts != 2;
    if (verdict == CHOICE_YES && may_be_lines && best < 2 && t->separator != SEPARATOR_TAB) {
        delimited_split(text, t->separator, INPUT_HEAD_BYTES, &t->grid);
        verdict = is_table(t);
    }
    if (verdict == CHOICE_NO)
        return choose_for_one_column(t, text, r, err);
    if (verdict == CHOICE_AUTO)
        return refuse_ambiguous(t, "it may be a table, or have one text per line", t->separator, SEPARATOR_NONE, err);
    /* A tab wins a tie, since text often contains commas but seldom tabs. */
    return t->separator == SEPARATOR_TAB || rival == SEPARATOR_AUTO ||
           refuse_ambiguous(t, "two column separators fit it equally well", t->separator, rival, err);
}

bool table_split(struct table *t, const char *text, const struct task_request *r, struct error *err)
{
    if (t->separator == SEPARATOR_AUTO && !choose(t, text, r, err))
        return false;
    struct quote_fault fault = delimited_split(text, t->separator, INT64_MAX, &t->grid);
    return !fault.line || error_set(err, "%s: the row at line %" PRId64 " %s", t->name, fault.line, fault.problem);
}
