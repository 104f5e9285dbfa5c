/*
 * The arguments of the ops. One struct serves an op's forward and its backward kernel; the fields after "backward"
 * are read by that one only. A backward kernel may read only those forward values that are marked "kept".
 *
 * R is the number of rows, C of columns. Every pointer is to device memory. A `void *` is a row-major matrix in the
 * device's precision, aligned to BUFFER_ALIGNMENT, with C a multiple of WIDTH_MULTIPLE and room for R rounded up to
 * the device's row_multiple. Those added rows belong to the backend. Until written, memory may hold anything, NaN
 * included. No two matrices of one call overlap. R may be 0.
 *
 * Kernels compute in fp32, use no floating-point atomics and sum in a fixed order.
 */
#pragma once

#include "backend/dropout.h"

#include <stdbool.h>
#include <stdint.h>

enum { WIDTH_MULTIPLE = 8, BUFFER_ALIGNMENT = 256 };

/* A set of rows, such as all the tokens of a micro-batch, or the masked ones. Sequences are packed end to end. */
struct rows {
    int64_t count;
    int64_t sequences;
    int64_t longest;          /* rows in the longest sequence */
    const int32_t *offsets;   /* [sequences + 1] each sequence's first row */
    const int32_t *positions; /* [count] in the original sample */
    const uint64_t *keys;     /* [count] for dropout */
};

/* A parameter, aligned to BUFFER_ALIGNMENT. All NULL where an optional one is absent. Kernels add to `grad`. */
struct weight {
    const float *value;
    const void *working; /* the same numbers in the device's precision */
    float *grad;
};

/* Where a backward kernel writes an input's gradient. With `add` it accumulates, and otherwise it overwrites. */
struct gradient {
    void *data;
    bool add;
};

/* y[r] = the sum over the tables of table[ids[r]]. */
enum { MAX_EMBED_TABLES = 3 };
struct embed_args {
    struct rows rows;
    int64_t cols;
    int tables;
    struct embed_table {
        struct weight weight; /* [entries, C]; it may start at any row of a parameter */
        int64_t entries;
        const int32_t *ids; /* [R] */
    } table[MAX_EMBED_TABLES];
    void *y;
    /* backward */
    const void *dy;
};

/*
 * The tanh form of GELU between two linear ops, which a backend may compute within their GEMMs. Both ops get the same
 * `bias` and `input`, and have no bias of their own.
 *
 * In the first, y = GELU(x weight^T + bias), and its dy is the gradient of GELU's input. The second takes that y as its
 * x. It overwrites its dx with the gradient of GELU's input, and adds to the bias's gradient.
 */
enum gelu_place { GELU_ABSENT, GELU_AFTER, GELU_BEFORE };
struct linear_gelu {
    enum gelu_place place;
    struct weight bias;
    void *input; /* GELU's input, with or without the bias as the backend likes; written by the first op, and kept */
};

/* y[R, outputs] = x[R, inputs] weight[outputs, inputs]^T + bias. */
struct linear_args {
    struct rows rows;
    int64_t inputs, outputs;
    struct weight weight;
    struct weight bias; /* optional */
    struct linear_gelu gelu;
    const void *x; /* kept */
    void *y;
    /* backward */
    const void *dy;
    struct gradient dx;
};

enum activation { ACTIVATION_GELU, ACTIVATION_GELU_TANH, ACTIVATION_TANH, ACTIVATION_RELU };

/* y = function(x + bias). If it is gated, x is [R, 2, C], there is no bias, and y = function(x[0]) x[1]. */
struct activation_args {
    struct rows rows;
    int64_t cols;
    enum activation function;
    bool gated;
    struct weight bias; /* optional */
    const void *x;      /* kept */
    void *y;
    /* backward */
    const void *dy;
    struct gradient dx;
};

/*
 * The activation op that computes a linear op's GELU separately. As an exception to the rule against overlaps, its
 * backward kernel works in place.
 */
static inline struct activation_args linear_gelu_args(const struct linear_args *a)
{
    struct activation_args gelu = {
        .rows = a->rows,
        .cols = a->gelu.place == GELU_AFTER ? a->outputs : a->inputs,
        .function = ACTIVATION_GELU_TANH,
        .bias = a->gelu.bias,
        .x = a->gelu.input,
        .y = a->y,
        .dy = a->dx.data,
        .dx = a->dx,
    };
    return gelu;
}

