/* A prepared corpus, open for reading. docs/formats.md describes the file. */
#pragma once

#include "data/corpus_file.h"
#include "dist/node_memory.h"

#include <stdio.h>

#define CORPUS_FORMAT ((struct h5_format){"corpus", 1})

/* Longer documents are cut, at a sentence if possible, so that a block of the shuffle has a bounded size. */
enum { CORPUS_MAX_DOCUMENT_TOKENS = 1 << 20 };

/* Corpora of up to this size are small enough to read in full at the start of every job. */
enum { CORPUS_SMALL_BYTES = 1 << 30 };

/* Where one of the arrays lies in the file, and the index of its first block among the corpus's checksums. */
struct corpus_extent {
    int64_t offset, bytes, item_bytes;
    int64_t first_block;
};

/*
 * The training or the held-out split. Its arrays are mapped from the file, so any thread may read them. No sentence or
 * document is empty.
 */
struct corpus_part {
    int64_t tokens, sentences, documents;
    int id_bytes;                      /* 2 or 4 */
    const void *ids;                   /* [tokens] */
    const int64_t *sentence_starts;    /* [sentences + 1] in tokens */
    const int64_t *document_starts;    /* [documents + 1] in tokens */
    const int64_t *document_sentences; /* [documents + 1] each document's first sentence */

    /*
     * These are NULL for text. Otherwise each document is a masked sample, whose sentences are its one or two segments.
     */
    const int64_t *target_starts;    /* [documents + 1] */
    const int32_t *target_positions; /* [targets] positions within the sample, increasing */
    const void *target_labels;       /* [targets], as wide as the ids */
    const uint8_t *pair_labels;      /* [documents] */
    int64_t targets;

    enum corpus_split split;
    struct checksums *checksums;     /* shared by both splits. NULL until corpus_enable_checksums() has been called */
    struct block_table *block_table; /* NULL until corpus_share_block_tables() has been called */
};

/* The largest length and number of targets of any masked sample. Both are 0 for text. */
struct masked_limits {
    int64_t length, targets;
};

struct corpus {
    char *path;
    struct corpus_part train, holdout;
    struct masked_limits masked;
    char *tokenizer_json;    /* NULL if corpus_open_expecting() did not have to read it */
    uint64_t tokenizer_hash; /* what the tokenizer adds to the fingerprint */
    uint64_t fingerprint;    /* a hash of the arrays and the tokenizer, as stored by prepare */
    FILE *file;              /* NULL for a corpus in memory, and after corpus_close_file() */
    uint64_t device, inode;  /* which file was mapped */
    bool spares_cache;       /* see corpus_spare_cache() */
    bool is_small;           /* whether every job may read all of it at the start, so that nothing needs caching */
    void *mapping;
    int64_t mapping_bytes;
    struct corpus_extent extents[CORPUS_SPLITS][CORPUS_ARRAYS];
    int64_t blocks;                  /* the number of blocks of CORPUS_BLOCK_BYTES, over all the arrays */
    const uint64_t *block_checksums; /* [blocks], mapped; NULL if the file has only their sum, the fingerprint */
    /* Which blocks some rank of this node has verified: see checksums.c. `data` is NULL if another corpus owns it. */
    struct node_memory verified;
};

/*
 * Maps a corpus into memory. This takes the same time for any size, because it checks only the shapes and the ends of
 * the arrays.
 */
bool corpus_open(struct corpus *c, const char *path, struct error *err);
void corpus_close(struct corpus *c);

/*
 * Like corpus_open, but does not read the tokenizer if the fingerprint and the checksums show that it has this hash. A
 * tokenizer can have many megabytes, and every corpus of a mixture holds a copy.
 */
bool corpus_open_expecting(struct corpus *c, const char *path, uint64_t tokenizer_hash, struct error *err);

/* Gives up the corpus's file descriptor, of which a process has few. The mapping stays, and so does every function. */
void corpus_close_file(struct corpus *c);

/*
 * Returns a descriptor of the mapped file, to be given back after use. After corpus_close_file, it opens the path
 * again, and returns -1 if that no longer leads to the same file. Any thread may call these.
 */
int corpus_borrow_descriptor(const struct corpus *c);
void corpus_return_descriptor(const struct corpus *c, int fd);

/*
 * Keeps out of the page cache all but the bytes that are asked for: the kernel no longer reads ahead, and verification
 * drops the rest of each block that it reads. A corpus with a small shuffle window would otherwise fill far more of the
 * cache than that window.
 */
void corpus_spare_cache(struct corpus *c);

/* Returns a hash of the file's identity, size and modification time. It is never 0. */
uint64_t corpus_stamp(const struct corpus *c);

/* Removes the pages read so far from this process's resident memory. They stay readable, and in the page cache. */
void corpus_release_pages(const struct corpus *c);

/* Whether these block checksums, together with the hashes of the tokenizer and limits, sum to the fingerprint. */
bool corpus_checksums_match(const struct corpus *c, const uint64_t *block_checksums);

/* Reads the whole corpus, checks its offsets and ids, and compares it with the fingerprint. */
bool corpus_verify(const struct corpus *c, struct error *err);

/* Like corpus_verify, for a tokenizer that is known to be valid and to have `vocab_size` entries. */
bool corpus_verify_arrays(const struct corpus *c, int32_t vocab_size, struct error *err);

/* Reads the mapped bytes [first, end) into the page cache, in large requests. Any thread may call this. */
void corpus_prefetch(const struct corpus *c, const void *first, const void *end, struct buffer *scratch);

static inline int32_t corpus_id_in(const struct corpus_part *p, const void *ids, int64_t index)
{
    return p->id_bytes == 2 ? ((const uint16_t *)ids)[index] : ((const int32_t *)ids)[index];
}

static inline int32_t corpus_id(const struct corpus_part *p, int64_t token)
{
    return corpus_id_in(p, p->ids, token);
}

/* Returns the last i in [low, high) with sorted[i] <= value, or `low` if there is none. */
static inline int64_t last_at_most(const int64_t *sorted, int64_t low, int64_t high, int64_t value)
{
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        *(sorted[middle] <= value ? &low : &high) = middle;
    }
    return low;
}
