/* Reads users' text files as documents, on the threads of all ranks. */
#pragma once

#include "text/documents.h"

/* The input options of the prepare and vocab commands. */
struct reading_options {
    const char *const *inputs; /* files, folders or "-" */
    int input_count;
    const char *text_field; /* the key of the text in JSON Lines, or its column in Parquet */
    const char *documents;  /* one of DOCUMENT_MODES: where the documents of plain text end */
    const char *encoding;   /* for files without a BOM; NULL for UTF-8 */
    bool skip_bad_records;
    int threads;         /* on this rank */
    int64_t block_bytes; /* 0 for CHUNK_BLOCK_BYTES */
};

/* Totals over all ranks. */
struct reading_totals {
    int64_t bytes;   /* after decompression */
    int64_t dropped; /* documents that were a bare title, or empty */
    int64_t skipped; /* bad records */
};

/* Checks the options, and lists the files. */
bool texts_list(const struct reading_options *o, struct sources *sources, struct error *err);

/*
 * Collective. Reads every document. `sinks` has one entry for each thread, and the documents are divided among them in
 * the order that text/worker_pool.h describes.
 */
bool texts_read(const struct reading_options *o, const struct sources *sources, const struct document_sink *sinks,
                const struct world *world, struct reading_totals *totals, struct error *err);

/* Logs the lines of a summary that say how many documents and records were left out. */
void texts_log_omissions(const struct reading_totals *t);

/* Sets the error for an input that held no `what`, such as "text". Always returns false. */
bool texts_refuse_empty(const struct reading_options *o, const struct reading_totals *t, const char *what,
                        struct error *err);
