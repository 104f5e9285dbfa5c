#include "task/problem.h"

#include "task/label_cells.h"

/* Of the items of the cells that have several. */
struct sharing {
    struct vocab cells, items;
    bool recurs, stands_alone;
};

static void note_item(void *context, struct text name)
{
    struct sharing *s = context;
    int32_t before = s->items.size;
    s->recurs |= vocab_intern(&s->items, name) < before;
    s->stands_alone |= vocab_find(&s->cells, name) != VOCAB_ABSENT;
}

/* One label may be "Arts, Culture". Two may be "Yes, somewhat" and "Yes, wholly", which cannot be told from lists. */
static enum choice cells_hold_several(const struct table *t, int32_t column, char separator)
{
    struct sharing s = {0};
    for (int64_t row = 0; row < t->grid.row_count; row++)
        vocab_intern(&s.cells, table_value(t, row, column));
    for (int32_t i = 0; i < s.cells.size; i++)
        if (strchr(vocab_token(&s.cells, i).data, separator))
            labels_of_cell(vocab_token(&s.cells, i), (struct notation){separator, false}, note_item, &s);
    vocab_free(&s.cells);
    vocab_free(&s.items);
    return s.stands_alone ? CHOICE_YES : s.recurs ? CHOICE_AUTO : CHOICE_NO;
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
    return error_set(err, "%s: its labels may be %s: give --problem", t->name, doubt);
}

static bool infer_from_cells(const struct table *t, int32_t column, enum head_kind *kind, struct error *err)
{
    enum { MOST_PLAIN_CLASSES = 50, LEAST_ROWS_A_CLASS = 4 };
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
    *kind = HEAD_MULTI_LABEL;
    for (int32_t i = 0; i < columns.count; i++) {
        struct column_facts f = table_survey(t, columns.items[i], 0);
        *kind = f.switches < f.filled ? HEAD_REGRESSION : *kind;
    }
    return true;
}
