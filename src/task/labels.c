#include "task/labels.h"

#include "base/log.h"
#include "io/json.h"
#include "task/label_cells.h"
#include "task/names.h"
#include "task/problem.h"
#include "task/unlabelled.h"
#include "text/unicode.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_LABEL_BYTES = 200, MOST_NAMED = 10 };

struct reading {
    struct labels *l;
    const struct table *t;
    const struct task_request *r;
    struct column_list columns;
    char separator;         /* between the labels of a cell; 0 if a cell is one */
    bool is_by_place;       /* a cell lists a 0 or a 1 for every label */
    enum choice merges;     /* --merge-labels, now or in training */
    struct vocab spellings; /* of the labels, as the file has them; or the names of their columns */
    int32_t *outputs;       /* by spelling, once they are matched */
};

static void append(struct labels *l, int64_t row, struct target target)
{
    for (int64_t i = l->firsts[row]; i < l->firsts[row + 1]; i++)
        if (l->items[i].output == target.output)
            return;
    l->items = memory_reserve(l->items, &l->capacity, l->firsts[row + 1] + 1, sizeof target);
    l->items[l->firsts[row + 1]++] = target;
}

/* Classes */

static bool read_row(struct reading *w, int64_t row, struct error *err)
{
    w->l->firsts[row + 1] = w->l->firsts[row];
    struct text rest = table_value(w->t, row, w->columns.items[0]);
    rest = w->separator ? cell_labels(rest) : rest;
    for (int32_t place = 0; w->columns.count > 1 ? place < w->columns.count : rest.bytes > 0; place++) {
        char digits[16];
        snprintf(digits, sizeof digits, "%d", place);
        struct text label = w->columns.count > 1 ? table_value(w->t, row, w->columns.items[place])
                                                 : cell_take_label(&rest, w->separator);
        bool is_switch = w->columns.count > 1 || w->is_by_place;
        if (label.bytes == 0 || (is_switch && value_as_switch(label) == 0))
            continue;
        if (is_switch && value_as_switch(label) < 0)
            return error_set(err, "with a column for each label, each cell must be 0 or 1, or be in --missing-label");
        if (label.bytes > MOST_LABEL_BYTES)
            return error_set(err, "its label has over %d bytes: is --label-field right?", MOST_LABEL_BYTES);
        int32_t id = w->columns.count > 1 ? place : vocab_intern(&w->spellings, is_switch ? text_of(digits) : label);
        append(w->l, row, (struct target){w->outputs ? w->outputs[id] : id, 1});
    }
    int64_t count = w->l->firsts[row + 1] - w->l->firsts[row];
    return w->l->head.kind == HEAD_MULTI_LABEL || count == 1 ||
           error_set(err, "it has %s label: mend or remove it, or give --problem multi-label",
                     count ? "more than one" : "no");
}

/* Until the spellings are matched, the targets are spellings. */
static bool read_classes(struct reading *w, struct error *err)
{
    for (int64_t row = 0; row < w->t->grid.row_count; row++)
        if (!read_row(w, row, err))
            return table_blame(w->t, row, err);
    return true;
}

/* Names */

/* Interns what is left of a label without its case, Unicode form, full stop or fraction of zeros. */
static int32_t intern_form(const struct reading *w, struct vocab *forms, struct text label)
{
    if (w->merges == CHOICE_NO)
        return vocab_intern(forms, label);
    char *plain = unicode_plain_form(label.data);
    struct text form = value_without_zero_fraction(text_of(plain));
    form.bytes -= form.bytes > 1 && text_ends_with(form, ".");
    int32_t id = vocab_intern(forms, form);
    free(plain);
    return id;
}

/* Of two spellings with this form. Among numbers, 1 and 1.0 are one label, but 250.0 and 250.00 may be two codes. */
static bool are_two_codes(const struct reading *w, struct text form, struct text a, struct text b)
{
    double number = 0;
    return w->merges == CHOICE_AUTO && value_is_number(form, &number) && !text_equals(a, form) && !text_equals(b, form);
}

/* A label of a new model. */
struct new_label {
    const char *name;
    int32_t spelling; /* its commonest */
};

