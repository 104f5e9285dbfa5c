#include "io/parquet/assembly.h"

#include "base/log.h"
#include "io/utf8.h"

#include <math.h>

/* A row may be as large as a line of JSON Lines. */
enum { MAX_ROW_BYTES = 250 * 1000 * 1000 };

/* What a JSON value takes apart from its text, roughly. */
enum { VALUE_BYTES = 64 };

static bool count_memory(struct assembly *a, int64_t bytes)
{
    a->row_bytes += VALUE_BYTES + bytes;
    return a->row_bytes <= MAX_ROW_BYTES || error_set(a->err, "the row takes more than %s: break it into smaller ones",
                                                      format_bytes(MAX_ROW_BYTES).text);
}

/* A NUL is allowed, as it is in a string of JSON Lines. */
static bool is_utf8(struct text text)
{
    for (int64_t valid = 0; (valid = utf8_valid_bytes(text)) < text.bytes; text = text_after(text, valid + 1))
        if (text.data[valid] != '\0')
            return false;
    return true;
}

/* As json_parse_record does, this makes null of NaN and of infinities, and a real of an integer beyond 63 bits. */
static json_t *to_json(struct assembly *a, const struct field *leaf, struct text value)
{
    if (leaf->type == PHYSICAL_BYTE_ARRAY || leaf->type == PHYSICAL_FIXED_LEN_BYTE_ARRAY) {
        if (is_utf8(value))
            return json_stringn_nocheck(value.data, (size_t)value.bytes);
        a->has_invalid_text = true;
        return json_null();
    }
    union {
        uint64_t u64;
        int64_t i64;
        int32_t i32;
        float f32;
        double f64;
    } number = {0};
    memcpy(&number, value.data, (size_t)value.bytes);
    if (leaf->type == PHYSICAL_BOOLEAN)
        return json_boolean(number.u64);
    if (leaf->type == PHYSICAL_FLOAT || leaf->type == PHYSICAL_DOUBLE) {
        double real = leaf->type == PHYSICAL_FLOAT ? number.f32 : number.f64;
        return isfinite(real) ? json_real(real) : json_null();
    }
    if (leaf->is_unsigned && number.i64 < 0)
        return json_real((double)number.u64);
    return json_integer(leaf->type == PHYSICAL_INT32 && !leaf->is_unsigned ? number.i32 : number.i64);
}

/* Takes a leaf's next entry, which must have the levels that the row so far implies. */
static bool take_entry(struct assembly *a, int32_t leaf, int32_t repetition_level, int32_t definition_level,
                       struct text *value)
{
    struct leaf_reader *r = &a->leaves[leaf];
    if (!leaf_peek(r, a->err))
        return false;
    if (!r->has_entry || r->repetition_level != (uint32_t)repetition_level ||
        r->definition_level != (uint32_t)definition_level)
        return refuse_damaged(a->err, "a column's levels do not form its rows");
    return leaf_take(r, value, a->err);
}

static json_t *discard(json_t *value)
{
    json_decref(value);
    return NULL;
}

/*
 * The functions below recurse as deep as the schema, whose depth is limited. In each, `level` is the repetition level
 * of the value's first entry.
 */
/* NOLINTBEGIN(misc-no-recursion) */

static json_t *read_field(struct assembly *a, const struct field *field, int32_t level);

/* Reads a field that is present, or one item of a repeated field. */
static json_t *read_present(struct assembly *a, const struct field *field, int32_t level)
{
    struct text value = text_of("");
    if (field->children == 0)
        return take_entry(a, field->first_leaf, level, field->definition_level, &value) && count_memory(a, value.bytes)
                   ? to_json(a, field, value)
                   : NULL;
    if (field->is_list || field->wraps_item)
        return read_field(a, field + 1, level);
    json_t *object = json_object();
    for (const struct field *child = field + 1; child < a->fields + field->end; child = a->fields + child->end)
        if (!count_memory(a, VALUE_BYTES + (int64_t)strlen(child->name)) ||
            json_object_set_new_nocheck(object, child->name, read_field(a, child, level)) != 0)
            return discard(object);
    return object;
}

static json_t *read_items(struct assembly *a, const struct field *field, int32_t level)
{
    struct leaf_reader *first = &a->leaves[field->first_leaf];
    json_t *items = json_array();
    do {
        if (!count_memory(a, 0) || json_array_append_new(items, read_present(a, field, level)) != 0 ||
            !leaf_peek(first, a->err))
            return discard(items);
        level = field->repetition_level;
    } while (first->has_entry && first->repetition_level == (uint32_t)level);
    return items;
}

static json_t *read_field(struct assembly *a, const struct field *field, int32_t level)
{
    struct leaf_reader *first = &a->leaves[field->first_leaf];
    if (!leaf_peek(first, a->err))
        return NULL;
    if (field->repetition == FIELD_REQUIRED || first->definition_level >= (uint32_t)field->definition_level)
        return field->repetition == FIELD_REPEATED ? read_items(a, field, level) : read_present(a, field, level);

    /* A null or an empty list has one entry in each leaf below it. */
    struct text none;
    for (int32_t leaf = field->first_leaf; leaf < field->end_leaf; leaf++)
        if (!take_entry(a, leaf, level, field->definition_level - 1, &none) || !count_memory(a, 0))
            return NULL;
    return field->repetition == FIELD_REPEATED ? json_array() : json_null();
}

/* NOLINTEND(misc-no-recursion) */

json_t *assemble_column(struct assembly *a, const struct field *column)
{
    return read_field(a, column, 0);
}
