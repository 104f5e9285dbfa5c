/* SentencePiece's compiled table of characters and their replacements: a double-array trie, and then the strings. */
#pragma once

#include "tokenizer/traced.h"

/* Whether its sizes agree. Lookups check their own bounds. */
bool charsmap_is_sound(struct text map);

/* Appends the text with its replacements made, as Hugging Face's tokenizers makes them. */
void charsmap_apply(struct text map, const struct traced *in, struct traced *out);
