/* Remembers the pieces of the words that one thread has seen, since a few thousand words make up most of any text. */
#pragma once

#include "tokenizer/subword.h"

/* Starts as {0}, and serves one model. */
struct word_cache {
    struct cache_slot *slots; /* an open-addressed hash table */
    int32_t *records;         /* each word lies beside its pieces, so that a hit reads little memory */
    int64_t slot_count, words;
    int64_t used; /* the units of `records` */
    struct word_pieces fresh;
};

/* Returns the pieces of a word, which are valid until the next call, and sets `*count` to their number. */
const struct word_piece *word_cache_split(struct word_cache *c, const struct subword_model *m, struct text word,
                                          int64_t *count);

void word_cache_free(struct word_cache *c);
