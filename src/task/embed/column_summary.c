#include "task/embed/column_summary.h"

enum { MAX_CLASSES = 5 };

/* Whether the column repeats a few values, such as "not similar" and "very similar". */
static bool has_few_values(const struct table *t, int32_t column)
{
    struct vocab values = {0};
    for (int64_t row = 0; row < t->grid.row_count && values.size <= MAX_CLASSES; row++)
        vocab_intern(&values, table_value(t, row, column));
    bool has_few = values.size > 1 && values.size <= MAX_CLASSES && 2L * values.size <= t->grid.row_count;
    vocab_free(&values);
    return has_few;
}

/* Whole numbers that never repeat are ids, unless they could be ratings out of 100 that happen to differ. */
static bool are_ids(const struct column_stats *s)
{
    enum { MIN_NUMBERED_ROWS = 11, MAX_RATING = 100 };
    return s->fractions == 0 && s->distinct == s->cells && s->cells >= MIN_NUMBERED_ROWS &&
           (s->max > MAX_RATING || s->max <= (double)s->cells);
}

/* This holds every distinct value in memory, and so is not for a column of phrases. */
static void summarize_values(const struct table *t, int32_t column, struct column_summary *summary)
{
    struct column_stats s = table_column_stats(t, column, NULL);
    column_stats_free(&s);
    summary->distinct = s.distinct;
    summary->largest_integer = s.fractions ? 0 : s.max;
    summary->smallest = s.min;
    if (s.cells == 0)
        summary->kind = COLUMN_EMPTY;
    else if (2 * s.words > s.distinct && s.switches < s.cells)
        summary->kind = s.distinct <= MAX_CLASSES ? COLUMN_CLASSES : COLUMN_WORDS;
    else if (are_ids(&s))
        summary->kind = COLUMN_ROW_NUMBERS;
    else
        summary->kind = COLUMN_NUMBERS;
}

bool column_summarize(struct table *t, int32_t column, struct column_summary *summary, struct error *err)
{
    if (!table_load_column(t, column, false, err))
        return false;
    int64_t cells = 0, phrases = 0, number_lists = 0, percentages = 0, bracketed = 0, quoted = 0;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        struct text value = table_value(t, row, column);
        bool is_list = text_starts_with(value, LIST_ITEM);
        struct text first = {value.data + is_list, is_list ? (int64_t)strcspn(value.data + 1, LIST_ITEM) : value.bytes};
        cells += value.bytes > 0;
        phrases += value_is_phrase(first);
        number_lists += is_list && (value_is_number(first, &(double){0}) || value_as_switch(first) >= 0);
        percentages += text_ends_with(value, "%") &&
                       value_is_decimal(text_trim((struct text){value.data, value.bytes - 1}), &(double){0});
        bracketed += text_starts_with(value, "[") && text_ends_with(value, "]");
        quoted += text_starts_with(value, "['") || text_starts_with(value, "[\"");
    }
    *summary = (struct column_summary){.is_lists_as_text = quoted > 0 && bracketed == cells};
    if (2 * number_lists > cells)
        summary->kind = COLUMN_NUMBER_LISTS;
    else if (2 * percentages > cells)
        *summary = (struct column_summary){COLUMN_NUMBERS, .distinct = percentages};
    else if (2 * phrases > cells)
        summary->kind = has_few_values(t, column) ? COLUMN_FEW_PHRASES : COLUMN_PHRASES;
    else
        summarize_values(t, column, summary);
    return true;
}
