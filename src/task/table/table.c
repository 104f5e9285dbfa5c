#include "task/table/table.h"

#include "io/parquet/parquet.h"
#include "io/records.h"
#include "task/table/names.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct text table_value(const struct table *t, int64_t row, int32_t column)
{
    const char *cell = grid_cell(&t->grid, row, column);
    return text_trim(text_of(cell && *cell != *NULL_CELL ? cell : ""));
}

bool table_error_at_row(const struct table *t, int64_t row, struct error *err)
{
    int64_t line = t->grid.rows[row].line;
    if (t->parquet_files) {
        int64_t file = 0;
        for (row = t->grid.rows[row].number; row >= parquet_rows(t->parquet_files[file]);)
            row -= parquet_rows(t->parquet_files[file++]);
        return error_context(err, "%s, row %" PRId64, t->files.items[file], row + 1);
    }
    return error_context(err, "%s, %s %" PRId64, t->name, line ? "line" : "record", line ? line : row + 1);
}

bool value_is_decimal(struct text value, double *number)
{
    char copy[64], *end = NULL;
    if (value.bytes == 0 || value.bytes >= (int64_t)sizeof copy)
        return false;
    snprintf(copy, sizeof copy, "%.*s", (int)value.bytes, value.data);
    char *comma = strchr(copy, ',');
    if (comma)
        *comma = '.';
    *number = strtod(copy, &end);
    return !*end && !copy[strspn(copy, "0123456789+-.eE")] && isfinite(*number);
}

bool value_is_number(struct text value, double *number)
{
    return value_is_decimal(value, number) && !memchr(value.data, ',', (size_t)value.bytes);
}

int value_as_switch(struct text value)
{
    value = value_without_zero_fraction(value);
    return names_contain("0,false", value) ? 0 : names_contain("1,true", value) ? 1 : -1;
}

bool value_is_na(const char *na_values, struct text value)
{
    if (value.bytes == 0 || names_equal(value, text_of(BLANK_NAME)))
        return value.bytes == 0 && names_contain(na_values, text_of(BLANK_NAME));
    return names_contain(na_values, value) || names_contain(na_values, value_without_zero_fraction(value));
}

