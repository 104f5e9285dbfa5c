/* Finds the keys that a text starts with. It is a trie over characters, whose edges are kept in a hash table. */
#pragma once

#include "tokenizer/unicode.h"
#include "tokenizer/vocab.h"

/* Starts as {0}. */
struct trie {
    struct vocab edges; /* each entry is a struct trie_step, and its id is the node that it leads to */
    int32_t *values;    /* by node: the value if a key ends there, or else VOCAB_ABSENT */
    int64_t capacity;
};

struct trie_step {
    int32_t from, code;
};

/* How far a search has come: the bytes of text that it has read, and the node that they lead to. */
struct trie_search {
    int64_t bytes;
    int32_t node;
};

#define TRIE_START ((struct trie_search){.node = -1})

/* Adds a key, which is valid UTF-8 and not empty. Returns the place of its value, which is VOCAB_ABSENT if it is new.
 */
int32_t *trie_add(struct trie *t, struct text key);

static inline bool trie_is_empty(const struct trie *t)
{
    return t->edges.size == 0;
}

/*
 * Returns the value of the next longer key that `text` starts with, and moves `s` to its end. Returns VOCAB_ABSENT, and
 * leaves `s` as it was, if there is none.
 */
static inline int32_t trie_next(const struct trie *t, struct text text, struct trie_search *s)
{
    int32_t node = s->node;
    for (const char *at = text.data + s->bytes, *end = text.data + text.bytes; at < end;) {
        struct trie_step edge = {node, unicode_next(&at, end)};
        node = vocab_find(&t->edges, (struct text){(const char *)&edge, sizeof edge});
        if (node == VOCAB_ABSENT)
            break;
        if (t->values[node] != VOCAB_ABSENT) {
            *s = (struct trie_search){at - text.data, node};
            return t->values[node];
        }
    }
    return VOCAB_ABSENT;
}

void trie_free(struct trie *t);
