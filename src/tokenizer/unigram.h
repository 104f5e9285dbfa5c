/* The parts of ALBERT's tokenizer model that are filled from a spiece.model as well as from a tokenizer.json. */
#pragma once

#include "tokenizer/tokenizer_model.h"

enum { UNIGRAM_MAX_PIECE_BYTES = 256 };

/* The score of a piece that text never yields. A tokenizer.json has no other way to mark one. */
enum { UNIGRAM_NEVER = -10000 };

struct unigram {
    double *scores; /* log probabilities, by id */
    double unknown_score;
    struct buffer charsmap; /* may be empty */
    /* An unknown character becomes the pieces of its bytes. ALBERT has none, so its rule for quotes is then off. */
    bool falls_back_to_bytes;
    int32_t byte_ids[256];
};

/* From an array of [piece, score]. */
bool unigram_read_pieces(struct tokenizer *t, const json_t *entries, struct error *err);
