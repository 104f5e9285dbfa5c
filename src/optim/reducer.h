/* Sums the gradients over the ranks, in buckets, while the step's last backward pass is still running. */
#pragma once

#include "graph/runner.h"

struct reducer {
    const struct weights *weights;
    int64_t started_from; /* the sums from this offset on are under way */
    int64_t bucket_length;
};

/* Once a step, before the last backward pass. */
struct reducer reducer_begin(const struct weights *w, int64_t bucket_length);

/* For that pass. It starts each bucket as soon as its last writer has run. */
struct gradient_watcher reducer_watcher(struct reducer *r);

/* Collective. Starts what is left: everything, on a rank that had no pass. Later calls see the sums. */
void reducer_finish(struct reducer *r);

/*
 * Collective. Proves the sums with one of known numbers. The gradients must be 0, and stay so. The rate is 0 where it
 * would mean nothing: on one rank, or for a small model.
 */
bool reducer_check(const struct weights *w, const struct world *world, double *bytes_per_s, struct error *err);
