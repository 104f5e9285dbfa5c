/* Reads a chunk of text as documents. docs/data.md describes the formats, and defines a document's text in each. */
#pragma once

#include "io/json.h"
#include "text/chunks.h"
#include "text/sentences.h"

struct document {
    struct text text;               /* valid UTF-8, and not empty */
    struct sentence_ends sentences; /* in bytes, as sentences_find gives them */
};

/* Receives the documents in order. A document is valid only during the call. If `take` fails, the reading ends. */
struct document_sink {
    void *context;
    bool (*take)(void *context, const struct document *d, struct error *err);
};

/* One reader is used for all the chunks of one span. */
struct document_reader {
    struct document_sink sink;
    const char *text_field; /* the key of the text in JSON Lines, or its column in Parquet */
    struct input *input;
    struct layout layout;
    struct worker *worker;

    int64_t text_bytes; /* read so far */
    int64_t dropped;    /* documents that were a bare title, or empty */
};

/* Passes each of the chunk's documents to the sink. No document continues into the next chunk. */
bool documents_read(struct document_reader *r, struct chunk chunk, struct error *err);

/* Passes a record's document to the sink, or counts it as dropped. The record's text must be a string or null. */
bool documents_read_record(struct document_reader *r, const json_t *record, struct error *err);
