/* A whole model: the encoder, with its pretraining heads or with a task's. */
#pragma once

#include "graph/graph.h"
#include "model/config.h"
#include "model/part.h"

struct model_outputs {
    struct value logits[LOSS_COUNT]; /* of pretraining, without their bias; none for a loss that is left out */
    struct value scores;             /* of another head, or of a discriminator: see op_task_loss */
    struct value sampled_ids;        /* what a discriminator reads */
};

/*
 * A task's model has only the tensors that it uses. One for pretraining has the same with and without `nsp`: without,
 * no op reaches the pooler or the pair head. With a generator, that has the only head for masked words.
 */
struct model_outputs model_describe(struct graph *g, const struct model_config *c, bool nsp);

/* Every tensor that a folder with this config may hold. Only the graph's `params` are of use. */
void model_list_tensors(struct graph *g, const struct model_config *c);
