/* Finds and opens the corpora that --data names. Nothing here is collective. */
#pragma once

#include "base/file.h"
#include "checkpoint/run_config.h"
#include "data/corpus.h"

/* The corpora of one stage. */
struct corpus_list {
    struct file_names paths;
    int *term_of; /* [paths.count] which of the terms that + joins names each corpus. A folder is one term */
    int terms;
    int *indices; /* [paths.count] where each is among the run's corpora, once those are open */
};

struct corpora {
    struct corpus_list lists[MAX_STAGES]; /* empty for a stage whose corpora are not needed */
    struct corpus *items;                 /* [count], each path once. Only the first keeps its tokenizer's text */
    char **names;                         /* [count] file names in UTF-8, with as many folders as make them unique */
    int count;
    json_t *left_out;    /* for each folder that holds more than corpora, a note that corpora_open logs */
    bool *continuations; /* which tokens continue a word; the stages' rules borrow it */
};

/* Lists the corpora of one stage's value of --data, with those of a folder in the order of their names' bytes. */
bool corpora_list(struct corpora *c, int stage, const char *data, struct error *err);

/*
 * Opens the corpora of all the lists. With `verify`, and if they are small together, it also reads and checks every
 * byte. Call corpora_close even after a failure.
 */
bool corpora_open(struct corpora *c, bool verify, struct error *err);
void corpora_close(struct corpora *c);
