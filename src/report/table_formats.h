/* Writes a table of strings in a format for a page or a paper. Every cell is escaped, so that it stays text. */
#pragma once

#include "base/memory.h"

#include <jansson.h>

/* The first two are in the order of the choices of --table. */
enum table_format { TABLE_MARKDOWN, TABLE_LATEX, TABLE_HTML };

/* Appends `table`, which is an array of rows that are arrays of strings. The first row is the head. */
void table_format_put(struct buffer *out, const json_t *table, enum table_format format);
