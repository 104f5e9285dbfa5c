/* Groups the runs that differ only in their seed, and gives the mean and the standard deviation of their scores. */
#pragma once

#include "report/history.h"

/*
 * Returns a new array with an object for each group, in the order of their first runs. docs/glue.md describes its
 * keys, since report --json prints it.
 */
json_t *seed_groups_of(const struct history *runs, int count);

/* Whether any group has the scores of several seeds. */
bool seed_groups_have_several(const json_t *groups);
