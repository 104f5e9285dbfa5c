#include "task/columns.h"

#include "io/json.h"
#include "task/names.h"

#include <stdlib.h>

enum { MOST_LISTED = 12 };

struct choosing {
    struct columns *c;
    const struct table *t;
    bool *is_taken; /* by column */
    struct error *err;
};

static struct text name_of(const struct table *t, int32_t column)
{
    return vocab_token(&t->names, column);
}

static void take(struct choosing *w, struct column_list *list, int32_t column)
{
    list->items[list->count++] = column;
    w->is_taken[column] = true;
}

static void keep_first(struct choosing *w, struct column_list *list, int32_t count)
{
    while (list->count > count)
        w->is_taken[list->items[--list->count]] = false;
}

/* One that is not taken; -1 if there is none. */
static int32_t find(const struct choosing *w, struct text name)
{
    for (int32_t column = 0; column < w->t->names.size; column++)
        if (!w->is_taken[column] && names_equal(name_of(w->t, column), name))
            return column;
    return -1;
}

static void append_names(struct buffer *text, const struct table *t, struct column_list list)
{
    for (int32_t i = 0; i < min64(list.count, MOST_LISTED); i++) {
        const char *name = name_of(t, list.items ? list.items[i] : i).data;
        buffer_printf(text, t->has_header ? "%s\"%.40s\"" : "%scolumn %s", i ? ", " : "", name);
    }
    buffer_printf(text, "%s", list.count > MOST_LISTED ? " and more" : "");
}

static bool ask(const struct choosing *w, const char *problem, const char *option)
{
    struct buffer all = {0};
    append_names(&all, w->t, (struct column_list){NULL, w->t->names.size});
    error_format(w->err, STATUS_BAD_INPUT, "%s: %s: give --%s, from %s%s", w->t->name, problem, option, all.data,
                 w->t->names.size == 1 && !w->t->is_json ? "; or --separator, if it has more columns than that" : "");
    buffer_free(&all);
    return false;
}

static bool take_named(struct choosing *w, struct column_list *list, const char *names, const char *option, int most)
{
    bool is_one_name = names && find(w, text_of(names)) >= 0;
    for (struct text rest = text_of(names ? names : ""); rest.bytes > 0;) {
        struct text name = is_one_name ? rest : names_take(&rest);
        double number = 0;
        int32_t column = find(w, name);
        if (column < 0 && value_is_number(name, &number) && number >= 1 && number <= w->t->names.size)
            column = (int32_t)number - 1;
        if (column < 0 || w->is_taken[column] || list->count == most) {
            char *problem = string_format(list->count == most ? "\"%.*s\" is one column too many"
                                                              : "it has no column \"%.*s\" left",
                                          (int)min64(name.bytes, 60), name.data);
            ask(w, problem, option);
            free(problem);
            return false;
        }
        take(w, list, column);
        rest.bytes = is_one_name ? 0 : rest.bytes;
    }
    return true;
}

/* The names that the model was trained on: all of them, or none. */
static void take_remembered(struct choosing *w, struct column_list *list, const json_t *names)
{
    if (list->count > 0)
        return;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int32_t column = name ? find(w, text_of(name)) : -1;
        if (column < 0) {
            keep_first(w, list, 0);
            return;
        }
        take(w, list, column);
    }
}

/* The places that the model was trained on, in a file with the same columns or with all of them but the labels'. */
static void take_places(struct choosing *w, struct column_list *list, const json_t *settings, const char *key)
{
    const json_t *places = json_object_get(settings, key), *labels = json_object_get(settings, "label_columns");
    int64_t lacking = json_integer_value(json_object_get(settings, "columns")) - w->t->names.size;
    if (list->count > 0 || (lacking != 0 && (lacking != (int64_t)json_array_size(labels) || places == labels)))
        return;
    for (size_t i = 0; i < json_array_size(places); i++) {
        int64_t place = json_integer_value(json_array_get(places, i)), column = place - 1;
        for (size_t k = 0; lacking && k < json_array_size(labels); k++)
            column -= json_integer_value(json_array_get(labels, k)) < place;
        if (column < 0 || column >= w->t->names.size || w->is_taken[column]) {
            keep_first(w, list, 0);
            return;
        }
        take(w, list, (int32_t)column);
    }
}

