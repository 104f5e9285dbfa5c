/* The parts of ALBERT's scheme that are filled from a spiece.model as well as from a tokenizer.json. */
#pragma once

#include "text/scheme.h"

enum { UNIGRAM_MOST_PIECE_BYTES = 256 };

struct unigram {
    double *scores; /* log probabilities, by id */
    double unknown_score;
    struct buffer charsmap; /* may be empty */
};

/* From an array of [piece, score]. */
bool unigram_read_pieces(struct tokenizer *t, const json_t *entries, struct error *err);
