#include "tokenizer/steps.h"

#include "base/memory.h"

#include <string.h>

/* NOLINTNEXTLINE(misc-no-recursion): a Sequence may hold another */
static void append_steps(json_t *steps, const json_t *json, const char *key)
{
    const json_t *list = json_object_get(json, key);
    if (!json_is_array(list) && json && !json_is_null(json))
        json_array_append(steps, (json_t *)json);
    for (size_t i = 0; i < json_array_size(list); i++)
        append_steps(steps, json_array_get(list, i), key);
}

json_t *steps_flatten(const json_t *json, const char *key)
{
    json_t *steps = json_array();
    append_steps(steps, json, key);
    return steps;
}

json_t *steps_join(json_t *steps, const char *key)
{
    if (json_array_size(steps) > 1)
        return json_pack("{ss so}", "type", "Sequence", key, steps);
    json_t *only = json_array_size(steps) == 1 ? json_incref(json_array_get(steps, 0)) : json_null();
    json_decref(steps);
    return only;
}

int steps_choose(const char *feature, const char *name, const char *const *names, int count, struct error *err)
{
    for (int i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    struct buffer list = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", names[i]);
    error_format(err, STATUS_BAD_INPUT, "the %s \"%.40s\" is not supported: make the tokenizer with %s", feature, name,
                 list.data);
    buffer_free(&list);
    return -1;
}