/* y = dropout(x). */
struct dropout_args {
    struct rows rows;
    int64_t cols;
    struct dropout dropout;
    const void *x;
    void *y;
    /* backward */
    const void *dy;
    struct gradient dx;
};

/*
 * LayerNorm, fused with the bias, dropout and residual connection before it. Row by row:
 *
 * sum = dropout(x + input_bias) + residual
 * y = weight (sum - mean) / sqrt(variance + epsilon) + bias
 *
 * A plain norm has no residual, and then no input_bias, dropout or `sum` either: x takes the sum's place, and is kept.
 */
struct norm_args {
    struct rows rows;
    int64_t cols;
    float epsilon;
    struct dropout dropout;
    struct weight input_bias; /* optional */
    struct weight weight;
    struct weight bias; /* optional */
    const void *x;
    const void *residual; /* optional */
    void *sum;            /* kept */
    void *y;
    float *statistics; /* [R, 2] mean and 1 / sqrt(variance + epsilon); kept */
    /* backward */
    const void *dy;
    const void *dsum; /* NULL unless another op reads the sum */
    struct gradient dx, dresidual;
};

/*
 * Rotary position embeddings (RoPE): rotates queries and keys in place by their positions, and does not touch the
 * values. Columns i and i + head_size / 2 of a head form a pair, and rotary.h gives its angle.
 */
struct rotary_args {
    struct rows rows;
    int heads, head_size;
    double base;
    void *qkv; /* [R, 3, heads, head_size] */
    /* backward */
    void *dqkv; /* rotated the other way, in place */
};

/*
 * Longformer's global attention. The first tokens of each sequence may be global, and every query sees their keys.
 * Their own outputs come from a second set of queries, keys and values, without a window.
 */
struct global_tokens {
    struct rows rows; /* the global tokens, of which there are G */
    const void *q;    /* [G, heads, head_size]; kept; NULL if there are none */
    const void *kv;   /* [R, 2, heads, head_size]; kept */
    /* backward */
    void *dq, *dkv; /* overwritten */
};

/*
 * y = dropout(softmax(q k^T / sqrt(head_size))) v, for each head, within each sequence. No sequence is empty.
 *
 * As in FlashAttention, the matrix of scores is never stored: the backward kernel recomputes it from qkv and
 * log_sum_exp. A backend may keep dropout's decisions in `dropout_mask`, so that it need not draw them again.
 */
struct attention_args {
    struct rows rows;
    int heads, head_size;
    int window; /* sliding window: a query sees the keys up to window / 2 away; 0 for all keys */
    struct global_tokens global;
    struct dropout dropout;
    const void *qkv;    /* [R, 3, heads, head_size]; kept */
    void *y;            /* [R, heads, head_size]; kept */
    float *log_sum_exp; /* [R, heads] of the scaled scores, natural logarithm; kept */
    void *dropout_mask; /* optional: attention_mask_bytes(), in a layout of the backend's own; kept */
    /* backward */
    const void *dy;
    void *dqkv;           /* overwritten */
    float *qkv_bias_grad; /* optional: the column sums of dqkv are added to it */
};

/*
 * Funnel's attention. For each head, query i scores key j of its sequence with the sum of these, over sqrt(head_size):
 *
 *     (q[i] + biases[TERM_CONTENT]) . k[j]
 *     (q[i] + biases[TERM_DISTANCE]) . (the sinusoids of the distance from i to j) kernel
 *     (q[i] + biases[TERM_SEGMENT]) . segments[whether i and j have the same type]
 *
 * The last two are 0 in the first row and column. y = dropout(softmax(scores)) v. pooling.h says where the rows stand.
 * No sequence is empty.
 */
enum term { TERM_CONTENT, TERM_DISTANCE, TERM_SEGMENT, TERM_COUNT };
struct relative_attention_args {
    struct rows rows, key_rows;
    int heads, head_size;
    int stride; /* the number of tokens that one key stands for */
    /* a query stands for twice as many tokens; if false, `rows` and `key_rows` are equal */
    bool pools;
    const int32_t *token_offsets; /* [sequences + 1] */
    const int32_t *types;         /* of the tokens */
    struct dropout dropout;
    struct weight biases[TERM_COUNT]; /* [heads, head_size] */
    struct weight kernel;             /* [heads head_size, heads, head_size]; in 16 bits, it may lack `value` */
    struct weight segments;           /* [2, heads, head_size] */
    const void *q;                    /* [R, heads, head_size]; kept */
    const void *kv;                   /* [key_rows.count, 2, heads, head_size]; kept */
    void *y;                          /* [R, heads, head_size]; kept */
    float *log_sum_exp;               /* [R, heads]; kept */
    /* backward */
    const void *dy;
    void *dq, *dkv; /* overwritten */
};

