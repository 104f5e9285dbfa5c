/* Names the row sets, index arrays and losses of struct feed, which the data layer fills and the models read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The most times that a model may pool its sequences to half their length. */
enum { MAX_LEVELS = 6 };

enum row_set {
    ROWS_TOKENS,
    ROWS_NEEDED, /* the tokens that some head reads: each sequence's first, and the masked ones */
    ROWS_MASKED, /* the masked tokens, or those that a tagger tags */
    ROWS_FIRST,
    ROWS_GLOBAL, /* a task's global tokens, the first few of each sequence; only some models read them */
    ROWS_POOLED, /* one set for each level; the data layer fills only those that the model has */
    ROW_SET_COUNT = ROWS_POOLED + MAX_LEVELS,
};

/* Returns the row set of a pooling level. Level 0 is the tokens. */
static inline enum row_set level_rows(int level)
{
    return level ? (enum row_set)(ROWS_POOLED + level - 1) : ROWS_TOKENS;
}

/* Returns the number of tokens that one row of the set stands for. */
static inline int row_stride(enum row_set set)
{
    return set < ROWS_POOLED ? 1 : 2 << (set - ROWS_POOLED);
}

/* The sizes of one sequence, or the totals of several. */
struct sizes {
    int64_t sequences, tokens, targets, globals;
};

/* Each sequence rounds its number of pooled rows up, so for several sequences this gives an upper bound. */
static inline int64_t rows_in_set(enum row_set set, struct sizes s)
{
    if (set >= ROWS_POOLED)
        return (s.tokens + s.sequences * (row_stride(set) - 1)) / row_stride(set);
    const int64_t rows[ROWS_POOLED] = {
        [ROWS_TOKENS] = s.tokens,  [ROWS_NEEDED] = s.sequences + s.targets,
        [ROWS_MASKED] = s.targets, [ROWS_FIRST] = s.sequences,
        [ROWS_GLOBAL] = s.globals,
    };
    return rows[set];
}

enum index_array {
    INDEX_IDS,         /* ROWS_TOKENS: token ids, after masking */
    INDEX_POSITIONS,   /* ROWS_TOKENS */
    INDEX_TYPES,       /* ROWS_TOKENS: 0 in the first segment, 1 in the second */
    INDEX_NEEDED,      /* ROWS_NEEDED: rows of ROWS_TOKENS */
    INDEX_MASKED,      /* ROWS_MASKED: rows of ROWS_NEEDED */
    INDEX_FIRST,       /* ROWS_FIRST: rows of ROWS_NEEDED */
    INDEX_MASK_LABELS, /* ROWS_MASKED: the original ids */
    INDEX_PAIR_LABELS, /* ROWS_FIRST: 1 if the second segment is random */
    INDEX_GLOBAL,      /* ROWS_GLOBAL: rows of ROWS_TOKENS */
    INDEX_PLACES,      /* ROWS_MASKED: rows of ROWS_TOKENS */
    INDEX_LAST_FIRST,  /* ROWS_FIRST: rows of the last level */
    INDEX_COUNT,
};

enum loss { LOSS_MLM, LOSS_NSP, LOSS_TASK, LOSS_DISCRIMINATOR, LOSS_COUNT };

/* The slot after the losses' totals counts how many of a generator's samples equal the original token. */
enum { TALLY_DRAWS = LOSS_COUNT };

/* Returns the weight of a loss in the sum that training minimizes. */
static inline double loss_weight(enum loss loss)
{
    return loss == LOSS_DISCRIMINATOR ? 50 : 1;
}

/* What a model has on top of its encoder. */
enum head_kind {
    HEAD_NONE,         /* no task head: the model has its pretraining heads */
    HEAD_SPANS,        /* for each token, a score as an answer's start and one as its end */
    HEAD_SINGLE_LABEL, /* for each sequence, a score for each output */
    HEAD_MULTI_LABEL,
    HEAD_REGRESSION,
    HEAD_TAGS,         /* for the first token of each word, a score for each tag */
    HEAD_MEAN_VECTOR,  /* for each sequence, an embedding: the mean of its tokens. The head has no weights */
    HEAD_FIRST_VECTOR, /* the same from its first token */
    HEAD_WORDS,        /* the MLM head, run for its scores by fill-mask; never stored in a model */
};

struct head {
    enum head_kind kind;
    int64_t outputs;
};

enum { SPAN_START, SPAN_END, SPAN_OUTPUTS, MAX_HEAD_OUTPUTS = 1 << 20 };

static inline bool head_is_of_a_task(struct head h)
{
    return h.kind != HEAD_NONE && h.kind != HEAD_WORDS;
}

static inline bool head_gives_vectors(struct head h)
{
    return h.kind == HEAD_MEAN_VECTOR || h.kind == HEAD_FIRST_VECTOR;
}

/* Whether a Longformer has global attention under this head. As in transformers, taggers and embeddings have none. */
static inline bool head_has_global_tokens(struct head h)
{
    return head_is_of_a_task(h) && h.kind != HEAD_TAGS && !head_gives_vectors(h);
}

/* Returns the set of rows that the head gives scores for. */
static inline enum row_set head_rows(struct head h)
{
    return h.kind == HEAD_SPANS ? ROWS_TOKENS : h.kind == HEAD_WORDS || h.kind == HEAD_TAGS ? ROWS_MASKED : ROWS_FIRST;
}

/* Returns how many terms one sequence adds to the loss, under any head but a tagger's. */
static inline int64_t head_loss_terms(struct head h)
{
    return h.kind == HEAD_SINGLE_LABEL || head_gives_vectors(h) ? 1 : h.outputs;
}
