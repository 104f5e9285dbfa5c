/* One sample, and the rules by which samples are made. */
#pragma once

#include "data/examples.h"
#include "data/order.h"

/* [CLS], two [SEP] and some text */
enum { SHORTEST_SEQ_LEN = 8 };

enum pairing {
    PAIRS_NONE,
    PAIRS_NEXT,  /* the second segment follows the first, or is from another document */
    PAIRS_ORDER, /* the segments follow one another, or are swapped */
};

struct sample_rules {
    int64_t seq_len;
    enum pairing pairs;
    bool packs; /* samples run on into the next documents */
    double mask_rate;
    const bool *continuations; /* [vocabulary] whether an id goes on with a word; NULL unless words are masked whole */
    struct masked_limits masked; /* the corpus's. Its samples, if it has any, are used as they are */
    int32_t vocabulary;
    struct special_ids special;
    struct shuffle_sizes shuffle;
    const struct examples
        *examples; /* a task's, in place of a corpus. Then only `seq_len` and `levels` count beside it */
    int levels;    /* how often the model pools */
    bool replaces; /* a generator fills the masks, and every token is a target */
};

/* Tokens of the corpus. */
struct segment {
    int64_t start, length;
    int64_t document, joins; /* for packed and masked samples: where it starts, and how many more it runs into */
};

/* With the [SEP] of each join. */
static inline int64_t segment_cells(struct segment s)
{
    return s.length + s.joins;
}

struct sample {
    uint64_t key; /* for its masks and its dropout */
    struct segment first, second;
    bool pair_label; /* the second segment does not follow the first */
    int32_t length;  /* with [CLS] and [SEP] */
    int32_t targets, globals;
    int64_t example; /* of a task */
};

static inline struct sizes sample_sizes(const struct sample *s)
{
    return (struct sizes){1, s->length, s->targets, s->globals};
}

/* What each of a sample's keys is for. masking.c and batch.c take theirs by name. DRAW_OTHER is the first of several.
 */
enum { DRAW_LABEL, DRAW_SPLIT, DRAW_OTHER };

static inline void sample_swap(struct sample *s)
{
    *s = (struct sample){.key = s->key, .first = s->second, .second = s->first, .pair_label = true};
}

static inline void sample_rules_adopt(struct sample_rules *rules, const struct tokenizer *t, const bool *continuations)
{
    rules->vocabulary = tokenizer_size(t);
    rules->special = tokenizer_special_ids(t);
    rules->continuations = continuations;
}
