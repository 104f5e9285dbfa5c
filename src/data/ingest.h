/* One worker's way into a corpus: it tokenizes, cuts long documents, and picks each one's side. */
#pragma once

#include "data/spool.h"
#include "text/document_ids.h"

/* The caller sets the first three fields and zeroes the rest. */
struct ingest {
    const struct tokenizer *tokenizer;
    double holdout; /* each document's chance of being held out */
    struct spool *spool;

    int64_t unknown_tokens;
    struct document_ids document;
    struct sentence_ends sentences; /* of the part of it that is being added */
    struct ids ids;                 /* of a masked sample, with its targets put back */
    char apart[64];                 /* keeps two threads' intakes out of one cache line */
};

void ingest_free(struct ingest *in);

struct document_sink ingest_sink(struct ingest *in);

/* For a document that has its ids already. */
bool ingest_add(struct ingest *in, const struct corpus_document *d, struct error *err);
