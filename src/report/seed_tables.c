#include "report/seed_tables.h"

#include "base/integer.h"
#include "base/memory.h"
#include "io/json.h"
#include "io/text.h"
#include "train/evaluator.h"

#include <stdlib.h>

static const char *option_of(const json_t *group, const char *name)
{
    return json_string_at(json_object_get(group, "options"), name, "");
}

static bool have_same_option(const json_t *a, const json_t *b, const char *name)
{
    return strcmp(option_of(a, name), option_of(b, name)) == 0;
}

static bool have_same_data(const json_t *a, const json_t *b)
{
    static const char *const names[] = {"train", "dev", "text-field", "label-field", "problem", "missing-label"};
    bool same = true;
    for (int i = 0; i < COUNT_OF(names); i++)
        same &= have_same_option(a, b, names[i]);
    return same;
}

static json_t *format_score(const char *name, const json_t *summary)
{
    if (!summary)
        return json_string("");
    int decimals = strstr(name, "loss") || strstr(name, "error") || strcmp(name, "threshold") == 0 ? 4 : 2;
    double mean = json_number_value(json_object_get(summary, "mean"));
    const json_t *deviation = json_object_get(summary, "deviation");
    return json_is_number(deviation)
               ? json_sprintf("%.*f \u00b1 %.*f", decimals, mean, decimals, json_number_value(deviation))
               : json_sprintf("%.*f", decimals, mean);
}

static json_t *take_string(struct buffer *text)
{
    json_t *string = json_string(text->data ? text->data : "");
    buffer_free(text);
    return string;
}

/* A row for each group */

/* Lists the options in which the group differs from another on the same data. A long value is cut at its start. */
static json_t *describe_settings(const json_t *groups, const json_t *group)
{
    enum { MAX_VALUE_BYTES = 60 };
    json_t *options = json_object_get(group, "options");
    struct buffer text = {0};
    for (void *at = json_object_iter(options); at; at = json_object_iter_next(options, at)) {
        const char *name = json_object_iter_key(at), *value = option_of(group, name);
        bool differs = false;
        for (size_t i = 0; i < json_array_size(groups); i++)
            differs |= have_same_data(group, json_array_get(groups, i)) &&
                       !have_same_option(group, json_array_get(groups, i), name);
        const char *end = strlen(value) > MAX_VALUE_BYTES ? strrchr(value, '/') : NULL;
        if (differs)
            buffer_printf(&text, "%s%s %s%s", text.length ? ", " : "", name, end ? "..." : "", end ? end : value);
    }
    return take_string(&text);
}

static json_t *describe_left_out(const json_t *group)
{
    json_t *runs = json_object_get(group, "left_out");
    struct buffer text = {0};
    for (void *at = json_object_iter(runs); at; at = json_object_iter_next(runs, at))
        buffer_printf(&text, "%s%s (%s)", text.length ? ", " : "", json_object_iter_key(at),
                      json_string_value(json_object_iter_value(at)));
    return take_string(&text);
}

/* Returns an object with the scores' names as its keys. Those that pick a best checkpoint come first. */
static json_t *list_scores(const json_t *groups)
{
    json_t *names = json_object();
    for (size_t i = 0; i < json_array_size(groups); i++)
        if (json_string_at(json_array_get(groups, i), "metric", NULL))
            json_object_set_new(names, json_string_at(json_array_get(groups, i), "metric", ""), json_null());
    for (size_t i = 0; i < json_array_size(groups); i++)
        json_object_update_missing(names, json_object_get(json_array_get(groups, i), "scores"));
    return names;
}

static void add_row(json_t *table, json_t *start, json_t *names, const json_t *scores, json_t *left_out)
{
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        json_array_append_new(
            start, format_score(json_object_iter_key(at), json_object_get(scores, json_object_iter_key(at))));
    json_array_append_new(start, left_out);
    json_array_append_new(table, start);
}

static void drop_empty_columns(json_t *table)
{
    for (size_t column = json_array_size(json_array_get(table, 0)); column-- > 0;) {
        bool is_empty = true;
        for (size_t row = 1; row < json_array_size(table); row++)
            is_empty &= json_string_length(json_array_get(json_array_get(table, row), column)) == 0;
        for (size_t row = 0; is_empty && row < json_array_size(table); row++)
            json_array_remove(json_array_get(table, row), column);
    }
}

json_t *seed_table_of_groups(const json_t *groups)
{
    json_t *names = list_scores(groups), *head = json_pack("[sss]", "Runs", "Settings", "Seeds");
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        json_array_append_new(head, json_string(json_object_iter_key(at)));
    json_array_append_new(head, json_string("Left out"));
    json_t *table = json_pack("[o]", head);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        const char *name = json_string_at(group, "name", "");
        json_t *seeds = json_sprintf("%zu", json_array_size(json_object_get(group, "seeds"))),
               *settings = describe_settings(groups, group), *files = json_object_get(group, "further_dev_files");
        add_row(table, json_pack("[sOO]", name, settings, seeds), names, json_object_get(group, "scores"),
                describe_left_out(group));
        for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
            add_row(table, json_pack("[s++OO]", name, " on ", json_object_iter_key(at), settings, seeds), names,
                    json_object_iter_value(at), json_string(""));
        json_decref(settings);
        json_decref(seeds);
    }
    json_decref(names);
    drop_empty_columns(table);
    return table;
}

/* A row for each model */

typedef bool group_test(const json_t *a, const json_t *b);

static bool have_same_model(const json_t *a, const json_t *b)
{
    return have_same_option(a, b, "from");
}

