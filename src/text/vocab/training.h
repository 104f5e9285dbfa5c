/* Trains a vocabulary on users' text. */
#pragma once

#include "text/texts.h"
#include "text/vocab/trainer.h"

#define VOCAB_TYPES "wordpiece|bpe|unigram"
enum vocab_type { VOCAB_WORDPIECE, VOCAB_BPE, VOCAB_UNIGRAM };

struct vocab_request {
    struct reading_options reading;
    enum vocab_type type;
    int32_t size; /* including the five special tokens */
    struct vocab_casing casing;
    const char *out;
    bool overwrite; /* replace `out` even if it is a different tokenizer */
};

/*
 * Trains a vocabulary, writes it as a tokenizer.json, and logs a summary. It never replaces a file that is not a
 * tokenizer. Only one process calls this. The same text gives the same bytes on any number of threads.
 */
bool vocab_train(const struct vocab_request *r, struct error *err);
