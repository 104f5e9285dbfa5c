/*
 * The ops from which models are described. backend/ops.h says what each computes. A `row_set`, `indices` or `loss` is
 * an index into an array of struct feed. A later op must use every result, except a norm's sum and a loss's outputs.
 */
#pragma once

#include "graph/graph.h"

struct embedding {
    struct param table;
    int indices;
    int64_t first;    /* the table row that index 0 selects */
    struct value ids; /* optional, for the first table: op_cross_entropy's samples, in place of `indices` */
};
struct value op_embed(struct graph *g, int row_set, const struct embedding *tables, int count);

/* With a bias of {0}, the next op can add the bias and compute its gradient, which saves a kernel. */
struct value op_linear(struct graph *g, struct value x, struct param weight, struct param bias);

/*
 * GELU(x up^T + bias) down^T with the tanh form of GELU, as two linear ops whose GEMMs a backend may fuse the GELU
 * into.
 */
struct feed_forward {
    struct param up, bias, down;
};
struct value op_tanh_gelu_feed_forward(struct graph *g, struct value x, struct feed_forward weights);

struct value op_activation(struct graph *g, struct value x, struct param bias, enum activation function);

/* function(the first half of x) times the second. */
struct value op_gated_activation(struct graph *g, struct value x, enum activation function);

/* A dropout site. Its name, not its place in the graph, decides which elements it drops. */
struct dropout dropout_site(const char *name, double rate);

struct value op_dropout(struct graph *g, struct value x, struct dropout dropout);

struct norm {
    struct param weight, bias;
    float epsilon;
};
struct value op_norm(struct graph *g, struct value x, struct norm norm);

/* What a sublayer adds to the residual stream: dropout(x + bias). */
struct branch {
    struct value x;
    struct param bias;
    struct dropout dropout;
};
struct joined {
    struct value sum, normed;
};
struct joined op_add_norm(struct graph *g, struct branch branch, struct value residual, struct norm norm);

/* Rotates the queries and keys in place. `qkv` must come from op_linear, as the last op that was added. */
void op_rotary(struct graph *g, struct value qkv, int heads, double base);

struct attention {
    int heads, window;
    struct dropout dropout;
    struct value global_q, global_kv; /* optional; the row set of the first says which tokens are global */
};
struct value op_attention(struct graph *g, struct value qkv, struct attention attention);

/* The keys may be of the queries' row set, or of one that is twice as fine. */
struct relative_attention {
    int heads;
    int stride;        /* of the keys */
    int tokens, types; /* the row set of all the tokens, and the index array of their types */
    struct dropout dropout;
    struct param biases[TERM_COUNT], kernel, segments;
};
struct value op_relative_attention(struct graph *g, struct value q, struct value kv,
                                   struct relative_attention attention);

/* Pools x to `row_set`, which has about half as many rows. */
struct value op_pool(struct graph *g, struct value x, int row_set);

/* Upsamples x to `row_set`, which has about `stride` times as many rows, and adds the optional residual. */
struct value op_upsample(struct graph *g, struct value x, int row_set, int stride, struct value residual);

/* Averages the rows of each sequence. `row_set` has one row for each sequence. */
struct value op_mean(struct graph *g, struct value x, int row_set);

/* The rows of `row_set`, each taken from the row of x that `indices` names. */
struct selection {
    int row_set, indices;
};
struct value op_gather(struct graph *g, struct value x, struct selection selection);

/* Asks op_cross_entropy to sample a class for each row from the softmax as well. The samples have no gradient. */
struct sampling {
    const char *site;
    int tokens;             /* the row set of the results */
    int places, masked_ids; /* index arrays: see struct sample_args, whose `originals` are the labels */
    int tally;              /* the slot of the loss totals that counts the correct samples */
};

/*
 * op_cross_entropy computes the logits x weight^T + bias and their loss, for one chunk of rows at a time. It must be
 * the last op that reads x.
 */
struct classifier {
    struct param weight, bias;
    int64_t classes;
    int indices; /* the labels */
    int loss;
    const struct sampling *sampling; /* optional */
};
struct classified {
    struct value logits; /* of the last chunk, without the bias; training overwrites them with their gradient */
    struct value sampled_ids, replaced; /* only with sampling */
};
struct classified op_cross_entropy(struct graph *g, struct value x, struct classifier classifier);

/* op_task_loss returns the scores, in fp32 and with their bias added. They last until the next forward pass. */
struct predictor {
    struct param bias;
    int64_t outputs;
    enum loss_kind loss_kind;
    int loss;
    struct value targets; /* optional: in place of the feed's */
};
struct value op_task_loss(struct graph *g, struct value logits, struct predictor predictor);

/*
 * Ends a graph whose loss the caller computes from x, which it returns. That value lasts until the backward pass, which
 * takes feed->targets as its gradient.
 */
struct value op_outside_loss(struct graph *g, struct value x);