static bool have_same_column(const json_t *a, const json_t *b)
{
    const char *metrics[] = {json_string_at(a, "metric", NULL), json_string_at(b, "metric", NULL)};
    return have_same_data(a, b) && (!metrics[0] || !metrics[1] || strcmp(metrics[0], metrics[1]) == 0);
}

static const json_t *main_score(const json_t *group)
{
    return json_object_get(json_object_get(group, "scores"), json_string_at(group, "metric", ""));
}

/* Returns an array with one of each kind of fine-tuning group. It is one that has scores, if there is any. */
static json_t *distinct_groups(const json_t *groups, group_test *are_same)
{
    json_t *distinct = json_array();
    for (size_t i = 0; i < json_array_size(groups); i++) {
        json_t *group = json_array_get(groups, i);
        size_t same = 0;
        while (same < json_array_size(distinct) && !are_same(group, json_array_get(distinct, same)))
            same++;
        if (same == json_array_size(distinct) && *option_of(group, "train"))
            json_array_append(distinct, group);
        else if (same < json_array_size(distinct) && !main_score(json_array_get(distinct, same)))
            json_array_set(distinct, same, group);
    }
    return distinct;
}

/* Returns the last part of the first path. For a file named as a split is, such as dev.tsv, it returns the folder's. */
static struct text short_name(const char *path, bool may_be_split)
{
    const char *end = strstr(path, " + /") ? strstr(path, " + /") : path + strlen(path), *name = end;
    while (name > path && name[-1] != '/')
        name--;
    struct text last = {name, end - name};
    if (!may_be_split || name - path < 2 ||
        !(text_starts_with(last, "dev") || text_starts_with(last, "valid") || text_starts_with(last, "test")))
        return last;
    const char *folder = name - 1;
    while (folder > path && folder[-1] != '/')
        folder--;
    return (struct text){folder, name - 1 - folder};
}

/* Names one of the groups by a path in its options, which is shortened unless that would make it ambiguous. */
static struct text name_by_path(const json_t *groups, size_t index, const char *option)
{
    const char *path = option_of(json_array_get(groups, index), option);
    bool is_data = strcmp(option, "from") != 0;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const char *other = option_of(json_array_get(groups, i), option);
        if (strcmp(other, path) != 0 && text_equals(short_name(other, is_data), short_name(path, is_data)))
            return text_of(path);
    }
    return short_name(path, is_data);
}

/* Columns that are scored on one file are told apart by the first run of each. */
static json_t *heading_of(const json_t *columns, size_t index)
{
    const json_t *column = json_array_get(columns, index);
    struct text name = name_by_path(columns, index, "dev");
    bool shares_file = false;
    for (size_t i = 0; i < json_array_size(columns); i++)
        shares_file |= i != index && have_same_option(column, json_array_get(columns, i), "dev");
    return json_sprintf("%.*s%s%s (%s)", (int)name.bytes, name.data, shares_file ? ", as in " : "",
                        shares_file ? json_string_at(column, "name", "") : "",
                        json_string_at(column, "metric", "no score yet"));
}

static double mean_of(const json_t *summary)
{
    return json_number_value(json_object_get(summary, "mean"));
}

static const json_t *find_best_score(const json_t *groups, const json_t *model, const json_t *column)
{
    double sign = metric_is_minimized(json_string_at(column, "metric", "")) ? -1 : 1;
    const json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i), *score = main_score(group);
        if (score && have_same_model(group, model) && have_same_column(group, column) &&
            (!best || sign * mean_of(score) > sign * mean_of(best)))
            best = score;
    }
    return best;
}

/*
 * The average is blank if the model lacks a column, a column is not a score from 0 to 100, or two have the same data.
 */
static json_t *row_of_model(const json_t *groups, const json_t *models, size_t index, const json_t *columns)
{
    struct text name = name_by_path(models, index, "from");
    json_t *row = json_pack("[s%]", name.data, (size_t)name.bytes);
    double sum = 0;
    bool has_average = json_array_size(columns) > 1;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *metric = json_string_at(json_array_get(columns, i), "metric", "");
        const json_t *best = find_best_score(groups, json_array_get(models, index), json_array_get(columns, i));
        json_array_append_new(row, best ? format_score(metric, best) : json_string("-"));
        sum += mean_of(best);
        has_average &= best && !metric_is_minimized(metric);
        for (size_t earlier = 0; earlier < i; earlier++)
            has_average &= !have_same_data(json_array_get(columns, earlier), json_array_get(columns, i));
    }
    json_array_append_new(row,
                          has_average ? json_sprintf("%.2f", sum / (double)json_array_size(columns)) : json_string(""));
    return row;
}

json_t *seed_table_of_best(const json_t *groups)
{
    json_t *models = distinct_groups(groups, have_same_model), *columns = distinct_groups(groups, have_same_column);
    json_t *head = json_pack("[s]", "Model"), *table = json_pack("[o]", head);
    for (size_t i = 0; i < json_array_size(columns); i++)
        json_array_append_new(head, heading_of(columns, i));
    json_array_append_new(head, json_string("Average"));
    for (size_t i = 0; i < json_array_size(models); i++)
        json_array_append_new(table, row_of_model(groups, models, i, columns));
    drop_empty_columns(table);
    bool compares = json_array_size(models) > 1 || json_array_size(columns) > 1;
    json_decref(columns);
    json_decref(models);
    if (!compares)
        json_decref(table);
    return compares ? table : NULL;
}
