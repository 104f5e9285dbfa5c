/* Rows that are no examples: those with a mark for "no label", totals, units, and a header that was shuffled in. */
#pragma once

#include "task/columns.h"

/*
 * Takes the rows with a mark out of the table, and logs them. Asks about a mark that may be a class as well, and about
 * a row that looks like one of the others. `kind` is HEAD_NONE if it is yet to be inferred. With `blanks` it judges
 * only the empty cells, and without it only the rest, since the kind decides whether an empty cell is a mark.
 */
bool unlabelled_drop(struct table *t, const struct columns *c, const struct task_request *r, enum head_kind kind,
                     bool blanks, struct error *err);
