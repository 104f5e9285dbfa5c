/* The field ids are those of parquet.thrift, in the specification apache/parquet-format. */
#include "io/parquet/footer.h"

#include "base/integer.h"
#include "io/parquet/thrift.h"
#include "io/utf8.h"

#include <stdlib.h>

enum { MAX_SCHEMA_DEPTH = 100, MAX_FIELDS = 1000 * 1000 };

/* Types */

/* Applies a ConvertedType, which is how older writers say what a value means. */
static void apply_converted_type(struct field *field, int32_t type)
{
    enum { UTF8, MAP, MAP_KEY_VALUE, LIST, ENUM, DECIMAL, DATE, TIME, TIMESTAMP = 9, UINT = 11, INT = 15, JSON = 19 };
    enum { BSON = 20, INTERVAL };
    static const char *const unsupported[] = {
        [MAP] = "map",   [MAP_KEY_VALUE] = "map", [DECIMAL] = "decimal",     [DATE] = "date",
        [TIME] = "time", [TIME + 1] = "time",     [TIMESTAMP] = "timestamp", [TIMESTAMP + 1] = "timestamp",
        [BSON] = "BSON", [INTERVAL] = "interval"};
    field->is_list |= type == LIST;
    field->is_unsigned |= type >= UINT && type < INT;
    if (type >= 0 && type < COUNT_OF(unsupported) && unsupported[type])
        field->unsupported = unsupported[type];
}

static void parse_integer_type(struct thrift *t, struct field *field)
{
    enum { IS_SIGNED = 2 };
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);)
        if (f.id == IS_SIGNED)
            field->is_unsigned = !thrift_flag(t, f);
        else
            thrift_skip(t, f);
}

static void parse_logical_type(struct thrift *t, struct field *field)
{
    enum { STRING = 1, MAP, LIST, ENUM, DECIMAL, DATE, TIME, TIMESTAMP, INTEGER = 10, ALWAYS_NULL, JSON, BSON, UUID };
    enum { FLOAT16 = 15, VARIANT, GEOMETRY, GEOGRAPHY };
    static const char *const unsupported[] = {[MAP] = "map",           [DECIMAL] = "decimal",     [DATE] = "date",
                                              [TIME] = "time",         [TIMESTAMP] = "timestamp", [BSON] = "BSON",
                                              [UUID] = "UUID",         [FLOAT16] = "float16",     [VARIANT] = "variant",
                                              [GEOMETRY] = "geometry", [GEOGRAPHY] = "geography"};
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);) {
        thrift_enter_struct(t, f);
        if (f.id == INTEGER)
            parse_integer_type(t, field);
        else
            thrift_skip(t, f);
        field->is_list |= f.id == LIST;
        field->is_always_null |= f.id == ALWAYS_NULL;
        if (f.id < 0 || f.id >= COUNT_OF(unsupported))
            field->unsupported = "unknown";
        else if (unsupported[f.id])
            field->unsupported = unsupported[f.id];
    }
}

/* The schema */

static void parse_field(struct thrift *t, struct field *field)
{
    enum { TYPE = 1, TYPE_LENGTH, REPETITION, NAME, CHILDREN, CONVERTED_TYPE, LOGICAL_TYPE = 10 };
    static const int32_t widths[] = {[PHYSICAL_INT32] = 4, [PHYSICAL_INT64] = 8,  [PHYSICAL_INT96] = 12,
                                     [PHYSICAL_FLOAT] = 4, [PHYSICAL_DOUBLE] = 8, [PHYSICAL_BYTE_ARRAY] = 0};
    struct text name = text_of("");
    int32_t type = -1, repetition = FIELD_REQUIRED;
    *field = (struct field){0};
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);) {
        if (f.id == TYPE) {
            type = thrift_int32(t, f);
        } else if (f.id == TYPE_LENGTH) {
            field->width = thrift_int32(t, f);
        } else if (f.id == REPETITION) {
            repetition = thrift_int32(t, f);
        } else if (f.id == NAME) {
            name = thrift_binary(t, f);
        } else if (f.id == CHILDREN) {
            field->children = thrift_int32(t, f);
        } else if (f.id == CONVERTED_TYPE) {
            apply_converted_type(field, thrift_int32(t, f));
        } else if (f.id == LOGICAL_TYPE) {
            thrift_enter_struct(t, f);
            parse_logical_type(t, field);
        } else {
            thrift_skip(t, f);
        }
    }
    field->name = string_format("%.*s", (int)name.bytes, name.data);
    field->repetition = repetition;
    field->type = type;
    if (type >= 0 && type < COUNT_OF(widths))
        field->width = widths[type];
    if (field->children == 0 && type == PHYSICAL_INT96)
        field->unsupported = "timestamp (INT96)";
    else if (field->children == 0 && (type < 0 || type > PHYSICAL_FIXED_LEN_BYTE_ARRAY))
        field->unsupported = "unknown";
    t->failed |= utf8_valid_bytes(name) < name.bytes || field->children < 0 || repetition < 0 ||
                 repetition > FIELD_REPEATED || (type == PHYSICAL_FIXED_LEN_BYTE_ARRAY && field->width <= 0);
}

