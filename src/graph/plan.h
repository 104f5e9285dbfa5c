/*
 * The memory plan: where every activation and gradient of a micro-batch lies in one arena. It is computed before
 * anything is allocated.
 */
#pragma once

#include "backend/backend.h"
#include "graph/activation_checkpointing.h"

/* The most that one micro-batch may hold. */
struct capacity {
    int64_t rows[MAX_ROW_SETS];
    int64_t sequences, longest;
};

struct plan {
    struct capacity capacity;
    struct graph_schedule graph_schedule;
    int64_t *gradient_offsets; /* by id, in bytes; -1 for none */
    int64_t scratch_bytes;     /* the backend's scratch area, which is at the start of the arena */
    int64_t arena_bytes;
    int64_t logits_bytes; /* the largest chunk of logits, which also holds their gradient; part of the arena */
};

/* Fails if the device's kernels cannot take this graph. */
bool plan_make(struct plan *p, const struct graph *g, struct device *d, struct capacity capacity,
               enum activation_policy activation_policy, struct error *err);
void plan_free(struct plan *p);

/* Returns the shape of a WORK_GEMM node's GEMM in a full micro-batch. For logits, it has the rows of one chunk. */
struct linear_shape plan_gemm_shape(const struct graph *g, const struct node *n, const struct device *d,
                                    const struct capacity *capacity);

/* Checks that the device has a kernel for every op at this capacity, so that a run fails at its start if not. */
bool plan_check_kernels(const struct graph *g, struct device *d, struct capacity capacity, struct error *err);
