#include "task/classify/unlabelled.h"

#include "base/log.h"
#include "task/table/label_cells.h"
#include "task/table/names.h"

#include <math.h>
#include <stdlib.h>

enum row_decision { KEEP, DROP, AMBIGUOUS };

/* One column of labels. */
struct label_column {
    struct table *t;
    const struct columns *c;
    const struct task_request *r;
    enum head_kind kind;
    const json_t *class_names; /* into which the values are indices, or NULL */
    struct column_stats s;
    enum row_decision *decisions; /* one for each distinct value */
};

static const char *given_na_values(const struct table *t, const struct task_request *r)
{
    return r->table.missing_labels      ? r->table.missing_labels
           : t->settings.missing_labels ? t->settings.missing_labels
                                        : "auto";
}

const char *unlabelled_na_values(const struct table *t, const struct task_request *r)
{
    const char *given = given_na_values(t, r);
    return strcmp(given, "auto") == 0 ? DEFAULT_NA_VALUES : strcmp(given, "none") == 0 ? NULL : given;
}

/* Whether a value has under a third as many rows as the average class. */
static bool is_rare(const struct column_stats *s, int64_t rows)
{
    return 3 * rows * s->distinct < s->cells;
}

/* Decides whether a default NA value, such as -1, means "no label" in a training set of classes. */
static enum row_decision decide_na_value(const struct column_stats *s, struct text na_value, int64_t rows)
{
    bool may_end_scale = value_is_number(na_value, &(double){0})
                             ? s->words == 0 && (s->min < 0 || s->max <= 1)
                             : *na_value.data == '-' && vocab_find(&s->values, text_of("+")) != VOCAB_ABSENT;
    if (may_end_scale)
        return is_rare(s, rows) && s->distinct > 1 ? AMBIGUOUS : KEEP;
    /* Among words, NA may be North America. */
    return is_rare(s, rows) && (s->words == 0 || !names_contain(NA_WORDS, na_value)) ? DROP : AMBIGUOUS;
}

/*
 * Whether the row may be a total, a row of units or a header. Such a row has a label that no other row has. In
 * addition, its text is a caption, or its label is the sum of the others. Regression targets and label combinations are
 * often unique anyway, so for those the text must be empty or a name such as "total".
 */
static bool may_be_no_example(const struct label_column *w, struct text label, struct value_count value_count)
{
    const struct column_stats *s = &w->s;
    double number = 0;
    bool is_only_word = !value_is_decimal(label, &number) && s->words == 1 && s->distinct > 2;
    if (is_only_word && w->kind != HEAD_MULTI_LABEL &&
        (w->kind == HEAD_REGRESSION || value_count.rows == 1 || is_rare(s, value_count.rows)))
        return true;
    struct text text = table_value(w->t, value_count.first_row, w->c->texts.items[0]);
    bool is_last = value_count.first_row == w->t->grid.row_count - 1,
         are_classes = w->kind == HEAD_SINGLE_LABEL && s->cells > 2 * s->distinct;
    bool is_caption =
        w->c->are_phrases &&
        (are_classes ? !value_is_phrase(text) : is_last && (text.bytes == 0 || names_contain(TOTAL_NAMES, text)));
    bool is_sum = s->cells > 3 && fabs(2 * number - s->sum) < 1e-4 * fabs(number);
    return value_count.rows == 1 && (names_contain(FIRST_LABEL_NAMES, label) || (is_last && is_sum) || is_caption);
}

/* Detects a cell such as joy|nan, which Python produces when it joins labels and one is missing. */
static bool contains_na_word(const struct label_column *w, struct text cell)
{
    for (struct text rest = cell_labels(cell); w->kind == HEAD_MULTI_LABEL && rest.bytes > 0;)
        if (names_contain(NA_WORDS, cell_take_label(&rest, w->s.separator)))
            return true;
    return false;
}

static enum row_decision decide_value(const struct label_column *w, struct text label, struct value_count value_count)
{
    const char *na_values = unlabelled_na_values(w->t, w->r);
    bool is_new = w->r->head.outputs == 0, is_given = strcmp(given_na_values(w->t, w->r), "auto") != 0;
    bool is_default_na = value_is_na(DEFAULT_NA_VALUES, label);
    const json_t *classes = is_new ? table_settings_load(w->r->pretrained_settings).labels : w->t->settings.labels;
    const char *class_name = value_class_name(w->class_names, label);
    if (is_given && (value_is_na(na_values, label) || (class_name && value_is_na(na_values, text_of(class_name)))))
        return DROP;
    /* A file that names its classes leaves no doubt. In it, -1 marks a row without a label. */
    if (w->class_names)
        return is_default_na ? DROP : KEEP;
    /*
     * An explicit --missing-label list is complete for the training set. Later files may also use the default NA
     * values.
     */
    if ((is_given && (is_new || !na_values || !is_default_na)) ||
        names_contain_json(classes, value_without_zero_fraction(label)))
        return KEEP;
    if (!is_default_na)
        return may_be_no_example(w, label, value_count) || (is_new && contains_na_word(w, label)) ? AMBIGUOUS : KEEP;
    if (w->kind == HEAD_REGRESSION)
        return value_is_number(label, &(double){0}) ? KEEP : DROP;
    return is_new ? decide_na_value(&w->s, label, value_count.rows) : DROP;
}

