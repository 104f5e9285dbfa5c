/*
 * Which column of a file of pairs holds their scores, if any. To overlook it would train the model to match texts that
 * do not belong together, so a doubtful column is refused. The columns of the texts must have been taken.
 */
#pragma once

#include "task/embed/pair_picker.h"

/* Takes the column of the scores. It takes none if all the pairs belong together. */
bool score_column_take(const struct pair_picker *p);

/* For a dev file under --label-field none. A doubt is only a warning here, and leaves the file without scores. */
void score_column_take_if_clear(const struct pair_picker *p);

/* Refuses a column of classes, such as entailment and contradiction. With `is_given`, an option has named it. */
bool score_column_check(const struct pair_picker *p, int32_t column, bool is_given);
