/* Unigram, which is the model of ALBERT and XLM-R. It splits a word into its most probable sequence of pieces. */
#pragma once

#include "tokenizer/subword.h"

enum { UNIGRAM_MAX_PIECE_BYTES = 256 };

/* The score of a piece that no text encodes to. A tokenizer.json has no other way to mark such a piece. */
enum { UNIGRAM_NEVER = -10000 };

extern const struct subword_algorithm unigram_algorithm;
