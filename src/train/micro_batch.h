/* How many sequences a pass takes, and so how many passes accumulate into a step. */
#pragma once

#include "data/batch.h"
#include "train/job.h"

/* A stage, with its model, on a rank. */
struct sizing {
    const struct job *job;
    const struct stage *stage;
    const struct graph *graph;
    int64_t free_bytes; /* beside the model and the optimizer */
};

/*
 * Collective. Settles a stage's micro-batch: the one asked for; else the stored one, if there is one and it still fits;
 * else the largest that fits and is worth having. Unless told, it recomputes only if one sequence would not fit
 * without.
 */
bool micro_batch_settle(const struct sizing *s, struct pass_size stored, struct pass_size *settled, struct error *err);

static inline enum activation_policy pass_activation_policy(const struct job *job, struct pass_size pass)
{
    return job->only_evaluates ? KEEP_NOTHING : pass.recomputes ? KEEP_CHECKPOINTS : KEEP_NEEDED;
}

struct batch_layout stage_layout(const struct job *job, const struct stage *stage, int64_t micro_batch);

/* What a rank needs for such passes, beside the model and the optimizer. */
bool micro_batch_bytes(const struct sizing *s, struct pass_size pass, int64_t *bytes, struct error *err);

int64_t model_bytes(const struct params *p, enum precision precision);

/* Refuses weights and optimizer state that the device has no room for. Otherwise gives their size. */
bool model_check_fit(const struct params *p, struct device *d, int64_t *bytes, struct error *err);
