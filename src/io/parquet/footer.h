/* Parses the footer of a Parquet file, which holds the schema and says where each column of each row group lies. */
#pragma once

#include "base/memory.h"
#include "io/parquet/format.h"
#include "io/text.h"

/*
 * The schema is a tree of fields, stored in depth-first order. Field 0 is the root, its children are the table's
 * columns, and only its leaves have values in the file.
 */
struct field {
    char *name;
    enum repetition repetition;
    int32_t children, end;        /* `end` is the index of the first field that is not below this one */
    int32_t first_leaf, end_leaf; /* the leaves at or below it, numbered in order */
    int32_t definition_level,
        repetition_level; /* how many fields from the root to it are not required, and are repeated */

    bool is_list;            /* a list, whose only child is the repeated field */
    bool wraps_item;         /* the repeated field of a list, whose only child is the item */
    const char *unsupported; /* the name of its type if that cannot be read, and otherwise NULL */

    /* For a leaf: */
    enum physical_type type;
    int32_t width; /* the bytes of a value; 0 for a boolean or a byte array */
    bool is_unsigned, is_always_null;
};

/* The pages of one leaf in one row group. Its numbers are as the file gives them, and have not been checked. */
struct column_chunk {
    int64_t start, bytes, values;
    int32_t codec;
    bool is_encrypted, is_in_other_file;
};

struct row_group {
    int64_t first_row, rows;
    int64_t first_chunk; /* there is one chunk for each leaf */
};

/* Starts as {0}. Row groups without rows are left out. */
struct footer {
    struct field *fields;
    int64_t field_count, field_capacity, leaves;
    struct row_group *groups;
    int64_t group_count, group_capacity, rows;
    struct column_chunk *chunks;
    int64_t chunk_count, chunk_capacity;
    struct buffer hugging_face; /* the JSON in which the datasets library describes the columns; may be empty */
};

/* Call footer_free even after a failure. */
bool footer_parse(struct footer *f, struct text bytes, struct error *err);
void footer_free(struct footer *f);
