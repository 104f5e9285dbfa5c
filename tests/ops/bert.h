/* A small BERT with a made-up batch, ready to run on a target. */
#pragma once

#include "graph/runner.h"
#include "model/heads.h"
#include "ops/target.h"

struct bert_case {
    const char *name;
    struct model_config config;
    bool nsp;
    int32_t lengths[8]; /* a 0 ends the list */
    int mask_every;     /* 0 masks nothing */
    bool small_chunks;  /* the logits are computed in the smallest possible chunks */
};

struct bert {
    struct device *device;
    struct graph graph;
    struct numbers values; /* the weights, on the host */
    struct weights weights;
    struct runner runner;
    struct pool pool;
    struct feed feed;
    struct loss_totals totals[MAX_LOSSES]; /* of the last forward pass */
};

/* The weights are rounded to `precision`. The arena is larger than the batch needs. */
void bert_open(struct bert *b, const struct bert_case *c, const struct target *t, enum precision precision,
               enum activation_policy activation_policy);
void bert_close(struct bert *b);

/* These fill the arena with NaN, call runner_forward or runner_evaluate, and return the sum of the scaled losses. */
double bert_forward(struct bert *b);
double bert_evaluate(struct bert *b);

/* All the gradients so far, as one flat buffer. */
struct numbers bert_gradients(const struct bert *b);