static void take_usual(struct choosing *w, struct column_list *list, const char *names)
{
    if (list->count > 0)
        return;
    for (int32_t column = 0; column < w->t->names.size; column++)
        if (!w->is_taken[column] && names_hold(names, name_of(w->t, column)))
            take(w, list, column);
}

static void take_usual_pair(struct choosing *w)
{
    for (struct text rest = text_of(PAIR_NAMES); w->c->texts.count == 0 && rest.bytes > 0;) {
        int32_t first = find(w, names_take(&rest)), second = find(w, names_take(&rest));
        if (first >= 0 && second >= 0) {
            take(w, &w->c->texts, first);
            take(w, &w->c->texts, second);
        }
    }
}

static void take_all_that(struct choosing *w, struct column_list *list, bool (*suits)(struct column_facts f))
{
    if (list->count > 0)
        return;
    for (int32_t column = 0; column < w->t->names.size; column++)
        if (!w->is_taken[column] && suits(table_survey(w->t, column, 0)))
            take(w, list, column);
}

static bool holds_phrases(struct column_facts f)
{
    return 2 * f.phrases > f.filled;
}

/* Labels may be phrases too, but then they repeat. */
static bool holds_varied_phrases(struct column_facts f)
{
    enum { MOST_REPEATS = 3 };
    return holds_phrases(f) && MOST_REPEATS * f.distinct >= f.filled;
}

static bool holds_words(struct column_facts f)
{
    return f.numbers < f.filled;
}

static bool looks_like_ids(struct column_facts f)
{
    return f.filled > 2 && f.distinct == f.filled && f.fractions == 0 && f.phrases == 0;
}

static bool looks_like_labels(struct column_facts f)
{
    return f.filled > 0 && (f.distinct < f.filled || f.fractions > 0 || f.filled <= 2);
}

/* `wanted` is 0 if the model may take one text or two. */
static bool choose_texts(struct choosing *w, const struct task_request *r, int64_t wanted)
{
    struct column_list *texts = &w->c->texts;
    if (wanted == 1)
        take_usual(w, texts, TEXT_NAMES);
    if (texts->count == 0) {
        take_usual_pair(w);
        if (texts->count > 0)
            return true;
    }
    if (wanted == 0)
        take_usual(w, texts, TEXT_NAMES);
    take_all_that(w, texts, holds_varied_phrases);
    take_all_that(w, texts, holds_phrases);
    take_all_that(w, texts, holds_words);
    /* From left to right is no safe order for a model that was trained on another. */
    const json_t *places = json_object_get(r->settings, "text_columns");
    bool is_sure = texts->count == max64(wanted, 1) &&
                   (json_array_size(places) < 2 ||
                    json_integer_value(json_array_get(places, 0)) < json_integer_value(json_array_get(places, 1)));
    for (int32_t column = 0; wanted == 0 && column < w->t->names.size; column++)
        is_sure &= w->is_taken[column] || !names_hold(PAIR_NAMES, name_of(w->t, column)) ||
                   !holds_varied_phrases(table_survey(w->t, column, 0));
    return is_sure || ask(w,
                          wanted == 2 ? "the model takes a pair of texts, and which they are cannot be told"
                                      : "which column is the text, or which two are a pair, cannot be told",
                          "text-field");
}

static bool holds_switches(struct column_facts f)
{
    return f.filled > 0 && f.switches == f.filled;
}

/* A column for each label may happen to have a usual name, such as "quality". */
static bool has_other_switches(const struct choosing *w)
{
    for (int32_t column = 0; column < w->t->names.size; column++)
        if (!w->is_taken[column] && holds_switches(table_survey(w->t, column, 0)))
            return true;
    return false;
}

