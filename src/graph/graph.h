/*
 * A model as a static list of layer-sized ops, described forward only. ops.h has the functions that add to it. The
 * backward pass is the same list reversed.
 */
#pragma once

#include "backend/backend.h"
#include "graph/params.h"

enum { MAX_ROW_SETS = 12, MAX_INDICES = 16, MAX_LOSSES = 5 };

/* The inputs of one micro-batch, in device memory. The model numbers the row sets, index arrays and losses. */
struct feed {
    struct rows rows[MAX_ROW_SETS];
    const int32_t *indices[MAX_INDICES];
    const float *targets;          /* of a task's loss; may be NULL */
    float loss_scales[MAX_LOSSES]; /* the backward pass differentiates the sum of scale * loss */
    bool dropout;
};

/* A matrix that flows between ops. {0} is none. */
struct value {
    int id;
};

struct value_info {
    int row_set;
    int64_t cols;
    bool statistic; /* the value has 32-bit elements in every precision, and no gradient */
    bool saved;     /* the value is only for backward kernels to read, and has no gradient */
    bool chunked;   /* only one chunk of its rows exists at a time: see graph/chunks.h */
    int last_user;  /* the node that reads it last, and so writes its gradient first; -1 if none does */
    int mask_heads; /* if not 0, the value is the dropout mask of an attention with so many heads, and has no columns */
};

enum { MAX_INPUTS = 3, MAX_OUTPUTS = 4, MAX_PARAMS = 5 };

struct runner;
struct node;

enum direction { FORWARD, BACKWARD };

/* What an op spends its time on. A GEMM's first parameter is its weight, and its second any bias that the GEMM adds. */
enum work { WORK_MEMORY, WORK_GEMM, WORK_ATTENTION, WORK_RELATIVE_ATTENTION };

struct op {
    const char *name;
    enum work work;
    void (*run)(const struct runner *r, const struct node *n, enum direction direction);
    bool keeps_input[MAX_INPUTS], keeps_output[MAX_OUTPUTS]; /* what the backward kernel reads */
    /* the backward kernel can only overwrite its inputs' gradients */
    bool cannot_add;
    /* it has no output, and changes its input and that input's gradient in place; the node before it makes the input */
    bool in_place;
    /* it adds to the loss totals, so activation checkpointing keeps its outputs and never runs it again */
    bool is_loss;
    /* in training, its forward visit also writes the gradients of its input and its parameters */
    bool fuses_backward;
    /* its kernels read only the working copy of so many of its first parameters, and the master copy of the others */
    int working_params;
    enum gelu_place gelu; /* of a linear op */
};

struct node {
    const struct op *op;
    int row_set; /* of its outputs */
    struct value inputs[MAX_INPUTS], outputs[MAX_OUTPUTS];
    struct param params[MAX_PARAMS];
    int indices[MAX_PARAMS];
    struct dropout dropout;
    union {
        int64_t first_entries[MAX_PARAMS];
        float epsilon;
        bool leaves_bias_gradient; /* of a linear op, to the attention that reads its output */
        struct {
            enum activation function;
            bool gated;
        };
        struct {
            int heads, window;
            double rotary_base;
            int stride;
            bool pools;
        };
        struct {
            int64_t classes;
            int loss, tally;
            enum loss_kind loss_kind;
        };
    };
};

/* Initialize a graph with {0}. */
struct graph {
    struct params params;
    struct node *nodes;
    int64_t node_count, node_capacity;
    struct value_info *values; /* by id */
    int64_t value_count, value_capacity;
    int heads, head_size;              /* the largest of any attention */
    int64_t embed_entries, embed_cols; /* the largest of any embedding table */
    struct relative_limits relative;
    int64_t max_chunk_bytes; /* for tests; 0 means MAX_CHUNK_BYTES */
};

void graph_free(struct graph *g);

/*
 * Returns the model FLOPs of a GEMM or attention node, forward and backward, as MFU counts them. `squares` is the sum
 * of the sequences' squared lengths. Recomputation does not count, and nor do the few global tokens.
 */
double graph_node_flops(const struct graph *g, const struct node *n, int64_t rows, int64_t squares);

/* These two are for ops.c and loss_ops.c. Models call the functions in ops.h. */
struct value graph_add_value(struct graph *g, int row_set, int64_t cols, bool statistic);
void graph_add_node(struct graph *g, struct node n);

static inline struct value_info graph_value(const struct graph *g, struct value v)
{
    return g->values[v.id];
}
