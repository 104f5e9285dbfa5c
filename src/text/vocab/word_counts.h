/* Counts the words of users' text. A vocabulary is trained on these counts alone. */
#pragma once

#include "text/texts.h"
#include "tokenizer/tokenizer.h"
#include "tokenizer/vocab.h"

/* Starts as {0}. */
struct word_counts {
    struct vocab words;
    int64_t *counts, capacity; /* [words.size] */
};

void word_counts_add(struct word_counts *c, struct text word, int64_t count);
void word_counts_free(struct word_counts *c);

/* Returns the words' ids as a new array, the most frequent first. Equal counts are in the order of their text. */
int32_t *word_counts_rank(const struct word_counts *c);

/*
 * Counts the words into which `splitter` splits the text, using the threads of one process. Fails if there are none, or
 * if the distinct words have too many bytes for a trainer to index with 32 bits.
 */
bool word_counts_read(struct word_counts *counts, const struct tokenizer *splitter, const struct reading_options *o,
                      const struct sources *sources, struct reading_totals *totals, struct error *err);

/* Returns the number of bytes in the first character of valid text that is not empty. */
static inline int first_char_bytes(const char *text)
{
    unsigned char first = (unsigned char)*text;
    return first < 0xC0 ? 1 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
}

/* Returns that character's bytes as one number, which sorts as the character does. */
static inline uint32_t first_char_key(const char *text)
{
    uint32_t key = (unsigned char)*text;
    for (int k = 1, bytes = first_char_bytes(text); k < bytes; k++)
        key = key << 8 | (unsigned char)text[k];
    return key;
}

/* Room for a character and a prefix of up to 4 bytes. */
struct letter_storage {
    char bytes[8];
};

/*
 * Removes the first character from `rest`, which is the end of `word`. Returns the character's vocabulary entry, which
 * begins with `prefix` unless the character starts the word.
 */
struct text word_take_letter(struct text word, struct text *rest, const char *prefix, struct letter_storage *storage);

/* Adds `count` to each of the word's letters, spelled as word_take_letter() spells them. */
void word_counts_add_letters(struct word_counts *letters, struct text word, int64_t count, const char *prefix);

/* Returns how often each letter occurs in the text. */
struct word_counts word_counts_letters(const struct word_counts *words, const char *prefix);
