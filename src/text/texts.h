/* Reads users' text files as documents, on the threads of all ranks. */
#pragma once

#include "text/documents.h"

/* What prepare and vocab are told about their input. */
struct reading_options {
    const char *const *inputs; /* files, folders or "-" */
    int input_count;
    const char *text_field; /* of JSON Lines */
    const char *documents;  /* one of DOCUMENT_MODES: where the documents of plain text end */
    const char *encoding;   /* of files without a BOM; NULL for UTF-8 */
    bool skip_bad_records;
    int threads;           /* of this rank */
    int64_t stretch_bytes; /* 0 for CHUNK_STRETCH_BYTES */
};

/* Over all ranks. */
struct reading_totals {
    int64_t bytes;   /* unpacked */
    int64_t dropped; /* documents that were a bare title, or empty */
    int64_t skipped; /* bad records */
};

/* Checks the options, and lists the files. */
bool texts_list(const struct reading_options *o, struct sources *sources, struct error *err);

/* Collective. There is a sink for each thread, and they get the documents in the order of text/worker_pool.h. */
bool texts_read(const struct reading_options *o, const struct sources *sources, const struct document_sink *sinks,
                const struct world *world, struct reading_totals *totals, struct error *err);

/* The lines of a summary that say what was left out. */
void texts_log_losses(const struct reading_totals *t);

/* The error for input that gave nothing. Yields false. */
bool texts_refuse_empty(const struct reading_options *o, const struct reading_totals *t, const char *what,
                        struct error *err);
