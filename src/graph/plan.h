/* Where every value and gradient of a pass lies in one arena. It is known before anything is allocated. */
#pragma once

#include "backend/backend.h"
#include "graph/activation_checkpointing.h"

/* The most that one pass may hold. */
struct capacity {
    int64_t rows[MAX_ROW_SETS];
    int64_t sequences, longest;
};

struct plan {
    struct capacity capacity;
    struct graph_schedule graph_schedule;
    int64_t *gradient_offsets; /* by id, in bytes; -1 for none */
    int64_t scratch_bytes;     /* the backend's, at the arena's start */
    int64_t arena_bytes;
};

/* Fails if the device's kernels cannot take this graph. */
bool plan_make(struct plan *p, const struct graph *g, struct device *d, struct capacity capacity,
               enum activation_policy activation_policy, struct error *err);
void plan_free(struct plan *p);

/* Has the device look for a kernel for each op, at this capacity, before any is needed. */
bool plan_check_kernels(const struct graph *g, struct device *d, struct capacity capacity, struct error *err);
