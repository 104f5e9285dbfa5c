/*
 * Reads many files, or one huge one, on the threads of all ranks. The files are laid end to end, and each worker gets
 * an equal run of their bytes. So the results of workers 0, 1, ... of ranks 0, 1, ... follow one another as the input
 * does, and workers need not talk. Each record belongs to the span in which it starts.
 */
#pragma once

#include "text/sources.h"

/* The part of a file that falls to one worker, in bytes as it is stored. */
struct span {
    const struct source *source;
    int64_t file;       /* its place among the sources */
    int64_t first, end; /* `end` is INT64_MAX for all the rest */
};

struct worker;

struct worker_pool {
    const struct sources *sources;
    const struct world *world;
    int threads;
    void *context;
    bool (*read)(void *context, struct worker *w, struct span span, struct error *err);
    bool skips_bad_records;

    int64_t skipped; /* the result: bad records, over all ranks */
};

/* Collective. Shows the progress. A failure soon stops every worker. */
bool worker_pool_run(struct worker_pool *c, struct error *err);

/* From 0 to the rank's threads. */
int worker_index(const struct worker *w);

/* Tells how far into the file the worker is. If this returns false, another has failed: return true, and at once. */
bool worker_goes_on(struct worker *w, int64_t position);

/*
 * For a span that starts or ends within its file: tells the number of the first record that lies after that place. The
 * workers on its two sides must have found the same, or records would be lost or doubled.
 */
void worker_note_seam(struct worker *w, int64_t record);

/* Takes a message that names a bad record. Returns whether to go on without it; if not, adds how one could. */
bool worker_skips(struct worker *w, struct error *fault);
