/* Joins the workers' spools into one corpus, whose bytes do not depend on how it was divided among them. */
#pragma once

#include "data/spool.h"

struct corpus_counts {
    int64_t documents, sentences, tokens;
};

/* A rank's spools. They follow one another, and those of the rank before. */
struct spools {
    struct spool *items;
    int count;
    const struct world *world;
};

/* Collective. */
struct corpus_counts corpus_count(struct spools s, enum corpus_side side);

/*
 * Collective. Drains the spools, and writes `path` whole or not at all. Without `overwrite`, it replaces only a corpus
 * with the same fingerprint.
 */
bool corpus_write(struct spools s, const struct tokenizer *tokenizer, const char *path, bool overwrite,
                  struct error *err);
