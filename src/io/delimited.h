/* CSV, TSV and their like, as spreadsheets and scripts save them. */
#pragma once

#include "io/grid.h"
#include "io/input.h"

#define SEPARATOR_NAMES "auto|tab|comma|semicolon|pipe|none"

enum separator { SEPARATOR_AUTO, SEPARATOR_TAB, SEPARATOR_COMMA, SEPARATOR_SEMICOLON, SEPARATOR_PIPE, SEPARATOR_NONE };

/* Appends the whole file, which can then be split in several ways. Excel's first line, such as "sep=;", is blanked. */
bool delimited_read(struct buffer *text, struct input *in, struct error *err);

/*
 * Replaces the grid by the rows that start within `bytes`, without the blank ones. With SEPARATOR_NONE every line up to
 * the last text is a row, as it was written. Returns 0, or the line of a row whose quotes are broken; the grid then
 * shows only how wide the first rows are.
 */
int64_t delimited_split(const char *text, enum separator separator, int64_t bytes, struct grid *g);

const char *separator_name(enum separator separator);
