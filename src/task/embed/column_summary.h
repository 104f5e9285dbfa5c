/* What a column of a file of pairs seems to hold, judged by its cells alone. */
#pragma once

#include "task/table/table.h"

enum column_kind {
    COLUMN_EMPTY,
    COLUMN_PHRASES,
    COLUMN_CLASSES,     /* only a few distinct words */
    COLUMN_FEW_PHRASES, /* which may be classes, or a few texts that have many partners */
    COLUMN_WORDS,
    COLUMN_NUMBERS,
    COLUMN_NUMBER_LISTS,
    COLUMN_ROW_NUMBERS,
};

struct column_summary {
    enum column_kind kind;
    int64_t distinct;       /* values; 0 for phrases and lists of numbers */
    double largest_integer; /* 0 if the column has fractions */
    double smallest;        /* of its numbers and 0 */
    bool is_lists_as_text;  /* such as ['a', 'b'], which pandas writes into a CSV file */
};

/* Fails only if a column of a Parquet file cannot be read. */
bool column_summarize(struct table *t, int32_t column, struct column_summary *summary, struct error *err);
