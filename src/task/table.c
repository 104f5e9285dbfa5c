#include "task/table.h"

#include "io/records.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

struct text table_value(const struct table *t, int64_t row, int32_t column)
{
    const char *cell = grid_cell(&t->grid, row, column);
    return text_trim(text_of(cell && strcmp(cell, NULL_MARK) != 0 ? cell : ""));
}

bool table_blame(const struct table *t, int64_t row, struct error *err)
{
    int64_t line = t->grid.rows[row].line;
    return error_context(err, "%s, %s %" PRId64, t->name, line ? "line" : "record", line ? line : row + 1);
}

bool value_is_number(struct text value, double *number)
{
    char copy[64], *end = NULL;
    if (value.bytes == 0 || value.bytes >= (int64_t)sizeof copy)
        return false;
    snprintf(copy, sizeof copy, "%.*s", (int)value.bytes, value.data);
    *number = strtod(copy, &end);
    return !*end && !copy[strspn(copy, "0123456789+-.eE")] && isfinite(*number);
}

int value_as_switch(struct text value)
{
    static const char *const words[] = {"false", "true"};
    double number = 0;
    for (int i = 0; i < COUNT_OF(words); i++)
        if ((value.bytes == (int64_t)strlen(words[i]) && strncasecmp(value.data, words[i], strlen(words[i])) == 0) ||
            (value_is_number(value, &number) && number == i))
            return i;
    return -1;
}

struct text value_without_zero_fraction(struct text value)
{
    double number = 0;
    int64_t end = value.bytes;
    while (end > 0 && value.data[end - 1] == '0')
        end--;
    return end > 1 && value.data[end - 1] == '.' && value_is_number(value, &number) ? (struct text){value.data, end - 1}
                                                                                    : value;
}

bool value_has_letter(struct text value)
{
    for (int64_t i = 0; i < value.bytes; i++)
        if (value.data[i] & 0x80 || isalpha((uint8_t)value.data[i]))
            return true;
    return false;
}

/* Some scripts have no spaces, and their characters take three bytes. */
bool value_is_phrase(struct text value)
{
    enum { LEAST_WIDE_CHARACTERS = 5 };
    bool has_space = false;
    int64_t wide = 0;
    for (int64_t i = 0; i < value.bytes; i++) {
        has_space |= is_blank(value.data[i]);
        wide += (uint8_t)value.data[i] >= 0xE0;
    }
    return !text_starts_with(value, LIST_MARK) &&
           ((has_space && value_has_letter(value)) || wide >= LEAST_WIDE_CHARACTERS);
}

struct column_facts table_survey(const struct table *t, int32_t column, int64_t first_row)
{
    struct column_facts f = {0};
    struct vocab seen = {0};
    for (int64_t row = first_row; row < t->grid.row_count; row++) {
        struct text value = table_value(t, row, column);
        if (value.bytes == 0)
            continue;
        double number = 0;
        bool is_number = value_is_number(value, &number);
        f.filled++;
        f.numbers += is_number;
        f.fractions += is_number && number != floor(number);
        f.switches += value_as_switch(value) >= 0;
        f.phrases += value_is_phrase(value);
        vocab_intern(&seen, value);
    }
    f.distinct = seen.size;
    vocab_free(&seen);
    return f;
}

/* JSON */

/* False for null, an object or a list. */
static bool append_scalar(struct buffer *cell, const json_t *value)
{
    if (json_is_string(value))
        buffer_printf(cell, "%s", json_string_value(value));
    else if (json_is_integer(value))
        buffer_printf(cell, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        buffer_printf(cell, "%.15g", json_real_value(value));
    else if (json_is_boolean(value))
        buffer_printf(cell, "%s", json_is_true(value) ? "true" : "false");
    return json_is_string(value) || json_is_number(value) || json_is_boolean(value);
}

static void add_json_cell(struct grid *g, const json_t *value)
{
    struct buffer cell = {0};
    buffer_append(&cell, LIST_MARK, json_is_array(value));
    bool is_there = json_is_array(value) || append_scalar(&cell, value);
    for (size_t i = 0; is_there && i < json_array_size(value); i++) {
        buffer_append(&cell, LIST_MARK, i > 0);
        is_there = append_scalar(&cell, json_array_get(value, i));
    }
    if (json_is_null(value))
        buffer_append(&cell, NULL_MARK, 1);
    grid_add_cell(g, (struct text){is_there || json_is_null(value) ? cell.data : NULL, cell.length});
    buffer_free(&cell);
}

static bool take_record(void *table, json_t *record, int64_t line, struct error *err)
{
    struct table *t = table;
    if (!json_is_object(record))
        return error_set(err, "it is not an object");
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        const json_t *value = json_object_iter_value(at);
        if (json_is_string(value) && strlen(json_string_value(value)) < json_string_length(value))
            return error_set(err, "a text holds a NUL character");
        int32_t column = vocab_intern(&t->names, text_of(json_object_iter_key(at)));
        if (column >= MOST_KEYS)
            return error_set(err, "the records have over %d keys: write each row as an object of its own", MOST_KEYS);
        t->is_quoted[column] |= json_is_string(value);
    }
    grid_add_row(&t->grid, line);
    for (int32_t column = 0; column < t->names.size; column++)
        add_json_cell(&t->grid, json_object_get(record, vocab_token(&t->names, column).data));
    return true;
}

static void take_texts(struct table *t, const char *const texts[2])
{
    static const char *const names[] = {"text1", "text2"};
    t->has_header = true;
    grid_add_row(&t->grid, 1);
    for (int i = 0; i < 2 && texts[i]; i++) {
        vocab_append(&t->names, text_of(texts[1] ? names[i] : "text"));
        grid_add_cell(&t->grid, text_of(texts[i]));
    }
}

bool table_read(struct table *t, const struct task_request *r, struct error *err)
{
    *t = (struct table){.name = request_name(r), .separator = r->table.separator};
    if (!r->path) {
        take_texts(t, r->texts);
        return true;
    }
    struct input *in = input_open(r->path, r->encoding, err);
    struct delimited d = {0};
    t->has_header = t->is_json = in && records_are_likely(in);
    bool ok =
        in && (t->is_json ? records_read(in, take_record, t, err)
                          : delimited_read(&d, in, err) && table_split(t, &d, r, err) && table_take_header(t, r, err));
    buffer_free(&d.text);
    input_close(in);
    for (int64_t row = 0; row < t->grid.row_count; row++)
        t->grid.rows[row].number = row;
    return ok && (t->grid.row_count > 0 || error_set(err, "%s has no rows", t->name));
}

void table_free(struct table *t)
{
    grid_free(&t->grid);
    vocab_free(&t->names);
}
