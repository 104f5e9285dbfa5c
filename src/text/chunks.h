/*
 * Cuts a text file into chunks that can be read apart. The cuts depend on the text alone, so any number of workers find
 * the same documents. The text is divided into stretches of equal size, and each but the first has at most one cut:
 * before the first line that surely starts a document; failing that, in a whole stretch, before the white space that
 * ends its last line. A word ends there in every tokenizer, so the two parts of that document have the ids of the
 * whole.
 */
#pragma once

#include "io/input.h"
#include "text/layout.h"
#include "text/worker_pool.h"

/* So only a document of more than this is ever cut in two. That is about CORPUS_MAX_DOCUMENT_TOKENS of English. */
enum { CHUNK_STRETCH_BYTES = 4 << 20 };

enum cut { CUT_AT_FILE_EDGE, CUT_BETWEEN_DOCUMENTS, CUT_WITHIN_DOCUMENT };

struct chunk {
    struct text text; /* whole lines, except that a line's last white space follows a cut within a document */
    enum cut before, after;
};

struct chunking {
    struct input *input; /* just opened */
    struct layout layout;
    int64_t stretch_bytes;
    void *context;
    bool (*take)(void *context, struct chunk chunk, struct error *err); /* it counts the chunk's lines */
};

/* Has the chunks taken whose first stretch lies in the span. */
bool chunks_read(const struct chunking *c, struct worker *w, struct span span, struct error *err);
