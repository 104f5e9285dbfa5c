/* A user's rows, from JSON or a delimited file, with a name for each column. */
#pragma once

#include "task/task.h"
#include "text/vocab.h"

/* Starts a cell that was a list in JSON, and parts its items. */
#define LIST_MARK "\x1f"

/* All of a cell that was null in JSON. Its value is empty. */
#define NULL_MARK "\x1e"

enum { MOST_KEYS = 4096 };

struct table {
    const char *name;          /* of its file */
    struct grid grid;          /* without titles and headers */
    struct vocab names;        /* of the columns; without a header, their numbers from 1 */
    bool is_quoted[MOST_KEYS]; /* by key: whether some JSON record has a string for it */
    bool has_header, is_json;
    enum separator separator;
};

/* The rows are numbered from 0. With --text it has one. Call table_free even after a failure. */
bool table_read(struct table *t, const struct task_request *r, struct error *err);
void table_free(struct table *t);

/* Without the spaces around it. Empty if it is absent. */
struct text table_value(const struct table *t, int64_t row, int32_t column);

/* Puts the file and the row's place before the message. Yields false. */
bool table_blame(const struct table *t, int64_t row, struct error *err);

/* Whether all of a value is a finite decimal number. */
bool value_is_number(struct text value, double *number);

/* Spreadsheets and pandas write 1 as 1.0 at times. This gives "1" for that, and any other value as it is. */
struct text value_without_zero_fraction(struct text value);

/* Whether it has several words, in any script. */
bool value_is_phrase(struct text value);

/* Any character outside ASCII counts as one. */
bool value_has_letter(struct text value);

/* What a column holds, in the rows from some first one on. Empty cells do not count. */
struct column_facts {
    int64_t filled, distinct;
    int64_t numbers, fractions, switches; /* the last are 0, 1, true and false */
    int64_t phrases;
};
struct column_facts table_survey(const struct table *t, int32_t column, int64_t first_row);

/* 0 or 1; -1 for a value that is no switch. */
int value_as_switch(struct text value);

/* separator.c: splits the file into the grid, by the separator that is given or found. */
bool table_split(struct table *t, const struct delimited *d, const struct task_request *r, struct error *err);

/* header.c: finds the header in the grid, takes the names from it, and drops all that is not data. */
bool table_take_header(struct table *t, const struct task_request *r, struct error *err);

/* header.c: how many cells of the row are names that the options, the model or custom give to columns. At most 2. */
int table_count_known_names(const struct table *t, int64_t row, const struct task_request *r);
