/* A trainer on an emulated GPU in bf16, with made-up samples of full length. */
#pragma once

#include "train/step.h"

struct rig {
    struct world world;
    struct corpus corpus;
    struct job job;
    struct model_info model;
    struct train_state state;
    struct trainer trainer;
};

struct rig_batch {
    int64_t length, samples, micro_batches;
};

/* Failing to open is fatal. */
void rig_open(struct rig *r, const struct model_config *model, struct rig_batch batch);

/* Makes the choices that autotuning would make if every fused epilogue were the faster. */
void rig_fuse_epilogues(struct rig *r);

/* Feeds the trainer's runner its next micro-batch, so that single nodes can be run with rig_visit. */
struct runner *rig_feed(struct rig *r);
void rig_visit(const struct runner *runner, const struct node *n, enum direction direction);

/* Returns the first attention of either kind from `n` on, or NULL if there is none. */
const struct node *next_attention(const struct graph *g, const struct node *n);
