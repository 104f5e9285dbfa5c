#include "io/protobuf.h"

enum wire { WIRE_VARINT = 0, WIRE_8_BYTES = 1, WIRE_SIZED = 2, WIRE_4_BYTES = 5 };

bool protobuf_take_varint(struct text *rest, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && rest->bytes > 0; shift += 7) {
        uint8_t byte = (uint8_t)rest->data[0];
        *rest = text_after(*rest, 1);
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

bool protobuf_take(struct text *rest, struct protobuf_field *f)
{
    uint64_t key = 0, bytes = 0;
    if (!protobuf_take_varint(rest, &key))
        return false;
    struct text after = *rest;
    if (key % 8 == WIRE_VARINT && protobuf_take_varint(&after, &bytes))
        bytes = (uint64_t)(rest->bytes - after.bytes);
    else if (key % 8 == WIRE_4_BYTES || key % 8 == WIRE_8_BYTES)
        bytes = key % 8 == WIRE_4_BYTES ? 4 : 8;
    else if (key % 8 != WIRE_SIZED || !protobuf_take_varint(rest, &bytes))
        return false;
    if (bytes > (uint64_t)rest->bytes)
        return false;
    *f = (struct protobuf_field){key / 8, {rest->data, (int64_t)bytes}};
    *rest = text_after(*rest, (int64_t)bytes);
    return true;
}

bool protobuf_find(struct text message, uint64_t number, struct text *value)
{
    for (struct protobuf_field f; message.bytes > 0;) {
        if (!protobuf_take(&message, &f))
            return false;
        if (f.number == number)
            *value = f.value;
    }
    return true;
}

static void append_varint(struct buffer *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append(message, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    buffer_append(message, &(uint8_t){(uint8_t)value}, 1);
}

static void append_key(struct buffer *message, int number, enum wire wire)
{
    append_varint(message, (uint64_t)number * 8 + wire);
}

void protobuf_put_varint(struct buffer *message, int number, uint64_t value)
{
    append_key(message, number, WIRE_VARINT);
    append_varint(message, value);
}

void protobuf_put_float(struct buffer *message, int number, float value)
{
    append_key(message, number, WIRE_4_BYTES);
    buffer_append(message, &value, sizeof value);
}

void protobuf_put_double(struct buffer *message, int number, double value)
{
    append_key(message, number, WIRE_8_BYTES);
    buffer_append(message, &value, sizeof value);
}

void protobuf_put_text(struct buffer *message, int number, struct text value)
{
    append_key(message, number, WIRE_SIZED);
    append_varint(message, (uint64_t)value.bytes);
    buffer_append(message, value.data, value.bytes);
}
