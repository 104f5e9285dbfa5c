/* BPE, which is the model of RoBERTa and ModernBERT. A word starts as characters, which are merged in a learned order.
 */
#pragma once

#include "tokenizer/subword.h"

extern const struct subword_algorithm bpe_algorithm;

/* Returns what starts every piece but a word's first, which is usually "". */
const char *bpe_prefix(const struct bpe *bpe);

/* Whether the model is nothing but its pieces and merges, as RoBERTa's is. */
bool bpe_is_plain(const struct subword_model *m);

/* Whether a completed model never needs its unknown token. */
bool bpe_spells_any_text(const struct bpe *bpe);
