/* Trains a WordPiece vocabulary on users' text. */
#pragma once

#include "text/texts.h"

struct vocab_request {
    struct reading_options reading;
    int32_t size; /* with the five special tokens */
    bool lowercase, strip_accents;
    const char *out;
    bool overwrite; /* even another tokenizer */
};

/*
 * Run by one process. Writes a tokenizer.json, which replaces no other kind of file, and logs a summary. The
 * same text gives the same bytes, on any number of threads.
 */
bool vocab_train(const struct vocab_request *r, struct error *err);
