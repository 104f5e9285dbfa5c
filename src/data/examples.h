/* A fine-tuning task's examples, in memory. A text that several of them share, such as a passage, is stored once. */
#pragma once

#include "model/inputs.h"
#include "tokenizer/tokenizer.h"

/* The sequence is [CLS] first [SEP], and for a pair it goes on with second [SEP]. */
struct example {
    struct token_range first, second;
    int32_t answer[SPAN_OUTPUTS]; /* for HEAD_SPANS: the answer's first and last positions in the sequence */
    int32_t targets;              /* how many [MASK] it has for HEAD_WORDS, and how many tags for HEAD_TAGS */
    int64_t first_tag;            /* for HEAD_TAGS: the index of its first in examples.tags */
};

enum { NO_LABEL = -1 };

/* A position in a sequence at which a tagger predicts a tag. */
struct example_tag {
    int32_t position;
    int32_t label; /* NO_LABEL if the right one is not known. No such tag may be trained on */
};

/* The consecutive examples of one training sample of an embedding model: an anchor, its partner, and hard negatives. */
struct example_group {
    int64_t first;
    int32_t texts;
    float score; /* of a scored pair */
    int64_t row; /* of the file. A row that lists several partners gives a group for each */
};

enum { MAX_VECTOR_SIZES = 16 };

/* An embedding model's loss is the sum of one term for each size, over that many leading dimensions (Matryoshka). */
struct vector_loss {
    double temperature;
    bool is_scored; /* the loss is CoSENT, and not that of in-batch negatives */
    int32_t sizes[MAX_VECTOR_SIZES];
    int size_count;
};

struct examples {
    struct head head;
    struct special_ids special;
    bool are_pairs;
    struct pair_layout pair;

    struct ids tokens;
    struct example *items;
    int64_t count, capacity;
    int32_t max_masks, longest_first;
    /*
     * For heads on a whole sequence: the targets that are not 0. `first_targets` has the index of each example's first.
     */
    struct example_target {
        int32_t output;
        float value;
    } * targets;
    int64_t *first_targets; /* [count + 1] */
    int64_t target_capacity, first_capacity;
    struct example_tag *tags;
    int64_t tag_count, tag_capacity;

    /* If there are groups, each of them is a sample. Otherwise each example is. */
    struct example_group *groups;
    int64_t group_count, group_capacity;
    int32_t largest_group, longest_group; /* in texts, and in tokens */
    struct vector_loss vector_loss;
};

/* Returns an empty set of examples. */
struct examples examples_begin(const struct tokenizer *t, int64_t token_types, bool are_pairs);
void examples_free(struct examples *e);

void examples_add(struct examples *e, struct example example);

/* These add a target or a tag to the example that was added last. Tags must come in the order of their positions. */
void examples_add_target(struct examples *e, struct example_target target);
void examples_add_tag(struct examples *e, struct example_tag tag);

/* The group's examples must have been added. */
void examples_add_group(struct examples *e, struct example_group group);

static inline int64_t examples_samples(const struct examples *e)
{
    return e->groups ? e->group_count : e->count;
}

/* Returns the most texts that any `groups` samples from one batch of `batch` samples can have. */
int64_t examples_most_texts(const struct examples *e, int64_t groups, int64_t batch);

/* Returns a hash of the tokens of an example's first text. It is never 0. */
uint64_t example_hash(const struct examples *e, int64_t index);

/* Returns the number of special tokens in each sequence. */
static inline int32_t examples_special_tokens(const struct examples *e)
{
    return e->are_pairs ? 3 + (e->pair.opener >= 0) : 2;
}

/* Returns the example of a single text, which is truncated to fit. */
static inline struct example example_of_text(const struct examples *e, struct token_range text, int64_t seq_len)
{
    int64_t room = seq_len - examples_special_tokens(e);
    return (struct example){.first = {text.start, text.length < room ? text.length : (int32_t)room}};
}

static inline int32_t example_length(const struct examples *e, const struct example *x)
{
    return examples_special_tokens(e) + x->first.length + x->second.length;
}

/* Returns how many leading tokens get Longformer's global attention. For spans those are [CLS] and the question. */
static inline int32_t example_globals(const struct examples *e, const struct example *x)
{
    return e->head.kind == HEAD_SPANS ? 1 + x->first.length : head_has_global_tokens(e->head);
}

/* Returns the position in the sequence at which the second text starts. */
static inline int32_t example_second_start(const struct examples *e, const struct example *x)
{
    return examples_special_tokens(e) - 1 + x->first.length;
}

int32_t example_group_length(const struct examples *e, const struct example_group *g);

/* Writes an example's sequence to ids[length] and types[length], and its targets' places to positions[targets]. */
void example_write(const struct examples *e, int64_t index, int32_t *ids, int32_t *types, int32_t *positions);

/* Returns the number of rows that the head gives scores for. */
static inline int64_t example_head_rows(const struct examples *e, const struct example *x)
{
    return rows_in_set(head_rows(e->head), (struct sizes){1, example_length(e, x), .targets = x->targets});
}

/* Returns how many terms the example adds to the loss, which is their mean. A label that the model lacks adds none. */
int64_t example_loss_terms(const struct examples *e, int64_t index);

/* Writes an example's dense targets[the head's rows, outputs]. HEAD_WORDS and embeddings have none. */
void example_write_targets(const struct examples *e, int64_t index, float *targets);