/*
 * A list usually has three levels: the list, a repeated field, and the item. Older writers leave out the last, so that
 * the repeated field is itself the item. These are the specification's rules for telling the two forms apart.
 */
static bool link_list(struct field *list)
{
    struct field *repeated = list + 1;
    if (list->children != 1 || repeated->repetition != FIELD_REPEATED)
        return false;
    char *tuple = string_format("%s_tuple", list->name);
    repeated->wraps_item = repeated->children == 1 && repeated[1].repetition != FIELD_REPEATED &&
                           strcmp(repeated->name, "array") != 0 && strcmp(repeated->name, tuple) != 0;
    free(tuple);
    return true;
}

/* Works out the levels and the extent of a field and of those below it. Returns false if they do not form a tree. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_SCHEMA_DEPTH deep */
static bool link_field(struct footer *f, int32_t index, const struct field *parent, int depth)
{
    if (index >= f->field_count || depth > MAX_SCHEMA_DEPTH)
        return false;
    struct field *field = &f->fields[index];
    if (parent) {
        field->definition_level = parent->definition_level + (field->repetition != FIELD_REQUIRED);
        field->repetition_level = parent->repetition_level + (field->repetition == FIELD_REPEATED);
    }
    field->first_leaf = (int32_t)f->leaves;
    f->leaves += parent && field->children == 0;
    field->end = index + 1;
    for (int32_t i = 0; i < field->children; i++) {
        if (!link_field(f, field->end, field, depth + 1))
            return false;
        field->end = f->fields[field->end].end;
    }
    field->end_leaf = (int32_t)f->leaves;
    return !field->is_list || link_list(field);
}

static void parse_schema(struct thrift *t, int64_t count, struct footer *f)
{
    t->failed |= f->field_count + count > MAX_FIELDS;
    for (; count > 0 && !t->failed; count--) {
        f->fields = memory_reserve(f->fields, &f->field_capacity, f->field_count + 1, sizeof *f->fields);
        parse_field(t, &f->fields[f->field_count++]);
    }
}

/* Row groups */

static void parse_chunk_metadata(struct thrift *t, struct column_chunk *chunk)
{
    enum { CODEC = 4, VALUES, COMPRESSED_BYTES = 7, DATA_OFFSET = 9, DICTIONARY_OFFSET = 11 };
    int64_t dictionary = 0;
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);)
        if (f.id == CODEC)
            chunk->codec = thrift_int32(t, f);
        else if (f.id == VALUES)
            chunk->values = thrift_int64(t, f);
        else if (f.id == COMPRESSED_BYTES)
            chunk->bytes = thrift_int64(t, f);
        else if (f.id == DATA_OFFSET)
            chunk->start = thrift_int64(t, f);
        else if (f.id == DICTIONARY_OFFSET)
            dictionary = thrift_int64(t, f);
        else
            thrift_skip(t, f);
    /* Some writers give the offset 0 where there is no dictionary. */
    if (dictionary > 0 && dictionary < chunk->start)
        chunk->start = dictionary;
}

