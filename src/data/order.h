/*
 * The two-level shuffle: which piece of which document stands at each position of the endless stream. It is a
 * function of the corpus, the stride and the key, computed on demand. docs/samples.md defines it.
 */
#pragma once

#include "data/corpus.h"
#include "data/damage.h"

struct shuffle_sizes {
    int64_t block_tokens, window_blocks;
};

/* A window is a gigabyte of 16-bit ids, read 8 MiB at a time. */
#define DEFAULT_SHUFFLE_SIZES ((struct shuffle_sizes){1 << 22, 128})

enum cutting {
    PIECES_WITHIN_DOCUMENTS, /* a document has one piece, and one more for every `stride` tokens */
    PIECES_ACROSS_DOCUMENTS, /* a piece is `stride` of the cells of data/packing.h */
    PIECES_WHOLE,            /* a document is a piece */
};

struct order {
    const struct corpus_part *part;
    enum cutting cutting;
    int64_t stride;
    struct shuffle_sizes sizes;
    uint64_t key;
    int64_t epoch_samples;

    /* The first lookup finds these. */
    int64_t blocks, windows;
    int64_t *block_documents; /* [blocks + 1] each block's first document */

    /* The epoch of the last lookup. A slot is a block's place in that epoch. */
    int64_t epoch, shift;
    int64_t *slot_blocks;                /* [blocks] */
    int64_t *slot_samples, *slot_tokens; /* [blocks + 1] running totals */
};

struct piece {
    int64_t number; /* among the epoch's pieces, in the order of the corpus */
    int64_t document;
    int64_t index, count; /* among the document's pieces in this epoch */
    int64_t window, slot;
};

/* `part` has at least one document. Only lookups read the corpus, so only they can meet damage. */
void order_open(struct order *o, const struct corpus_part *part, enum cutting cutting, int64_t stride,
                struct shuffle_sizes sizes, uint64_t key);
void order_close(struct order *o);

struct piece order_at(struct order *o, int64_t position);

struct place {
    int64_t document, token;
};

/* A token drawn evenly from the other documents in the window of the last piece. False if there are none. */
bool order_other_token(const struct order *o, struct piece piece, uint64_t bits, struct place *place);

/* A window's slots run from this to the next window's. */
int64_t order_first_slot(const struct order *o, int64_t window);

static inline int64_t order_cells(const struct corpus_part *p)
{
    return p->tokens + p->documents - 1;
}

/* The last i in [low, high) with sorted[i] <= value, or `low` if there is none. */
int64_t last_at_most(const int64_t *sorted, int64_t low, int64_t high, int64_t value);
