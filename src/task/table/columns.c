#include "task/table/columns.h"

#include "io/json.h"
#include "task/table/names.h"

#include <stdlib.h>

enum { MAX_LISTED = 12 };

struct column_picker {
    struct columns *c;
    struct table *t;
    const struct task_request *r;
    bool *is_taken; /* by column */
    struct error *err;
    bool has_failed; /* a column could not be read. `read_error` says why */
    struct error read_error;
};

typedef bool column_test(struct column_picker *w, int32_t column);

/* A column of a Parquet file is read only once its name has proved not to be enough. */
static void examine(struct column_picker *w, int32_t column)
{
    w->has_failed = w->has_failed || !table_load_column(w->t, column, false, &w->read_error);
}

static bool holds_phrases(struct column_picker *w, int32_t column)
{
    examine(w, column);
    int64_t phrases = 0;
    for (int64_t row = 0; row < w->t->grid.row_count; row++)
        phrases += value_is_phrase(table_value(w->t, row, column));
    return 2 * phrases > w->t->grid.row_count;
}

static bool holds_ids(struct column_picker *w, int32_t column)
{
    examine(w, column);
    struct column_stats s = table_column_stats(w->t, column, NULL);
    column_stats_free(&s);
    return s.cells > 2 && s.distinct == s.cells && s.fractions == 0 && !holds_phrases(w, column);
}

/*
 * Whether the column holds the model's labels. Classes are matched by the first cell, and regression targets by name.
 */
static bool holds_models_labels(struct column_picker *w, int32_t column)
{
    const json_t *labels = w->t->settings.labels;
    if (w->r->head.kind == HEAD_REGRESSION)
        return names_contain_json(labels, vocab_token(&w->t->names, column)) && !holds_phrases(w, column);
    return names_contain_json(labels, table_value(w->t, 0, column)) && !holds_ids(w, column);
}

static void take(struct column_picker *w, struct column_list *list, int32_t column)
{
    list->items[list->count++] = column;
    w->is_taken[column] = true;
}

/* Returns the first column with this name that is not yet taken, or -1. */
static int32_t find(const struct column_picker *w, struct text name)
{
    for (int32_t column = 0; column < w->t->names.size; column++)
        if (!w->is_taken[column] && names_equal(vocab_token(&w->t->names, column), name))
            return column;
    return -1;
}

static void append_names(struct buffer *text, const char *before, const struct table *t, struct column_list list)
{
    for (int32_t i = 0; i < min64(list.count, MAX_LISTED); i++)
        buffer_printf(text, t->has_header ? "%s\"%.40s\"" : "%scolumn %s", i ? ", " : before,
                      vocab_token(&t->names, list.items ? list.items[i] : i).data);
    buffer_printf(text, "%s", list.count > MAX_LISTED ? " and more" : "");
}

/* Whether the records have answers, or the file is one object whose "data" is nested, as in SQuAD and ReCoRD. */
static bool looks_like_questions(const struct table *t)
{
    if (!t->is_json)
        return false;
    int32_t data = vocab_find(&t->names, text_of("data"));
    return vocab_find(&t->names, text_of("answers")) != VOCAB_ABSENT ||
           vocab_find(&t->names, text_of("qas")) != VOCAB_ABSENT ||
           (data != VOCAB_ABSENT && t->grid.row_count == 1 && !grid_cell(&t->grid, 0, data));
}

static bool refuse_ambiguous(const struct column_picker *w, const char *problem, const char *option)
{
    struct buffer all = {0};
    append_names(&all, "", w->t, (struct column_list){NULL, w->t->names.size});
    const char *hint =
        looks_like_questions(w->t)
            ? " looks like a file for question answering, which needs the task squad or record. Read as a table"
            : "";
    error_format(w->err, STATUS_BAD_INPUT, "%s%s: %s: give --%s, from %s%s", w->t->name, hint, problem, option,
                 all.data,
                 w->t->names.size == 1 && !w->t->is_json ? "; or --separator, if it has more columns than that" : "");
    buffer_free(&all);
    return false;
}

/* Takes the columns that an option gives by name or number. */
static bool take_named(struct column_picker *w, struct column_list *list, const char *names, const char *option,
                       int max)
{
    bool is_one_name = names && find(w, text_of(names)) >= 0;
    for (struct text rest = text_of(names ? names : ""); rest.bytes > 0 && !(is_one_name && list->count);) {
        struct text name = is_one_name ? rest : names_take(&rest);
        double number = 0;
        int32_t column = find(w, name);
        if (column < 0 && value_is_number(name, &number) && number >= 1 && number <= w->t->names.size)
            column = (int32_t)number - 1;
        if (column < 0 || w->is_taken[column] || list->count == max)
            return refuse_ambiguous(w,
                                    column < 0 ? "it lacks a column that the option names"
                                               : "the option names too many columns, or one column twice",
                                    option);
        take(w, list, column);
    }
    return true;
}

