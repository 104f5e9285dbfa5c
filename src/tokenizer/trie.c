#include "tokenizer/trie.h"

#include <stdlib.h>

/* The prefixes are added from the longest down, since one that is known already has all its own prefixes. */
void trie_add(struct trie *t, struct text key, int32_t value)
{
    for (const char *end = key.data + key.bytes; end > key.data; unicode_previous(&end, key.data)) {
        int32_t known = t->prefixes.size, prefix = vocab_intern(&t->prefixes, (struct text){key.data, end - key.data});
        t->values = memory_reserve(t->values, &t->capacity, t->prefixes.size, sizeof value);
        if (prefix == known || value != VOCAB_ABSENT)
            t->values[prefix] = value;
        if (prefix < known)
            return;
        value = VOCAB_ABSENT;
    }
}

void trie_free(struct trie *t)
{
    vocab_free(&t->prefixes);
    free(t->values);
    *t = (struct trie){0};
}