/* Groups the spellings by their `forms`. "Good" and "good" are one label, but "A" and "a" may be two. */
static bool find_classes(const struct reading *w, struct vocab *forms, struct new_label *classes, struct error *err)
{
    const struct vocab *spellings = &w->spellings;
    bool are_columns = w->columns.count > 1 || w->l->head.kind == HEAD_REGRESSION, are_whole = !are_columns, ok = true;
    double number = 0;
    for (int32_t i = 0; are_whole && i < spellings->size; i++)
        are_whole = value_is_number(vocab_token(spellings, i), &number) && number == floor(number);
    int64_t *counts = memory_alloc(spellings->size, sizeof *counts);
    for (int64_t i = 0; w->l->items && i < w->l->firsts[w->t->grid.row_count]; i++)
        counts[w->l->items[i].output]++;
    for (int32_t i = 0; ok && i < spellings->size; i++) {
        struct text label = vocab_token(spellings, i);
        int32_t before = forms->size, id = are_columns ? vocab_intern(forms, label) : intern_form(w, forms, label);
        struct text form = vocab_token(forms, id), other = vocab_token(spellings, classes[id].spelling);
        bool is_sure = value_is_number(form, &number) ? are_whole && !are_two_codes(w, form, label, other)
                                                      : form.bytes > 2 || text_equals(form, text_of("no"));
        ok = id == before || w->merges == CHOICE_YES || is_sure ||
             error_set(err,
                       "%s: \"%.40s\" and \"%.40s\" may be one label or two: give --merge-labels or --no-merge-labels",
                       w->t->name, other.data, label.data);
        if (id == before || counts[i] > counts[classes[id].spelling])
            classes[id] = (struct new_label){label.data, i};
    }
    for (int32_t i = 0; are_whole && i < forms->size; i++)
        classes[i].name = vocab_token(forms, i).data;
    free(counts);
    return ok;
}

/* Published models name their labels, where their data sets number them. Ours have the names of their training set. */
static bool match_by_number(struct reading *w, const json_t *settings)
{
    const struct vocab *names = &w->l->names;
    double number = 0;
    bool ok = !json_object_get(settings, "texts") && w->columns.count == 1 && w->l->head.kind != HEAD_REGRESSION;
    for (int32_t i = 0; ok && i < names->size; i++)
        ok = !value_is_number(vocab_token(names, i), &number);
    for (int32_t i = 0; ok && i < w->spellings.size; i++) {
        ok = value_is_number(vocab_token(&w->spellings, i), &number) && number == floor(number) && number >= 0 &&
             number < names->size;
        w->outputs[i] = ok ? (int32_t)number : 0;
    }
    return ok;
}

/* Gives each spelling its output among a model's labels. Others are added to the names. True if it went by number. */
static bool match_spellings(struct reading *w, const json_t *settings)
{
    struct vocab *names = &w->l->names, forms = {0};
    const json_t *labels = json_object_get(settings, "labels");
    vocab_free(names);
    free(w->outputs);
    w->outputs = memory_alloc(w->spellings.size, sizeof *w->outputs);
    int32_t *by_form = memory_alloc((int64_t)json_array_size(labels) + w->spellings.size, sizeof *by_form);
    for (size_t i = 0; i < json_array_size(labels); i++) {
        struct text name = text_of(json_string_value(json_array_get(labels, i)));
        by_form[intern_form(w, &forms, name)] = vocab_intern(names, name);
    }
    bool is_by_number = match_by_number(w, settings);
    for (int32_t i = 0; !is_by_number && i < w->spellings.size; i++) {
        struct text label = vocab_token(&w->spellings, i);
        int32_t before = forms.size, form = intern_form(w, &forms, label);
        bool is_as_written = form == before || vocab_find(names, label) != VOCAB_ABSENT ||
                             are_two_codes(w, vocab_token(&forms, form), label, vocab_token(names, by_form[form]));
        w->outputs[i] = is_as_written ? vocab_intern(names, label) : by_form[form];
        by_form[form] = form == before ? w->outputs[i] : by_form[form];
    }
    vocab_free(&forms);
    free(by_form);
    return is_by_number;
}