/*
 * Pools or upsamples sequences. One coarse row stands for `stride` fine rows: see pooling.h. With `pools`, x is fine,
 * and each row of y is the mean of the rows that it stands for. Otherwise x is coarse, and each row of y is the row of
 * x that stands for it, if there is one, plus the residual.
 */
struct resample_args {
    struct rows fine, coarse;
    int64_t cols;
    int stride;
    bool pools;
    const void *x;
    const void *residual; /* optional, and only if y is fine */
    void *y;
    /* backward */
    const void *dy;
    struct gradient dx, dresidual;
};

/* y[s] = the mean of the rows of sequence s. No sequence is empty. */
struct mean_args {
    struct rows rows; /* of x */
    int64_t cols;
    const void *x;
    void *y;
    /* backward */
    const void *dy;
    struct gradient dx;
};

/* y[r] = x[sources[r]]. */
struct gather_args {
    struct rows rows; /* of y */
    int64_t source_rows, cols;
    const int32_t *sources; /* [R], strictly increasing */
    const void *x;
    void *y;
    /* backward: rows of x that were not gathered have a gradient of 0 */
    const void *dy;
    struct gradient dx;
};

struct loss_totals {
    double loss;    /* summed over rows */
    double correct; /* rows in which no class scores above the label */
};

/* Cross-entropy of softmax(logits + bias) over the first `classes` columns. The rest are ignored. */
struct cross_entropy_args {
    struct rows rows;
    int64_t cols, classes;
    struct weight bias;         /* [C] */
    void *logits;               /* kept */
    const int32_t *labels;      /* [R] */
    float *log_sum_exp;         /* [R]; kept */
    struct loss_totals *totals; /* added to */
    /* backward: overwrites the logits with the gradient of scale * the summed loss, which is 0 in ignored columns */
    float scale;
};

/*
 * Copies `masked_ids` to `ids`, and replaces each masked token with a sample from softmax(logits + bias): see
 * sampling.h. With `tokens` = 0 it copies nothing, and only adds its rows' samples to the results of an earlier call.
 * There is no backward kernel.
 */
struct sample_args {
    struct rows rows; /* the masked ones */
    int64_t tokens, cols, classes;
    uint64_t site;
    struct weight bias; /* [C] */
    const void *logits;
    const int32_t *places;      /* [R] each row's index among the tokens, strictly increasing */
    const int32_t *originals;   /* [R] */
    const int32_t *masked_ids;  /* [tokens] */
    int32_t *ids;               /* [tokens] */
    float *replaced;            /* [tokens] 1 where the sample differs from the original, else 0 */
    struct loss_totals *totals; /* `correct` counts the samples that equal the original */
};

/* The loss of a head, which also says how its scores become predictions. */
enum loss_kind {
    LOSS_SQUARED_ERROR,
    LOSS_BINARY_CROSS_ENTROPY, /* of each score's sigmoid */
    LOSS_ROW_SOFTMAX,          /* cross-entropy of a softmax over each row's outputs */
    LOSS_COLUMN_SOFTMAX,       /* cross-entropy of a softmax over each sequence's rows, for each output */
};

/*
 * The end of a task's head: scores = logits + bias in the first `outputs` columns, and their loss against dense
 * targets. The backward kernel requires that the targets of each softmax sum to 1.
 */
struct task_loss_args {
    struct rows rows;
    int64_t cols, outputs;
    enum loss_kind loss_kind;
    struct weight bias; /* [C] */
    const void *logits;
    const float *targets; /* [R, outputs]; NULL stands for zeros */
    float *scores;        /* [R, outputs] */
    float *dscores;       /* [R, outputs] the loss's gradient with respect to each score; kept */
    struct loss_totals
        /*
         * Added to. Only LOSS_BINARY_CROSS_ENTROPY adds to `correct`: 1 for each score whose sign matches its target.
         */
        *totals;
    /* backward: of scale * the summed loss */
    float scale;
    void *dlogits; /* overwritten; 0 in the other columns */
};
