/* Finds and takes the columns of a file of pairs by their names, and words the refusals. */
#pragma once

#include "task/table/columns.h"

enum { NO_COLUMN = -1 };

struct pair_picker {
    struct columns *c; /* those taken so far */
    struct table *t;
    struct error *err;
};

bool picker_has_taken(const struct columns *c, int32_t column);

/* Does nothing for NO_COLUMN. */
void picker_take(struct column_list *list, int32_t column);

/* Takes the columns that an option gives by name or number. Takes none, and returns false, unless it finds them all. */
bool picker_take_named(const struct pair_picker *p, struct column_list *list, const char *names);

/* These two return NO_COLUMN unless a column of that name is still free. `names` is comma-separated. */
int32_t picker_find(const struct pair_picker *p, struct text name);
int32_t picker_find_first_of(const struct pair_picker *p, const char *names);

const char *picker_name_of(const struct pair_picker *p, int32_t column);

/* These two set the error and return false. The first also lists the file's columns. */
bool picker_refuse(const struct pair_picker *p, const char *problem, const char *remedy);
bool picker_refuse_column(const struct pair_picker *p, int32_t column, const char *problem, const char *remedy);

/* Returns "neg" for "neg_2". */
struct text name_without_number(const char *name);

bool name_is_of_ids(const char *name);
