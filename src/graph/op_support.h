/* Helpers for the files that define ops. */
#pragma once

#include "graph/runner.h"

/* Calls the op's forward or backward kernel. */
#define RUN_KERNEL(r, name, direction, args) \
    ((direction) == FORWARD ? (r)->device->backend->name##_forward \
                            : (r)->device->backend->name##_backward)((r)->device, args)

static inline int64_t cols_of(const struct runner *r, struct value v)
{
    return graph_value(r->graph, v).cols;
}

static inline struct rows rows_of(const struct runner *r, struct value v)
{
    return r->feed->rows[graph_value(r->graph, v).row_set];
}

/* Returns a node whose first input is x and whose outputs have x's rows. The caller fills in the rest. */
static inline struct node node_on(const struct graph *g, const struct op *op, struct value x)
{
    return (struct node){.op = op, .row_set = graph_value(g, x).row_set, .inputs = {x}};
}
