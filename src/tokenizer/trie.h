/* Finds the keys that a text starts with. It is a hash table of every prefix of the keys that ends a character. */
#pragma once

#include "tokenizer/unicode.h"
#include "tokenizer/vocab.h"

/* Starts as {0}. */
struct trie {
    struct vocab prefixes;
    int32_t *values; /* by prefix: the value if it is a whole key, or else VOCAB_ABSENT */
    int64_t capacity;
};

/* Adds a key, which is valid UTF-8 and not empty. If it is there already, its value is replaced. */
void trie_add(struct trie *t, struct text key, int32_t value);

/*
 * Returns the value of the shortest key that `text` starts with and that is longer than `*bytes`, and sets `*bytes` to
 * its length. Returns VOCAB_ABSENT if there is none. Start with `*bytes` at 0, in a trie that has a key.
 */
static inline int32_t trie_next(const struct trie *t, struct text text, int64_t *bytes)
{
    for (int64_t end = *bytes; end < text.bytes;) {
        end += unicode_char_bytes(text.data[end]);
        int32_t prefix = vocab_find(&t->prefixes, (struct text){text.data, end});
        if (prefix == VOCAB_ABSENT)
            break;
        if (t->values[prefix] != VOCAB_ABSENT) {
            *bytes = end;
            return t->values[prefix];
        }
    }
    return VOCAB_ABSENT;
}

void trie_free(struct trie *t);