/* Whether --missing-label can name this label. It splits its argument at commas, and a JSON list cannot be typed. */
static bool can_be_named(struct text label)
{
    return !strpbrk(label.data, "," LIST_ITEM);
}

/*
 * Both suggested lists include the values that would be dropped anyway, since an unlisted value would become a class.
 */
static bool refuse_ambiguous(const struct label_column *w, int32_t asked, struct error *err)
{
    enum { LONGEST_LIST_BYTES = 300 };
    struct buffer to_drop = {0}, dropped = {0};
    for (int32_t i = 0; i < w->s.values.size; i++) {
        const char *label = vocab_token(&w->s.values, i).bytes ? vocab_token(&w->s.values, i).data : BLANK_NAME;
        if (w->decisions[i] == DROP)
            buffer_printf(&dropped, "%s%s", dropped.length ? "," : "", label);
        if (w->decisions[i] == DROP ||
            (w->decisions[i] == AMBIGUOUS && can_be_named(text_of(label)) && to_drop.length < LONGEST_LIST_BYTES))
            buffer_printf(&to_drop, "%s%s", to_drop.length ? "," : "", label);
    }
    struct text label = vocab_token(&w->s.values, asked);
    if (can_be_named(label))
        error_format(
            err, STATUS_BAD_INPUT,
            "\"%.40s\" may be a real label, or may stand for a missing label, a total or a header: give "
            "--missing-label='%s' to leave out the rows that have it (%s), or --missing-label='%s'%s to keep them",
            label.data, to_drop.data, format_count(w->s.value_counts[asked].rows).text,
            dropped.data ? dropped.data : "none", label.bytes ? "" : " --problem multi-label");
    else
        error_format(
            err, STATUS_BAD_INPUT,
            "its labels may be real, or may stand for a missing label, a total or a header: correct or remove the "
            "rows that have them (%s), or give --missing-label='%s' to keep them",
            format_count(w->s.value_counts[asked].rows).text, dropped.data ? dropped.data : "none");
    buffer_free(&to_drop);
    buffer_free(&dropped);
    return table_error_at_row(w->t, w->s.value_counts[asked].first_row, err);
}

static bool drop_in_column(struct label_column *w, int32_t column, struct error *err)
{
    struct table *t = w->t;
    const struct column_stats *s = &w->s;
    /*
     * In a multi-label CSV file, an empty cell means that no label applies. A file of lists writes that as [] instead.
     */
    bool keeps_blanks =
        w->kind != HEAD_REGRESSION && (w->c->labels.count > 1 || (w->kind == HEAD_MULTI_LABEL && s->lists == 0));
    for (int32_t i = 0; i < s->values.size; i++)
        if (!keeps_blanks || vocab_token(&s->values, i).bytes > 0)
            w->decisions[i] = decide_value(w, vocab_token(&s->values, i), s->value_counts[i]);
    for (int32_t i = 0; i < s->values.size; i++) {
        if (w->decisions[i] == AMBIGUOUS)
            return refuse_ambiguous(w, i, err);
        if (w->decisions[i] == DROP)
            log_info("%s: left out %s row%s whose label is \"%.40s\", which means no label", t->name,
                     format_count(s->value_counts[i].rows).text, s->value_counts[i].rows > 1 ? "s" : "",
                     vocab_token(&s->values, i).data);
    }
    int64_t kept = 0;
    for (int64_t row = 0; row < t->grid.row_count; row++)
        if (w->decisions[vocab_find(&s->values, table_value(t, row, column))] != DROP)
            t->grid.rows[kept++] = t->grid.rows[row];
    t->grid.row_count = kept;
    return kept > 0 || error_set(err, "%s has no row with a label: bertmill predict takes such a file", t->name);
}

bool unlabelled_drop(struct table *t, const struct columns *c, const struct task_request *r, enum head_kind kind,
                     struct error *err)
{
    bool ok = true;
    for (int32_t i = 0; ok && i < c->labels.count; i++) {
        struct label_column w = {t,
                                 c,
                                 r,
                                 kind,
                                 table_class_names(t, c->labels.items[i]),
                                 .s = table_column_stats(t, c->labels.items[i], DEFAULT_NA_VALUES)};
        w.decisions = memory_alloc(w.s.values.size, sizeof *w.decisions);
        ok = drop_in_column(&w, c->labels.items[i], err);
        column_stats_free(&w.s);
        free(w.decisions);
    }
    return ok;
}
