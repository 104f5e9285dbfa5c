/* A whole model: the encoder, with its pretraining heads or with a task's. */
#pragma once

#include "graph/graph.h"
#include "model/config.h"
#include "model/part.h"

struct model_outputs {
    struct value logits[LOSS_COUNT]; /* of the pretraining losses: see struct classified; {0} if unused */
    struct value scores;             /* of a task's head or a discriminator, from op_task_loss; or embeddings */
    struct value sampled_ids;        /* the token ids that a discriminator reads */
};

/*
 * Adds the whole model to the graph. A task's model has only the tensors that it uses. A pretraining model has the same
 * tensors with and without `nsp`; without it, no op reaches the pooler or the NSP head. In a model with a generator,
 * only the generator has an MLM head.
 */
struct model_outputs model_describe(struct graph *g, const struct model_config *c, bool nsp);

/* Lists in g->params every tensor that a folder with this config may hold. The rest of `g` is of no use. */
void model_list_tensors(struct graph *g, const struct model_config *c);
