/* GPT-2's byte-level scheme: how it splits a text into words, and the letters in which it spells their bytes. */
#pragma once

#include "tokenizer/aligned_text.h"

#define BYTE_LEVEL_SPACE "\u0120"
#define BYTE_LEVEL_LINE_FEED "\u010a"

enum { BYTE_LEVEL_SPACE_CODE = 0x120 };

/*
 * Returns the length of the first word. That is an English contraction, or a run of one kind of character with an
 * optional space before it. A run of white space leaves its last character to the next word.
 */
int64_t byte_level_word_bytes(struct text text);

/* Returns the letter for a byte. Visible Latin-1 stands for itself, and the rest get U+0100 and onward, in order. */
int32_t byte_level_letter(uint8_t byte);

/* Appends the letters for the bytes of a word. */
void byte_level_spell(struct aligned_view word, struct aligned_text *out);

/* Appends the bytes that the letters stand for. Returns false if the text has any other character. */
bool byte_level_decode(struct text letters, struct buffer *bytes);
