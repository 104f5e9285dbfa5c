/*
 * Reads Thrift's compact protocol, in which Parquet stores its footer and its page headers. After malformed input,
 * `failed` stays set and every function returns 0 or nothing, so a caller needs to check only once, at the end.
 */
#pragma once

#include "io/text.h"

struct thrift {
    struct text rest;
    bool failed;
};

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

/* Starts as {0} for each struct, because a field's id is stored relative to the one before. */
struct thrift_field {
    int id;
    enum thrift_type type;
};

/* Moves to the struct's next field, whose value must then be read or skipped. Returns false at the struct's end. */
bool thrift_next_field(struct thrift *t, struct thrift_field *f);

/* These read the value of a field, and fail if it has another type. */
bool thrift_flag(struct thrift *t, struct thrift_field f);
int32_t thrift_int32(struct thrift *t, struct thrift_field f);
int64_t thrift_int64(struct thrift *t, struct thrift_field f);
struct text thrift_binary(struct thrift *t, struct thrift_field f);

/* Checks that the field is a struct, whose own fields follow. */
void thrift_enter_struct(struct thrift *t, struct thrift_field f);

/* Checks that the field is a list of structs, and returns how many follow. That is at most the bytes that are left. */
int64_t thrift_enter_list(struct thrift *t, struct thrift_field f);

void thrift_skip(struct thrift *t, struct thrift_field f);

/* Undoes the zigzag coding of a signed varint. Parquet's delta encodings use it too. */
static inline int64_t zigzag_decode(uint64_t coded)
{
    return (int64_t)(coded >> 1 ^ (0 - (coded & 1)));
}
