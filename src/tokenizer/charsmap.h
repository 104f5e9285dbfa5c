/* SentencePiece's precompiled table of character replacements. It is a double-array trie, followed by the strings. */
#pragma once

#include "tokenizer/aligned_text.h"

struct charsmap {
    struct buffer table;
    bool changes_ascii[128];
};

/* Checks `table`, and fills in the rest. Returns false if the table is damaged. Lookups check their own bounds. */
bool charsmap_complete(struct charsmap *map);

/* Makes the replacements as Hugging Face's tokenizers makes them. */
void charsmap_apply(const struct charsmap *map, struct rewriter *r);

/* Whether spaces stay as they are, and tabs and line feeds become spaces. */
bool charsmap_makes_spaces(const struct charsmap *map);