static struct column_chunk parse_chunk(struct thrift *t)
{
    enum { FILE_PATH = 1, METADATA = 3, CRYPTO_METADATA = 8 };
    struct column_chunk chunk = {0};
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);) {
        chunk.is_encrypted |= f.id == CRYPTO_METADATA;
        if (f.id == FILE_PATH) {
            chunk.is_in_other_file = thrift_binary(t, f).bytes > 0;
        } else if (f.id == METADATA) {
            thrift_enter_struct(t, f);
            parse_chunk_metadata(t, &chunk);
        } else {
            thrift_skip(t, f);
        }
    }
    return chunk;
}

/* The schema comes before the row groups, so the number of leaves is known. */
static void parse_row_group(struct thrift *t, struct footer *footer)
{
    enum { CHUNKS = 1, ROWS = 3 };
    struct row_group group = {footer->rows, .first_chunk = footer->chunk_count};
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);) {
        if (f.id == CHUNKS) {
            int64_t count = thrift_enter_list(t, f);
            t->failed |= count != footer->leaves || footer->chunk_count > group.first_chunk;
            for (; count > 0 && !t->failed; count--) {
                footer->chunks = memory_reserve(footer->chunks, &footer->chunk_capacity, footer->chunk_count + 1,
                                                sizeof *footer->chunks);
                footer->chunks[footer->chunk_count++] = parse_chunk(t);
            }
        } else if (f.id == ROWS) {
            group.rows = thrift_int64(t, f);
        } else {
            thrift_skip(t, f);
        }
    }
    t->failed |= group.rows < 0 || group.rows > INT64_MAX - footer->rows ||
                 footer->chunk_count - group.first_chunk != footer->leaves;
    if (t->failed || group.rows == 0) {
        footer->chunk_count = group.first_chunk;
        return;
    }
    footer->rows += group.rows;
    footer->groups = memory_reserve(footer->groups, &footer->group_capacity, footer->group_count + 1, sizeof group);
    footer->groups[footer->group_count++] = group;
}

/* The whole footer */

static void parse_key_value(struct thrift *t, struct footer *footer)
{
    enum { KEY = 1, VALUE };
    struct text key = {0};
    for (struct thrift_field f = {0}; thrift_next_field(t, &f);) {
        if (f.id == KEY) {
            key = thrift_binary(t, f);
        } else if (f.id == VALUE && text_equals(key, text_of("huggingface"))) {
            struct text value = thrift_binary(t, f);
            footer->hugging_face.length = 0;
            buffer_append(&footer->hugging_face, value.data, value.bytes);
        } else {
            thrift_skip(t, f);
        }
    }
}

bool footer_parse(struct footer *footer, struct text bytes, struct error *err)
{
    enum { SCHEMA = 2, ROWS, ROW_GROUPS, KEY_VALUES };
    struct thrift t = {.rest = bytes};
    int64_t rows = -1;
    for (struct thrift_field f = {0}; thrift_next_field(&t, &f);) {
        if (f.id == SCHEMA && footer->field_count == 0 && footer->group_count == 0) {
            parse_schema(&t, thrift_enter_list(&t, f), footer);
            if (!t.failed && !(link_field(footer, 0, NULL, 0) && footer->fields[0].end == footer->field_count))
                return refuse_damaged(err, "its schema is malformed, or is nested over 100 deep");
        } else if (f.id == ROWS) {
            rows = thrift_int64(&t, f);
        } else if (f.id == ROW_GROUPS) {
            for (int64_t left = thrift_enter_list(&t, f); left > 0 && !t.failed; left--)
                parse_row_group(&t, footer);
        } else if (f.id == KEY_VALUES) {
            for (int64_t left = thrift_enter_list(&t, f); left > 0 && !t.failed; left--)
                parse_key_value(&t, footer);
        } else {
            thrift_skip(&t, f);
        }
    }
    if (t.failed || footer->field_count == 0)
        return refuse_damaged(err, "its footer is malformed");
    return rows == footer->rows || refuse_damaged(err, "its row groups do not add up to its number of rows");
}

void footer_free(struct footer *f)
{
    for (int64_t i = 0; i < f->field_count; i++)
        free(f->fields[i].name);
    free(f->fields);
    free(f->groups);
    free(f->chunks);
    buffer_free(&f->hugging_face);
}
