/* One sample, and the rules by which samples are made. */
#pragma once

#include "data/examples.h"
#include "data/order.h"

/* This leaves room for [CLS], two [SEP] and some text. */
enum { MIN_SEQ_LEN = 8 };

/* The shortest sequence of a document is [CLS], one token and [SEP]. */
enum { MIN_DOCUMENT_SEQUENCE = 3 };

enum pairing {
    PAIRS_NONE,
    PAIRS_NEXT,  /* NSP: the second segment follows the first, or is from another document */
    PAIRS_ORDER, /* SOP: the segments follow one another, or are swapped */
};

struct sample_rules {
    int64_t seq_len;
    enum pairing pairs;
    bool packs; /* sequence packing: samples continue into the next documents */
    /* Document attention: each document in a packed sample is a sequence of its own. There are no pairs then. */
    bool separates_documents;
    double mask_rate;
    double eval_mask_rate;       /* that of the held-out samples, or 0 for the same. Buffers have room for both rates */
    const bool *continuations;   /* for whole-word masking: whether each id continues a word. Otherwise NULL */
    struct masked_limits masked; /* {0} unless a corpus holds masked samples, which are used as they are */
    int32_t vocabulary;
    struct special_ids special;
    struct shuffle_sizes shuffle;
    /* A task's examples, in place of a corpus. With them, the only other fields used are `seq_len` and `levels`. */
    const struct examples *examples;
    int levels;    /* how many times the model pools the sequence, as Funnel does */
    bool replaces; /* ELECTRA: a generator fills the masks, and every token is a target */
};

/* Returns the most tokens that a sample has. That is the length of a sequence, unless samples are groups of texts. */
static inline int64_t sample_max_length(const struct sample_rules *rules)
{
    return rules->examples && rules->examples->longest_group > rules->seq_len ? rules->examples->longest_group
                                                                              : rules->seq_len;
}

/* A range of tokens in the corpus. */
struct segment {
    int64_t start, length;
    int64_t document, joins; /* for packed and masked samples: its first document, and how many more it runs into */
};

/* Returns the segment's length including the [SEP] between its documents. */
static inline int64_t segment_cells(struct segment s)
{
    return s.length + s.joins;
}

struct sample {
    uint64_t key; /* the random key for its masks and its dropout */
    struct segment first, second;
    bool pair_label; /* the second segment does not follow the first */
    int32_t length;  /* with every [CLS] and [SEP] */
    int32_t targets, globals;
    int32_t source;  /* the index of its corpus in the mixture */
    int64_t example; /* for a task: the index of the example, or of the first in its group */
    int64_t group;   /* for an embedding model: the index of its group of examples */
    int32_t texts;   /* the examples in that group, each of which is a sequence; otherwise 0 */
    /* Under document attention, the corpus's offsets from the first document of `first` on. Otherwise NULL. */
    const int64_t *document_starts;
};

/* Returns how many sequences the model sees in the sample. */
static inline int64_t sample_sequences(const struct sample *s)
{
    return s->document_starts ? s->first.joins + 1 : s->texts ? s->texts : 1;
}

static inline struct sizes sample_sizes(const struct sample *s)
{
    return (struct sizes){sample_sequences(s), s->length, s->targets, s->globals};
}

/*
 * The counters of a sample's random draws. DRAW_OTHER is the first of several. masking.c, packing.c and batch.c derive
 * their own keys by name.
 */
enum { DRAW_LABEL, DRAW_SPLIT, DRAW_OTHER };

static inline void sample_swap(struct sample *s)
{
    *s = (struct sample){.key = s->key, .first = s->second, .second = s->first, .pair_label = true};
}

/* Sets the fields of the rules that depend on the tokenizer. */
static inline void sample_rules_set_tokenizer(struct sample_rules *rules, const struct tokenizer *t,
                                              const bool *continuations)
{
    rules->vocabulary = tokenizer_size(t);
    rules->special = tokenizer_special_ids(t);
    rules->continuations = continuations;
}
