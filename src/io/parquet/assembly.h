/* Puts a row's value of one column together as JSON, from the entries of the column's leaves. */
#pragma once

#include "io/parquet/leaf_reader.h"

#include <jansson.h>

struct assembly {
    const struct field *fields;
    struct leaf_reader *leaves; /* by the number of the leaf */
    struct error *err;

    /* The caller resets these for each row. */
    int64_t row_bytes;     /* about the memory that the row takes, which is limited */
    bool has_invalid_text; /* some string was not UTF-8, and became null */
};

/* Returns the next value of a column, whose leaves must all be at the same row. Returns NULL on failure. */
json_t *assemble_column(struct assembly *a, const struct field *column);
