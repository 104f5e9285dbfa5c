/* The ranking op: the loss of in-batch negatives (InfoNCE), for some of a batch's anchors. ops.h has the conventions.
 */
#pragma once

#include "backend/ops.h"

/* The key of a candidate that is only padding. */
enum { NO_CANDIDATE = 0 };

/*
 * Each anchor's scores are its dot products with the candidates, divided by the temperature. The loss is their
 * cross-entropy with the anchor's label. The scores are in fp32, because they reach 100 at a low temperature, where the
 * step of bf16 is 0.5.
 *
 * The backward kernel gives the gradients of the summed loss times the temperature. Those are at most of the order of 1
 * for unit vectors, so that fp16 needs no loss scale.
 */
struct ranking_args {
    struct rows rows;
    int64_t cols, count; /* the number of candidates is a multiple of WIDTH_MULTIPLE */
    float temperature;
    const void *anchors;      /* [R, C]; kept */
    struct weight candidates; /* [count, C]; only `working` and `grad` are used */
    const uint64_t *keys;     /* [count]; equal for copies of one text */
    const int32_t *labels;    /* [R] */
    float *products;          /* [R, count], with room for rows as a matrix has; kept */
    float *log_sum_exp;       /* [R]; kept */
    struct loss_totals *totals;
    /* backward */
    void *dscores; /* [R, count]; scratch */
    struct gradient danchors;
};

/* A copy of the right answer is no negative. `right` is the label's key. */
HOST_DEVICE static inline bool ranking_includes(const uint64_t *keys, int64_t candidate, int32_t label, uint64_t right)
{
    return candidate == label || (keys[candidate] != right && keys[candidate] != NO_CANDIDATE);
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