static bool choose_labels(struct choosing *w)
{
    struct column_list *labels = &w->c->labels;
    take_all_that(w, labels, looks_like_labels);
    bool are_switches = labels->count > 0;
    for (int32_t i = 0; i < labels->count; i++)
        are_switches &= holds_switches(table_survey(w->t, labels->items[i], 0));
    bool is_sure = labels->count == 1 && names_hold(FIRST_LABEL_NAMES, name_of(w->t, labels->items[0]));
    return is_sure || (are_switches ? !has_other_switches(w) : labels->count == 1) ||
           ask(w, "which columns have the labels cannot be told", "label-field");
}

/* Without a header, places stand in for names, if the text there looks as it did in training. */
static void take_as_in_training(struct choosing *w, const struct task_request *r)
{
    struct columns *c = w->c;
    if (w->t->has_header) {
        take_remembered(w, &c->texts, json_object_get(r->settings, "text_fields"));
        take_remembered(w, &c->labels, json_object_get(r->settings, "label_fields"));
        take_remembered(w, &c->id, json_object_get(r->settings, "id_fields"));
    } else if (c->texts.count == 0) {
        take_places(w, &c->texts, r->settings, "text_columns");
        struct column_facts f = table_survey(w->t, c->texts.items[0], 0);
        if (c->texts.count == 0 ||
            (json_flag_at(r->settings, "text_is_phrases", true) ? f.phrases == 0 : !holds_words(f))) {
            keep_first(w, &c->texts, 0);
            return;
        }
        take_places(w, &c->id, r->settings, "id_columns");
        if (r->purpose != FOR_PREDICTING)
            take_places(w, &c->labels, r->settings, "label_columns");
    }
}

static bool choose(struct choosing *w, const struct task_request *r)
{
    struct columns *c = w->c;
    int64_t wanted = json_integer_value(json_object_get(r->settings, "texts"));
    bool needs_labels = r->purpose != FOR_PREDICTING;
    if (!take_named(w, &c->texts, r->table.text_fields, "text-field", 2) ||
        !take_named(w, &c->labels, r->table.label_fields, "label-field", MOST_HEAD_OUTPUTS) ||
        !take_named(w, &c->id, r->table.id_field, "id-field", 1))
        return false;
    if (r->path)
        take_as_in_training(w, r);
    bool has_labels = c->labels.count > 0;
    take_usual(w, &c->labels, FIRST_LABEL_NAMES);
    take_usual(w, &c->labels, LABEL_NAMES);
    take_usual(w, &c->id, ID_NAMES);
    if (c->id.count == 0 && find(w, text_of("")) == 0)
        take(w, &c->id, 0);
    if (w->t->names.size == 1 && c->texts.count == 0 && !w->is_taken[0])
        take(w, &c->texts, 0);
    if (c->texts.count == 0 && !choose_texts(w, r, wanted))
        return false;
    if (c->texts.count > 2 || (wanted && c->texts.count != wanted))
        return ask(w, wanted == 2 ? "the model takes a pair of texts" : "the model takes one text", "text-field");
    if (needs_labels && !has_labels && !choose_labels(w))
        return false;
    if (!needs_labels)
        c->labels.count = 0;
    if (!w->t->has_header)
        take_all_that(w, &c->id, looks_like_ids);
    keep_first(w, &c->id, 1);
    return true;
}

