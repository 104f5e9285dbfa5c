/* WordPiece, which is BERT's model. It splits a word greedily, from the left, into the longest pieces. */
#pragma once

#include "tokenizer/subword.h"

#define WORDPIECE_PREFIX "##"

enum { WORDPIECE_DEFAULT_WORD_CHARS = 100, WORDPIECE_MAX_WORD_CHARS = 1000, WORDPIECE_MAX_PREFIX_BYTES = 16 };

struct wordpiece {
    char prefix[WORDPIECE_MAX_PREFIX_BYTES + 1]; /* starts every piece but a word's first */
    int max_word_chars;                          /* a longer word is unknown */
};

extern const struct subword_algorithm wordpiece_algorithm;

bool wordpiece_is_too_long(const struct wordpiece *w, struct text word);
