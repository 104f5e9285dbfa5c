/* Reads CSV, TSV and similar tables, as spreadsheets and scripts save them. */
#pragma once

#include "io/grid.h"
#include "io/input.h"

#define SEPARATOR_NAMES "auto|tab|comma|semicolon|pipe|none"

enum separator { SEPARATOR_AUTO, SEPARATOR_TAB, SEPARATOR_COMMA, SEPARATOR_SEMICOLON, SEPARATOR_PIPE, SEPARATOR_NONE };

/* Whether a file's first line is one such as "sep=;", which Excel writes. It counts as a blank line. */
bool delimited_names_separator(struct text first_line);

/* Appends the whole file to `text`, which can then be split in several ways. */
bool delimited_read(struct buffer *text, struct input *in, struct error *err);

/*
 * Replaces the grid with the rows that start within the first `bytes` of the text, leaving out blank rows. With
 * SEPARATOR_NONE, every line up to the last that is not blank is a row, exactly as written. Returns 0 on success. If a
 * row's quotes are broken, it returns that row's line, and the grid then shows only how wide the first rows are.
 */
int64_t delimited_split(const char *text, enum separator separator, int64_t bytes, struct grid *g);

const char *separator_name(enum separator separator);
