/* The ids that a tokenizer gives for the whole of a document, and where its sentences end among them. */
#pragma once

#include "text/documents.h"
#include "tokenizer/tokenizer.h"

/* Starts as {0}, and serves one document after another. */
struct document_ids {
    struct ids ids;
    struct sentence_ends sentences; /* in tokens. No sentence is empty, and a token is in the one in which it starts */
    struct ids scratch;
};

void document_ids_encode(struct document_ids *out, const struct tokenizer *t, const struct document *d);
void document_ids_free(struct document_ids *d);