/* Whether the matched spellings are exactly the model's `count` labels. */
static bool matches_one_to_one(const struct reading *w, int32_t count)
{
    bool *is_used = memory_alloc(w->l->names.size, sizeof *is_used);
    int32_t used = 0;
    for (int32_t i = 0; i < w->spellings.size; i++) {
        used += !is_used[w->outputs[i]];
        is_used[w->outputs[i]] = true;
    }
    free(is_used);
    return used == count && w->l->names.size == count;
}

/* Numbers by their value, and before words. */
static int in_order(const void *left, const void *right)
{
    const char *a = ((const struct new_label *)left)->name, *b = ((const struct new_label *)right)->name;
    double x = INFINITY, y = INFINITY;
    x = value_is_number(text_of(a), &x) ? x : INFINITY;
    y = value_is_number(text_of(b), &y) ? y : INFINITY;
    return x != y ? (x > y) - (x < y) : strcmp(a, b);
}

/* In the order of the source's labels if they match, so that its head can stay. Otherwise all but columns are sorted.
 */
static json_t *order_classes(struct reading *w, struct new_label *classes, int32_t count)
{
    struct labels *l = w->l;
    l->fit_source = w->r->source_head.kind == l->head.kind && w->r->source_head.outputs == count;
    if (l->fit_source)
        match_spellings(w, w->r->source_settings);
    l->fit_source = l->fit_source && matches_one_to_one(w, count);
    if (!l->fit_source && w->columns.count == 1)
        qsort(classes, (size_t)count, sizeof *classes, in_order);
    json_t *names = json_array();
    for (int32_t i = 0; i < count; i++)
        json_array_append_new(names, json_null());
    for (int32_t i = 0; i < count; i++)
        json_array_set_new(names, (size_t)(l->fit_source ? w->outputs[classes[i].spelling] : i),
                           json_string(classes[i].name));
    return names;
}

static bool decide_outputs(struct reading *w, struct error *err)
{
    struct head *head = &w->l->head;
    struct vocab forms = {0};
    struct new_label *classes = memory_alloc(w->spellings.size, sizeof *classes);
    bool ok = find_classes(w, &forms, classes, err);
    head->outputs = forms.size;
    if (ok && head->outputs < (head->kind == HEAD_SINGLE_LABEL ? 2 : 1))
        ok = error_set(err, "%s has %s, which leaves nothing to learn: is --label-field right?", w->t->name,
                       head->outputs ? "one label throughout" : "no label");
    if (ok && head->outputs > MOST_HEAD_OUTPUTS)
        ok = error_set(err, "%s has over %d labels: is --label-field right?", w->t->name, MOST_HEAD_OUTPUTS);
    if (ok && forms.size < w->spellings.size)
        log_info(
            "%s: its %d spellings are %d labels, since case, Unicode form and a final \".\" or \".0\" do not count",
            w->t->name, w->spellings.size, forms.size);
    if (ok)
        json_object_set_new(w->r->settings, "labels", order_classes(w, classes, forms.size));
    free(classes);
    vocab_free(&forms);
    return ok;
}

