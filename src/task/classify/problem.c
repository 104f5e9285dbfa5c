#include "task/classify/problem.h"

#include "task/classify/unlabelled.h"
#include "task/table/label_cells.h"

/* Whether some cell joins labels that also occur alone in other cells. The parts of "Yes, mostly" would not. */
static bool joins_labels(const struct column_stats *s)
{
    for (int32_t i = 0; i < s->values.size; i++) {
        struct text rest = vocab_token(&s->values, i);
        bool are_labels = strchr(rest.data, s->separator);
        while (are_labels && rest.bytes > 0)
            are_labels = vocab_find(&s->values, cell_take_label(&rest, s->separator)) != VOCAB_ABSENT;
        if (are_labels)
            return true;
    }
    return false;
}

/* Sets *kind. Returns a description of the alternatives if the column is ambiguous, and otherwise NULL. */
static const char *infer_from_column(const struct column_stats *s, const struct table *t, int32_t column,
                                     enum head_kind *kind)
{
    enum { FEW_VALUES = 20, LONGEST_SCALE = 10, MANY_CLASSES = 50 };
    *kind = s->separator || s->lists                     ? HEAD_MULTI_LABEL
            : s->fractions && 2 * s->words < s->distinct ? HEAD_REGRESSION
                                                         : HEAD_SINGLE_LABEL;
    if (table_class_names(t, column))
        return NULL;
    if (s->separator && s->words == 0)
        return "several numbered ones in a cell, or values with a decimal comma";
    if (*kind == HEAD_MULTI_LABEL)
        return s->lists == s->cells || (s->separator && joins_labels(s))
                   ? NULL
                   : "several in a cell, or one with punctuation in it";
    if (*kind == HEAD_SINGLE_LABEL)
        return s->words == 0 && !s->repeats && s->distinct > MANY_CLASSES ? "many numbered classes, or values" : NULL;
    /*
     * A fraction may be a class code, such as ICD's 401.1. Codes are quoted in JSON, and repeat in other files. Scores
     * repeat too, but are recognized by their column's name, or by having many values on a short scale.
     */
    const char *name = vocab_token(&t->names, column).data;
    bool is_score = strcasestr(name, "score") || strcasestr(name, "rating") ||
                    (s->max <= LONGEST_SCALE && s->distinct > FEW_VALUES);
    if (s->words > 1) /* unlabelled_drop reports a single word later, with its line */
        return "classes, or values of which some are not numbers";
    return (t->is_json ? t->is_quoted[column] : s->repeats && !is_score) ? "codes of classes, or values" : NULL;
}

bool problem_infer(const struct table *t, struct column_list columns, const struct task_request *r,
                   enum head_kind *kind, struct error *err)
{
    const char *ambiguity = NULL;
    *kind = HEAD_MULTI_LABEL;
    for (int32_t i = 0; !ambiguity && i < columns.count; i++) {
        struct column_stats s = table_column_stats(t, columns.items[i], unlabelled_na_values(t, r));
        if (columns.count == 1)
            ambiguity = infer_from_column(&s, t, columns.items[i], kind);
        else if (s.switches < s.cells)
            ambiguity = "several values, or columns of 0 and 1 with other values among them";
        column_stats_free(&s);
    }
    return !ambiguity ||
           error_set(err, "%s: its labels may be %s: give --problem single-label, multi-label or regression", t->name,
                     ambiguity);
}
