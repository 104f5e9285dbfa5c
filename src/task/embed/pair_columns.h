/* Which columns of a table hold an embedding model's anchors, their partners, hard negatives and scores. */
#pragma once

#include "task/table/columns.h"

/*
 * Reads the table and picks its columns. c->texts has the anchor's, the partner's, and then any of hard negatives.
 * c->labels has the column of scores, or none for pairs that simply belong together. `c` and `t` start as {0}, and must
 * be freed even after a failure.
 */
bool pair_columns_read_table(struct columns *c, struct table *t, const struct task_request *r, struct error *err);
