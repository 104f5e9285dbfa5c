/* BERT's tokenizer model: words and punctuation, each cut greedily into the longest pieces. */
#pragma once

#include "tokenizer/tokenizer_model.h"

#define WORDPIECE_PREFIX "##"

enum { WORDPIECE_USUAL_WORD_CHARS = 100, WORDPIECE_MAX_WORD_CHARS = 1000 };

/* A longer word is unknown. */
void wordpiece_limit_words(struct tokenizer *t, int max_chars);

/* Hands over the normalized words that are not too long, in place of their ids. Special tokens are not words. */
void wordpiece_split(const struct tokenizer *t, struct text text, void (*take)(void *context, struct text word),
                     void *context);
