/* One layer of any family: attention, and then a feed-forward sublayer. */
#pragma once

#include "model/layers.h"

/* A sublayer's last product, and the norm of its sum with the residual. */
struct ending {
    struct dense dense;
    struct norm norm;
};

struct layer {
    struct dense qkv;
    struct dense q, kv; /* beside that for global tokens, or in its place for relative attention */
    struct relative_attention relative;
    struct dense widen;
    struct ending attention, ffn;
};

/* A pre-norm layer ends with the norm that the next one starts with. */
struct layer layer_add(struct graph *g, const struct model_config *c, struct name scope, struct name next_norm);

/* What a sublayer reads, and what it adds to. After a post-norm sublayer they are the same. */
struct stream {
    struct value normed, residual;
};

struct layer_use {
    int64_t index;                /* among all the layers that run, counting a repeated one each time */
    int pools_to;                 /* a level, or 0 if it does not pool */
    const struct selection *kept; /* the only rows that go on after attention; NULL for all */
};

struct stream layer_apply(struct graph *g, const struct model_config *c, const struct layer *l, struct layer_use use,
                          struct stream s);
