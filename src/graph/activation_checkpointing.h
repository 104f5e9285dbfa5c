/*
 * The order in which a micro-batch runs a graph's nodes. With activation checkpointing, which --recompute turns on, the
 * backward pass runs each segment forward again, so that only the activations between segments stay in memory.
 */
#pragma once

#include "graph/graph.h"

/* Which activations a micro-batch keeps in memory. The results are bit-identical under every policy. */
enum activation_policy {
    KEEP_NEEDED,      /* each value while a later kernel needs it */
    KEEP_EVERYTHING,  /* no memory is used twice; for tests */
    KEEP_CHECKPOINTS, /* only values that cross between segments; the backward pass recomputes the rest */
    KEEP_NOTHING,     /* there is no backward pass */
};

struct visit {
    int64_t node;
    enum direction direction;
    int64_t output_offsets[MAX_OUTPUTS]; /* of a forward visit: offsets in the arena, which plan_make sets */
};

/* The ops to run, in order. The first node_count visits are the forward pass. */
struct graph_schedule {
    struct visit *visits;
    int64_t count;
};

/* The caller frees the result's `visits`. */
struct graph_schedule graph_schedule_make(const struct graph *g, enum activation_policy activation_policy);

/* Returns the first node of the last segment. The nodes before it run forward twice, except for losses. */
int64_t graph_schedule_last_segment(const struct graph *g, enum activation_policy activation_policy);
