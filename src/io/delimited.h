/* Reads CSV, TSV and similar tables, as spreadsheets and scripts save them. */
#pragma once

#include "io/grid.h"
#include "io/input.h"
#include "io/tab_quotes.h"

#define SEPARATOR_NAMES "auto|tab|comma|semicolon|pipe|none"

enum separator { SEPARATOR_AUTO, SEPARATOR_TAB, SEPARATOR_COMMA, SEPARATOR_SEMICOLON, SEPARATOR_PIPE, SEPARATOR_NONE };

/* Appends the whole file to `text`, which can then be split in several ways. */
bool delimited_read(struct buffer *text, struct input *in, struct error *err);

/*
 * Appends whole lines, about INPUT_HEAD_BYTES of them, and adds their number to *lines. A block does not end within a
 * quoted cell, nor after a blank row, which would be taken for one at the end of the file.
 */
bool delimited_read_block(struct buffer *text, struct input *in, enum separator separator, int64_t *lines,
                          struct error *err);

/*
 * Replaces the grid with the rows that start within the first `bytes` of the text, leaving out blank rows. With
 * SEPARATOR_NONE, every line up to the last that is not blank is a row, exactly as written. After a fault, the grid
 * shows only how wide the first rows are. A row's `number` counts the rows before it, including those of several empty
 * cells, but not blank lines.
 */
struct quote_fault delimited_split(const char *text, enum separator separator, int64_t bytes, struct grid *g);

/* Splits one of a file's blocks. `known` passes from each block to the next, so that all are read alike. */
struct quote_fault delimited_split_block(const char *text, enum separator separator, int64_t bytes,
                                         struct tab_quotes *known, struct grid *g);

const char *separator_name(enum separator separator);
