/*
 * Runs micro-batches on a rank's device, for training and for evaluation alike. It stops between two of them if the job
 * must end, and afterwards lets the ranks agree on what has happened.
 */
#pragma once

#include "data/batch.h"
#include "graph/runner.h"
#include "rundir/stopping.h"

/* What one rank's clock or signals call for, as bits above those of enum cause. If any rank asks, all of them do it. */
enum request {
    REQUEST_SAVE = 1 << CAUSE_COUNT,
    REQUEST_EVALUATE = REQUEST_SAVE << 1,
    REQUEST_COMPARE_WEIGHTS = REQUEST_SAVE << 2, /* compare the ranks' weights */
    REQUEST_STILL_SAVING = REQUEST_SAVE << 3,    /* the rank is still writing the last checkpoint */
    REQUEST_ABANDON = REQUEST_SAVE << 4,         /* the rank has dropped some micro-batches, so the result is void */
    REQUEST_STRAGGLER_CHECK = REQUEST_SAVE << 5, /* compare the ranks' speeds, to find a straggler */
    REQUEST_DAMAGE = REQUEST_SAVE << 6, /* the rank has found the corpus damaged, and so abandons its work too */
};
enum { REQUEST_BITS = CAUSE_COUNT + 7 };

struct executor {
    const struct world *world;
    struct runner runner;
    struct deadline deadline;
    const struct error *damage; /* what a loader has found in the corpus; NULL for nothing */
    double started_s;           /* when the current micro-batch began */
    double micro_batch_s;       /* how long the last one took */
};

/* An executor without a deadline. The caller opens and closes its runner. */
struct executor executor_make(const struct world *world);

/* Returns false, and notes the damage, if the batch comes from a damaged part of the corpus. */
bool executor_accept_batch(struct executor *x, const struct batch *batch);

/* Returns false if the job has no time left for another micro-batch. Otherwise the two calls go around one. */
bool executor_begin_micro_batch(struct executor *x);
void executor_end_micro_batch(struct executor *x);

/* Names the work that follows for a profiler, or with NULL ends it. */
void executor_mark_phase(const struct executor *x, const char *phase);

/* All that the ranks tell each other in a step, beside gradients. It holds only doubles, for a single all-reduce. */
struct step_totals {
    struct loss_totals losses[MAX_LOSSES];
    double data_wait_s, comm_wait_s;
    double requests[REQUEST_BITS];
};

/* Collective. Sums the totals over the ranks, and returns what any of the ranks has requested. */
unsigned executor_agree(const struct executor *x, struct step_totals *totals, unsigned requests);

/* Collective. If the requests hold REQUEST_DAMAGE, every rank fails with the message of one that found the damage. */
bool executor_check_corpus(const struct executor *x, unsigned requests, struct error *err);
