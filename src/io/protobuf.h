/* The wire format of protocol buffers. Each function that reads is false if the message is malformed. */
#pragma once

#include "base/memory.h"
#include "io/text.h"

struct protobuf_field {
    uint64_t number;
    struct text value; /* as it is encoded */
};

/* These remove it from the start of `rest`. */
bool protobuf_take(struct text *rest, struct protobuf_field *f);
bool protobuf_take_varint(struct text *rest, uint64_t *value);

/* The last field of that number; `value` stays as it is if there is none. */
bool protobuf_find(struct text message, uint64_t number, struct text *value);

/* These append a field. A text may be another message. */
void protobuf_put_varint(struct buffer *message, int number, uint64_t value);
void protobuf_put_float(struct buffer *message, int number, float value);
void protobuf_put_double(struct buffer *message, int number, double value);
void protobuf_put_text(struct buffer *message, int number, struct text value);
