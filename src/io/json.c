#include "io/json.h"

#include "base/file.h"
#include "io/utf8.h"

#include <stdlib.h>
#include <string.h>

/* jansson's own messages quote the text, which may be confidential. */
static const char *cause_of(const json_error_t *problem)
{
    switch (json_error_code(problem)) {
    case json_error_invalid_utf8:
        return "the text is not UTF-8";
    case json_error_premature_end_of_input:
        return "it ends too soon";
    case json_error_end_of_input_expected:
        return "more follows the first value";
    case json_error_stack_overflow:
        return "it is nested more than 2,048 deep";
    case json_error_numeric_overflow:
        return "a number is too large";
    default:
        return "bad syntax";
    }
}

static json_t *parse(const char *text, int64_t bytes, size_t flags, struct error *err)
{
    json_error_t problem;
    json_t *value = json_loadb(text, (size_t)bytes, flags, &problem);
    if (!value && problem.line > 1)
        error_format(err, STATUS_BAD_INPUT, "not valid JSON at line %d, column %d: %s", problem.line, problem.column,
                     cause_of(&problem));
    else if (!value)
        error_format(err, STATUS_BAD_INPUT, "not valid JSON at column %d: %s", problem.column, cause_of(&problem));
    return value;
}

json_t *json_parse(const char *text, int64_t bytes, struct error *err)
{
    return parse(text, bytes, 0, err);
}

json_t *json_parse_record(const char *text, int64_t bytes, struct error *err)
{
    return parse(text, bytes, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, err);
}

json_t *json_read_file(const char *path, struct error *err)
{
    struct buffer text = {0};
    json_t *value = NULL;
    if (file_read(path, JSON_MOST_FILE_BYTES, &text, err)) {
        struct text body = utf8_without_bom((struct text){text.data, text.length});
        value = json_parse(body.data, body.bytes, err);
        if (!value)
            error_prepend(err, "%s", path);
    }
    buffer_free(&text);
    return value;
}

static char *dump(const json_t *value, int digits)
{
    char *dumped = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(digits));
    require(dumped);
    return dumped;
}

char *json_text(const json_t *value)
{
    /* 17 digits always come back the same, but spell 0.1 as 0.10000000000000001. */
    char *dumped = dump(value, 15);
    json_t *again = json_loads(dumped, JSON_ALLOW_NUL, NULL);
    if (!json_equal(value, again)) {
        free(dumped);
        dumped = dump(value, 17);
    }
    json_decref(again);
    char *text = string_format("%s\n", dumped);
    free(dumped);
    return text;
}

bool json_write_file(const char *path, const json_t *value, struct error *err)
{
    char *text = json_text(value);
    bool ok = file_replace(path, text, (int64_t)strlen(text), err);
    free(text);
    return ok;
}

const char *json_as_key(const json_t *id, char digits[JSON_KEY_DIGITS])
{
    snprintf(digits, JSON_KEY_DIGITS, "%" JSON_INTEGER_FORMAT, json_integer_value(id));
    return json_is_string(id) ? json_string_value(id) : digits;
}

const char *json_string_at(const json_t *object, const char *key, const char *otherwise)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : otherwise;
}

bool json_flag_at(const json_t *object, const char *key, bool otherwise)
{
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : otherwise;
}