/* Takes the columns that were used in training, if the file has them all. Does nothing unless `list` is empty. */
static void take_stored(struct column_picker *w, struct column_list *list, const json_t *names)
{
    if (list->count > 0)
        return;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int32_t column = name ? find(w, text_of(name)) : -1;
        if (column >= 0)
            take(w, list, column);
    }
    while (list->count > 0 && list->count < (int64_t)json_array_size(names))
        w->is_taken[list->items[--list->count]] = false;
}

/*
 * Takes every remaining column that has one of the names and passes the test. Either may be NULL. Does nothing unless
 * `list` is empty.
 */
static void take_all(struct column_picker *w, struct column_list *list, const char *names, column_test *passes)
{
    bool is_open = list->count == 0;
    for (int32_t column = 0; is_open && column < w->t->names.size; column++)
        if (!w->is_taken[column] && (!names || names_contain(names, vocab_token(&w->t->names, column))) &&
            (!passes || passes(w, column)))
            take(w, list, column);
}

/*
 * `wanted` is the model's number of texts, which the caller checks, or 0 if either 1 or 2 will do. A pair is recognized
 * only by its column names, since nothing else gives its order.
 */
static bool choose_texts(struct column_picker *w, int64_t wanted)
{
    struct column_list *texts = &w->c->texts;
    for (struct text rest = text_of(wanted == 1 ? "" : PAIR_NAMES); rest.bytes > 0;) {
        int32_t first = find(w, names_take(&rest)), second = find(w, names_take(&rest));
        if (first >= 0 && second >= 0) {
            take(w, texts, first);
            take(w, texts, second);
            return true;
        }
    }
    take_all(w, texts, wanted == 1 ? TEXT_NAMES : TEXT_NAMES "," PAIR_NAMES, NULL);
    take_all(w, texts, NULL, holds_phrases);
    take_all(w, texts, NULL, NULL);
    return texts->count == 1 || wanted == 1 ||
           refuse_ambiguous(w, "it is unclear which column is the text, or which two are a text pair", "text-field");
}

/*
 * Without a header, the stored column names are positions. They apply only if the file is as wide as the training file,
 * and its text column holds the same kind of text.
 */
static bool is_laid_out_as_in_training(struct column_picker *w)
{
    const char *first = json_string_value(json_array_get(w->t->settings.text_fields, 0));
    int32_t column = first ? find(w, text_of(first)) : -1;
    return column >= 0 && w->t->settings.unnamed_columns == w->t->names.size &&
           holds_phrases(w, column) == w->t->settings.text_is_phrases;
}

static bool choose(struct column_picker *w)
{
    const struct task_request *r = w->r;
    struct columns *c = w->c;
    int64_t wanted = w->t->settings.texts;
    if (!r->path && wanted && w->t->names.size != wanted)
        return error_set(w->err, wanted == 2 ? "the model takes a pair of texts: give the second as --second-text"
                                             : "the model takes one text, and not a pair: leave out --second-text");
    if (!take_named(w, &c->texts, r->table.text_fields, "text-field", 2) ||
        !take_named(w, &c->labels, r->table.label_fields, "label-field", MAX_HEAD_OUTPUTS) ||
        !take_named(w, &c->id, r->table.id_field, "id-field", 1))
        return false;
    if (r->path && (w->t->has_header || is_laid_out_as_in_training(w))) {
        take_stored(w, &c->texts, w->t->settings.text_fields);
        take_stored(w, &c->labels, w->t->settings.label_fields);
        take_stored(w, &c->id, w->t->settings.id_fields);
    }
    /* pandas saves the index of a filtered or shuffled table as columns, which are no part of the data. */
    for (int32_t column = 0; column < w->t->names.size; column++)
        w->is_taken[column] |= text_starts_with(vocab_token(&w->t->names, column), "__index_level_");
    bool are_labels_named = c->labels.count > 0;
    take_all(w, &c->labels, FIRST_LABEL_NAMES, NULL);
    take_all(w, &c->labels, find(w, text_of("#1 String")) >= 0 ? "quality" : LABEL_NAMES, NULL); /* as in GLUE's MRPC */
    if (!w->t->has_header && r->purpose != FOR_PREDICTING)
        take_all(w, &c->labels, NULL, holds_models_labels);
    take_all(w, &c->id, ID_NAMES, NULL);
    if (c->id.count == 0 && find(w, text_of("")) == 0)
        take(w, &c->id, 0);
    if (c->texts.count == 0 && !choose_texts(w, wanted))
        return false;
    if (wanted ? c->texts.count != wanted : c->texts.count > 2)
        return refuse_ambiguous(w, wanted == 2 ? "the model takes a pair of texts" : "the model takes one text",
                                "text-field");
    /* A column of unique codes cannot hold the labels. It is used for the ids only if the file has no header. */
    bool has_id = c->id.count > 0 || !w->t->has_header;
    if (has_id || (c->labels.count == 0 && r->purpose != FOR_PREDICTING))
        take_all(w, &c->id, NULL, holds_ids);
    take_all(w, &c->labels, NULL, NULL);
    c->id.count = has_id && c->id.count > 0;
    c->labels.count = r->purpose == FOR_PREDICTING ? 0 : c->labels.count;
    c->are_phrases = holds_phrases(w, c->texts.items[0]);
    return r->purpose == FOR_PREDICTING || are_labels_named || c->labels.count == 1 ||
           (r->head.kind == HEAD_MULTI_LABEL && r->head.outputs > 0 && c->labels.count == r->head.outputs) ||
           refuse_ambiguous(w,
                            r->head.kind == HEAD_SINGLE_LABEL
                                ? "it is unclear which column holds the label of this single-label model"
                                : "it is unclear which columns hold the labels",
                            "label-field");
}

