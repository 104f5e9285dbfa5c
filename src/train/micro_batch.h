/* Chooses the size of a micro-batch, and so how many of them accumulate their gradients into a step. */
#pragma once

#include "checkpoint/train_state.h"
#include "data/batch.h"
#include "graph/activation_checkpointing.h"
#include "train/job.h"

/* All that the choice depends on. */
struct sizing {
    const struct world *world;
    struct device *device;
    const struct graph *graph;
    const struct sample_rules *rules;
    int64_t batch;                   /* over all ranks */
    int64_t micro_batch, accumulate; /* as the user asked for them; 0 for automatic */
    enum choice recompute;           /* whether to use activation checkpointing */
    bool is_forward_only;
    int64_t free_bytes; /* on the device, beside the model and the optimizer */
};

struct sizing sizing_of_stage(const struct job *job, const struct stage *stage, const struct graph *graph,
                              int64_t free_bytes);

/*
 * Collective. The size is the one that the user asked for. Failing that it is the stored one, if there is one and it
 * still fits. Otherwise it is the largest that fits and that still gains speed. Unless the user has decided,
 * activation checkpointing is used only if a single sequence would not fit without it.
 */
bool micro_batch_choose(const struct sizing *s, struct micro_batch_size stored, struct micro_batch_size *chosen,
                        struct error *err);

/* Collective. Refuses a size for which the device has no kernels. */
bool micro_batch_check_kernels(const struct sizing *s, struct micro_batch_size size, struct error *err);

/* The memory that a rank needs for such micro-batches, beside the model and the optimizer. */
bool micro_batch_bytes(const struct sizing *s, struct micro_batch_size size, int64_t *bytes, struct error *err);

/* How this rank's share of a batch is cut up. */
static inline struct batch_layout micro_batch_layout(const struct world *world, int64_t batch,
                                                     struct micro_batch_size size)
{
    return (struct batch_layout){batch, size.sequences, world->rank, world->size};
}

/* Returns which activations training keeps for the backward pass. */
static inline enum activation_policy micro_batch_policy(struct micro_batch_size size)
{
    return size.recomputes ? KEEP_CHECKPOINTS : KEEP_NEEDED;
}

/* Returns the memory that the weights, their gradients and the optimizer's state take. */
int64_t model_bytes(const struct job *job, const struct params *p);

/* Fails unless the device has model_bytes() free, once it has got `freed_bytes` back. */
bool model_check_fit(const struct job *job, const struct params *p, int64_t freed_bytes, struct error *err);
