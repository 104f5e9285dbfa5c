/* Writes the simplest Parquet file, with one required column of strings named "text", or a file that lies. */
#pragma once

#include "base/memory.h"

struct parquet_recipe {
    const char *const *texts;
    int64_t rows, page_rows, group_rows;

    /* Each of these is written in place of the truth, unless it is 0. */
    int64_t codec, encoding, expanded_page_bytes;
    int64_t claimed_rows; /* of each page and row group */
    /* Writes the first text as a dictionary, and each page as one run of it. Any number of rows then takes few bytes.
     */
    bool repeats_first;
};

void parquet_file_append(struct buffer *file, struct parquet_recipe r);

/* Writes the file in the scratch folder, and returns its path. */
const char *parquet_scratch_file(const char *name, struct parquet_recipe r);
