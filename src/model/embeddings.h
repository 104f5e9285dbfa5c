/* From token ids to what the first layer reads. */
#pragma once

#include "model/layers.h"

/* A generator shares them with its discriminator. */
struct embeddings {
    struct embedding tables[MAX_EMBED_TABLES]; /* the first is the tokens', rounded up to a width that suits a GEMM */
    int count;
    struct norm norm;
};

struct embeddings embeddings_add(struct graph *g, const struct model_config *c);

/* Of the feed's ids, unless others are given. Any projection to the layers' width is this network's own. */
struct value embeddings_apply(struct graph *g, const struct model_config *c, struct embeddings e, struct value ids);
