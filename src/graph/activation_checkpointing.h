/*
 * The order in which a micro-batch runs a graph's nodes. With activation checkpointing, which --recompute turns on, the
 * backward pass runs each segment forward again, so that only the activations between segments stay in memory.
 */
#pragma once

#include "graph/graph.h"

/* What a pass keeps in memory. No choice changes a bit of any result. */
enum activation_policy {
    KEEP_NEEDED,      /* each value while a later kernel needs it */
    KEEP_EVERYTHING,  /* no memory is used twice; for tests */
    KEEP_CHECKPOINTS, /* only what crosses from one segment to the next; the backward pass computes the rest again */
    KEEP_NOTHING,     /* there is no backward pass */
};

struct visit {
    int64_t node;
    enum direction direction;
    int64_t output_offsets[MAX_OUTPUTS]; /* forward: in the arena, once it is planned */
};

/* Its first node_count visits are the forward pass. */
struct graph_schedule {
    struct visit *visits;
    int64_t count;
};

/* Free its `visits`. */
struct graph_schedule graph_schedule_make(const struct graph *g, enum activation_policy activation_policy);

/* The nodes before this one run forward twice. */
int64_t graph_schedule_last_segment(const struct graph *g, enum activation_policy activation_policy);
