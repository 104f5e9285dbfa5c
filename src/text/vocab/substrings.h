/* Finds the frequent substrings of words, which are the pieces that Unigram training starts from. */
#pragma once

#include "text/vocab/word_counts.h"

/* The most characters in a piece, as in SentencePiece. */
enum { MAX_PIECE_CHARS = 16 };

/*
 * Adds to `found` up to `limit` substrings of 2 to MAX_PIECE_CHARS characters, with their counts. They are those that
 * cover the most text, in that order. A substring is left out if it occurs only once, or if the same character always
 * follows it, since the longer substring then serves as well.
 */
void substrings_find(const struct word_counts *words, int32_t limit, struct word_counts *found);