const char *value_class_name(const json_t *class_names, struct text value)
{
    double index = 0;
    return class_names && value_is_number(value, &index) && index >= 0 && index < (double)json_array_size(class_names)
               ? json_string_value(json_array_get(class_names, (size_t)index))
               : NULL;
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

/* Some scripts, such as Chinese, have no spaces. They are recognized by characters of three or more bytes. */
bool value_is_phrase(struct text value)
{
    enum { MIN_WIDE_CHARACTERS = 5 };
    bool has_space = false, has_letter = false;
    int64_t wide = 0;
    for (int64_t i = 0; i < value.bytes; i++) {
        has_space |= is_blank(value.data[i]);
        has_letter |= value.data[i] & 0x80 || isalpha((uint8_t)value.data[i]);
        wide += (uint8_t)value.data[i] >= 0xE0;
    }
    return !text_starts_with(value, LIST_ITEM) && ((has_space && has_letter) || wide >= MIN_WIDE_CHARACTERS);
}

static void count_value(struct column_stats *s, struct text value, int64_t rows)
{
    double number = 0;
    bool is_number = value_is_decimal(value, &number);
    s->cells += rows;
    s->distinct++;
    s->words += !is_number;
    s->fractions += is_number && number != floor(number) ? rows : 0;
    s->switches += value_as_switch(value) >= 0 ? rows : 0;
    const char *comma = strchr(value.data, ',');
    s->has_decimal_comma |= comma && (strlen(comma) != 4 || text_starts_with(value, "0,"));
    s->lists += cell_is_list(value) ? rows : 0;
    s->sum += is_number ? number * (double)rows : 0;
    s->min = is_number ? fmin(s->min, number) : s->min;
    s->max = is_number ? fmax(s->max, number) : s->max;
    s->separator = cell_separator(value, s->separator);
}

struct column_stats table_column_stats(const struct table *t, int32_t column, const char *na_values)
{
    struct column_stats s = {.value_counts = memory_alloc(t->grid.row_count, sizeof *s.value_counts)};
    for (int64_t row = 0; row < t->grid.row_count; row++) {
        struct value_count *value_count = &s.value_counts[vocab_intern(&s.values, table_value(t, row, column))];
        value_count->first_row = value_count->rows++ ? value_count->first_row : row;
    }
    for (int32_t i = 0; i < s.values.size; i++)
        if (vocab_token(&s.values, i).bytes > 0 && !value_is_na(na_values, vocab_token(&s.values, i)))
            count_value(&s, vocab_token(&s.values, i), s.value_counts[i].rows);
    s.repeats = 4 * s.distinct <= s.cells;
    return s;
}

void column_stats_free(struct column_stats *s)
{
    vocab_free(&s->values);
    free(s->value_counts);
}

/* JSON */

static bool has_nul(const json_t *value)
{
    return json_is_string(value) && strlen(json_string_value(value)) < json_string_length(value);
}

/* Returns false for a missing value, an object, a list, a text with a NUL, or a number that has lost digits. */
static bool append_scalar(struct buffer *cell, const json_t *value)
{
    if (json_is_integer(value))
        buffer_printf(cell, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        buffer_printf(cell, "%.15g", json_real_value(value));
    else
        buffer_printf(cell, "%s",
                      json_is_string(value) ? json_string_value(value)
                      : json_is_null(value) ? NULL_CELL
                      : json_is_true(value) ? "true"
                                            : "false");
    return value && !json_is_object(value) && !json_is_array(value) && !has_nul(value) &&
           fabs(json_real_value(value)) < 1e15;
}

void table_set_json_cell(struct table *t, int64_t row, int32_t column, const json_t *value)
{
    struct buffer cell = {0};
    buffer_append(&cell, LIST_ITEM, json_is_array(value));
    bool is_there = json_is_array(value) || append_scalar(&cell, value);
    for (size_t i = 0; is_there && i < json_array_size(value); i++) {
        buffer_append(&cell, LIST_ITEM, i > 0);
        is_there = !json_is_null(json_array_get(value, i)) && append_scalar(&cell, json_array_get(value, i));
    }
    if (value && !is_there && column < MAX_KEYS && t->unreadable_rows[column] == 0)
        t->unreadable_rows[column] = row + 1;
    grid_set_cell(&t->grid, row, column, (struct text){is_there ? cell.data : NULL, cell.length});
    buffer_free(&cell);
}

bool table_add_record(struct table *t, json_t *record, int64_t line, struct error *err)
{
    if (!json_is_object(record))
        return error_set(err, "it is not an object");
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        const json_t *value = json_object_iter_value(at);
        if (has_nul(value))
            return error_set(err, "a text holds a NUL character");
        int32_t column = vocab_intern(&t->names, text_of(json_object_iter_key(at)));
        if (column >= MAX_KEYS)
            return error_set(err, "the records have over %d keys: write each row as an object of its own", MAX_KEYS);
        t->is_quoted[column] |= json_is_string(value);
    }
    grid_add_row(&t->grid, line);
    for (int32_t column = 0; column < t->names.size; column++) {
        grid_add_cell(&t->grid, (struct text){0});
        table_set_json_cell(t, t->grid.row_count - 1, column,
                            json_object_get(record, vocab_token(&t->names, column).data));
    }
    return true;
}

static bool take_record(void *table, json_t *record, int64_t line, struct error *err)
{
    return table_add_record(table, record, line, err);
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

static bool split_text(struct table *t, const char *text, const struct task_request *r, struct error *err)
{
    return table_split(t, text, r, err) && table_take_header(t, r, err);
}

static bool number_rows(struct table *t, struct error *err)
{
    for (int64_t row = 0; row < t->grid.row_count; row++)
        t->grid.rows[row].number = row;
    return t->grid.row_count > 0 || error_set(err, "%s has no rows", t->name);
}

bool table_parse(struct table *t, const char *text, const char *name, const struct task_request *r,
                 struct table_settings settings, struct error *err)
{
    *t = (struct table){.name = name, .separator = r->table.separator, .settings = settings};
    return split_text(t, text, r, err) && number_rows(t, err);
}

static bool read_text_file(struct table *t, const struct task_request *r, struct error *err)
{
    struct input *in = task_open_file(t->files.items[0], r->encoding, err);
    struct buffer text = {0};
    t->has_header = t->is_json = in && records_are_likely(in);
    bool ok = in && (t->is_json ? records_read(in, take_record, t, err)
                                : delimited_read(&text, in, err) && split_text(t, text.data, r, err));
    buffer_free(&text);
    input_close(in);
    return ok;
}

bool table_read(struct table *t, const struct task_request *r, struct table_settings settings, struct error *err)
{
    *t = (struct table){.name = request_name(r), .separator = r->table.separator, .settings = settings};
    if (!r->path) {
        take_texts(t, r->texts);
        return true;
    }
    if (!task_list_files(r->path, r->purpose, &t->files, err))
        return false;
    if (t->files.count == 1 && path_is_folder(r->path))
        t->name = t->files.items[0];
    bool ok = parquet_recognise(t->files.items[0]) ? table_open_parquet(t, err) : read_text_file(t, r, err);
    return ok && number_rows(t, err);
}

void table_free(struct table *t)
{
    table_close_parquet(t);
    file_names_free(&t->files);
    grid_free(&t->grid);
    vocab_free(&t->names);
}
