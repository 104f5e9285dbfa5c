/*
 * Takes one column's texts from a delimited file, a block at a time. The caller matches its results to the file's rows
 * by their order alone, so a row that is added or left out by a wrong guess would shift all the later ones.
 */
#pragma once

#include "task/table/table.h"

struct block_reader {
    const struct table *layout;
    int32_t column;
    struct tab_quotes quoting;
    int64_t width_above; /* of the last row that was taken, or 0 */
    bool is_past_header;
    bool may_be_csv; /* it is named .csv, but is read as plain lines, since the first block has no quotes */
};

/* `first_block` is the table that the first block makes, and is borrowed. Fails if it may or may not have a header. */
bool block_reader_begin(struct block_reader *b, const struct table *first_block, int32_t column,
                        const struct task_request *r, struct error *err);

/* Appends a block's texts. A row of empty cells gives an empty text, unless no text follows it. */
bool block_take_texts(struct block_reader *b, const char *block, int64_t lines_before, struct vocab *texts,
                      struct error *err);
