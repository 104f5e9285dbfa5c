#include "text/word_counts.h"

#include "text/wordpiece.h"

#include <stdlib.h>

void word_counts_free(struct word_counts *c)
{
    vocab_free(&c->words);
    free(c->counts);
    buffer_free(&c->document);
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

static bool take_sentence(void *context, struct text sentence, bool after_space, struct error *err)
{
    (void)after_space, (void)err;
    struct word_counts *c = context;
    buffer_append(&c->document, sentence.data, sentence.bytes);
    buffer_append(&c->document, "\n", 1);
    return true;
}

static bool take_document_end(void *context, bool is_sound, struct error *err)
{
    enum { MOST_WORDS = 1 << 30 };
    struct word_counts *c = context;
    for (struct text rest = {c->document.data, c->document.length}; is_sound && rest.bytes > 0;)
        wordpiece_split(c->tokenizer, text_take_line(&rest), take_word, c);
    c->document.length = 0;
    return c->words.size < MOST_WORDS || error_set(err, "the text has a billion different words: give a part of it");
}

struct document_sink word_counts_sink(struct word_counts *c)
{
    return (struct document_sink){c, take_sentence, take_document_end};
}
