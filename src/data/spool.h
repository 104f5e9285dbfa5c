/*
 * One worker's part of a corpus. The arrays of a corpus are contiguous, so their sizes must be known before it is
 * written. Until then they grow in a nameless file beside it, which vanishes with the process.
 */
#pragma once

#include "data/corpus.h"
#include "tokenizer/tokenizer.h"

/* Neither it nor any of its sentences is empty, and it has at most CORPUS_MAX_DOCUMENT_TOKENS. */
struct corpus_document {
    const int32_t *ids;
    const int64_t *sentence_ends; /* [sentences] in `ids` */
    int64_t sentences;

    /* A masked sample is a document whose sentences are its one or two segments. */
    bool is_masked, pair_label;
    const int32_t *positions, *labels; /* [targets], in order of position */
    int64_t targets;
};

struct spool {
    const char *beside;
    bool has_wide_ids, is_swapped;
    int64_t rows[CORPUS_SIDES][CORPUS_ARRAYS]; /* without the 0 that offsets start with */
    struct masked_limits limits;               /* of the masked samples so far */

    struct buffer pending[CORPUS_SIDES][CORPUS_ARRAYS]; /* parallel file systems want large writes */
    FILE *file;                                         /* NULL until one of those has filled */
};

/* `beside` must outlive it. */
struct spool spool_open(const char *beside, const struct tokenizer *tokenizer);
void spool_close(struct spool *s);

bool spool_add(struct spool *s, enum corpus_side side, const struct corpus_document *d, struct error *err);

/* What was held out is for training, and the reverse. Nothing may be added afterwards. */
void spool_swap_sides(struct spool *s);

/* A run of one array's entries. Offsets count from the start of this spool. */
struct spool_run {
    int side, array;
    struct buffer *items; /* may be changed */
};

/* Hands over all that was added, each array in order, and closes the spool's file. */
bool spool_drain(struct spool *s, bool (*take)(void *context, struct spool_run run, struct error *err), void *context,
                 struct error *err);
