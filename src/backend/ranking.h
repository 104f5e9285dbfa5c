/*
 * The ranking op: the loss of in-batch negatives (InfoNCE), for some of a batch's anchors. ops.h has the conventions.
 */
#pragma once

#include "backend/ops.h"

/* What tells a candidate from an anchor's right answers. Padding has {0}. */
struct ranking_key {
    uint64_t text; /* equal for copies of one text, and never 0 */
    uint64_t row;  /* equal for the partners that one row of the file lists; 0 for a hard negative */
};

/* Probabilities among a million candidates would underflow in fp16 without it. Twice this still fits. */
#define RANKING_GRADIENT_SCALE 16384.0F

/*
 * Each anchor's scores are its dot products with the candidates, divided by the temperature. The loss is their
 * cross-entropy with the anchor's label. The scores are in fp32, because they reach 100 at a low temperature, where the
 * step of bf16 is 0.5.
 *
 * The backward kernel gives the gradients of the summed loss times the temperature and RANKING_GRADIENT_SCALE. For
 * unit vectors, those of the scores and the anchors are at most twice that scale, so the run's loss scale is not used.
 */
struct ranking_args {
    struct rows rows;
    int64_t cols, count; /* the number of candidates is a multiple of WIDTH_MULTIPLE */
    float temperature;
    const void *anchors;            /* [R, C]; kept */
    struct weight candidates;       /* [count, C]; only `working` and `grad` are used */
    const struct ranking_key *keys; /* [count] */
    const int32_t *labels;          /* [R] */
    float *products;                /* [R, count], with room for rows as a matrix has; kept */
    float *log_sum_exp;             /* [R]; kept */
    struct loss_totals *totals;
    /* backward */
    void *dscores; /* [R, count]; scratch */
    struct gradient danchors;
};

/* Neither a copy of the right answer nor another right answer is a negative. `right` is the label's key. */
HOST_DEVICE static inline bool ranking_is_negative(struct ranking_key key, struct ranking_key right)
{
    return (key.text != 0) & (key.text != right.text) & (key.row != right.row);
}

/* The GEMM of the products, as a linear op whose weight is the candidates. */
static inline struct linear_args ranking_linear_args(const struct ranking_args *a)
{
    struct linear_args gemm = {
        .rows = a->rows,
        .inputs = a->cols,
        .outputs = a->count,
        .weight = a->candidates,
        .x = a->anchors,
        .y = a->products,
        .dy = a->dscores,
        .dx = a->danchors,
    };
    return gemm;
}
