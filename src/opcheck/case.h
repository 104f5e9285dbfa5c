/* One op at one size, for bertmill doctor and the tests to try on a device. Each op has a file in kinds/. */
#pragma once

#include "backend/ops.h"
#include "graph/graph.h"

struct problem;
struct trial;

struct op_kind {
    const char *name;
    /* declares the operands and makes the index arrays */
    void (*describe)(struct problem *p);
    /* computes the outputs in float64, in the plainest way */
    void (*reference)(const struct problem *p);
    void (*call)(const struct trial *t, enum direction direction); /* calls the backend's kernel */
    int roundings; /* the most times that a value is rounded to 16 bits between the inputs and any result */
};

extern const struct op_kind embed_kind, linear_kind, feed_forward_kind, activation_kind, dropout_kind, norm_kind,
    rotary_kind, attention_kind, relative_attention_kind, resample_kind, mean_kind, gather_kind, cross_entropy_kind,
    sample_kind, task_loss_kind, ranking_kind;

/* The operands of sample_kind. It masks every second token. */
enum { SAMPLE_LOGITS, SAMPLE_BIAS, SAMPLE_IDS, SAMPLE_REPLACED, SAMPLE_TOTALS };

enum { MAX_SEQUENCES = 8 };

/* Each kind reads the fields that make sense for it. */
struct op_case {
    const struct op_kind *kind;
    const char *name;
    int32_t lengths[MAX_SEQUENCES]; /* of the sequences; a 0 ends the list */
    int64_t cols;                   /* of the input */
    int64_t outputs, classes, source_rows;
    int64_t entries[MAX_EMBED_TABLES];
    int heads, head_size, window;
    int stride;                     /* of relative attention's keys, or between the two sides of a resampling */
    int32_t globals[MAX_SEQUENCES]; /* the global tokens of each sequence */
    enum activation function;
    enum loss_kind loss_kind;
    double dropout;
    bool bias, input_bias, gated, pools, residual, sum_is_used;
    bool fuses[2];          /* by direction: GELU is computed within a GEMM, on a device that can do that */
    double mean, deviation; /* of the input; a deviation of 0 means 1 */
    /* if a gradient's terms are this many times its size, its 16-bit tolerance is that much wider */
    int cancellation;
};
