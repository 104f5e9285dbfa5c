/* How often each word occurs, once the text is normalized and split as BERT's tokenizer does it. */
#pragma once

#include "text/documents.h"
#include "tokenizer/vocab.h"

struct tokenizer;

/* The caller sets `tokenizer`, which needs no entries but the special ones, and zeroes the rest. */
struct word_counts {
    const struct tokenizer *tokenizer;
    struct vocab words;
    int64_t *counts, capacity; /* [words.size] */
};

void word_counts_free(struct word_counts *c);

/* Words that are too long for the tokenizer are left out. */
struct document_sink word_counts_sink(struct word_counts *c);

void word_counts_add(struct word_counts *c, struct text word, int64_t count);
