/*
 * Autotuning: chooses by timing among a device's kernels for the GEMMs of a run. A choice is made once and then stays
 * in the trainer state, so that a resumed run repeats its bits.
 */
#pragma once

#include "checkpoint/tuning.h"
#include "graph/plan.h"
#include "rundir/stopping.h"

/* The distinct GEMMs of some stages. Starts as {0}. */
struct gemm_list {
    struct listed_gemm {
        struct gemm_shape shape;
        int64_t uses; /* in one micro-batch of each stage */
    } * items;
    int64_t count, capacity;
};

void gemm_list_add_stage(struct gemm_list *list, const struct graph *g, const struct device *d,
                         struct capacity capacity);
void gemm_list_free(struct gemm_list *list);

/*
 * Collective. Adds a choice for each listed GEMM that has none, after dropping all choices if they were made on another
 * device. It takes under a minute, and holds no memory afterwards. With NULL for the list, or on a device that has
 * nothing to tune, it only drops the choices.
 */
void autotune_run(struct tuning *tuning, struct device *d, struct gemm_list *list, const struct deadline *deadline);

/* Makes the device follow the choices for one stage's GEMMs, and no others. */
void autotune_use(const struct tuning *tuning, struct device *d, const struct graph *g, struct capacity capacity);
