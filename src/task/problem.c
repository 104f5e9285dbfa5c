#include "task/problem.h"

#include "task/label_cells.h"

#include <math.h>

enum { MOST_PLAIN_CLASSES = 50, LEAST_ROWS_A_CLASS = 4 };

/* One label may be "Arts, Culture". Two may be "Yes, somewhat" and "Yes, wholly", which cannot be told from lists. */
static enum choice cells_hold_several(const struct table *t, int32_t column, char separator)
{
    struct vocab cells = {0}, parts = {0};
    bool recurs = false, stands_alone = false;
    for (int64_t row = 0; row < t->grid.row_count; row++)
        vocab_intern(&cells, table_value(t, row, column));
    for (int32_t i = 0; i < cells.size; i++) {
        struct text rest = vocab_token(&cells, i);
        for (bool has_parts = strchr(rest.data, separator); has_parts && rest.bytes > 0;) {
            struct text part = cell_take_label(&rest, separator);
            int32_t before = parts.size;
            recurs |= part.bytes > 0 && vocab_intern(&parts, part) < before;
            stands_alone |= part.bytes > 0 && vocab_find(&cells, part) != VOCAB_ABSENT;
        }
    }
    vocab_free(&cells);
    vocab_free(&parts);
    return stands_alone ? CHOICE_YES : recurs ? CHOICE_AUTO : CHOICE_NO;
}

/*
 * Codes such as ICD's 250.0 and 401.1 look like values, but are quoted in JSON, or repeat. Scores repeat too, but are
 * named so, or lie on a short scale, either densely or at even steps.
 */
static bool may_be_codes(const struct table *t, int32_t column, struct column_facts f)
{
    enum { LONGEST_SCALE = 10, MOST_SPARSE_VALUES = 20 };
    struct text name = vocab_token(&t->names, column);
    bool is_on_scale = true;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        double value = 0;
        value_is_number(table_value(t, row, column), &value);
        is_on_scale &= fabs(value) <= LONGEST_SCALE && (f.distinct > MOST_SPARSE_VALUES || fmod(value, 0.25) == 0);
    }
    bool is_score = is_on_scale || strcasestr(name.data, "score") || strcasestr(name.data, "rating");
    return (t->is_json && t->is_quoted[column]) || (LEAST_ROWS_A_CLASS * f.distinct <= f.filled && !is_score);
}

static bool may_have_decimal_commas(const struct table *t, int32_t column)
{
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        struct text cell = table_value(t, row, column);
        const char *whole = cell.data + (cell.bytes > 0 && *cell.data == '-'),
                   *comma = whole + strspn(whole, "0123456789");
        if (comma + (*comma == ',') + strspn(comma + (*comma == ','), "0123456789") < cell.data + cell.bytes)
            return false;
    }
    return true;
}

static bool ask(const struct table *t, const char *doubt, struct error *err)
{
    return error_set(err, "%s: its labels may be %s: give --problem single-label, multi-label or regression", t->name,
                     doubt);
}

static bool infer_from_cells(const struct table *t, int32_t column, enum head_kind *kind, struct error *err)
{
    struct column_facts f = table_survey(t, column, 0);
    char separator = cells_first_separator(t, column);
    if (separator == ',' && may_have_decimal_commas(t, column))
        return ask(t, "several numbered ones in a cell, or values with a decimal comma", err);
    enum choice several = !separator ? CHOICE_NO
                          : separator == *LIST_MARK || cells_are_lists(t, column)
                              ? CHOICE_YES
                              : cells_hold_several(t, column, separator);
    if (several == CHOICE_AUTO)
        return ask(t, "several in a cell, or one with a mark within it", err);
    *kind = several == CHOICE_YES                      ? HEAD_MULTI_LABEL
            : f.numbers == f.filled && f.fractions > 0 ? HEAD_REGRESSION
                                                       : HEAD_SINGLE_LABEL;
    if (*kind == HEAD_REGRESSION && may_be_codes(t, column, f))
        return ask(t, "codes of classes, or values", err);
    if (*kind == HEAD_SINGLE_LABEL && f.fractions > 0 && 2 * f.numbers > f.filled)
        return ask(t, "classes, or values of which some are not numbers", err);
    if (*kind == HEAD_SINGLE_LABEL && f.numbers == f.filled && f.distinct > MOST_PLAIN_CLASSES &&
        LEAST_ROWS_A_CLASS * f.distinct > f.filled)
        return ask(t, "many numbered classes, or values", err);
    return true;
}

bool problem_infer(const struct table *t, struct column_list columns, enum head_kind *kind, struct error *err)
{
    if (columns.count == 1)
        return infer_from_cells(t, columns.items[0], kind, err);
    bool are_switches = true, has_fractions = false;
    for (int32_t i = 0; i < columns.count; i++) {
        struct column_facts f = table_survey(t, columns.items[i], 0);
        are_switches &= f.switches == f.filled;
        has_fractions |= f.fractions > 0;
    }
    *kind = are_switches ? HEAD_MULTI_LABEL : HEAD_REGRESSION;
    return are_switches || has_fractions || ask(t, "values, or columns of 0 and 1 with other marks among them", err);
}