static bool report_unseen(const struct reading *w, struct error *err)
{
    const struct labels *l = w->l;
    int64_t unseen = l->names.size - l->head.outputs, seen = 0;
    for (int32_t i = 0; i < w->spellings.size; i++)
        seen += w->outputs[i] < l->head.outputs;
    if (unseen == 0)
        return true;
    /* A wrong column may hold anything, so the error quotes none. */
    if (w->r->purpose != FOR_SCORING || seen == 0)
        return error_set(err,
                         "%s has %s labels that the model has not: is it of the same task, and is --label-field right?",
                         w->t->name, spell_count(unseen).text);
    struct buffer names = {0};
    for (int32_t i = 0; i < min64(unseen, MOST_NAMED); i++)
        buffer_printf(&names, "%s\"%.40s\"", i ? ", " : "", vocab_token(&l->names, (int32_t)l->head.outputs + i).data);
    log_warning("%s has labels that were not seen in training, and that count as missed: %s%s", w->t->name, names.data,
                unseen > MOST_NAMED ? " and more" : "");
    buffer_free(&names);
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

/* Columns go to the outputs by name if all of them have such a name, and otherwise in their order. */
static bool read_values(struct reading *w, struct error *err)
{
    struct labels *l = w->l;
    int32_t count = w->columns.count;
    if (count != l->head.outputs)
        return error_set(err, "%s: the model gives %d values: name as many columns in --label-field", w->t->name,
                         (int)l->head.outputs);
    l->items = memory_reserve(l->items, &l->capacity, w->t->grid.row_count * count, sizeof *l->items);
    bool is_by_name = matches_one_to_one(w, count);
    for (int32_t i = 0; i < count; i++) {
        if (may_have_thousands(w->t, w->columns.items[i]))
            return error_set(err,
                             "%s: the commas in its values may mark decimals or thousands: write them with a point",
                             w->t->name);
        for (int64_t row = 0; row < w->t->grid.row_count; row++) {
            struct target target = {.output = is_by_name ? w->outputs[i] : i};
            if (!parse_value(table_value(w->t, row, w->columns.items[i]), &target.value)) {
                error_format(err, STATUS_BAD_INPUT, "its label is not a number of a usual size: mend or remove it");
                return table_blame(w->t, row, err);
            }
            l->items[row * count + target.output] = target;
            l->firsts[row + 1] = (row + 1) * count;
        }
    }
    return true;
}

/* The whole */

/* Settles the kind of problem, the rows that have labels, and how a cell lists them. */
static bool find_layout(struct reading *w, struct table *t, const struct columns *c, struct error *err)
{
    const struct task_request *r = w->r;
    enum head_kind *kind = &w->l->head.kind;
    int32_t column = w->columns.items[0];
    if (*kind == HEAD_NONE && r->table.label_separator)
        *kind = HEAD_MULTI_LABEL;
    if (!unlabelled_drop(t, c, r, *kind, false, err) ||
        (*kind == HEAD_NONE && !problem_infer(t, w->columns, kind, err)))
        return false;
    /* Among several labels, an empty cell is how a CSV file says that none applies. Lists say that with []. */
    bool are_lists = w->columns.count == 1 && cells_are_lists(t, column);
    if ((*kind != HEAD_MULTI_LABEL ? w->columns.count == 1 || *kind == HEAD_REGRESSION : are_lists) &&
        !unlabelled_drop(t, c, r, *kind, true, err))
        return false;
    char found = cells_first_separator(t, column);
    const char *told =
        r->table.label_separator ? r->table.label_separator : json_string_at(r->settings, "label_separator", NULL);
    if (w->columns.count == 1 && (*kind == HEAD_MULTI_LABEL || found == *LIST_MARK)) {
        w->separator = (char)(told && found != *LIST_MARK ? *told : found ? found : ',');
        w->is_by_place = cells_are_by_place(t, column, w->separator);
    }
    return true;
}

static bool read_all(struct reading *w, struct error *err)
{
    const struct task_request *r = w->r;
    bool are_values = w->l->head.kind == HEAD_REGRESSION;
    for (int32_t i = 0; (are_values || w->columns.count > 1) && i < w->columns.count; i++)
        if (vocab_intern(&w->spellings, vocab_token(&w->t->names, w->columns.items[i])) != i)
            return error_set(err, "%s: two columns of labels have one name", w->t->name);
    if ((!are_values && !read_classes(w, err)) || (r->head.outputs == 0 && !decide_outputs(w, err)))
        return false;
    if (match_spellings(w, r->settings))
        log_info("%s: its labels are taken as the numbers of the model's, with 0 for \"%.40s\"", w->t->name,
                 vocab_token(&w->l->names, 0).data);
    return are_values ? read_values(w, err) : report_unseen(w, err) && read_classes(w, err);
}

bool labels_read(struct labels *l, struct table *t, const struct columns *c, const struct task_request *r,
                 struct error *err)
{
    int64_t rows = t->grid.row_count;
    *l = (struct labels){.head = r->head, .firsts = memory_alloc(rows + 1, sizeof *l->firsts)};
    const json_t *merged = json_object_get(r->settings, "merge_labels");
    struct reading w = {l, t, r, c->labels, .merges = r->table.merges_labels};
    if (w.merges == CHOICE_AUTO && merged)
        w.merges = json_is_true(merged) ? CHOICE_YES : CHOICE_NO;
    bool ok = c->labels.count == 0 || (find_layout(&w, t, c, err) && read_all(&w, err));
    l->unlabelled_rows = rows - t->grid.row_count;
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
