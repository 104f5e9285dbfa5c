#include "task/labels.h"

#include "base/log.h"
#include "task/label_cells.h"
#include "task/names.h"
#include "task/problem.h"
#include "text/unicode.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_LABEL_BYTES = 200, MOST_NAMED = 10 };

struct reading {
    struct labels *l;
    const struct table *t;
    struct column_list columns;
    struct notation notation;
    int64_t row;
    struct vocab spellings; /* as the file has them */
    int32_t *outputs;       /* by spelling */
};

static void append(struct labels *l, int64_t row, struct target target)
{
    for (int64_t i = l->firsts[row]; i < l->firsts[row + 1]; i++)
        if (l->items[i].output == target.output)
            return;
    l->items = memory_reserve(l->items, &l->capacity, l->firsts[row + 1] + 1, sizeof target);
    l->items[l->firsts[row + 1]++] = target;
}

/* Names */

static void note_spelling(void *reading, struct text name)
{
    vocab_intern(&((struct reading *)reading)->spellings, name);
}

/* Numbers by their value, and before words. */
static int in_order(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    double x = INFINITY, y = INFINITY;
    x = value_is_number(text_of(a), &x) ? x : INFINITY;
    y = value_is_number(text_of(b), &y) ? y : INFINITY;
    return x != y ? (x > y) - (x < y) : strcmp(a, b);
}

static bool are_the_same(const struct vocab *found, const json_t *known)
{
    bool same = json_array_size(known) == (size_t)found->size;
    for (size_t i = 0; same && i < json_array_size(known); i++)
        same = vocab_find(found, text_of(json_string_value(json_array_get(known, i)))) != VOCAB_ABSENT;
    return same;
}

/* Columns keep their order, and other labels are sorted. */
static void settle_names(const struct vocab *found, bool sorts, json_t *settings)
{
    if (found->size > 0 && are_the_same(found, json_object_get(settings, "labels")))
        return;
    const char **names = memory_alloc(found->size, sizeof *names);
    for (int32_t i = 0; i < found->size; i++)
        names[i] = vocab_token(found, i).data;
    if (sorts)
        qsort((void *)names, (size_t)found->size, sizeof *names, in_order);
    json_t *list = json_array();
    for (int32_t i = 0; i < found->size; i++)
        json_array_append_new(list, json_string(names[i]));
    json_object_set_new(settings, "labels", list);
    free((void *)names);
}

/* They may be meant to differ, as A and a may, so they are not merged. */
static void warn_of_look_alikes(const struct reading *w)
{
    struct vocab forms = {0};
    for (int32_t i = 0; forms.size == i && i < w->spellings.size; i++) {
        char *plain = unicode_plain_form(vocab_token(&w->spellings, i).data);
        struct text form = text_of(plain);
        form.bytes -= text_ends_with(form, ".");
        int32_t first = vocab_intern(&forms, form);
        if (first < i)
            log_warning("%s: \"%.40s\" and \"%.40s\" count as two labels: if they are one, spell them alike",
                        w->t->name, vocab_token(&w->spellings, first).data, vocab_token(&w->spellings, i).data);
        free(plain);
    }
    vocab_free(&forms);
}

static int32_t find_in_any_case(const struct labels *l, struct text name)
{
    int32_t found = vocab_find(&l->names, name);
    for (int32_t i = 0; found == VOCAB_ABSENT && i < l->head.outputs; i++)
        found = names_equal(vocab_token(&l->names, i), name) ? i : found;
    return found;
}

/* Published models name their labels, where their data sets number them. Ours have the names of their training set. */
static bool match_by_number(struct reading *w, const json_t *settings)
{
    double number = 0;
    bool ok = !json_object_get(settings, "texts") && w->columns.count == 1;
    for (int32_t i = 0; ok && i < w->l->head.outputs; i++)
        ok = !value_is_number(vocab_token(&w->l->names, i), &number);
    for (int32_t i = 0; ok && i < w->spellings.size; i++) {
        ok = value_is_number(vocab_token(&w->spellings, i), &number) && number == floor(number) && number >= 0 &&
             number < (double)w->l->head.outputs;
        w->outputs[i] = ok ? (int32_t)number : 0;
    }
    if (ok)
        log_info("%s: its labels are taken as the numbers of the model's, with 0 for \"%.40s\"", w->t->name,
                 vocab_token(&w->l->names, 0).data);
    return ok;
}