static bool check_cells(struct table *t, struct column_list list, bool are_labels, struct error *err)
{
    for (int32_t i = 0; i < list.count; i++)
        if (!table_load_column(t, list.items[i], true, err))
            return false;
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        for (int32_t i = 0; i < list.count; i++) {
            const char *cell = grid_cell(&t->grid, row, list.items[i]);
            if (cell && (are_labels || (*cell != *LIST_ITEM && *cell != *NULL_CELL)))
                continue;
            error_format(
                err, STATUS_BAD_INPUT,
                t->parquet_files ? "its \"%.40s\" is null, is not a number or a UTF-8 string without NULs, or has "
                                   "too many digits: correct or remove the row"
                : t->is_json     ? "its \"%.40s\" is missing, is not a string or a number, or has too many digits: "
                                   "write it in quotes, or remove the record"
                                 : "it ends before the column \"%.40s\"",
                vocab_token(&t->names, list.items[i]).data);
            return table_error_at_row(t, row, err);
        }
    }
    return true;
}

void columns_open(struct columns *c, const struct table *t)
{
    c->texts.items = memory_alloc(t->names.size, sizeof(int32_t));
    c->labels.items = memory_alloc(t->names.size, sizeof(int32_t));
    c->id.items = memory_alloc(t->names.size, sizeof(int32_t));
}

bool columns_choose_texts(struct columns *c, struct table *t, const struct task_request *r, struct error *err)
{
    columns_open(c, t);
    struct column_picker w = {c, t, r, memory_alloc(t->names.size, sizeof(bool)), .err = err};
    bool ok = t->names.size > 0 ? choose(&w) : error_set(err, "%s has no columns", t->name);
    free(w.is_taken);
    if (w.has_failed)
        *err = w.read_error;
    return ok && !w.has_failed && check_cells(t, c->texts, false, err);
}

bool columns_choose(struct columns *c, struct table *t, const struct task_request *r, struct error *err)
{
    return columns_choose_texts(c, t, r, err) && check_cells(t, c->labels, true, err) &&
           check_cells(t, c->id, false, err);
}

bool columns_read_table(struct columns *c, struct table *t, const struct task_request *r,
                        struct table_settings settings, struct error *err)
{
    return table_read(t, r, settings, err) && columns_choose(c, t, r, err);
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
        buffer_printf(&text, t->parquet_files ? "Parquet" : "JSON");
    else if (t->separator == SEPARATOR_NONE)
        buffer_printf(&text, "one text per line, %s header", t->has_header ? "a" : "no");
    else
        buffer_printf(&text, "separator %s, %s header", separator_name(t->separator), t->has_header ? "a" : "no");
    append_names(&text, "; text: ", t, c->texts);
    append_names(&text, "; labels: ", t, c->labels);
    append_names(&text, "; id: ", t, c->id);
    return text.data;
}

json_t *columns_names(const struct table *t, struct column_list list)
{
    json_t *names = json_array();
    for (int32_t i = 0; i < list.count; i++)
        json_array_append_new(names, json_string(vocab_token(&t->names, list.items[i]).data));
    return names;
}

json_t *columns_id(const struct columns *c, const struct table *t, int64_t row)
{
    if (c->id.count == 0)
        return json_integer(t->grid.rows[row].number);
    /* The id becomes a JSON integer if that prints as exactly the same text. */
    struct text id = table_value(t, row, c->id.items[0]);
    json_t *number = json_integer(strtoll(id.data, NULL, 10));
    char digits[JSON_KEY_DIGITS];
    if (text_equals(text_of(json_as_key(number, digits)), id))
        return number;
    json_decref(number);
    return json_stringn(id.data, (size_t)id.bytes);
}
