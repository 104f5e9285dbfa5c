#include "io/parquet/thrift.h"

#include "io/protobuf.h"

enum { MAX_DEPTH = 32 };

static void expect(struct thrift *t, bool condition)
{
    if (!condition)
        *t = (struct thrift){text_of(""), .failed = true};
}

static struct text take_bytes(struct thrift *t, int64_t bytes)
{
    expect(t, bytes <= t->rest.bytes);
    struct text taken = {t->rest.data, t->failed ? 0 : bytes};
    t->rest = text_after(t->rest, taken.bytes);
    return taken;
}

static uint8_t take_byte(struct thrift *t)
{
    struct text byte = take_bytes(t, 1);
    return byte.bytes ? (uint8_t)*byte.data : 0;
}

static uint64_t take_varint(struct thrift *t)
{
    uint64_t value = 0;
    expect(t, protobuf_take_varint(&t->rest, &value));
    return t->failed ? 0 : value;
}

/* Reads the length of a string or a container. Each of its items takes a byte at least. */
static int64_t take_length(struct thrift *t)
{
    uint64_t length = take_varint(t);
    expect(t, length <= (uint64_t)t->rest.bytes);
    return t->failed ? 0 : (int64_t)length;
}

bool thrift_next_field(struct thrift *t, struct thrift_field *f)
{
    uint8_t header = take_byte(t);
    if (header == THRIFT_STOP)
        return false;
    int64_t id = header >> 4 ? f->id + (header >> 4) : zigzag_decode(take_varint(t));
    expect(t, id >= INT16_MIN && id <= INT16_MAX);
    *f = (struct thrift_field){(int)id, header & 15};
    return !t->failed;
}

bool thrift_flag(struct thrift *t, struct thrift_field f)
{
    expect(t, f.type == THRIFT_TRUE || f.type == THRIFT_FALSE);
    return f.type == THRIFT_TRUE;
}

int64_t thrift_int64(struct thrift *t, struct thrift_field f)
{
    expect(t, f.type >= THRIFT_I16 && f.type <= THRIFT_I64);
    return zigzag_decode(take_varint(t));
}

int32_t thrift_int32(struct thrift *t, struct thrift_field f)
{
    int64_t value = thrift_int64(t, f);
    expect(t, value >= INT32_MIN && value <= INT32_MAX);
    return t->failed ? 0 : (int32_t)value;
}

struct text thrift_binary(struct thrift *t, struct thrift_field f)
{
    expect(t, f.type == THRIFT_BINARY);
    return take_bytes(t, take_length(t));
}

void thrift_enter_struct(struct thrift *t, struct thrift_field f)
{
    expect(t, f.type == THRIFT_STRUCT);
}

static int64_t take_list_header(struct thrift *t, enum thrift_type *item_type)
{
    uint8_t header = take_byte(t);
    *item_type = header & 15;
    int64_t count = header >> 4 == 15 ? take_length(t) : header >> 4;
    expect(t, count <= t->rest.bytes);
    return t->failed ? 0 : count;
}

int64_t thrift_enter_list(struct thrift *t, struct thrift_field f)
{
    enum thrift_type item_type = THRIFT_STRUCT;
    expect(t, f.type == THRIFT_LIST);
    int64_t count = take_list_header(t, &item_type);
    expect(t, count == 0 || item_type == THRIFT_STRUCT);
    return t->failed ? 0 : count;
}

/* A boolean is a part of its field's header, but takes a byte of its own as an item of a container. */
static enum thrift_type as_item(enum thrift_type type)
{
    return type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep */
static void skip_value(struct thrift *t, enum thrift_type type, int depth)
{
    expect(t, depth < MAX_DEPTH && type >= THRIFT_TRUE && type <= THRIFT_UUID);
    if (t->failed)
        return;
    if (type == THRIFT_BYTE || type == THRIFT_DOUBLE || type == THRIFT_UUID) {
        take_bytes(t, type == THRIFT_BYTE ? 1 : type == THRIFT_DOUBLE ? 8 : 16);
    } else if (type >= THRIFT_I16 && type <= THRIFT_I64) {
        take_varint(t);
    } else if (type == THRIFT_BINARY) {
        take_bytes(t, take_length(t));
    } else if (type == THRIFT_LIST || type == THRIFT_SET) {
        enum thrift_type item_type = THRIFT_STRUCT;
        for (int64_t left = take_list_header(t, &item_type); left > 0 && !t->failed; left--)
            skip_value(t, as_item(item_type), depth + 1);
    } else if (type == THRIFT_MAP) {
        int64_t left = take_length(t);
        for (uint8_t types = left > 0 ? take_byte(t) : 0; left > 0 && !t->failed; left--) {
            skip_value(t, as_item(types >> 4), depth + 1);
            skip_value(t, as_item(types & 15), depth + 1);
        }
    } else if (type == THRIFT_STRUCT) {
        for (struct thrift_field f = {0}; thrift_next_field(t, &f);)
            skip_value(t, f.type, depth + 1);
    }
}

void thrift_skip(struct thrift *t, struct thrift_field f)
{
    skip_value(t, f.type, 0);
}
