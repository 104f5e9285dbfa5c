/* Parameters that come in pairs, under the names that transformers gives them. */
#pragma once

#include "graph/ops.h"
#include "model/config.h"

struct name {
    char text[128];
};

struct name name_of(const char *text);

/* "<scope>.<part>" */
struct name name_in(struct name scope, const char *part);
struct name name_numbered(struct name scope, int64_t part);

/* Returns its text. */
const char *name_append(struct name *name, const char *suffix);

/* Whether it starts with "<scope>." */
bool name_is_in(const char *name, const char *scope);

/* Under the prefix that tensors are being given, so that two networks drop different elements. */
struct dropout dropout_named(const struct graph *g, const char *name, double rate);

struct dense {
    struct param weight, bias;
};

/* Outputs are rounded up to a width that the ops take. */
struct dense dense_add(struct graph *g, struct name name, int64_t inputs, int64_t outputs);

/* For one whose bias the config may leave out. With `ends_sublayer`, the family may start its weights closer to 0. */
struct dense_spec {
    int64_t inputs, outputs;
    enum bias_site site;
    int pieces;
    bool ends_sublayer;
};
struct dense dense_add_as(struct graph *g, struct name name, struct dense_spec spec, const struct model_config *c);

struct norm norm_add(struct graph *g, struct name name, int64_t width, const struct model_config *c);

/* A linear op that leaves its bias to the next op. */
static inline struct value project(struct graph *g, struct value x, struct param weight)
{
    return op_linear(g, x, weight, (struct param){0});
}

static inline struct value dense_apply(struct graph *g, struct value x, struct dense d)
{
    return op_linear(g, x, d.weight, d.bias);
}

/* function(dense(x)) */
static inline struct value dense_activation(struct graph *g, struct value x, struct dense d, enum activation function)
{
    return op_activation(g, project(g, x, d.weight), d.bias, function);
}
