#include "support/parquet_files.h"

#include "base/file.h"
#include "base/integer.h"
#include "io/parquet/format.h"
#include "io/parquet/thrift.h"
#include "support/support.h"

static void put_byte(struct buffer *b, int64_t byte)
{
    buffer_append(b, &(uint8_t){(uint8_t)byte}, 1);
}

static void put_varint(struct buffer *b, int64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_byte(b, value | 0x80);
    put_byte(b, value);
}

/* `step` is the field's id less that of the field before. */
static void put_field(struct buffer *b, int step, enum thrift_type type)
{
    put_byte(b, step << 4 | (int)type);
}

static void put_number(struct buffer *b, int step, enum thrift_type type, int64_t value)
{
    put_field(b, step, type);
    put_varint(b, 2 * value);
}

static void put_name(struct buffer *b, int step, const char *name)
{
    put_field(b, step, THRIFT_BINARY);
    put_varint(b, (int64_t)strlen(name));
    buffer_printf(b, "%s", name);
}

static void put_list(struct buffer *b, int step, int64_t structs)
{
    put_field(b, step, THRIFT_LIST);
    put_byte(b, 0xF0 | THRIFT_STRUCT);
    put_varint(b, structs);
}

static void end_structs(struct buffer *b, int count)
{
    buffer_append(b, "\0\0", count);
}

static void put_page(struct buffer *file, struct parquet_recipe r, enum page_type type, int64_t first, int64_t rows)
{
    struct buffer body = {0};
    bool is_run = r.repeats_first && type == PAGE_DATA_V1;
    if (is_run) {
        put_byte(&body, 0);
        put_varint(&body, 2 * rows);
    }
    for (int64_t row = first; !is_run && row < first + rows; row++) {
        buffer_append(&body, &(uint32_t){(uint32_t)strlen(r.texts[row])}, sizeof(uint32_t));
        buffer_printf(&body, "%s", r.texts[row]);
    }
    put_number(file, 1, THRIFT_I32, type);
    put_number(file, 1, THRIFT_I32, r.expanded_page_bytes ? r.expanded_page_bytes : body.length);
    put_number(file, 1, THRIFT_I32, body.length);
    put_field(file, 2 + (int)type, THRIFT_STRUCT);
    put_number(file, 1, THRIFT_I32, r.claimed_rows ? r.claimed_rows : rows);
    put_number(file, 1, THRIFT_I32, is_run ? ENCODING_RLE_DICTIONARY : r.encoding);
    end_structs(file, 2);
    buffer_append(file, body.data, body.length);
    buffer_free(&body);
}

/* Appends the pages to the file, and their description to `groups`. Returns the rows that this claims. */
static int64_t put_row_group(struct buffer *file, struct buffer *groups, struct parquet_recipe r, int64_t first,
                             int64_t start)
{
    int64_t end = min64(first + r.group_rows, r.rows), rows = r.claimed_rows ? r.claimed_rows : end - first;
    int64_t length = file->length;
    if (r.repeats_first)
        put_page(file, r, PAGE_DICTIONARY, 0, 1);
    for (int64_t row = first; row < end; row += r.page_rows)
        put_page(file, r, PAGE_DATA_V1, row, min64(r.page_rows, end - row));
    put_list(groups, 1, 1);
    put_field(groups, 3, THRIFT_STRUCT);
    put_number(groups, 4, THRIFT_I32, r.codec);
    put_number(groups, 1, THRIFT_I64, rows);
    put_number(groups, 2, THRIFT_I64, file->length - length);
    put_number(groups, 2, THRIFT_I64, length - start);
    end_structs(groups, 2);
    put_number(groups, 2, THRIFT_I64, rows);
    end_structs(groups, 1);
    return rows;
}

void parquet_file_append(struct buffer *file, struct parquet_recipe r)
{
    r.group_rows = r.group_rows ? r.group_rows : max64(r.rows, 1);
    r.page_rows = r.page_rows ? r.page_rows : r.group_rows;
    struct buffer groups = {0};
    int64_t start = file->length, rows = 0;
    buffer_printf(file, "PAR1");
    for (int64_t first = 0; first < r.rows; first += r.group_rows)
        rows += put_row_group(file, &groups, r, first, start);

    int64_t footer_start = file->length;
    put_number(file, 1, THRIFT_I32, 1);
    put_list(file, 1, 2);
    put_name(file, 4, "schema");
    put_number(file, 1, THRIFT_I32, 1);
    end_structs(file, 1);
    put_number(file, 1, THRIFT_I32, PHYSICAL_BYTE_ARRAY);
    put_number(file, 2, THRIFT_I32, FIELD_REQUIRED);
    put_name(file, 1, "text");
    end_structs(file, 1);
    put_number(file, 1, THRIFT_I64, rows);
    put_list(file, 1, ceil_div(r.rows, r.group_rows));
    buffer_append(file, groups.data, groups.length);
    end_structs(file, 1);
    buffer_append(file, &(uint32_t){(uint32_t)(file->length - footer_start)}, sizeof(uint32_t));
    buffer_printf(file, "PAR1");
    buffer_free(&groups);
}

const char *parquet_scratch_file(const char *name, struct parquet_recipe r)
{
    struct buffer file = {0};
    struct error err;
    const char *path = scratch_file(name, "");
    parquet_file_append(&file, r);
    assert_ok(file_replace(path, file.data, file.length, &err), &err);
    buffer_free(&file);
    return path;
}
