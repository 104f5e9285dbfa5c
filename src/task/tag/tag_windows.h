/* Turns a sentence into a tagger's examples. A sentence that is too long for one is read in overlapping windows. */
#pragma once

#include "data/examples.h"

/* A word that has tokens. */
struct tokenized_word {
    int64_t first_token; /* in the examples' tokens */
    int32_t label;       /* the index of its gold tag among the model's, or NO_LABEL */
};

/*
 * Adds examples of at most `seq_len` tokens for a sentence whose tokens are consecutive, and end before `end_token`.
 * Each word is tagged in exactly one example, and in the order of the words.
 */
void tag_windows_add(struct examples *e, const struct tokenized_word *words, int64_t count, int64_t end_token,
                     int64_t seq_len);