static bool check_row(const struct columns *c, const struct table *t, int64_t row, struct error *err)
{
    const struct column_list lists[] = {c->texts, c->labels, c->id};
    for (const struct column_list *list = lists; list < lists + COUNT_OF(lists); list++) {
        for (int32_t i = 0; i < list->count; i++) {
            const char *cell = grid_cell(&t->grid, row, list->items[i]);
            if (cell && list == lists && strcmp(cell, NULL_MARK) == 0) {
                error_format(err, STATUS_BAD_INPUT,
                             "its text is null or NaN: remove it, or write \"\" for an empty text");
                return table_blame(t, row, err);
            }
            if (cell && (list->items == c->labels.items || *cell != *LIST_MARK))
                continue;
            error_format(err, STATUS_BAD_INPUT,
                         t->has_header ? "it has no plain value for \"%.40s\"" : "it has no column %s",
                         name_of(t, list->items[i]).data);
            return table_blame(t, row, err);
        }
    }
    struct text id = c->id.count ? table_value(t, row, c->id.items[0]) : text_of("");
    double number = 0;
    if (!t->is_json || !value_is_number(id, &number) || number < 1e15 || !strstr(id.data, "e+"))
        return true;
    error_format(err, STATUS_BAD_INPUT, "its id is too large a number to keep: write it in quotes");
    return table_blame(t, row, err);
}

bool columns_read_table(struct columns *c, struct table *t, const struct task_request *r, struct error *err)
{
    if (!table_read(t, r, err))
        return false;
    struct column_list *lists[] = {&c->texts, &c->labels, &c->id};
    for (int i = 0; i < COUNT_OF(lists); i++)
        *lists[i] = (struct column_list){memory_alloc(t->names.size, sizeof(int32_t)), 0};
    struct choosing w = {c, t, memory_alloc(t->names.size, sizeof(bool)), err};
    bool ok = t->names.size > 0 ? choose(&w, r) : error_set(err, "%s has no columns", t->name);
    free(w.is_taken);
    for (int64_t row = 0; ok && row < t->grid.row_count; row++)
        ok = check_row(c, t, row, err);
    return ok;
}

void columns_free(struct columns *c)
{
    free(c->texts.items);
    free(c->labels.items);
    free(c->id.items);
}

char *columns_describe(const struct columns *c, const struct table *t)
{
    struct buffer text = {0};
    if (t->is_json)
        buffer_printf(&text, "JSON");
    else if (t->separator == SEPARATOR_NONE)
        buffer_printf(&text, "a text to a line, %s header", t->has_header ? "a" : "no");
    else
        buffer_printf(&text, "separator %s, %s header", separator_name(t->separator), t->has_header ? "a" : "no");
    buffer_printf(&text, "; text: ");
    append_names(&text, t, c->texts);
    buffer_printf(&text, "%s", c->labels.count ? "; labels: " : "");
    append_names(&text, t, c->labels);
    buffer_printf(&text, "%s", c->id.count ? "; id: " : "");
    append_names(&text, t, c->id);
    return text.data;
}

static void remember_list(const struct table *t, struct column_list list, const char *names_key, const char *places_key,
                          json_t *settings)
{
    json_t *names = json_array(), *places = json_array();
    for (int32_t i = 0; i < list.count; i++) {
        json_array_append_new(places, json_integer(list.items[i] + 1));
        if (t->has_header)
            json_array_append_new(names, json_string(name_of(t, list.items[i]).data));
    }
    json_object_update_new(settings, json_pack("{so so}", names_key, names, places_key, places));
}

void columns_remember(const struct columns *c, const struct table *t, json_t *settings)
{
    json_object_update_new(settings,
                           json_pack("{si si sb}", "texts", c->texts.count, "columns", t->names.size, "text_is_phrases",
                                     holds_phrases(table_survey(t, c->texts.items[0], 0))));
    remember_list(t, c->texts, "text_fields", "text_columns", settings);
    remember_list(t, c->labels, "label_fields", "label_columns", settings);
    remember_list(t, c->id, "id_fields", "id_columns", settings);
}

json_t *columns_id(const struct columns *c, const struct table *t, int64_t row)
{
    if (c->id.count == 0)
        return json_integer(t->grid.rows[row].number);
    /* A whole number stays one, if it can be spelled again as it was. */
    struct text id = table_value(t, row, c->id.items[0]);
    json_t *number = json_integer(strtoll(id.data, NULL, 10));
    char digits[JSON_KEY_DIGITS];
    if (text_equals(text_of(json_as_key(number, digits)), id))
        return number;
    json_decref(number);
    return json_stringn(id.data, (size_t)id.bytes);
}
