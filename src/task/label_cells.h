/* How several labels are written in one cell of a table. */
#pragma once

#include "task/table.h"

/* The cell without any brackets of a list, for cell_take_label. */
struct text cell_labels(struct text cell);

/* Removes the first label, and returns it without its quotes. With a separator of 0, that is all the rest. */
struct text cell_take_label(struct text *rest, char separator);

/* The mark that would part the labels of this cell and of others, for which it is `so_far`. 0 if none has any. */
char cell_separator(struct text cell, char so_far);

/* Whether it holds a list, as JSON had it or as Python prints one. */
bool cell_is_list(struct text cell);

/* Whether each cell lists a 0 or a 1 for every label. They are all as long, which lists of those two labels are not. */
bool cells_are_by_place(const struct table *t, int32_t column, char separator);
