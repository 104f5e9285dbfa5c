#include "tokenizer/word_cache.h"

#include <stdlib.h>

/* A full cache takes about 10 MB. It is then emptied, so that it follows a change of language. */
enum { MAX_WORDS = 130000, MAX_PIECES = 500000, MAX_WORD_BYTES = 64 };

const struct word_piece *word_cache_split(struct word_cache *c, const struct subword_model *m, struct text word,
                                          int64_t *count)
{
    if (word.bytes > MAX_WORD_BYTES) {
        require(word.bytes <= INT32_MAX);
        c->uncached.count = 0;
        m->algorithm->split(m, word, &c->uncached);
        *count = c->uncached.count;
        return c->uncached.items;
    }
    if (c->words.size == MAX_WORDS || c->pieces.count > MAX_PIECES) {
        vocab_free(&c->words);
        c->pieces.count = 0;
    }
    int32_t known = c->words.size, entry = vocab_intern(&c->words, word);
    if (entry == known) {
        m->algorithm->split(m, word, &c->pieces);
        c->ends = memory_reserve(c->ends, &c->capacity, entry + 1, sizeof *c->ends);
        c->ends[entry] = (int32_t)c->pieces.count;
    }
    int32_t start = entry > 0 ? c->ends[entry - 1] : 0;
    *count = c->ends[entry] - start;
    return c->pieces.items + start;
}

void word_cache_free(struct word_cache *c)
{
    vocab_free(&c->words);
    free(c->ends);
    free(c->pieces.items);
    free(c->uncached.items);
}
