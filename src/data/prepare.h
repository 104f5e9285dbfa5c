/* Turns users' text, or masked shards, into a corpus. docs/data.md describes the formats. */
#pragma once

#include "text/texts.h"
#include "tokenizer/tokenizer.h"

/* 1% of text is then held out, and nothing of masked shards, which often repeat a text with other partners. */
#define USUAL_HOLDOUT (-1.0)

struct prepare_request {
    struct reading_options reading;
    const struct tokenizer *tokenizer;
    const char *out;
    double holdout; /* each document's chance of being held out, in [0, 1); or USUAL_HOLDOUT */
    bool overwrite; /* even a corpus of other text */
};

/*
 * Collective. Logs what it assumes, and a summary. Replaces `out`, which must be a corpus if it exists, whole or not at
 * all. The same input gives the same bytes, on any number of ranks and threads.
 */
bool corpus_prepare(const struct prepare_request *r, const struct world *world, struct error *err);
