/* Learns merges by byte-pair encoding. Both WordPiece and BPE vocabularies are trained in this way. */
#pragma once

#include "text/vocab/word_counts.h"

/* Without a limit, one long run of a character would fill the vocabulary with entries of megabytes. */
enum { MAX_MERGED_CHARS = 256 };

/*
 * Grows `entries`, which holds the alphabet, until it has `size` entries or no pair is left to merge. Entries inside a
 * word begin with `prefix`, which may be empty. The left and the right id of each merge are appended to `merges`.
 *
 * As in Hugging Face's trainers, each new entry merges the two that are adjacent most often. Ties go to the pair of
 * earlier entries, so the order of the words does not matter. A word with a letter outside the alphabet is ignored.
 */
void merges_learn(const struct word_counts *words, const char *prefix, int32_t size, struct vocab *entries,
                  struct ids *merges);