static void match_spellings(struct reading *w, const json_t *settings)
{
    struct labels *l = w->l;
    const json_t *names = json_object_get(settings, "labels");
    for (size_t i = 0; i < json_array_size(names); i++)
        vocab_intern(&l->names, text_of(json_string_value(json_array_get(names, i))));
    w->outputs = memory_alloc(w->spellings.size, sizeof *w->outputs);
    if (match_by_number(w, settings))
        return;
    for (int32_t i = 0; i < w->spellings.size; i++) {
        struct text name = vocab_token(&w->spellings, i);
        int32_t output = find_in_any_case(l, name);
        w->outputs[i] = output != VOCAB_ABSENT ? output : vocab_intern(&l->names, name);
    }
}

static bool report_unseen(const struct reading *w, enum purpose purpose, struct error *err)
{
    const struct labels *l = w->l;
    int64_t unseen = l->names.size - l->head.outputs;
    struct buffer names = {0};
    for (int32_t i = 0; i < min64(unseen, MOST_NAMED); i++)
        buffer_printf(&names, "%s\"%.40s\"", i ? ", " : "", vocab_token(&l->names, (int32_t)l->head.outputs + i).data);
    buffer_printf(&names, "%s", unseen > MOST_NAMED ? " and more" : "");
    /* A wrong column may hold anything, so the error quotes none. */
    bool ok =
        unseen == 0 || (purpose == FOR_SCORING && unseen < w->spellings.size) ||
        error_set(err, "%s has %s labels that the model has not: is it of the same task, and is --label-field right?",
                  w->t->name, spell_count(unseen).text);
    if (ok && unseen > 0)
        log_warning("%s has labels that were not seen in training, and that count as missed: %s", w->t->name,
                    names.data);
    buffer_free(&names);
    return ok;
}

/* Classes */

static void add_label(void *reading, struct text name)
{
    struct reading *w = reading;
    append(w->l, w->row, (struct target){w->outputs[vocab_find(&w->spellings, name)], 1});
}

static bool check_row(const struct reading *w, struct error *err)
{
    int64_t count = w->l->firsts[w->row + 1] - w->l->firsts[w->row];
    for (int32_t i = 0; w->columns.count > 1 && i < w->columns.count; i++) {
        struct text value = table_value(w->t, w->row, w->columns.items[i]);
        if (value.bytes > 0 && value_as_switch(value) < 0)
            return error_set(err, "with a column for each label, each cell must be 0 or 1");
    }
    if (w->l->head.kind == HEAD_MULTI_LABEL || count == 1)
        return true;
    return error_set(err, "it has %s label: mend or remove it, or give --problem multi-label",
                     count ? "more than one" : "no");
}

static bool read_classes(struct reading *w, struct error *err)
{
    for (w->row = 0; w->row < w->t->grid.row_count; w->row++) {
        w->l->firsts[w->row + 1] = w->l->firsts[w->row];
        labels_of_row(w->t, w->columns, w->row, w->notation, add_label, w);
        if (!check_row(w, err))
            return table_blame(w->t, w->row, err);
    }
    return true;
}

/* Values */

static bool parse_value(struct text cell, float *value)
{
    char copy[64];
    double number = 0;
    snprintf(copy, sizeof copy, "%.*s", (int)min64(cell.bytes, sizeof copy), cell.data);
    char *comma = strchr(copy, ',');
    if (comma)
        *comma = '.';
    bool ok = cell.bytes < (int64_t)sizeof copy && value_is_number(text_of(copy), &number) &&
              fabs(number) < sqrtf(FLT_MAX) / 2;
    *value = ok ? (float)number : 0;
    return ok;
}

/* As in 1,250, unless some other cell shows a decimal comma. */
static bool may_have_thousands(const struct table *t, int32_t column)
{
    bool has_comma = false;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        struct text cell = table_value(t, row, column);
        const char *comma = memchr(cell.data, ',', (size_t)cell.bytes);
        if (comma && (cell.data + cell.bytes - comma != 4 || text_starts_with(cell, "0,")))
            return false;
        has_comma |= comma != NULL;
    }
    return has_comma;
}

/* Columns that have the outputs' names are put in their order. */
static void order_columns(struct reading *w, const json_t *names)
{
    w->outputs = memory_alloc(w->columns.count, sizeof *w->outputs);
    bool by_name = are_the_same(&w->spellings, names);
    for (int32_t i = 0; i < w->columns.count; i++)
        w->outputs[i] =
            w->columns
                .items[by_name ? vocab_find(&w->spellings, text_of(json_string_value(json_array_get(names, (size_t)i))))
                               : i];
    w->columns.items = w->outputs;
}

static void warn_of_totals(const struct reading *w)
{
    const struct labels *l = w->l;
    int64_t last = w->t->grid.row_count - 1;
    double sum = 0, total = l->items[l->firsts[last]].value;
    for (int64_t row = 0; row < last; row++)
        sum += l->items[l->firsts[row]].value;
    if (last > 2 && fabs(total - sum) < 1e-4 * fabs(sum))
        log_warning("%s: its last value is the sum of the others: if that row is a total, remove it", w->t->name);
}

