/* How labels are written in the cells of a table. */
#pragma once

#include "task/columns.h"

struct notation {
    char separator;   /* between the labels of a cell; 0 if a cell is one */
    bool is_by_place; /* a cell lists a 0 or a 1 for every label */
};

/* Calls back for each label that a row has, by its plain name. One column for each label has `columns.count` > 1. */
typedef void label_taker(void *context, struct text name);
void labels_of_row(const struct table *t, struct column_list columns, int64_t row, struct notation n, label_taker *take,
                   void *context);
void labels_of_cell(struct text cell, struct notation n, label_taker *take, void *context);

/* For multi-label cells. */
struct notation notation_find(const struct table *t, int32_t column, const char *separator);

/* The mark that would part the column's labels. 0 if no cell has any. */
char cells_first_separator(const struct table *t, int32_t column);

/* Whether some cell is filled, and each that is holds a list, as JSON or Python writes one. */
bool cells_are_lists(const struct table *t, int32_t column);
