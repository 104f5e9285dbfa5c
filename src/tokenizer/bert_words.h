/*
 * The fast path for BERT's pipeline. It finds the same words as BertNormalizer and BertPreTokenizer, in one pass and
 * with one table lookup for each character.
 */
#pragma once

#include "tokenizer/pre_tokenizers.h"
#include "tokenizer/unicode.h"

/* Returns the tables for these settings of the normalizer. Release them with free(). */
struct bert_words *bert_words_create(struct normalization normalization);

/* Passes each word of the text to the `take` of `s`. */
void bert_words_split(const struct bert_words *b, struct aligned_view text, struct splitting *s);
