/* Which columns of a table hold the texts, the labels and the ids. */
#pragma once

#include "task/table/table.h"

struct column_list {
    int32_t *items;
    int32_t count;
};

struct columns {
    struct column_list texts, labels, id; /* a classifier has 1 or 2 texts, and there is at most 1 id */
    bool are_phrases;                     /* most cells of the first text column have several words */
};

/*
 * Reads the table, picks its columns, and checks that every row has them. A column is picked by the options, or else by
 * the name that it had in training, or else by a conventional name. Failing that, the text is the only column of
 * phrases, and the label is the only remaining column that does not hold ids. If that is ambiguous, the error names the
 * option to give. `c` and `t` start as {0}, and must be freed even after a failure.
 */
bool columns_read_table(struct columns *c, struct table *t, const struct task_request *r,
                        struct table_settings settings, struct error *err);
void columns_free(struct columns *c);

/* Makes three empty lists with room for all the columns, for a task that picks them by rules of its own. */
void columns_open(struct columns *c, const struct table *t);

/* Does what columns_read_table does for a table that has already been read. */
bool columns_choose(struct columns *c, struct table *t, const struct task_request *r, struct error *err);

/* The same for a caller that uses only the texts. The cells of the other columns may be missing. */
bool columns_choose_texts(struct columns *c, struct table *t, const struct task_request *r, struct error *err);

/* Returns a new string that describes the file's format and columns, for the log. */
char *columns_describe(const struct columns *c, const struct table *t);

/* A new JSON array with the names of these columns. */
json_t *columns_names(const struct table *t, struct column_list list);

/* Returns a new JSON value with the row's id, or with its number from 0 if there is no id column. */
json_t *columns_id(const struct columns *c, const struct table *t, int64_t row);
