#include "io/json.h"

#include "base/file.h"
#include "base/integer.h"
#include "io/json_long_string.h"
#include "io/utf8.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* jansson's own messages quote the text, which may be confidential. */
static const char *cause_of(const json_error_t *problem)
{
    if (text_starts_with(text_of(problem->text), "invalid Unicode"))
        return "a string holds half a surrogate pair, as when text is cut within an emoji: remove that \\u escape";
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

/* Returns `value`. If that is NULL, it also sets `err` from `problem`. */
static json_t *explain(json_t *value, const json_error_t *problem, struct error *err)
{
    if (!value && problem->line > 1)
        error_format(err, STATUS_BAD_INPUT, "not valid JSON at line %d, column %d: %s", problem->line, problem->column,
                     cause_of(problem));
    else if (!value)
        error_format(err, STATUS_BAD_INPUT, "not valid JSON at column %d: %s", problem->column, cause_of(problem));
    return value;
}

json_t *json_parse(const char *text, int64_t bytes, struct error *err)
{
    json_error_t problem;
    return explain(json_loadb(text, (size_t)bytes, 0, &problem), &problem, err);
}

static json_t *load_record(struct text text, json_error_t *problem)
{
    json_t *value = json_loadb(text.data, (size_t)text.bytes, JSON_ALLOW_NUL, problem);
    if (value || json_error_code(problem) != json_error_numeric_overflow)
        return value;
    return json_loadb(text.data, (size_t)text.bytes, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, problem);
}

/* Returns the length of the NaN or Infinity that the text starts with, or 0. */
static int64_t non_finite_bytes(struct text text)
{
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (text_starts_with(text, words[i]))
            return (int64_t)strlen(words[i]);
    return 0;
}

/*
 * Copies the text with null in place of each NaN or Infinity outside a string. Returns false, and copies nothing, if
 * there is none.
 */
static bool replace_non_finite(struct text text, struct buffer *into)
{
    int64_t copied = 0;
    bool in_string = false;
    for (int64_t at = 0; at < text.bytes; at++) {
        int64_t word = in_string ? 0 : non_finite_bytes(text_after(text, at));
        if (word > 0) {
            buffer_append(into, text.data + copied, at - copied);
            buffer_printf(into, "%-*s", (int)word, "null");
            copied = at + word;
            at = copied - 1;
        } else if (text.data[at] == '"') {
            in_string = !in_string;
        } else if (text.data[at] == '\\') {
            at++;
        }
    }
    if (copied > 0)
        buffer_append(into, text.data + copied, text.bytes - copied);
    return copied > 0;
}

json_t *json_parse_record(const char *text, int64_t bytes, struct error *err)
{
    json_error_t problem;
    struct buffer strict = {0};
    json_t *value = json_parse_with_long_string((struct text){text, bytes});
    if (!value)
        value = load_record((struct text){text, bytes}, &problem);
    if (!value && replace_non_finite((struct text){text, bytes}, &strict))
        value = load_record((struct text){strict.data, strict.length}, &problem);
    buffer_free(&strict);
    return explain(value, &problem, err);
}

json_t *json_read_file(const char *path, struct error *err)
{
    struct buffer text = {0};
    json_t *value = NULL;
    if (file_read(path, JSON_MAX_FILE_BYTES, &text, err)) {
        struct text body = utf8_without_bom((struct text){text.data, text.length});
        value = json_parse(body.data, body.bytes, err);
        if (!value)
            error_prepend(err, "%s", path);
    }
    buffer_free(&text);
    return value;
}

/* NOLINTNEXTLINE(misc-no-recursion): JSON is nested */
static bool fits_15_digits(json_t *value)
{
    if (json_is_real(value)) {
        char digits[32];
        snprintf(digits, sizeof digits, "%.15g", json_real_value(value));
        return strtod(digits, NULL) == json_real_value(value);
    }
    bool fits = true;
    for (size_t i = 0; fits && i < json_array_size(value); i++)
        fits = fits_15_digits(json_array_get(value, i));
    for (void *at = json_object_iter(value); fits && at; at = json_object_iter_next(value, at))
        fits = fits_15_digits(json_object_iter_value(at));
    return fits;
}

char *json_text(const json_t *value)
{
    /* 17 digits always read back exactly, but print 0.1 as 0.10000000000000001, so 15 are used if they are enough. */
    char *dumped = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(fits_15_digits((json_t *)value) ? 15 : 17));
    require(dumped);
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
