/* Reads sentences from CoNLL and CoNLL-U files, and finds the columns of their words and tags. */
#pragma once

#include "task/tag/sentences.h"
#include "task/tag/tag_fields.h"

/* Whether a file for prediction has one word on each line, and not one text. `labels` are the model's tags. */
bool conll_is_likely(struct text text, const json_t *labels);

/* `name` is the file's, for messages. */
bool conll_read(struct sentences *s, struct text text, const char *name, const struct tag_fields *fields,
                struct error *err);
