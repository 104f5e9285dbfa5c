/* Remembers the pieces of the words that one thread has seen, since a few thousand words make up most of any text. */
#pragma once

#include "tokenizer/subword.h"

/* Starts as {0}, and serves one model. */
struct word_cache {
    struct vocab words;
    int32_t *ends; /* by word: where its pieces end in `pieces` */
    int64_t capacity;
    struct word_pieces pieces, uncached;
};

/* Returns the pieces of a word, which are valid until the next call, and sets `*count` to their number. */
const struct word_piece *word_cache_split(struct word_cache *c, const struct subword_model *m, struct text word,
                                          int64_t *count);

void word_cache_free(struct word_cache *c);
