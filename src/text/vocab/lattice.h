/* The ways in which a Unigram model can split a word into pieces, and how likely each is. */
#pragma once

#include "text/vocab/substrings.h"

/* No probability may be lower, so that a product over the characters of a piece fits in a double. */
#define MIN_PIECE_PROBABILITY 1e-15

/* Finds the pieces that a text begins with. */
struct piece_trie {
    struct trie_edge *edges; /* an open-addressed hash table */
    uint64_t mask;
};

/* Each piece has at most MAX_PIECE_CHARS characters. */
struct piece_trie piece_trie_build(const struct vocab *pieces);
void piece_trie_free(struct piece_trie *trie);

struct piece_model {
    struct piece_trie trie;
    int32_t count;
    const double *probabilities; /* [count]. A character that is no piece has MIN_PIECE_PROBABILITY */
};

/*
 * The E step of EM. Sets expected[m->count] to how often each piece is used, if each word is split at random by the
 * model's probabilities. The result depends neither on the threads nor on the order of the words.
 */
void lattice_expect(const struct piece_model *m, const struct word_counts *words, int threads, double *expected);

/*
 * Returns how many tokens the most likely split of a piece's text has, among those that do not use that piece. A
 * character that is no piece takes a token for each of its bytes.
 */
int lattice_tokens_without(const struct piece_model *m, struct text text, int32_t piece);
