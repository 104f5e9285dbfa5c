/* The metrics of tagging. Those over entities are seqeval's, in its default mode. */
#pragma once

#include "task/tag/sentences.h"
#include "task/task.h"

/*
 * Returns a new object of metrics, with the main one first. `predicted` has an index into `names` for each word of
 * `gold`. The two sides may use different tag schemes.
 */
json_t *tags_score(const struct sentences *gold, const struct vocab *names, const int32_t *predicted);

/* Refuses a file that has none of the model's tags, and warns of one on which the model cannot score fully. */
bool tags_check_gold(const struct sentences *gold, const char *file, const struct vocab *names, struct error *err);

/* Scores a file of predictions against the request's file. Returns NULL on failure. */
json_t *tags_score_file(const struct task_request *r, const char *predictions, struct error *err);
