/* The tables of scores over seeds. Each is a new JSON array of rows, which are arrays of strings. The first is the
 * head. */
#pragma once

#include <jansson.h>

/* Has a row for each of seed_groups_of's groups, and one more for each of its further dev files. */
json_t *seed_table_of_groups(const json_t *groups);

/*
 * The table of a paper: it has a row for each pretrained model and a column for each data set, with the score of the
 * group that did best there. Returns NULL unless the groups fine-tune on several data sets or from several models.
 */
json_t *seed_table_of_best(const json_t *groups);
