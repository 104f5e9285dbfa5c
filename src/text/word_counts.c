#include "text/word_counts.h"

#include "tokenizer/wordpiece.h"

#include <stdlib.h>

void word_counts_free(struct word_counts *c)
{
    vocab_free(&c->words);
    free(c->counts);
    *c = (struct word_counts){0};
}

void word_counts_add(struct word_counts *c, struct text word, int64_t count)
{
    int32_t known = c->words.size, id = vocab_intern(&c->words, word);
    if (id == known) {
        c->counts = memory_reserve(c->counts, &c->capacity, id + 1, sizeof count);
        c->counts[id] = 0;
    }
    c->counts[id] += count;
}

static void take_word(void *context, struct text word)
{
    word_counts_add(context, word, 1);
}

static bool take_document(void *context, const struct document *d, struct error *err)
{
    enum { MAX_WORDS = 1 << 30 };
    struct word_counts *c = context;
    wordpiece_split(c->tokenizer, d->text, take_word, c);
    return c->words.size < MAX_WORDS || error_set(err, "the text has a billion different words: give a part of it");
}

struct document_sink word_counts_sink(struct word_counts *c)
{
    return (struct document_sink){c, take_document};
}