static bool read_values(struct reading *w, const json_t *names, struct error *err)
{
    if (w->columns.count != w->l->head.outputs)
        return error_set(err, "%s: the model gives %d values: name as many columns in --label-field", w->t->name,
                         (int)w->l->head.outputs);
    order_columns(w, names);
    for (int32_t i = 0; i < w->columns.count; i++)
        if (may_have_thousands(w->t, w->columns.items[i]))
            return error_set(err,
                             "%s: the commas in its values may mark decimals or thousands: write them with a point",
                             w->t->name);
    for (int64_t row = 0; row < w->t->grid.row_count; row++) {
        w->l->firsts[row + 1] = w->l->firsts[row];
        for (int32_t i = 0; i < w->columns.count; i++) {
            struct target target = {.output = i};
            if (!parse_value(table_value(w->t, row, w->columns.items[i]), &target.value)) {
                error_format(err, STATUS_BAD_INPUT, "its label is not a number of a usual size: mend or remove it");
                return table_blame(w->t, row, err);
            }
            append(w->l, row, target);
        }
    }
    warn_of_totals(w);
    return true;
}

/* The whole */

static bool find_spellings(struct reading *w, struct error *err)
{
    bool are_columns = w->columns.count > 1 || w->l->head.kind == HEAD_REGRESSION;
    for (int32_t i = 0; are_columns && i < w->columns.count; i++)
        if (vocab_intern(&w->spellings, vocab_token(&w->t->names, w->columns.items[i])) != i)
            return error_set(err, "%s: two columns of labels have one name", w->t->name);
    for (int64_t row = 0; !are_columns && row < w->t->grid.row_count; row++) {
        labels_of_row(w->t, w->columns, row, w->notation, note_spelling, w);
        if (w->spellings.size > 0 && vocab_token(&w->spellings, w->spellings.size - 1).bytes > MOST_LABEL_BYTES) {
            error_format(err, STATUS_BAD_INPUT, "its label has over %d bytes: is --label-field right?",
                         MOST_LABEL_BYTES);
            return table_blame(w->t, row, err);
        }
    }
    return true;
}

static bool decide_outputs(struct reading *w, json_t *settings, struct error *err)
{
    struct head *head = &w->l->head;
    head->outputs = w->spellings.size;
    settle_names(&w->spellings, w->columns.count == 1, settings);
    warn_of_look_alikes(w);
    if (head->outputs < (head->kind == HEAD_SINGLE_LABEL ? 2 : 1))
        return error_set(err, "%s has %s, which leaves nothing to learn: is --label-field right?", w->t->name,
                         head->outputs ? "one label throughout" : "no label");
    return head->outputs <= MOST_HEAD_OUTPUTS ||
           error_set(err, "%s has over %d labels: is --label-field right?", w->t->name, MOST_HEAD_OUTPUTS);
}

static bool read_all(struct reading *w, const struct task_request *r, struct error *err)
{
    struct head *head = &w->l->head;
    if (head->kind == HEAD_NONE && r->table.label_separator)
        head->kind = HEAD_MULTI_LABEL;
    if (head->kind == HEAD_NONE && !problem_infer(w->t, w->columns, &head->kind, err))
        return false;
    const char *separator = r->table.label_separator
                                ? r->table.label_separator
                                : json_string_value(json_object_get(r->settings, "label_separator"));
    if (head->kind == HEAD_MULTI_LABEL ||
        (w->columns.count == 1 && text_starts_with(table_value(w->t, 0, w->columns.items[0]), LIST_MARK)))
        w->notation = notation_find(w->t, w->columns.items[0], separator);
    if (head->outputs == 0 && r->table.label_separator)
        json_object_set_new(r->settings, "label_separator", json_string(separator));
    if (!find_spellings(w, err) || (head->outputs == 0 && !decide_outputs(w, r->settings, err)))
        return false;
    if (head->kind == HEAD_REGRESSION)
        return read_values(w, json_object_get(r->settings, "labels"), err);
    match_spellings(w, r->settings);
    return report_unseen(w, r->purpose, err) && read_classes(w, err);
}

bool labels_read(struct labels *l, const struct table *t, const struct columns *c, const struct task_request *r,
                 struct error *err)
{
    *l = (struct labels){.head = r->head, .firsts = memory_alloc(t->grid.row_count + 1, sizeof *l->firsts)};
    struct reading w = {l, t, .columns = c->labels};
    bool ok = c->labels.count == 0 || read_all(&w, r, err);
    vocab_free(&w.spellings);
    free(w.outputs);
    return ok;
}

void labels_free(struct labels *l)
{
    vocab_free(&l->names);
    free(l->items);
    free(l->firsts);
}
