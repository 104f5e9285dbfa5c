/* The tags that a model predicts, in the order of its head's outputs. */
#pragma once

#include "task/tag/sentences.h"
#include "task/task.h"

/*
 * Chooses a new model's tags from its training set, and stores them in the request's settings. They are those of the
 * pretrained model if that has all of them, and *fit_pretrained is then true.
 */
bool tag_labels_choose(const struct sentences *train, const struct task_request *r, bool *fit_pretrained,
                       struct error *err);

/* Returns the tags that the settings hold. Release them with vocab_free. */
struct vocab tag_labels_load(const json_t *settings);
