/* A task's sequences, in memory. Texts that several of them share, such as a passage, are stored once. */
#pragma once

#include "model/inputs.h"
#include "tokenizer/tokenizer.h"

/* [CLS] first [SEP], and for a pair, second [SEP]. */
struct example {
    struct stretch first, second;
    int32_t answer[SPAN_OUTPUTS]; /* for HEAD_SPANS: places in the sequence */
    int32_t masks;                /* for HEAD_WORDS: how many [MASK] it has */
};

struct examples {
    struct head head;
    struct special_ids special;
    bool are_pairs, doubles_separator;
    int32_t second_type;

    struct ids tokens;
    struct example *items;
    int64_t count, capacity;
    int32_t max_masks, longest_first;
    /* For the heads on a whole sequence: the targets that are not 0, with each example's first. */
    struct target {
        int32_t output;
        float value;
    } * targets;
    int64_t *first_targets; /* [count + 1] */
    int64_t target_capacity, first_capacity;
};

/* With none yet. */
struct examples examples_begin(const struct tokenizer *t, int64_t token_types, bool are_pairs);
void examples_free(struct examples *e);

void examples_add(struct examples *e, struct example example);

/* To the example that was added last. */
void examples_add_target(struct examples *e, struct target target);

/* The special tokens of a sequence. */
static inline int32_t examples_frame(const struct examples *e)
{
    return e->are_pairs ? 3 + e->doubles_separator : 2;
}

static inline int32_t example_length(const struct examples *e, const struct example *x)
{
    return examples_frame(e) + x->first.length + x->second.length;
}

/* The first tokens, which a Longformer attends to globally: [CLS], and for spans the question too. */
static inline int32_t example_globals(const struct examples *e, const struct example *x)
{
    return e->head.kind == HEAD_SPANS ? 1 + x->first.length : head_is_of_a_task(e->head);
}

/* Where in the sequence the second text starts. */
static inline int32_t example_second_place(const struct examples *e, const struct example *x)
{
    return examples_frame(e) - 1 + x->first.length;
}

/* ids and types are [length], and mask_positions [masks]. */
void example_write(const struct examples *e, int64_t index, int32_t *ids, int32_t *types, int32_t *mask_positions);

/* targets[the head's rows, outputs]. Not for HEAD_WORDS. */
void example_write_targets(const struct examples *e, int64_t index, float *targets);
