/* Data parallelism: all-reduces the gradients in buckets, while the step's last backward pass is still running. */
#pragma once

#include "graph/runner.h"

struct gradient_allreduce {
    const struct weights *weights;
    int64_t started_from; /* the gradients from this offset on are being all-reduced */
    int64_t bucket_length;
};

/* Once a step, before the last backward pass. */
struct gradient_allreduce gradient_allreduce_begin(const struct weights *w, int64_t bucket_length);

/* For that pass. It starts each bucket as soon as its last writer has run. */
struct gradient_watcher gradient_allreduce_watcher(struct gradient_allreduce *r);

/* Collective. Starts what is left: everything, on a rank that had no micro-batch. Later calls see the result. */
void gradient_allreduce_finish(struct gradient_allreduce *r);

/*
 * Collective. Checks the all-reduce on known numbers. The gradients must be 0, and stay so. The rate is 0 where it
 * would mean nothing: on one rank, or for a small model.
 */
bool gradient_allreduce_check(const struct weights *w, const struct world *world, double *bytes_per_s,
                              struct error *err);
