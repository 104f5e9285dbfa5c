/* Whether a table's labels are one class a row, several, or values. */
#pragma once

#include "task/columns.h"

/* From the looks of the labels. Asks if they are ambiguous. */
bool problem_infer(const struct table *t, struct column_list columns, enum head_kind *kind, struct error *err);
