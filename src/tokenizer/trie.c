#include "tokenizer/trie.h"

#include <stdlib.h>

int32_t *trie_add(struct trie *t, struct text key)
{
    int32_t node = TRIE_START.node;
    for (const char *at = key.data, *end = at + key.bytes; at < end;) {
        struct trie_step edge = {node, unicode_next(&at, end)};
        int32_t known = t->edges.size;
        node = vocab_intern(&t->edges, (struct text){(const char *)&edge, sizeof edge});
        if (node == known) {
            t->values = memory_reserve(t->values, &t->capacity, known + 1, sizeof *t->values);
            t->values[node] = VOCAB_ABSENT;
        }
    }
    return &t->values[node];
}

void trie_free(struct trie *t)
{
    vocab_free(&t->edges);
    free(t->values);
    *t = (struct trie){0};
}
