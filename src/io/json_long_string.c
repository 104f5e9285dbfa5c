#include "io/json_long_string.h"

#include "io/utf8.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { LONG_STRING_BYTES = 128 };

/* A NUL stands in for the long string while jansson parses the rest. */
#define STAND_IN "\\u0000"

/* Takes \uXXXX from the start of `rest`, and returns its value. Returns -1 if it is not there. */
static int32_t take_code_unit(struct text *rest)
{
    char digits[5] = {0};
    if (rest->bytes < 6 || !text_starts_with(*rest, "\\u"))
        return -1;
    memcpy(digits, rest->data + 2, 4);
    *rest = text_after(*rest, 6);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

/* Takes the escape at the start of `rest`, and appends its character. Returns false if it is not valid. */
static bool take_escape(struct text *rest, struct buffer *out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = rest->bytes > 1 ? memchr(letters, rest->data[1], sizeof letters - 1) : NULL;
    if (letter) {
        buffer_append(out, &meanings[letter - letters], 1);
        *rest = text_after(*rest, 2);
        return true;
    }
    int32_t code = take_code_unit(rest);
    if (code >= 0xD800 && code < 0xDC00) {
        int32_t low = take_code_unit(rest);
        code = low >= 0xDC00 && low < 0xE000 ? 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00) : -1;
    }
    if (code < 0 || !utf8proc_codepoint_valid(code))
        return false;
    uint8_t utf8[4];
    buffer_append(out, utf8, utf8proc_encode_char(code, utf8));
    return true;
}

/* Decodes the string that `rest` starts within, and takes it up to its closing quote. Returns false if it is not valid.
 */
static bool take_string(struct text *rest, struct buffer *out)
{
    for (out->length = 0;;) {
        struct text plain = {rest->data, 0};
        while (plain.bytes < rest->bytes && (uint8_t)plain.data[plain.bytes] >= ' ' && plain.data[plain.bytes] != '"' &&
               plain.data[plain.bytes] != '\\')
            plain.bytes++;
        if (plain.bytes == rest->bytes || utf8_valid_bytes(plain) < plain.bytes)
            return false;
        buffer_append(out, plain.data, plain.bytes);
        *rest = text_after(*rest, plain.bytes);
        if (*rest->data == '"')
            return true;
        if (*rest->data != '\\' || !take_escape(rest, out))
            return false;
    }
}

/* Decodes the record's first long string, and sets `place` to the bytes between its quotes. */
static bool find_long_string(struct text record, struct buffer *decoded, struct byte_span *place)
{
    struct text rest = record;
    for (const char *quote; rest.bytes > LONG_STRING_BYTES && (quote = memchr(rest.data, '"', (size_t)rest.bytes));) {
        place->start = quote + 1 - record.data;
        rest = text_after(record, place->start);
        if (!take_string(&rest, decoded))
            return false;
        place->end = rest.data - record.data;
        if (place->end - place->start >= LONG_STRING_BYTES)
            return true;
        rest = text_after(rest, 1);
    }
    return false;
}

static bool replace_stand_in(json_t *object, struct text string)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);
        if (json_string_length(value) == 1 && !*json_string_value(value))
            return json_string_setn_nocheck(value, string.data, (size_t)string.bytes) == 0;
    }
    return false;
}

json_t *json_parse_with_long_string(struct text record)
{
    struct buffer string = {0}, rest = {0};
    struct byte_span place;
    json_t *object = NULL;
    if (find_long_string(record, &string, &place)) {
        buffer_append(&rest, record.data, place.start);
        buffer_append(&rest, STAND_IN, sizeof STAND_IN - 1);
        buffer_append(&rest, record.data + place.end, record.bytes - place.end);
        if (strstr(rest.data, STAND_IN) == rest.data + place.start && !strstr(rest.data + place.start + 1, STAND_IN))
            object = json_loadb(rest.data, (size_t)rest.length, JSON_ALLOW_NUL, NULL);
    }
    if (object && !replace_stand_in(object, (struct text){string.data, string.length})) {
        json_decref(object);
        object = NULL;
    }
    buffer_free(&string);
    buffer_free(&rest);
    return object;
}
