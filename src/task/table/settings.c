#include "task/table/settings.h"

#include "io/json.h"

#include <string.h>

static enum choice choice_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return !value ? CHOICE_AUTO : json_is_true(value) ? CHOICE_YES : CHOICE_NO;
}

static json_t *choice_json(enum choice choice)
{
    return choice == CHOICE_AUTO ? NULL : json_boolean(choice == CHOICE_YES);
}

static enum separator separator_named(const char *name)
{
    enum separator s = SEPARATOR_NONE;
    while (s != SEPARATOR_AUTO && strcmp(name, separator_name(s)) != 0)
        s--;
    return s;
}

struct table_settings table_settings_load(const json_t *stored)
{
    return (struct table_settings){
        .labels = json_object_get(stored, "labels"),
        .class_names = json_object_get(stored, "class_names"),
        .texts = json_integer_value(json_object_get(stored, "texts")),
        .text_fields = json_object_get(stored, "text_fields"),
        .label_fields = json_object_get(stored, "label_fields"),
        .id_fields = json_object_get(stored, "id_fields"),
        .unnamed_columns = json_integer_value(json_object_get(stored, "unnamed_columns")),
        .text_is_phrases = json_flag_at(stored, "text_is_phrases", true),
        .separator = separator_named(json_string_at(stored, "separator", "")),
        .header = choice_at(stored, "header"),
        .merges_labels = choice_at(stored, "merge_labels"),
        .label_separator = json_string_at(stored, "label_separator", NULL),
        .missing_labels = json_string_at(stored, "missing_labels", NULL),
    };
}

void table_settings_store(const struct table_settings *s, json_t *stored)
{
    /* clang-format off */
    json_object_update_new(stored, json_pack("{sI sO sO sO sI sb ss* ss* ss so* so*}",
        "texts", (json_int_t)s->texts,
        "text_fields", s->text_fields,
        "label_fields", s->label_fields,
        "id_fields", s->id_fields,
        "unnamed_columns", (json_int_t)s->unnamed_columns,
        "text_is_phrases", s->text_is_phrases,
        "separator", s->separator ? separator_name(s->separator) : NULL,
        "label_separator", s->label_separator,
        "missing_labels", s->missing_labels ? s->missing_labels : "auto",
        "header", choice_json(s->header),
        "merge_labels", choice_json(s->merges_labels)));
    /* clang-format on */
}
