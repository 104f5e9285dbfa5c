/*
 * The table of where each block of the shuffle starts. A split is divided into intervals of block_tokens. A block holds
 * the documents that start within one interval, and an interval in which none starts makes no block. Computing the
 * table reads the whole document index, so a run does that only once. Lookups then read only their own blocks' offsets.
 */
#pragma once

#include "data/corpus.h"
#include "dist/world.h"

struct block_start {
    int64_t document, token;
};

/* This is a single allocation. Release it with free(). */
struct block_table {
    int64_t block_tokens;
    int64_t blocks;              /* 0 until the table is complete */
    struct block_start starts[]; /* [blocks + 1]. The last is the end of the split */
};

/* Returns an empty table with room for the split, which must have a document. */
struct block_table *block_table_alloc(const struct corpus_part *p, int64_t block_tokens);

/* Computes the table on this thread alone. It reports damage through data/damage.h. */
void block_table_compute(struct block_table *t, const struct corpus_part *p);

/*
 * Reports damage unless the block starts and ends where the document index says. The caller must have verified the
 * offsets of the block's documents, and of the one before them.
 */
void block_table_check(const struct block_table *t, const struct corpus_part *p, int64_t block);

/*
 * Collective. Gives the split a table, unless it has one, which all its samplers then share. The ranks compute it
 * together. For a large corpus it is cached in `run_folder` for the run's later jobs. Enable the checksums first.
 */
bool corpus_share_block_table(struct corpus *c, enum corpus_split split, int64_t block_tokens, const char *run_folder,
                              const struct world *world, struct error *err);
